"""--locks and deadlocks, in made-up recordings whose every figure is known."""
import json
import re

import pytest

from support import made_up_waits as made
from support.report import crossprof

NAMES = """main request lookup writer flush_journal compress retry backoff usleep fsync futex_wait
    pthread_mutex_lock pthread_cond_wait pthread_join malloc __lll_lock_wait_private""".split()
LOOKUP = "request lookup pthread_mutex_lock"
A, B, C, D = 11, 12, 13, 14


class Scene(made.WaitJournal):
    """Its times are in milliseconds."""

    def __init__(self):
        super().__init__(made.program(*NAMES, objects=["db", "cfg", "_ZN3app5tableE", "lock.3"]))
        self.spawn(10, "app", {A: "request", B: "writer", C: "retry", D: "other"})

    def lock(self, tid, start, end, name="db", stack=LOOKUP, runnable=0, **options):
        futex = self.addresses.get(name, name)
        times = 1000 * start, 1000 * (end - start)
        self.wait(tid, *times, stack, futex=futex, runnable=1000 * runnable, **options)

    def see(self, time, tid, name="db", span=0, **options):
        self.holder(self.addresses.get(name, name), 1000 * time, tid, span=1000 * span, **options)

    def release(self, time, tid, name="db"):
        self.see(time, tid, name, type=0, flags=made.RELEASED)

    def run(self, *arguments, notes=0):
        if not hasattr(self, "path"):
            self.totals(0, 10**6, notes=notes)
            self.path = "w.prof"
            self.write(self.path)
        return crossprof(*arguments, self.binary, self.path).stdout

    def json(self, *arguments, **options):
        return json.loads(self.run("--json", *arguments, **options))

    def pieces(self):
        """{start of a wait: [(holder or a word of the reason, end)]}"""
        return {
            wait["start_us"]
            // 1000: [
                (each["tid"] or each["unknown"].split()[-1], each["to_us"] // 1000)
                for each in wait["holders"]
            ]
            for wait in self.json()["lock_waits"]
        }


def test_who_waits_for_whom_and_why():
    scene = Scene()
    scene.wait(B, 0, 60_000, "writer flush_journal fsync", "fsync", runnable=5000)
    scene.lock(A, 10, 90)
    scene.see(12, B)
    scene.cpu(B, 70_000, "writer flush_journal compress")
    scene.cpu(B, 80_000, "writer flush_journal")
    scene.cpu(B, 95_000, "writer")
    scene.wait(C, 100_000, 200_000, "retry backoff usleep", "nanosleep")
    scene.lock(A, 110, 300, "cfg")
    scene.see(111, C, "cfg")
    scene.lock(10, 0, 900, 0x7000, "main pthread_join")
    scene.see(1, A, 0x7000, type=made.JOIN)

    cfg, db = scene.json()["locks"]
    assert (cfg["name"], cfg["waited_us"], db["name"], db["count"]) == ("cfg", 190_000, "db", 1)
    assert [each["function"] for each in db["waiters"]] == ["lookup"] and db["waiters"][0]["line"]
    doing = {(each["state"], each["function"]): each["us"] for each in db["holders"][0]["doing"]}
    assert doing == {
        ("disk", "flush_journal"): 50_000,
        ("waiting for a CPU", "flush_journal"): 5000,
        ("running", "compress"): 12_500,
        ("running", "flush_journal"): 12_500,
    }
    text = scene.run("--locks")
    assert "=> lookup waits for cfg while retry sleeps in backoff (100% of that wait)." in text
    assert "=> lookup waits for db while writer is in flush_journal (84% of that wait)." in text
    assert re.search(r"190.0 ms +70.4% +1 +190.0 ms  cfg \(mutex in app\)\n", text)
    assert "db" not in scene.run("--locks", "--nodecount=1")
    for flag in "--thread=writer", "--ignore=lookup", "--process=none":
        assert scene.run("--locks", flag).startswith("No thread was seen to wait for a lock")


def test_running_time_with_no_sample_is_unknown():
    scene = Scene()
    scene.lock(B, 0, 2, stack="writer flush_journal pthread_mutex_lock")
    scene.lock(A, 10, 110)
    scene.see(11, B)
    scene.cpu(B, 50_000, "writer compress")
    doing = scene.json()["locks"][0]["holders"][0]["doing"]
    assert [(each["function"], each["us"]) for each in doing] == [
        (None, 80_000),
        ("compress", 20_000),
    ]
    assert "while writer, which locks it in flush_journal, holds it" in scene.run("--locks")


