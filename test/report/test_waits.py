"""Time off the CPU, in made-up recordings whose every figure is known."""
import json
import re
from collections import Counter
from pathlib import Path

import pytest

from support import build, formats
from support import made_up_waits as made
from support.made_up_waits import BEGAN_EARLIER, OUTSIDE_CALL, REPRESENTS, UNFINISHED
from support.paths import DATA, run
from support.report import Stacks, crossprof

CPU, NETWORK = "waiting for a CPU", "network or pipe"
MS, SECOND = 1000, 1000000
GO = "runtime.lock2", "runtime.notetsleep_internal"
OWN = "main worker lookup flush backoff await_job ask a b c lock".split()
LIBC = "pthread_mutex_lock pthread_cond_wait pthread_join sem_wait __lockfile __timedwait_cp"
FUTEX = "ret_fast_syscall sys_futex_time32 do_futex futex_wait schedule __schedule"
FSYNC = "ret_fast_syscall do_fsync ext4_sync_file io_schedule schedule __schedule"


@pytest.fixture(scope="module")
def app():
    return made.program(*OWN, *LIBC.split(), *GO, objects=["db", "cfg"])


def start(app, threads=None, **options):
    journal = made.WaitJournal(app, **options)
    journal.spawn(10, "app", threads or {11: "request"})
    return journal


def finish(journal, end=SECOND, path="w.prof", begin=0, notes=0):
    journal.totals(begin, end, notes=notes)
    return journal.write(path)


class Waits:
    """The member "waits" of --json. `rows` is keyed by the frames after _start, and the kind."""

    def __init__(self, *arguments):
        result = crossprof("--json", *arguments)
        self.all, self.messages = json.loads(result.stdout)["waits"], result.stderr
        self.rows = {(" ".join(r["frames"][1:]), r["kind"]): r for r in self.all["stacks"]}
        assert len(self.rows) == len(self.all["stacks"])
        assert sum(row["time_us"] for row in self.all["stacks"]) == self.all["total_us"]
        self.figures = {key: (row["time_us"], row["count"]) for key, row in self.rows.items()}
        parts = "elapsed", "running", "runnable", "blocked", "unaccounted"
        self.times = {
            (each["tid"], each["name"]): tuple(each[f"{part}_us"] for part in parts)
            for each in self.all["threads"]
        }


def contended(app, path="w.prof", lock_us=300 * MS):
    journal = start(app, {11: "request", 12: "writer"})
    db = journal.addresses["db"]
    journal.begin(10, 0, "main", "nanosleep", flags=BEGAN_EARLIER, wchan="hrtimer_nanosleep")
    journal.cpu(11, 5 * MS, "worker lookup", weight=3)
    journal.begin(12, 90 * MS, "worker flush", "fsync", FSYNC)
    journal.begin(11, 100 * MS, "worker lookup pthread_mutex_lock", kernel=FUTEX, futex=db)
    journal.holder(db, 103 * MS, 12)
    journal.end(12, 305 * MS)
    journal.end(11, lock_us, 7 * MS)
    journal.wait(11, 800 * MS, 50 * MS, "worker lookup pthread_mutex_lock", kernel=FUTEX, futex=db)
    journal.preempt(11, 900 * MS, 20 * MS, "worker lookup", kernel="__irq_usr schedule")
    journal.end(10, SECOND, flags=UNFINISHED)
    for tid, running in (10, 0), (11, 923 * MS - lock_us), (12, 690 * MS):
        journal.stretch(tid, 0, SECOND, running)
    return finish(journal, path=path)


