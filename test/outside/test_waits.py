"""--waits against the account that each program keeps of itself."""
from pathlib import Path

import pytest

from support import build
from support.paths import IS_DESKTOP

from .recordings import kept
from .scripts import shell
from .wait_checks import EVERY_KIND_ONCE, ROUTES, WAITS, check_deadlock, check_kinds
from .wait_checks import check_latency, check_owners, is_estimate, main_kind, record, undisturbed
from .waits import BEGAN_EARLIER, UNFINISHED, Report, WaitJournal

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop
by_route = pytest.mark.parametrize("route", ROUTES)

SLEEP_US = 120000  # That of each sleeper in wait_lives.c.


def loads():
    return build.program("wait_loads.c")


@on_desktop
@by_route
def test_every_kind_of_wait(counted, route):
    binary = build.program("wait_kinds.c")
    journal, account = record(counted, binary, EVERY_KIND_ONCE, ROUTES[route])
    report = Report(counted, binary, "run.prof")
    assert IS_DESKTOP or is_estimate(journal) == (route == "proc")
    assert ("through /proc" in report.messages) == is_estimate(journal)
    check_kinds(journal, account, report)
    check_owners(account, report)


@on_desktop
@by_route
def test_short_waits_on_two_cores(board, route):
    """Threads enter and leave their calls all the time, so a stop would be likely to hit one. A
    busy host can make the recorder miss much, but what it says must be true."""
    names = ("epoll", "full_pipe", "socket", "signal", "semaphore", "mutex")
    binary, recorder = build.program("wait_kinds.c"), f"{ROUTES[route]} -F 1000"
    journal, account = record(board, binary, f"40 4 {' '.join(names)}", recorder)
    report = Report(board, binary, "run.prof")
    for name in names:
        tids = {t["tid"] for each in report.rows(f"in_{name}") for t in each["threads"]}
        assert len(account.at(name)) == 40 and tids <= {account.life(name).tid}
    for life in account.lives:
        assert is_estimate(journal) or sum(journal.parts(life.tid)) <= journal.watched(life.tid)


@pytest.mark.parametrize("route", [pytest.param("perf", marks=on_desktop), "proc"])
def test_who_holds_up_the_requests(counted, route):
    """On a fast disk the writer hardly blocks, and /proc cannot tell where a thread runs."""
    binary = build.program("latency.c")
    account = record(counted, binary, "1000", ROUTES[route])[1]
    assert all(each.length >= 100000 for each in account.at("backoff"))
    check_latency(counted, binary, "run.prof", sees_running=route == "perf")


@on_desktop
@by_route
@pytest.mark.parametrize("age", ["old", "new"])
def test_a_deadlock(counted, route, age):
    script = {
        "old": """
            start ./wait_loads deadlock 99000 plain
            await test -e stuck
            $recorder -o run.prof -d 0.5 --pid $!
        """,
        "new": "$recorder -o run.prof ./wait_loads deadlock 1000 recursive >/dev/null",
    }[age]
    shell(counted, script, loads(), build.deny(), recorder=ROUTES[route])
    check_deadlock(Report(counted, loads(), "run.prof"))


@pytest.mark.parametrize(
    "recorder",
    [
        *(pytest.param(f"{each} --pid PID", marks=on_desktop) for each in ROUTES.values()),
        *(f"{each} --all" for each in ROUTES.values()),
    ],
    ids=[f"{target} {route}" for target in ("pid", "all") for route in ROUTES],
)
def test_threads_that_are_blocked_from_start_to_end(counted, recorder):
    script = """
        start ./wait_loads idle 99000 8
        program=$!
        await test -e idle
        is_quiet() { ! grep -q '^State:.R' /proc/$program/task/*/status; }
        await is_quiet
        turns() { cat /proc/$program/task/*/status | grep ctxt_switches; }
        turns >before
        $(echo $recorder | sed s/PID/$program/) -o run.prof -d 1
        turns >after
    """
    shell(counted, script, loads(), build.deny(), recorder=recorder)
    assert Path("before").read_text() == Path("after").read_text()
    journal = WaitJournal("run.prof")
    report = Report(counted, "--process=wait_loads", loads(), "run.prof")
    workers = journal.named("worker")
    assert len(workers) == 8
    for tid in workers:
        (wait,) = journal.waits[tid]
        assert wait.flags & BEGAN_EARLIER and wait.end_flags & UNFINISHED
        assert report.threads[tid]["blocked_us"] == wait.blocked >= 0.98 * journal.watched(tid)
        assert 500000 < wait.blocked <= journal.totals.end - journal.totals.start
    assert report.count("live", "await_job", kind="condition") == 6
    assert report.count("live", "await_input", kind="network or pipe") == 2
    assert all(each["is_whole"] for each in report.rows("live")) and not report.json["deadlocks"]


