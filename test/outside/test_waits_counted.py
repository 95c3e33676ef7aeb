"""--waits on one core whose clock counts instructions. No load on the host can move these figures,
so their bounds are close."""
from pathlib import Path

import pytest

from support import build
from support.board import COUNTED_TIME, Arm64Board

from .scripts import shell
from .wait_checks import DISK_KINDS, EVERY_KIND_ONCE, FOR_A_CPU, KINDS, MUTEXES, ROUTES
from .wait_checks import check_deadlock
from .wait_checks import check_kinds, check_owners, is_estimate, record, undisturbed, with_libc
from .waits import LOST_SWITCHES, THINNED, Report, WaitJournal, judge_holders

pytestmark = pytest.mark.kernel_only
by_route = pytest.mark.parametrize("route", ROUTES)


def loads():
    return build.program("wait_loads.c")


def near(found, truth, share=0.1):
    return abs(found - truth) <= share * truth


@pytest.mark.parametrize("libc", ["glibc", "static glibc", "musl"])
def test_each_wait_in_a_stripped_program(counted, libc):
    binary = with_libc("wait_kinds.c", libc)
    bare = build.stripped(binary, "bare/wait_kinds")
    journal, account = record(counted, bare, f"2 100 {' '.join(KINDS)}")
    assert Report(counted, bare, "run.prof").waits["whole_percent"] > 97
    report = Report(counted, binary, "run.prof")
    check_kinds(journal, account, report)
    check_owners(account, report)
    for span in (each for name in KINDS for each in account.at(name)):
        assert near(sum(each.length for each in journal.during(span)), span.length), span


def test_on_an_arm64_kernel(work):
    """The recorder for aarch64 watches a process of each size."""
    wide, narrow = (build.toolchain(name) for name in ("aarch64", "armhf"))
    deny = build.deny(wide.cc)
    binaries = [each.program("wait_kinds.c") for each in (wide, narrow)]
    with Arm64Board(work, **COUNTED_TIME) as board:
        # The filter that takes perf events away allows only calls of its own size.
        for binary, route in (*zip(binaries, ("perf", "perf")), (binaries[0], "proc")):
            recorder = ROUTES[route]
            journal, account = record(board, binary, EVERY_KIND_ONCE, recorder, deny, wide.launcher)
            report = Report(board, binary, "run.prof")
            assert is_estimate(journal) == (route == "proc")
            # Without the link register, several callers of these waits fit the stack equally well.
            lost = {"inherit", "timedlock", "rwlock"} if route == "proc" else set()
            check_kinds(journal, account, report, KINDS.keys() - lost)
            check_owners(account, report, set(MUTEXES) - lost)


def test_waits_for_the_disk(counted):
    """The shared folder answers from the host, at times before the caller has gone to sleep."""
    binary = build.program("wait_kinds.c")
    journal, account = record(counted, binary, f"40 0 {' '.join(DISK_KINDS)}")
    report = Report(counted, binary, "run.prof")
    for name, kind in DISK_KINDS.items():
        rows = [
            each for each in report.rows(f"in_{name}") if "p9_client_rpc" in each["kernel_frames"]
        ]
        assert {each["kind"] for each in rows} <= {kind, FOR_A_CPU}, rows
        assert report.time(f"in_{name}") <= account.time_at(name) + 1000
    assert report.rows(kind="disk")


@by_route
@pytest.mark.parametrize("load", ["hogs 600", "behind 600", "hands 600 plain"])
def test_the_three_parts_of_each_thread(counted, route, load):
    journal, account = record(counted, loads(), load, ROUTES[route])
    report = Report(counted, loads(), "run.prof")
    for life in account.lives:
        elapsed, thread = life.end - life.start, report.threads[life.tid]
        truth = life.cpu, life.runnable, elapsed - life.running - life.runnable
        for part, true in zip(("running_us", "runnable_us", "blocked_us"), truth):
            assert abs(thread[part] - true) < (0.05 if route == "perf" else 0.15) * elapsed, life
    if route == "perf" and not load.startswith("hands"):
        name = "hog" if load.startswith("hogs") else "late"
        truth = sum(each.runnable for each in account.lives if each.name == name)
        assert near(report.time(name, kind=FOR_A_CPU), truth) and truth > 200000
        assert name == "late" or {each["kind"] for each in report.rows(name)} == {FOR_A_CPU}


@pytest.mark.parametrize(
    "libc, kind",
    [("glibc", "plain"), ("glibc", "inherit"), ("musl", "recursive"), ("musl", "plain")],
)
def test_a_lock_that_changes_hands(counted, libc, kind):
    """musl's plain mutex stores no owner, so only its release can tell."""
    binary = with_libc("wait_loads.c", libc)
    account = record(counted, binary, f"hands 1000 {kind}")[1]
    verdicts, misplaced = judge_holders(Report(counted, binary, "run.prof"), account)
    assert not verdicts["wrong"] and misplaced < 0.02
    assert len(verdicts["right"]) > max(30, 3 * len(verdicts["unknown"]))