def test_the_report(app):
    result = crossprof("--waits", app, contended(app))
    assert re.sub(r" \(app.s:\d+\)", "", result.stdout).splitlines() == [
        "Total: 1.68 s off the CPU, in 5 waits",
        "",
        "Waits that hold up work: 655.0 ms",
        "     time  share    count   longest  kind, system call, threads and stack",
        ' 350.0 ms  53.4%        2  300.0 ms  lock, in futex; thread 11 "request"',
        "          pthread_mutex_lock < lookup < worker",
        ' 305.0 ms  46.6%        1  305.0 ms  disk, in fsync; thread 12 "writer"; '
        "held a lock that others waited for",
        "          flush < worker",
        "          kernel: io_schedule < ext4_sync_file < do_fsync < ret_fast_syscall",
        "",
        "Waiting for a CPU: 27.0 ms",
        "     time  share    count   longest  kind, system call, threads and stack",
        '  20.0 ms  74.1%        1   20.0 ms  waiting for a CPU; thread 11 "request"',
        "          lookup < worker",
        "   7.0 ms  25.9%        1    7.0 ms  waiting for a CPU after a wake-up, in futex; "
        'thread 11 "request"',
        "          pthread_mutex_lock < lookup < worker",
        "",
        "Other waits, which may be idle: 1.00 s",
        "     time  share    count   longest  kind, system call, threads and stack",
        '   1.00 s 100.0%        1    1.00 s  sleep, in nanosleep; thread 10 "app"',
        "          main",
        "",
        "Each thread's time:",
        "  elapsed   running  runnable   blocked unaccounted      tid name",
        "   1.00 s  690.0 ms         0  305.0 ms      5.0 ms       12 writer",
        "   1.00 s  623.0 ms   27.0 ms  350.0 ms           0       11 request",
        "   1.00 s         0         0    1.00 s           0       10 app",
    ]
    assert re.search(r"lookup \(app.s:\d+\)", result.stdout)
    assert "in 5 waits of 3 threads in 1 process, over 1.00 s" in result.stderr
    assert "100.0% of stacks are whole, weighed by the time waited" in result.stderr


def test_cpu_reports_are_those_of_a_plain_recording(app):
    plain = formats.OutsideJournal(whole_board=False)
    plain.spawn(10, "app")
    plain.module(app, made.BIAS, program=True)
    plain.thread(11, "request")
    lookup, worker, root = (start(app).addresses[name] for name in ("lookup", "worker", "_start"))
    words = {made.SP + 4: worker + 8, made.SP + 12: root + 8}
    plain.sample(lookup + 16, made.SP, words=words, tid=11, time=5 * MS, weight=3)
    finish(plain, path="plain.prof")
    contended(app)
    for flag in "--threads", "--samples", "--callgrind":
        assert crossprof(flag, app, "w.prof").stdout == crossprof(flag, app, "plain.prof").stdout
    assert re.search(r"--waits .*--locks", crossprof(app, "w.prof").stderr)
    assert Stacks(app, "plain.prof", "w.prof").total == 6
    assert Stacks(app, "w.prof", "--base=plain.prof").total == 0
    assert "crossprof-agent --waits" in crossprof("--waits", app, "plain.prof", status=1).stderr
    one_sided = crossprof("--waits", app, "w.prof", "--base=plain.prof")
    assert "plain.prof: it has no record of waits" in one_sided.stderr


def test_other_formats_and_filters(app):
    contended(app)
    waits = Stacks("--sample_index=wait", app, "w.prof")
    expected = {"[lock]": 350 * MS, "[disk]": 305 * MS, "[sleep]": SECOND, f"[{CPU}]": 27 * MS}
    assert waits.leaves == expected and not {"schedule", "__schedule"} & waits.names
    assert waits.count("main", "[syscall nanosleep]", "hrtimer_nanosleep") == SECOND
    assert Stacks("--sample_index=waits", r"--focus=\[lock\]", app, "w.prof").total == 2
    assert (
        "1.68 s off the CPU" in crossprof("--flamegraph", "-sample_index=3", app, "w.prof").stdout
    )
    chosen = Waits("--thread=writer", app, "w.prof")
    assert list(chosen.rows) == [("worker flush", "disk")] and list(chosen.times) == [
        (12, "writer")
    ]
    commands = "top\nsample_index=wait\ntop\nwaits lookup\n"
    answers = crossprof("--interactive", app, "w.prof", input=commands).stdout
    totals = re.findall(r"Total: (.*)", answers)
    assert totals == ["3 samples", "1682000 microseconds", "377.0 ms off the CPU, in 3 waits"]