def test_holders_follow_from_sightings():
    scene = Scene()
    # Only what lies within the blocked part counts.
    scene.see(9, B)
    scene.lock(A, 10, 20, runnable=5)
    scene.see(19, B, span=2)
    scene.see(22, B)
    # A release at the very end does.
    scene.lock(A, 30, 40)
    scene.release(40, B)
    # Two reads disagree.
    scene.lock(A, 50, 60)
    scene.see(52, B)
    scene.see(57, C)
    # A release contradicts the read before it.
    scene.lock(A, 70, 80)
    scene.see(72, B)
    scene.release(75, C)
    # It changes hands, and the next holder has to get a processor first.
    scene.lock(D, 90, 100, runnable=3)
    scene.lock(A, 92, 110)
    scene.see(93, B)
    scene.release(100, B)
    scene.release(110, D)
    # Another waiter's wake-up shows a change of hands, though no release was seen.
    scene.lock(D, 120, 125)
    scene.lock(A, 121, 140)
    scene.see(130, C)
    # What was seen for an earlier waiter does not count for a later one.
    scene.lock(D, 150, 160)
    scene.see(151, B)
    scene.lock(A, 155, 160)
    assert scene.pieces() == {
        10: [("time", 20)],
        30: [(B, 40)],
        50: [(B, 52), ("hands", 57), (C, 60)],
        70: [(B, 80)],
        90: [(B, 100)],
        92: [(B, 100), ("hands", 103), (D, 110)],
        120: [("time", 125)],
        121: [("time", 125), (C, 140)],
        150: [(B, 160)],
        155: [("time", 160)],
    }
    (lock,) = scene.json()["locks"]
    held = {each["tid"]: each["held_us"] // 1000 for each in lock["holders"] if each["tid"]}
    assert held == {B: 50, C: 18, D: 7}
    assert sum(each["held_us"] for each in lock["holders"]) == lock["waited_us"]


def test_what_is_no_mutex_has_no_read_owner():
    scene = Scene()
    inner = "lookup malloc __lll_lock_wait_private"
    scene.lock(A, 10, 20, 0x9000, inner)
    scene.see(11, B, 0x9000)
    scene.lock(A, 30, 40, 0x9000, inner)
    scene.release(40, C, 0x9000)
    scene.lock(A, 50, 60, 0x9100, "lookup pthread_cond_wait")
    scene.see(51, B, 0x9100)
    scene.release(60, B, 0x9100)
    scene.lock(A, 70, 80, 0x9200, "lookup futex_wait")
    scene.release(80, B, 0x9200)
    scene.lock(A, 90, 100, 0x9304)
    scene.see(91, 0, 0x9304, type=made.OWNERLESS_MUTEX)
    assert scene.pieces() == {10: [("read", 20)], 30: [(C, 40)], 90: [("owner", 100)]}
    text = scene.run("--locks")
    assert '0x9300 (mutex, process 10 "app")' in text and "PTHREAD_MUTEX_ERRORCHECK" in text


def test_names_of_locks():
    scene = Scene()
    table, last = scene.addresses["_ZN3app5tableE"], scene.addresses["lock.3"]
    for start, address in enumerate([table, last, last + 24, last + 2**20]):
        scene.lock(A, 100 * start, 100 * start + 50 - start, address)
    scene.lock(A, 500, 510, table + 8, "lookup malloc __lll_lock_wait_private")
    names = [lock["name"] for lock in scene.json()["locks"]]
    assert names[:2] + names[3:] == ["app::table", "lock", hex(last + 2**20), "app::table+0x8"]
    assert names[2] in (hex(last + 24), f"app+{last + 24 - made.BIAS:#x}")


def pair(scene, reads=(21, 22), ends=(900, 900), **options):
    """A waits for db from 10 on, and B for cfg from 20 on."""
    flags = {"end_flags": made.UNFINISHED * (ends == (900, 900)), **options}
    scene.lock(A, 10, ends[0], **flags)
    scene.lock(B, 20, ends[1], "cfg", "writer flush_journal pthread_mutex_lock", **flags)
    for index, time in enumerate(reads):
        scene.see(time, *((A, "cfg") if index % 2 else (B, "db")))
    return scene


def test_a_deadlock_comes_first():
    scene = pair(Scene())
    scene.lock(C, 30, 900, "cfg", "retry pthread_mutex_lock", end_flags=made.UNFINISHED)
    scene.see(31, A, "cfg")
    for report in "--locks", "--waits":
        text = scene.run(report)
        assert text.startswith(
            "== Deadlock: 2 threads wait for each other\n"
            "It began 0.020 s into the recording, and had lasted 880.0 ms at the end.\n\n"
            'Thread 11 "request" waits for the mutex db, held by thread 12 "writer":\n'
        )
        assert re.search(
            r'cfg, held by thread 11 "request":\n.*mutex_lock.*\n.*flush_journal', text
        )
        assert 'Stuck behind it:\n  Thread 13 "retry" waits for the mutex cfg' in text
    assert (
        scene.json("--thread=retry")["deadlocks"] and not scene.json("--thread=other")["deadlocks"]
    )


@pytest.mark.parametrize(
    "options, notes, count",
    [
        (dict(reads=(15, 22)), 0, 0),  # B was read as the owner before it began to wait.
        (dict(reads=(21, 40), ends=(30, 900)), 0, 0),  # A had gone on by the last read.
        (dict(ends=(500, 501)), 0, 1),  # The process was killed.
        (dict(), made.ESTIMATED, 0),
        (dict(reads=(21, 22, 40)), made.ESTIMATED, 0),
        (dict(reads=(21, 22, 40, 41)), made.ESTIMATED, 1),
    ],
)
def test_a_cycle_needs_proof(options, notes, count):
    assert len(pair(Scene(), **options).json(notes=notes)["deadlocks"]) == count


def test_cycles_that_end():
    scene = Scene()
    for start, length in (0, 10), (100, 30), (200, 20):
        scene.lock(A, start, start + length, flags=made.TIMED)
        scene.lock(B, start + 1, start + length + 1, "cfg")
        scene.see(start + 2, B)
        scene.see(start + 2, A, "cfg")
    # A mutex that serves as a semaphore, and one that the kernel is handing to its waiter.
    scene.lock(C, 300, 400, 0x9000)
    scene.see(301, C, 0x9000)
    scene.release(400, D, 0x9000)
    scene.lock(C, 500, 600, 0x9100)
    scene.see(600, C, 0x9100, type=made.PRIORITY_MUTEX)
    (found,) = scene.json()["deadlocks"]
    assert (found["timed"], found["times"], found["from_us"]) == (True, 3, 101_000)
    assert found["title"].startswith("Deadlock until a timeout")


def test_other_profiles_are_refused():
    journal = made.formats.OutsideJournal()
    journal.spawn(10, "app")
    journal.sample(0x1000, tid=10)
    journal.write("cpu.prof")
    assert "crossprof-agent --waits" in crossprof("--locks", "cpu.prof", status=1).stderr
