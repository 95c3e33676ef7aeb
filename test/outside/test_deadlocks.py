"""Deadlocks of live processes: by --backtrace, in crash files, and by --waits."""
import pytest

from support import build, knots

from .scripts import LAUNCHER, shell
from .stills import Still
from .test_crash_files import PREAMBLE as CRASH_PREAMBLE

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop

# `tie NAME COMMAND` starts the program, which prints its threads to NAME.ids.
PREAMBLE = """
tie() {
    ids=$1.ids
    shift
    rm -f tied
    start "$@" >$ids
    pid=$!
    await test -e tied
}
take() { ./crossprof-agent --backtrace --pid $pid -o "$@"; }
"""


def run(board, script, *binaries, agent=LAUNCHER):
    binaries = binaries or (build.program("knots.c"),)
    shell(board, PREAMBLE + script, *binaries, agent=agent, all=knots.SCENARIOS)
    return binaries[0]


def report(board, binary, path):
    musl = build.musl() / "lib/ld-musl-armhf.so.1"
    return knots.report("--sysroot", board.root, "--add_lib", musl, binary, path)


def check(board, binary, path, ids="app.ids", **options):
    knots.check(report(board, binary, path), knots.names_in(ids), **options)


def check_aarch64(board):
    """For an arm64 board, whose kernel hides a stopped thread's call."""
    toolchain = build.toolchain("aarch64")
    script = """
        tie app ./knots stay $all
        take live
        await threads_are $pid S
        kill -STOP $pid
        await threads_are $pid T
        take stopped
        catch crashes
        kill -ABRT $pid
        kill -CONT $pid
        crash crashed wait $pid
    """
    binary = toolchain.program("knots.c")
    run(board, CRASH_PREAMBLE + script, binary, agent=toolchain.launcher)
    for path in "live", "stopped", "crashed":
        check(board, binary, path)


@on_desktop
def test_backtraces(board):
    """After the first, a wait with a timeout is in restart_syscall."""
    script = """
        tie app ./knots stay $all
        take first
        await threads_are $pid S
        take second
        await threads_are $pid S
        kill -STOP $pid
        await threads_are $pid T
        take stopped
    """
    binary = run(board, script)
    for path in "first", "second", "stopped":
        check(board, binary, path)


def test_a_backtrace_with_musl(board):
    binary = build.program("knots.c", cc=(build.musl() / "gcc",))
    run(board, "tie app ./knots stay $all; take live", binary)
    check(board, binary, "live", is_musl=True)


@on_desktop
def test_contention_is_no_deadlock(board):
    script = """
        tie app ./knots stay busy
        for n in 1 2; do take busy$n; done
        ./crossprof-agent --waits --pid $pid -d 1 -o waits
    """
    binary = run(board, script)
    for path in "busy1", "busy2", "waits":
        found = report(board, binary, path)
        assert not found["deadlocks"]
    assert {lock["name"] for lock in found["locks"]} >= {"busy_a", "busy_b"}


@on_desktop
def test_two_processes(board):
    script = """
        tie app ./knots stay shared
        take one
        pid=$pid,$(sed -n 's/^process //p' app.ids)
        take both
    """
    binary, names = run(board, script), knots.names_in("app.ids")
    cycle = {"child": knots.HEAP, "parent": knots.HEAP}
    assert knots.cycles(report(board, binary, "both"), names) == [cycle]
    found = report(board, binary, "one")
    assert knots.holders(found, names) == {"parent": (knots.HEAP, "child")}
    assert not found["deadlocks"] and not found["lock_hazards"]


def test_a_watchdog_and_a_pid_namespace(board):
    script = """
        catch crashes
        crash watchdog sh -c "exec ./knots abort $all >app.ids"
        tie inner unshare -pf --mount-proc sh -c "./knots stay pair join; true"
        pid=$(pidof knots)
        at_end "kill -KILL $pid"
        take contained
        kill -ABRT $pid
        await ls crashes/knots.$pid.crash
        mv crashes/knots.$pid.crash crashed
    """
    binary = run(board, CRASH_PREAMBLE + script)
    check(board, binary, "watchdog")
    for path in "contained", "crashed":
        names = Still(path).names
        assert not names.keys() & knots.names_in("inner.ids").keys()
        found = knots.cycles(report(board, binary, path), names)
        assert found == [knots.CYCLES[3], knots.CYCLES[0]]


@on_desktop
def test_recordings_of_waits(board):
    """One program is killed in its deadlocks. The other is in them before the recording begins."""
    script = """
        start ./crossprof-agent --waits -o killed -- ./knots stay $all >killed.ids
        recorder=$!
        await test -e tied
        sleep 0.5
        kill -KILL $(sed -n 's/^left //p' killed.ids)
        wait $recorder || true
        tie app ./knots stay $all
        ./crossprof-agent --waits --pid $pid -d 0.5 -o earlier
        ./deny enosys perf_event_open ./crossprof-agent --waits --pid $pid -d 0.5 -o estimated
    """
    binary = run(board, script, build.program("knots.c"), build.deny())
    check(board, binary, "killed", "killed.ids")
    for path in "earlier", "estimated":
        check(board, binary, path)
