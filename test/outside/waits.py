"""A recording of waits beside the program's own account. Times are in microseconds."""
import json
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from support import formats
from support.report import crossprof

from .recordings import Journal

WAIT_END, THREAD_TIME, HOLDER, WAIT_AGAIN = range(21, 25)
WAIT_EVENT = 1
PREEMPTED, ON_FUTEX, BEGAN_EARLIER, STOPPED = 1, 2, 32, 128
NO_WAKE_UP, REPRESENTS, UNFINISHED = 1, 2, 4
RELEASED = 1
ESTIMATED, THINNED, NO_WAKE_UPS, LOST_SWITCHES = 2048, 4096, 8192, 16384

Life = namedtuple("Life", "name tid start end cpu running runnable blocks preemptions")
Stretch = namedtuple("Stretch", "tid start end running blocks blocked preemptions preempted")
Sighting = namedtuple("Sighting", "address time span type flags tid")
Parts = namedtuple("Parts", "running runnable blocked")


class Span(namedtuple("Span", "name tid start end")):
    @property
    def length(self):
        return self.end - self.start


class Wait(namedtuple("Wait", "tid start weight flags call object end_flags blocked runnable")):
    @property
    def length(self):
        return self.blocked + self.runnable

    @property
    def end(self):
        return self.start + self.length


def overlap(first, second):
    return max(0, min(first.end, second.end) - max(first.start, second.start))


class Account:
    """What test/programs/wait_truth.h prints. Moments count from `origin`, a time since 1970."""

    def __init__(self, text, origin=None):
        rows = defaultdict(list)
        for kind, *words in map(str.split, text.splitlines()):
            rows[kind].append([int(each) if each.isdigit() else each for each in words])
        zero = origin - rows["epoch"][0][0] / 1000 if origin else 0

        def span(name, tid, start, end):
            return Span(name, tid, start / 1000 - zero, end / 1000 - zero)

        self.lives = [
            Life(*span(*row[:4]), *(each / 1000 for each in row[4:7]), *row[7:])
            for row in rows["thread"]
        ]
        self.waits = [span(*row) for row in rows["wait"]]
        self.holds = sorted((span(*row) for row in rows["hold"]), key=lambda each: each.start)
        self.disturbances = tuple(map(sum, zip(*rows["disturbed"])))  # EINTR, short counts, signals

    def at(self, site):
        return [each for each in self.waits if each.name == site]

    def time_at(self, site):
        return sum(each.length for each in self.at(site))

    def life(self, name):
        return next(each for each in self.lives if each.name == name)

    def holders(self, lock, span):
        """For how much of the span each thread had the lock. A change of hands counts for both
        threads, since neither can read the clock at the very moment."""
        holds, found = [each for each in self.holds if each.name == lock], Counter()
        for index, hold in enumerate(holds):
            start = holds[index - 1].end if index else -float("inf")
            end = holds[index + 1].start if index + 1 < len(holds) else float("inf")
            if start <= span.end and span.start <= end:
                found[hold.tid] += overlap(hold._replace(start=start, end=end), span)
        return found


