"""crossprof-agent --backtrace takes every thread's stack, and the process notices nothing."""
from pathlib import Path

import pytest

from support import build, stack_records

from .recordings import kept
from .scripts import LAUNCHER, shell
from .stills import Still

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop

STOPPABLE = ["mutex", "sleep", "poll", "select", "pipe_read"]
NOT_STOPPABLE = ["epoll", "pipe_write", "recv_timeout", "recv_all", "restless", "vfork"]
NO_PERF = "./deny enosys perf_event_open"
# `begin THREADS` starts the program, and `end` checks that none of its calls was disturbed.
PREAMBLE = """
has_threads() { for name; do grep -qx $name /proc/$pid/task/*/comm || return; done; }
has_state() { grep "^State:.$1" /proc/$pid/status; }
begin() {
    start "./$program" "$@"
    pid=$!
    await has_threads "$@"
    await has_state S
}
end() { kill -USR1 $pid; wait $pid; }
take() { $prefix ./crossprof-agent --backtrace --pid $pid "$@"; }
"""


def run(board, script, binary=None, prefix="", agent=LAUNCHER):
    binary = binary or build.program("waiting.c")
    files = (binary, build.deny())
    shell(board, PREAMBLE + script, *files, agent=agent, program=binary.name, prefix=prefix)
    return binary


def check_stacks(board, binary, names):
    still = Still(f"{binary.name}.backtrace")
    stacks = still.stacks(board, binary)
    assert still.has_ended and stacks.total == still.stop.threads
    for name in {*names, "main"}:
        caller = "main" if name == "main" else f"run_{name}"
        assert stacks.count(caller, f"in_{name}") == 1, (name, dict(stacks.stacks))
    assert not stacks.count("[incomplete]"), dict(stacks.stacks)
    return still


def check_every_kind(board, binary, agent=LAUNCHER):
    names = [*STOPPABLE, *NOT_STOPPABLE, "spin"]
    run(board, f"begin {' '.join(names)}; take; keep last take; end", binary, agent=agent)
    return check_stacks(board, binary, names)


def check_both_word_sizes(board):
    """For an arm64 board. Each page size has a process of one word size."""
    toolchain = build.toolchain("aarch64" if board.page_size == 4096 else "armhf")
    agent = build.toolchain("aarch64").launcher
    check_every_kind(board, toolchain.program("waiting.c"), agent)


@on_desktop
def test_threads_in_every_kind_of_wait(board):
    still = check_every_kind(board, build.program("waiting.c"))
    assert "the stacks of 13 threads to waiting.backtrace" in kept("last").stderr
    assert "crossprof --sysroot ROOT waiting.backtrace" in kept("last").stderr
    states = [still.labels(name)["state"] for name in ("epoll", "spin", "vfork")]
    assert states == ["sleeping", "running", "in an uninterruptible wait"]


def test_with_musl(board):
    check_every_kind(board, build.program("waiting.c", cc=(build.musl() / "gcc",)))


@on_desktop
def test_threads_at_work(board):
    binary = run(board, "begin long_reads deep_spin; take; end")
    still = check_stacks(board, binary, ["long_reads", "deep_spin"])
    assert still.stacks(board, binary).count("in_deep_spin", *["descend"] * 101) == 1


@on_desktop
def test_without_perf_events(board):
    script = "begin epoll mutex restless spin; take; end; begin long_reads; keep r take -o r; end"
    binary = run(board, script, prefix=NO_PERF)
    check_stacks(board, binary, ["epoll", "mutex", "restless", "spin"])
    assert "could break a system call" in Still("r").labels("long_reads")["no-stack"]
    assert "1 of the 2 threads gave no stack" in kept("r").stderr


@on_desktop
def test_a_stopped_process_stays_stopped_and_keeps_its_signal(board):
    script = """
        begin mutex spin
        kill -STOP $pid
        await threads_are $pid T
        kill -USR1 $pid
        take
        await threads_are $pid T
        grep ShdPnd /proc/$pid/status >pending
    """
    still = check_stacks(board, run(board, script), ["mutex", "spin"])
    assert still.labels("spin")["state"] == "stopped"
    assert int(Path("pending").read_text().split()[1], 16) == 1 << 9


@on_desktop
def test_a_process_that_is_traced(board):
    script = """
        start ./waiting traced mutex spin >child
        await test -s child
        pid=$(cat child)
        await has_threads mutex spin
        ! grep 'TracerPid:.0' /proc/$pid/task/*/status || exit 1
        take
        kill -USR1 $pid; wait $!
    """
    check_stacks(board, run(board, script), ["mutex", "spin"])


@on_desktop
def test_killing_it_leaves_the_process_running(board):
    script = """
        begin epoll mutex sleep poll select pipe_read
        for pause in 30 32 34 36 40 50 70 100 150; do
            ./crossprof-agent --backtrace --pid $pid 2>/dev/null &
            sleep $(printf 0.%03d $pause)
            kill -KILL $! 2>/dev/null || true
            wait $! || true
        done
        is_free() { ! grep -E '^(State:.[tT]|TracerPid:.[1-9])' /proc/$pid/task/*/status; }
        await is_free
        end
    """
    run(board, script)


@on_desktop
def test_several_processes_and_their_stack_use(board):
    script = """
        start ./stack_depths >output
        first=$!
        start ./stack_depths >/dev/null
        await grep ready output
        ./crossprof-agent --backtrace --pid $first,$! -o /proc/self/fd/1 >both
        ./crossprof-agent --backtrace --pid $first -o again
        keep gone ./crossprof-agent --backtrace --pid 2147483647
        keep full ./crossprof-agent --backtrace --pid $first -o /dev/full
    """
    shell(board, script, build.program("stack_depths.c"))
    assert len(Still("both").pids) == 2
    for path in ("both", "again"):
        stack_records.check(path, Path("output").read_text())
    assert kept("gone").returncode == kept("full").returncode == 125
    assert "no running process" in kept("gone").stderr and "No space" in kept("full").stderr