def test_against_a_base(app):
    waits = Waits(app, contended(app), "--base", contended(app, "base.prof", lock_us=400 * MS))
    assert waits.figures == {("worker lookup pthread_mutex_lock", "lock"): (-100 * MS, 0)}
    assert len(waits.times) == 3


def test_an_excerpt_cuts_waits(app):
    waits = Waits("--time=0.2,0.403", app, contended(app))
    assert waits.figures == {
        ("main", "sleep"): (203 * MS, 1),
        ("worker flush", "disk"): (195 * MS, 1),
        ("worker lookup pthread_mutex_lock", "lock"): (200 * MS, 1),
        ("worker lookup pthread_mutex_lock", CPU): (3 * MS, 1),
    }
    assert waits.times[11, "request"] == (203 * MS, 0, 3 * MS, 200 * MS, 0)


def test_pprof_reads_both_values_and_the_kinds(app):
    crossprof(app, contended(app), "-o", "w.pb.gz")
    pprof = build.go_pprof(), "-unit=ms"
    assert "of 30ms total" in run(*pprof, "-top", "w.pb.gz").stdout
    locks = run(*pprof, "-top", "-sample_index=wait", "-tagfocus=kind=lock", "w.pb.gz").stdout
    assert re.search(r"accounting for 350ms, \S+ of 1682ms total", locks)
    again = Waits("w.pb.gz")
    assert again.figures["worker lookup pthread_mutex_lock", "lock"] == (350 * MS, 2)
    assert again.all["total_us"] == 1682 * MS and Stacks("w.pb.gz").total == 3
    assert "keeps no locks" in crossprof("w.pb.gz", "--locks", status=1).stderr
    crossprof(app, "--waits", "w.prof", "-o", "w.raw")
    assert Stacks("w.raw").leaves["[lock]"] == 350 * MS
    assert Stacks(app, "--waits", "w.prof").leaves["[lock]"] == 350 * MS


