"""An hour of samples at 100 Hz, beside the release.

Recording for an hour is too slow, so the samples are taken at STRIDE times that rate and then
dealt out: first every STRIDE-th one, then those that follow them, and so on. Neighbours are then as
far apart in the program's work as at 100 Hz, and no sample occurs twice."""
import os
from pathlib import Path

from support import build, formats
from support.board import Emulator
from support.formats import END, MODULE, PROCESS, SAMPLE, THREAD, record, varints, zigzag
from support.paths import ROOT, run
from support.report import table, tool

from . import released
from .common import row
from .speed import PROGRAMS, ROOTS, WORK, record_python
from .timing import cell, race

HOUR, PERIOD, STRIDE = 360000, 10000, 30
WORD_SIZE, FRESH, FRESH_INTERVAL = 4, 2, 256
KEEP, DROP, CODE, STACK = range(4)
RECALL = DROP
TARGET = 3


def decode(payload, old):
    """A sample of version 1: its flags, condition flags, thread, the numbers from its pc to its
    last register, and its words, each as (address, value, kind of token)."""
    flags, condition, tid, _, _, *rest = formats.numbers(payload)
    end = 3 + bin(rest[2]).count("1")
    old, words, used = [] if flags & FRESH else old, [], 0
    last, at, tokens = rest[0], rest[1], iter(rest[end:])
    for token in tokens:
        kind, number = token & 3, token >> 2
        while used < len(old) and old[used][0] < at:
            used += 1
        if kind in (KEEP, DROP):
            words += old[used : used + number] if kind == KEEP else []
            used += number
        else:
            address, coded = at + WORD_SIZE * number, next(tokens)
            value = ((last if kind == CODE else address) + (coded >> 1 ^ -(coded & 1))) % 2**32
            words.append((address, value, kind))
            last = value if kind == CODE else last
        at = words[-1][0] + WORD_SIZE if words else at
    return flags & ~FRESH, condition & 15, tid, rest[:end], words


def changes(words, old, sp):
    """Each new word as (token, value), where a stack address is its distance from the word, and
    each run that is taken from `old` as [dropped, kept]."""
    out, used, at = [], 0, sp
    for word in words:
        address, value, kind = word
        dropped = 0
        while used < len(old) and old[used][0] < address:
            dropped, used = dropped + (old[used][0] >= at), used + 1
        if used == len(old) or old[used] != word:
            token = (address - at) // WORD_SIZE << 2 | kind
            out.append((token, value if kind == CODE else value - address))
        elif out and isinstance(out[-1], list) and not dropped:
            out[-1][1], used = out[-1][1] + 1, used + 1
        else:
            out.append([dropped, 1])
            used += 1
        at = address + WORD_SIZE
    return out


class History:
    """The writer's side of version 2's history of words."""

    SLOTS = 4096

    def __init__(self):
        self.slots, self.places, self.count = {}, {}, 0

    def add(self, word, wanted):
        """Returns a slot that had the word, which is `wanted` if it can be, or None."""
        found = wanted if self.slots.get(wanted) == word else self.places.get(word)
        found = found if self.slots.get(found) == word else None
        self.places[word] = slot = self.count % self.SLOTS
        self.slots[slot], self.count = word, self.count + 1
        return found


def coded(steps, pc, history=None):
    """The tokens for a result of changes(), as the agent writes them."""
    out, last, wanted, recalled = [], pc, None, 0
    for step in steps:
        if isinstance(step, list):
            drop = [0] * bool(history) + [step[0] << 2 | DROP] if step[0] else []
            out.append(varints(*drop, step[1] << 2 | KEEP))
            wanted = None
            continue
        token, value = step
        slot = history.add(step, wanted) if history else None
        if slot is None:
            out.append(varints(token, zigzag(value - last * (token & 3 == CODE))))
        else:
            recalled = recalled + 1 if slot == wanted else 0
            first = (slot - recalled) % History.SLOTS
            recall = varints((recalled << 4 | first >> 8) << 2 | RECALL) + bytes([first & 255])
            out[len(out) - bool(recalled) :] = [recall]
        wanted = None if slot is None else (slot + 1) % History.SLOTS
        last = value if token & 3 == CODE else last
    return b"".join(out)