@pytest.mark.parametrize("target", ["--pid $program", "--all"])
def test_threads_that_start_after_the_recorder(counted, target):
    binary = build.program("wait_kinds.c")
    script = f"""
        start env GO=go ./wait_kinds 1 1000 mutex join child >run.out
        program=$!
        await grep libc.so /proc/$program/maps
        start_recorder {WAITS} -o run.prof {target}
        touch go
        wait $program
        kill $! 2>/dev/null || true
        wait $!
    """
    shell(counted, script, binary)
    journal, account = undisturbed()
    report = Report(counted, binary, "run.prof")
    check_kinds(journal, account, report, ("mutex", "join", "child"))
    check_owners(account, report, ["mutex"])


@pytest.fixture(scope="module")
def family(counted, own_folder):
    binary = build.program("wait_lives.c")
    with own_folder("family"):
        return *record(counted, binary, "family"), Report(counted, binary, "run.prof")


@pytest.mark.parametrize(
    "site, kind",
    [
        *((site, "sleep") for site in ("in_thread", "in_child", "before_exec", "after_exec")),
        ("after_main", "sleep"),
        ("across_processes", "lock"),
        ("stop_here", "stopped"),
    ],
)
def test_threads_and_processes_that_come_and_go(family, site, kind):
    _, account, report = family
    rows, spans = report.rows(site), account.at(site)
    assert main_kind(rows) == kind and all(each["is_whole"] for each in rows)
    assert 0.5 * SLEEP_US * len(spans) <= report.time(site) <= account.time_at(site) + 100000
    assert {each.tid for each in spans} == {t["tid"] for each in rows for t in each["threads"]}


def test_a_wait_ends_when_its_thread_is_killed(family):
    """One dies by SIGKILL, and the other when another thread of its process calls exec."""
    journal, account, report = family
    rows = report.rows("until_killed")
    tids = {thread["tid"] for each in rows for thread in each["threads"]}
    assert len(tids) == 2 and not journal.unended and report.waits["lost"] == 0
    last_death = account.at("after_exec")[-1].end
    assert all(
        each.start < last_death < journal.totals.end for t in tids for each in journal.waits[t][:1]
    )
    assert report.time("until_killed") < last_death


def test_the_holder_is_in_another_process(family):
    _, account, report = family
    (lock,) = (each for each in report.json["locks"] if each["kind"] == "mutex")
    holders = {each["tid"] for each in lock["holders"]} - {None}
    assert holders == {account.at("hold_for_child")[0].tid}


def test_a_deadlock_on_two_cores(board):
    script = f"""
        start env GO=go ./wait_loads deadlock 99000 errorcheck
        await grep libc.so /proc/$!/maps
        start_recorder {WAITS} -o run.prof --pid $!
        touch go
        await test -e stuck
        is_quiet() {{ [ "$(grep -l futex /proc/$1/task/*/wchan | wc -l)" = 3 ]; }}
        await is_quiet $jobs_to_end
        sleep 1
        kill $!
        wait $!
    """
    shell(board, script, loads())
    check_deadlock(Report(board, loads(), "run.prof"))


@by_route
def test_in_a_pid_namespace(counted, route):
    """A mutex names its owner by the id inside. The recorder is first outside, and then inside."""
    script = """
        $recorder -o outside.prof -- unshare -pf ./wait_loads deadlock 500 plain >/dev/null
        unshare -pf --mount-proc $recorder -o inside.prof ./wait_loads deadlock 500 plain >/dev/null
    """
    shell(counted, script, loads(), build.deny(), recorder=ROUTES[route])
    for name in ("outside.prof", "inside.prof"):
        check_deadlock(Report(counted, loads(), name))


AS_NOBODY = """
for level in 3 2 1; do
    setting perf_event_paranoid $level
    keep $level ./watched as_nobody $recorder -o $level.prof ./wait_kinds 1 1000 mutex inherit epoll
done
"""


@pytest.fixture(scope="module")
def levels(counted, own_folder):
    binaries = build.program("wait_kinds.c"), build.program("watched.c")
    with own_folder("levels") as folder:
        shell(counted, AS_NOBODY, *binaries, recorder=WAITS)
    return folder


@pytest.mark.parametrize("level", [3, 2, 1])
def test_an_ordinary_user(counted, levels, level):
    journal, account = undisturbed(level, levels)
    result = kept(level, levels)
    report = Report(counted, build.program("wait_kinds.c"), levels / f"{level}.prof")
    assert result.returncode == 0 and is_estimate(journal) == (level > 1)
    assert level == 1 or "perf_event_paranoid" in result.stderr and "estimates" in report.messages
    check_kinds(journal, account, report, ("mutex", "epoll"))
    check_owners(account, report, ("mutex", "inherit"))