CALL, FAULT = "ret_fast_syscall", "do_DataAbort do_page_fault filemap_fault io_schedule"
READ = f"{CALL} ksys_read vfs_read"
# The kind and the call that are expected, the innermost user frames, and the evidence.
KINDS = [
    ("lock", "futex", "pthread_mutex_lock __timedwait_cp", dict(futex=1)),
    ("condition", "futex", "pthread_cond_wait lock __timedwait_cp", dict(futex=2)),
    ("lock", "futex", "pthread_cond_wait pthread_mutex_lock", dict(futex=3, kernel=FUTEX)),
    ("thread or child", "futex", "pthread_join __timedwait_cp", dict(futex=4)),
    ("condition", "futex", "sem_wait", dict(futex=5)),
    ("lock", "futex", "__lockfile", dict(futex=6)),
    ("lock", "futex", "runtime.lock2", dict(futex=106)),
    ("condition", "futex", "runtime.notetsleep_internal", dict(futex=107)),
    ("futex", "futex", "lock", dict(futex=7, kernel=FUTEX)),
    ("lock", "futex", "a", dict(futex=8, holder=made.MUTEX)),
    ("lock", "futex", "b", dict(futex=8)),
    ("thread or child", "futex", "a", dict(futex=9, holder=made.JOIN)),
    ("futex", "futex", "a", dict(futex=10, holder=0)),
    ("lock", "futex", "pthread_cond_wait", dict(futex=11, holder=made.MUTEX)),
    ("lock", "futex", "a", dict(futex=12, kernel=f"{CALL} do_futex futex_lock_pi")),
    ("page fault", None, "a", dict(call="read", at_call=False, kernel=f"__dabt_usr {FAULT}")),
    ("page fault", None, "a", dict(call="read", kernel=f"__dabt_usr {FAULT}")),
    ("page fault", "read", "a", dict(call="read", kernel=f"{READ} pipe_read __dabt_svc {FAULT}")),
    ("page fault", None, "a", dict(flags=OUTSIDE_CALL | 256, wchan="folio_wait_bit_common")),
    ("disk", "read", "a", dict(call="read", kernel=f"{READ} nfs_file_read sk_stream_wait_memory")),
    ("disk", "read", "a", dict(call="read", kernel=f"{READ} v9fs_file_read_iter p9_client_rpc")),
    ("disk", "fsync", "a", dict(call="fsync")),
    ("disk", "write", "a", dict(call="write", descriptor=made.FILE)),
    (NETWORK, "read", "a", dict(call="read", kernel=f"{READ} pipe_read")),
    (NETWORK, "read", "a", dict(call="read", descriptor=made.SOCKET)),
    (NETWORK, "recv", "a", dict(at_call=True, kernel=f"{CALL} sys_recv sk_wait_data")),
    (NETWORK, "poll", "a", dict(call="poll", kernel=f"{CALL} sys_poll do_sys_poll")),
    (NETWORK, "_newselect", "a", dict(call="_newselect", flags=made.SECOND_IS_ZERO)),
    (NETWORK, "epoll_wait", "a", dict(call="epoll_wait", flags=made.FIRST_IS_ZERO)),
    ("sleep", "poll", "a", dict(call="poll", flags=made.SECOND_IS_ZERO, wchan="do_sys_poll")),
    ("sleep", "_newselect", "a", dict(call="_newselect", flags=made.FIRST_IS_ZERO)),
    ("device", "read", "a", dict(call="read", kernel=f"{READ} tty_read n_tty_read wait_woken")),
    ("device", "ioctl", "a", dict(call="ioctl", descriptor=made.DEVICE)),
    ("thread or child", "wait4", "a", dict(call="wait4", descriptor=made.PIPE)),
    ("stopped", None, "a", dict(flags=made.STOPPED)),
    ("in the kernel", "ioctl", "a", dict(call="ioctl", kernel=f"{CALL} sys_ioctl vendor_wait")),
    ("unknown reason", "read", "a", dict(call="read")),
    (CPU, None, "a", dict(call="read", flags=made.PREEMPTED, kernel="__irq_usr schedule")),
]


def test_kinds(app):
    journal = start(app)
    for number, (_, _, frames, evidence) in enumerate(KINDS):
        tid, evidence = 100 + number, dict(evidence)
        holder = evidence.pop("holder", None)
        # Each case has its own callers.
        callers = " ".join("bc"[number >> bit & 1] for bit in range(6))
        journal.begin(tid, 0, f"{callers} {frames}", **evidence)
        if holder is not None:
            journal.holder(evidence["futex"], 5, 11, holder, made.RELEASED * (not holder))
        journal.end(tid, 10)
    rows = Waits(app, finish(journal)).rows.values()
    found = {row["threads"][0]["tid"] - 100: (row["kind"], row["call"]) for row in rows}
    assert found == {number: case[:2] for number, case in enumerate(KINDS)}