class WaitJournal(Journal):
    """`waits` and `stretches` are by thread id. `unended` has the waits with no end record."""

    def __init__(self, path):
        super().__init__(path)
        self.origin = formats.fields(self.payloads(formats.PROCESS)[0], 6)[5]
        self.waits, self.stretches = defaultdict(list), defaultdict(list)
        self.sightings, self.unended, self.names, under_way = [], [], {}, {}
        repeats = {}
        for kind, payload, _, _ in self.records:
            if kind in (formats.SAMPLE, WAIT_AGAIN):
                if kind == WAIT_AGAIN:
                    _, number, time = formats.fields(payload, 3)
                    sample = repeats[number]._replace(time=time)
                else:
                    sample = formats.parse_sample(payload)
                if sample.event == WAIT_EVENT:
                    repeats[[*sample.parts.get(formats.VALUES, ()), 0, 0, 0, 0][3]] = sample
                    self.unended += [under_way[sample.tid]] if sample.tid in under_way else []
                    under_way[sample.tid] = sample
            elif kind == WAIT_END:
                tid, *ending = formats.fields(payload, 5)[1:]
                sample = under_way.pop(tid)
                values = [*sample.parts.get(formats.VALUES, ()), 0, 0, 0][:3]
                self.waits[tid].append(Wait(tid, sample.time, sample.weight, *values, *ending))
            elif kind == THREAD_TIME:
                stretch = Stretch(*formats.fields(payload, 9)[1:])
                self.stretches[stretch.tid].append(stretch)
            elif kind == HOLDER:
                self.sightings.append(Sighting(*formats.fields(payload, 7)[1:]))
            elif kind == formats.THREAD:
                tid, at = formats.read_varint(payload, formats.read_varint(payload, 0)[1])
                self.names[tid] = payload[formats.read_varint(payload, at)[1] :].decode()
        self.unended += under_way.values()

    def named(self, name):
        return [tid for tid, each in self.names.items() if each == name]

    def watched(self, tid):
        return sum(each.end - each.start for each in self.stretches[tid])

    def parts(self, tid):
        waits, stretches = self.waits[tid], self.stretches[tid]
        return Parts(
            sum(each.running for each in stretches),
            sum(each.runnable for each in waits) + sum(each.preempted for each in stretches),
            sum(each.blocked for each in waits) + sum(each.blocked for each in stretches),
        )

    def during(self, span):
        """The waits that fall mostly within one of the program's own spans."""
        return [each for each in self.waits[span.tid] if 2 * overlap(each, span) > each.length]


def recorded(name, folder="."):
    """NAME.prof, and the account in NAME.out on the same clock."""
    journal = WaitJournal(Path(folder, f"{name}.prof"))
    return journal, Account(Path(folder, f"{name}.out").read_text(), journal.origin)


class Report:
    """What `crossprof --json` says of the waits."""

    def __init__(self, board, *arguments):
        result = crossprof("--json", "--sysroot", board.root, *arguments)
        assert "damaged" not in result.stderr, result.stderr
        self.messages, self.json = result.stderr, json.loads(result.stdout)
        self.waits = self.json["waits"]
        self.threads = {each["tid"]: each for each in self.waits["threads"]}

    def rows(self, *functions, kind=None):
        """The stacks that have all of these functions."""
        found = (each for each in self.waits["stacks"] if set(functions) <= set(each["frames"]))
        return [each for each in found if kind in (None, each["kind"])]

    def time(self, *functions, kind=None):
        return sum(each["time_us"] for each in self.rows(*functions, kind=kind))

    def count(self, *functions, kind=None):
        return sum(each["count"] for each in self.rows(*functions, kind=kind))

    def lock(self, name):
        (found,) = (each for each in self.json["locks"] if each["name"] == name)
        return found


def judge_holders(report, account):
    """Gives each lock wait over 5 ms a verdict. It is wrong if any part of it is given to a thread
    that did not have the lock during that part. It is right if the thread that had the lock for
    most of the wait, or within a tenth of that, comes first. Otherwise it is unknown.

    Returns the waits by verdict, and the share of their time that went to a thread which did not
    have the lock at that very moment."""
    verdicts, misplaced, total = defaultdict(list), 0, 0
    for wait in report.json["lock_waits"]:
        lock = report.json["locks"][wait["lock"]]["name"]
        if wait["blocked_us"] <= 5000 or not any(each.name == lock for each in account.holds):
            continue
        truth, named, is_wrong = Counter(), Counter(), False
        for piece in wait["holders"]:
            span = Span(lock, piece["tid"], piece["from_us"], piece["to_us"])
            holders = account.holders(lock, span)
            is_wrong |= span.tid is not None and span.tid not in holders
            truth.update(holders)
            named[span.tid] += span.length
            misplaced += max(0, span.length - holders[span.tid]) if span.tid else 0
            total += span.length
        is_right = truth[named.most_common(1)[0][0]] >= 0.9 * max(truth.values())
        verdicts["wrong" if is_wrong else "right" if is_right else "unknown"].append(wait)
    return verdicts, misplaced / total