def test_a_storm(counted):
    rounds = 6000
    journal, account = record(counted, loads(), f"storm {rounds} 6000")
    report = Report(counted, loads(), "run.prof")
    ping = account.life("ping")
    assert journal.totals.notes & THINNED and "switch" in report.messages
    assert len(journal.waits[ping.tid]) < rounds / 2
    assert Path("run.prof").stat().st_size < 150000
    assert near(report.time("ping"), ping.end - ping.start - ping.cpu)
    blocks = sum(each["count"] for each in report.rows("ping") if each["kind"] != FOR_A_CPU)
    assert near(blocks, ping.blocks)
    found, truth = (
        [time(site) for site in ("ask_little", "ask_much")]
        for time in (report.time, account.time_at)
    )
    assert abs(found[1] / sum(found) - truth[1] / sum(truth)) < 0.15
    for site in ("long_sleep", "short_sleep"):
        assert near(report.time(site), account.time_at(site)), site


@by_route
def test_rotated_files_add_up_and_each_stands_alone(counted, route):
    script = f"""
        start ./wait_loads deadlock 99000 plain
        await test -e stuck
        stuck=$!
        start env GO=go ./wait_loads hands 1000 plain >run.out
        await grep libc.so /proc/$!/maps
        busy=$!
        start_recorder {ROUTES[route]} -o run.prof --max-size 16K --max-files 99 --pid $stuck,$busy
        touch go
        wait $busy
        kill $!
        wait $!
    """
    shell(counted, script, loads(), build.deny())
    files = sorted(Path().glob("run.prof*"))
    assert len(files) > 1 and all(each.stat().st_size <= 16384 for each in files)
    account, together = undisturbed()[1], Report(counted, loads(), *files)
    for life in account.lives:
        thread = together.threads[life.tid]
        found = sum(thread[f"{part}_us"] for part in ("running", "runnable", "blocked"))
        assert near(found, life.end - life.start, 0.05), thread
    assert together.count("transfer", kind="lock") == 1
    check_deadlock(together)
    # The very last file can be too short for a look at the locks.
    totals = {each: WaitJournal(each).totals for each in files}
    for path in sorted(files, key=lambda each: totals[each].start)[-3:-1]:
        check_deadlock(Report(counted, loads(), path))


@by_route
def test_more_idle_threads_than_a_file_has_room_for(counted, route):
    script = f"""
        start ./wait_loads idle 99000 300
        await test -e idle
        {ROUTES[route]} -o run.prof --max-size 16K --max-files 99 -d 2 --pid $!
    """
    shell(counted, script, loads(), build.deny())
    assert len(list(Path().glob("run.prof*"))) <= 2
    assert Report(counted, loads(), "run.prof").time("await_job") > 1e6


def test_switches_that_were_lost_just_before_all_became_quiet(counted):
    """No later record then tells of the loss."""
    script = f"""
        start sh -c 'until [ -e go ]; do sleep 0.1; done; ./wait_loads storm 5000 10 >run.out
            exec ./wait_loads idle 99000 2'
        start_recorder {ROUTES["perf"]} -o run.prof --pid $!
        kill -STOP $!
        touch go
        await test -e idle
        sleep 0.5
        kill -CONT $!
        sleep 1
        kill $!
        wait $!
    """
    shell(counted, script, loads())
    assert WaitJournal("run.prof").totals.notes & LOST_SWITCHES
    assert Report(counted, loads(), "run.prof").time("await_job") > 0.5e6


@by_route
def test_delay_and_duration(counted, route):
    recorder = f"{ROUTES[route]} --delay 1 -d 2"
    journal, account = record(counted, loads(), "idle 4000 2", recorder)
    report = Report(counted, loads(), "run.prof")
    for life in account.lives:
        assert near(report.threads[life.tid]["blocked_us"], 2e6, 0.03)
    assert near(report.time("await_job") + report.time("await_input"), 4e6, 0.03)


@by_route
def test_the_recorder_is_killed(counted, route):
    script = f"""
        start ./wait_loads deadlock 99000 plain
        await test -e stuck
        stuck=$!
        start ./wait_kinds 60 100 sleep epoll >run.out
        busy=$!
        await grep libc.so /proc/$busy/maps
        start_recorder {ROUTES[route]} -o run.prof --pid $stuck,$busy
        sleep 4
        kill -KILL $!
        wait $busy
    """
    binary = build.program("wait_kinds.c")
    shell(counted, script, loads(), binary, build.deny())
    assert not undisturbed()[0].has_ended
    report = Report(counted, "--lib-prefix", binary.parent, loads(), "run.prof")
    for function in ("in_sleep", "in_epoll", "transfer"):
        assert 2e6 < report.time(function) < 4.3e6, function
    check_deadlock(report)


@by_route
def test_a_process_that_is_stopped_for_a_while(counted, route):
    """Its waits go on afterwards, under another system call."""
    binary = build.program("wait_kinds.c")
    script = f"""
        start ./wait_kinds 1 4000 sleep timedlock >/dev/null
        program=$!
        sleep 0.1
        start_recorder {ROUTES[route]} -o run.prof --pid $program
        sleep 0.3
        kill -STOP $program
        sleep 1
        kill -CONT $program
        wait $program $!
    """
    shell(counted, script, binary, build.deny())
    report = Report(counted, binary, "run.prof")
    for name in ("in_sleep", "in_timedlock"):
        assert near(report.time(name, kind="stopped"), 1e6), report.rows(name)
        kinds = {each["kind"] for each in report.rows(name) if each["time_us"] > 50000}
        assert kinds == {"stopped", KINDS[name[3:]]}, report.rows(name)