def test_idle_threads_do_not_bury_the_rest(app):
    journal = start(app, {11: "request", 12: "retry", 13: "musl"})
    db, cfg = journal.addresses["db"], journal.addresses["cfg"]
    for tid in range(100, 300):
        journal.thread(tid, f"pool-{tid}")
        if tid % 2:
            journal.wait(tid, 0, 950 * MS, "worker await_job", "recv", runnable=40 * MS)
        else:
            journal.wait(tid, 0, 950 * MS, "worker await_job pthread_cond_wait", futex=64)
        journal.stretch(tid, 0, SECOND, 10 * MS)
    journal.wait(10, 0, 900 * MS, "main", "epoll_wait")
    journal.wait(10, 900 * MS, 99 * MS, "main a", "read", end_flags=UNFINISHED, wchan="n_tty_read")
    journal.begin(12, 0, "worker backoff", "nanosleep")
    journal.begin(11, 1 * MS, "worker lookup pthread_mutex_lock", futex=cfg)
    journal.holder(cfg, 3 * MS, 12)
    journal.end(12, 5 * MS)
    journal.end(11, 4 * MS)
    journal.wait(12, 6 * MS, 500 * MS, "worker", "nanosleep")
    # musl's mutex has no owner, so only its release shows who had it.
    journal.begin(11, 10 * MS, "worker lookup pthread_mutex_lock", futex=db)
    journal.wait(13, 9 * MS, 3 * MS, "worker b", "nanosleep")
    journal.holder(db, 13 * MS, 13, 0, made.RELEASED)
    journal.end(11, 3 * MS)
    journal.wait(13, 14 * MS, 20 * MS, "worker c", "nanosleep")
    journal.holder(64, 35 * MS, 13, 0, made.RELEASED)
    journal.wait(11, 20 * MS, 960 * MS, "worker ask", "recv")
    journal.stretch(11, 0, SECOND)
    for pid in range(20, 24):
        journal.spawn(pid, f"kworker/{pid}", flags=1)
        journal.wait(pid, 0, SECOND, "", wchan="worker_thread")
    result = crossprof(app, finish(journal))
    work, runnable, idle, threads = result.stdout.split("\n\n")[1:]
    leaves = re.findall(r"^ {10}(\w+)", work, re.M)
    assert leaves == ["ask", "pthread_mutex_lock", "backoff", "b"]
    assert '100 threads "pool-101", "pool-103", "pool-105", ...' in runnable
    assert len(idle.splitlines()) < 20 and "in 1 stack of kernel threads" in idle
    assert len(threads.splitlines()) < 20 and "more threads" in threads
    everything = crossprof("--waits", "--nodecount=0", app, "w.prof").stdout
    assert "kernel: worker_thread" in everything and "pool-299" in everything


def test_pools_are_shared_out_exactly(app):
    journal = start(app, {11: "storm", 12: "unseen"})
    journal.wait(11, 0, 90, "worker a", "recv", runnable=10, end_flags=REPRESENTS)
    journal.wait(11, 200, 200, "worker b", "recv", end_flags=REPRESENTS)
    journal.wait(11, 500, 5000, "worker c", "recv")
    journal.stretch(11, 0, 10000, 1699, blocked=(20, 3001))
    journal.stretch(11, 10000, 20000, 9333, blocked=(10, 600), preempted=(3, 67))
    journal.stretch(12, 0, 20000, 19000, blocked=(7, 1000))
    waits = Waits(app, finish(journal, 20000, notes=made.THINNED))
    assert waits.figures == {
        ("worker a", NETWORK): (90 + 900 + 180, 16),
        ("worker a", CPU): (10 + 100 + 20, 16),
        ("worker b", NETWORK): (200 + 2001 + 400, 16),
        ("worker c", NETWORK): (5000, 1),
        ("", CPU): (67, 3),
        ("", "unknown reason"): (1000, 7),
    }
    assert [key for key, row in waits.rows.items() if not row["is_estimate"]] == [
        ("worker c", NETWORK)
    ]
    assert waits.rows["", CPU]["frames"] == ["[no stack]"] and waits.all["count"] == 43
    assert waits.times[11, "storm"] == (20000, 11032, 197, 8771, 0)
    assert "only some waits got a stack" in waits.messages and "[no stack]" in waits.messages