def deal(journal):
    """From a journal of version 1 with one thread, makes an hour in each version."""
    records = list(formats.records(journal))
    samples = [each for each in records if each.type == SAMPLE][:HOUR]
    assert len(samples) == HOUR
    machine, size, _, _, *process = formats.fields(records[0].payload, 10)
    one = [formats.MAGIC[:-1] + b"\1", record(PROCESS, varints(machine, size, 1, PERIOD, *process))]
    two = [formats.MAGIC, record(formats.EVENT, varints(0, PERIOD) + formats.string(b"cpu-clock"))]
    two.append(record(PROCESS, varints(0, machine, size, *process, 1)))
    for each in (each for each in records if each.type in (MODULE, THREAD)):
        one.append(record(each.type, each.payload))
        two.append(record(each.type, b"\0" + each.payload))
    ones, twos, words = [None] * HOUR, [None] * HOUR, []
    previous, histories = [None] * STRIDE, [None] * STRIDE
    for number, each in enumerate(samples):
        flags, condition, tid, registers, words = decode(each.payload, words)
        turn, hand = divmod(number, STRIDE)
        place, is_fresh = hand * (HOUR // STRIDE) + turn, turn % FRESH_INTERVAL == 0
        if is_fresh:
            previous[hand], histories[hand], flags = [], History(), flags | FRESH
        pc, sp = registers[:2]
        steps, previous[hand] = changes(words, previous[hand], sp), words
        head = tid, place * PERIOD, 1
        ones[place] = record(
            SAMPLE, varints(flags, condition, *head, *registers) + coded(steps, pc)
        )
        flags |= formats.NEW_HISTORY * is_fresh
        start = varints(0, 0, *head, 0, flags, condition, *registers)
        twos[place] = record(SAMPLE, start + coded(steps, pc, histories[hand]))
    return [b"".join([*a, *b, record(END, b"")]) for a, b in ((one, ones), (two, twos))]


def fast_sampling():
    """By the release's agent, so that the recording is of version 1."""
    return {
        "LD_PRELOAD": released.board_file("libprofiler.so"),
        "CPUPROFILE_REALTIME": 1,
        "CPUPROFILE_FREQUENCY": STRIDE * 10**6 // PERIOD,
    }


def python_recording():
    """It is kept, as it takes minutes."""

    def make(folder):
        record_python(folder / "long", "hour.py", 66 * HOUR, **fast_sampling())

    scripts = [(WORK / name).read_text() for name in ("hour.py", "python.py")]
    binary = build.build_id(PROGRAMS / "usr/bin/python3.11")
    return build.once(f"python-{build.digest(binary, scripts, STRIDE)}", make) / "long"


def descent_recording(program):
    def make(folder):
        env = {"CPUPROFILE": folder / "long", **fast_sampling()}
        Emulator().run(program, 120 * HOUR, env=env, timeout=1800)

    return (
        build.once(f"descent-hour-{build.digest(build.build_id(program), STRIDE)}", make) / "long"
    )


def hours(source):
    """The folder with the journals `1` and `2`."""

    def make(folder):
        for version, journal in enumerate(deal(formats.journal_of(source)), 1):
            (folder / str(version)).write_bytes(journal)

    return build.once(f"hour-{build.digest(source.parent.name, Path(__file__).read_text())}", make)


def check_agreement(ours, theirs):
    """Each function with 1% of the samples in the release's report must have as many of its own in
    ours. The release cuts more stacks short, so its cumulative figures may be a little lower."""
    ours, theirs = Path(ours).read_text(), Path(theirs).read_text()
    assert all(text.startswith(f"Total: {HOUR} samples") for text in (ours, theirs))
    ours, theirs = table(ours), table(theirs)
    costly = [name for name in theirs if theirs[name][0] >= HOUR / 100]
    assert len(costly) >= 5
    for name in costly:
        assert ours[name][0] == theirs[name][0], name
        assert 0 <= ours[name][1] - theirs[name][1] < HOUR / 100, name


def compare(label, recording, inputs):
    folder = hours(recording)
    one, two = (formats.finished(name, (folder / name).read_bytes()) for name in "12")
    ours, theirs = (tool("crossprof"), "--text"), (released.tool("crossprof"), "--text")
    results = race(
        {
            released.COMMIT: [*theirs, *inputs, one],
            "version 1": [*ours, *inputs, one],
            "version 2": [*ours, *inputs, two],
        }
    )
    assert Path("version 1").read_text() == Path("version 2").read_text()
    check_agreement("version 2", released.COMMIT)
    for name, result in results.items():
        ratio = f"{results[released.COMMIT][0] / result[0]:.1f}x", f"{TARGET}x"
        rate = f"{HOUR / result[0]:,.0f}"
        row(f"{label}, {name}", cell(result), rate, *ratio * (name != released.COMMIT))
    stacks = run(ours[0], "--collapsed", "--addresses", *inputs, two).stdout
    row(f"{label}, distinct stacks", f"{len(stacks.splitlines()):,}")


def distinct_samples():
    """an hour at 100 Hz to --text, of a recursive descent and of python3.11"""
    program = build.program("descent.c")
    row("", "", "samples/s", "ratio", "target")
    compare("descent", descent_recording(program), ("--sysroot", ROOT, program))
    compare("python with debug files", python_recording(), ROOTS)
    compare("python stripped", python_recording(), ROOTS[:2])


def growth():
    """ten times the samples, and ten times the files, of python3.11 with its debug files"""
    report = [tool("crossprof"), "--text", *ROOTS]
    journal = (hours(python_recording()) / "2").read_bytes()
    hour = formats.finished("hour", journal)
    formats.finished("ten", journal + journal[len(formats.MAGIC) :] * 9)
    record_python("one", "python.py", CPUPROFILE_FREQUENCY=250)
    copies = [f"{number}.prof" for number in range(1000)]
    for name in copies:
        os.link("one", name)
    each = formats.periods("one")
    inputs = {
        "the hour": ([hour], HOUR),
        "the hour, ten times over": (["ten"], 10 * HOUR),
        f"100 copies of a profile of {each:,} samples": (copies[:100], 100 * each),
        "1,000 copies": (copies, 1000 * each),
    }
    results = race({label: report + files for label, (files, _) in inputs.items()})
    row("", "", "samples/s")
    for label, (_, samples) in inputs.items():
        assert Path(label).read_text().startswith(f"Total: {samples} samples")
        row(label, cell(results[label]), f"{samples / results[label][0]:,.0f}")