def test_repeats_and_the_start_of_a_thread(app):
    journal = start(app)
    journal.wait(11, 0, 0, "", runnable=4, flags=made.PREEMPTED | made.NEW_THREAD)
    journal.wait(11, 10, 20, "worker a", "fsync", kernel=FSYNC, number=1)
    journal.wait(11, 40, 5, "worker b", "recv", number=2)
    journal.cpu(11, 50, "worker c c c")
    journal.again(1, 60)
    journal.end(11, 30)
    waits = Waits(app, finish(journal))
    assert waits.figures == {
        ("", CPU): (4, 1),
        ("worker a", "disk"): (50, 2),
        ("worker b", NETWORK): (5, 1),
    }
    assert waits.rows["", CPU]["frames"] == ["[thread start]"]
    assert waits.all["whole_percent"] == 100 and all(r["is_whole"] for r in waits.rows.values())
    # A number whose sample was lost does not stand for the older one in its place.
    journal.again(257, 100)
    journal.end(11, 7)
    assert Waits(app, finish(journal)).figures["worker a", "disk"] == (50, 2)


def test_estimates_are_marked(app):
    journal = start(app, method=3)
    journal.wait(11, 0, 90 * MS, "worker", "nanosleep", weight=9, wchan="hrtimer_nanosleep")
    journal.stretch(11, 0, 100 * MS, 2 * MS, preempted=(4, 3 * MS))
    result = crossprof(app, finish(journal, 100 * MS, notes=made.ESTIMATED | made.NO_WAKE_UPS))
    assert re.search(r"90.0 ms 100.0% +~9 +~10.0 ms +sleep", result.stdout)
    assert "counts and longest waits are estimates" in result.stderr
    assert "5.0% of the threads' time is unaccounted for" in result.stderr


def test_a_killed_recorder_and_lost_records(app):
    journal = start(app, {11: "request", 12: "ran", 13: "lost"})
    journal.begin(10, 100, "main", "nanosleep")
    journal.begin(12, 100, "worker a", "nanosleep")
    journal.begin(13, 100, "worker b", "nanosleep")
    journal.wait(13, 300, 50, "worker c", "nanosleep")
    journal.end(11, 70)
    journal.cpu(12, 900, "worker")
    Path("w.prof").write_bytes(journal.data)
    waits = Waits(app, "w.prof")
    expected = {("main", "sleep"): 800, ("worker c", "sleep"): 50, ("", "unknown reason"): 70}
    assert waits.figures == {key: (time, 1) for key, time in expected.items()}
    assert waits.all["lost"] == 3 and "3 waits have lost a start or an end" in waits.messages


def test_damage_gives_no_wait_the_length_of_another(app):
    journal = start(app)
    journal.begin(10, 0, "main", "nanosleep")
    journal.begin(11, 100, "worker a", "nanosleep")
    journal.cpu(12, 5000, "worker")
    journal.data += b"\xff" * 40
    journal.end(11, 30)
    journal.end(10, 9000)
    for huge in 2**63, 2**64 - 1:
        journal.wait(11, huge, 1, "worker b", "nanosleep")
        journal.wait(13, 0, huge, "worker b", "nanosleep", runnable=huge)
        journal.stretch(11, 0, huge, huge, blocked=(huge, huge))
        journal.holder(8, huge, 11, span=huge)
    waits = Waits(app, finish(journal))
    assert waits.figures == {("main", "sleep"): (9000, 1), ("", "unknown reason"): (32, 3)}
    assert "damaged bytes were skipped" in waits.messages


def test_rotated_files_and_renamed_threads(app):
    for number in range(3):
        journal, begin = start(app, {11: ["app", "app", "request"][number]}), number * SECOND
        journal.begin(10, begin, "main", "nanosleep", flags=BEGAN_EARLIER * (number > 0))
        journal.end(10, *([SECOND, 0, UNFINISHED] if number < 2 else [SECOND - 5, 5]))
        journal.wait(11, begin + 10, 20, "worker", "fsync")
        if number == 2:
            journal.thread(11, "last")
        journal.stretch(10, begin, begin + SECOND)
        journal.stretch(11, begin, begin + SECOND, SECOND - 20)
        finish(journal, begin + SECOND, f"w.{number}", begin)
    waits = Waits(app, "w.2", "w.0", "w.1")
    assert waits.figures == {
        ("main", "sleep"): (3 * SECOND - 5, 1),
        ("main", CPU): (5, 1),
        ("worker", "disk"): (60, 3),
    }
    assert waits.rows["main", "sleep"]["longest_us"] == 3 * SECOND - 5
    assert waits.times == {
        (10, "app"): (3 * SECOND, 0, 5, 3 * SECOND - 5, 0),
        (11, "last"): (3 * SECOND, 3 * SECOND - 60, 0, 60, 0),
    }
    assert Waits("--thread=last", app, "w.0", "w.1", "w.2").all["total_us"] == 60


def test_processes_and_an_exec(app):
    journal = start(app, whole_board=True)
    journal.spawn(20, "sh")
    journal.begin(20, 0, "main a", "read", f"{READ} io_schedule")
    journal.stretch(20, 0, 40, 0)
    journal.spawn(20, "tool")
    journal.end(20, 40)
    journal.wait(20, 50, 7, "main a", "read", kernel=f"{READ} io_schedule")
    journal.stretch(20, 40, 100, 53)
    stacks = Stacks("--sample_index=wait", app, finish(journal)).stacks
    assert Counter({stack[0]: time for stack, time in stacks.items()}) == {"sh": 40, "tool": 7}
    assert Waits("--process=tool", app, "w.prof").times == {(20, "tool"): (60, 53, 0, 7, 0)}


def test_a_module_that_only_waits_reach(app):
    journal = start(app)
    journal.module(app, made.BIAS, path="/bin/app", program=True)
    journal.wait(11, 0, 50, "worker flush", "fsync")
    journal.mapping(0x10000, 0x11000, 0, "/lib/busy.so", flags=8)
    journal.sample(0x10100, made.SP)
    crossprof("bundle", "-o", "w.bundle", app, finish(journal), name="crossprof-sysroot", status=3)
    assert Waits("w.bundle").figures == {("worker flush", "disk"): (50, 1)}
    assert (
        "/bin/app" in crossprof("check", app, "w.prof", name="crossprof-sysroot", status=3).stdout
    )
    assert "100.0% of the waiting is in it" in Waits("w.prof").messages


def test_a_deadlock_comes_first(app):
    journal = start(app, {11: "one", 12: "other"})
    db, cfg = journal.addresses["db"], journal.addresses["cfg"]
    journal.begin(11, 1 * MS, "worker a pthread_mutex_lock", futex=db)
    journal.begin(12, 2 * MS, "worker b pthread_mutex_lock", futex=cfg)
    for time in 4 * MS, 64 * MS:
        journal.holder(db, time, 12)
        journal.holder(cfg, time, 11)
    journal.end(11, 99 * MS)
    journal.end(12, 98 * MS)
    report = crossprof("--waits", app, finish(journal)).stdout
    assert re.match(r"== Deadlock.*\bdb\b.*\bcfg\b.*\nTotal:", report, re.S)


def test_the_frozen_recording():
    path = DATA / "version-2-waits.journal"
    expected = (DATA / "version-2-waits.threads").read_text()
    assert crossprof("--threads", "--sample_index=wait", path).stdout == expected
    total = 0
    for each in formats.records(path.read_bytes()):
        if each.type == made.WAIT_END:
            total += sum(formats.numbers(each.payload)[3:5])
        elif each.type == made.THREAD_TIME:
            total += sum(formats.numbers(each.payload)[6:9:2])
    waits = Stacks("--event=wait", path, root=None)
    assert waits.total == total and {"[lock]", "[sleep]", "[disk]"} <= set(waits.leaves)


@pytest.mark.parametrize("flag", ["contentions", "total_delay", "mean_delay"])
def test_pprofs_flags_for_contention_point_to_waits(flag):
    message = crossprof(f"--{flag}", DATA / "version-2.prof", status=2).stderr
    assert "crossprof-agent --waits" in message and "--locks" in message
    assert "wall" not in message
