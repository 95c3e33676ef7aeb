"""The program's signals stay its own, and its system calls can be left whole."""
import re
import signal

import pytest

from support import build
from support.board import VirtualBoard
from support.modes import CPU, MODES
from support.paths import IS_DESKTOP, PROGRAMS, run
from support.report import Stacks

on_kernel, kernel_only = pytest.mark.on_kernel, pytest.mark.kernel_only


def signals(*flags):
    return build.program("signals.c", *flags)


@on_kernel
@pytest.mark.parametrize(
    "case, printed",
    [
        ("await_any signalfd", int(signal.SIGALRM)),
        ("await_any sigwait", int(signal.SIGALRM)),
        ("handle_all", 2),
        ("handle_then_reset", 0),
        ("use_libcs_signals", 0),
    ],
)
def test_it_gets_exactly_its_own_signals_and_is_sampled(board, case, printed):
    result = board.run(signals(), *case.split(), env={**CPU, "CPUPROFILE_FREQUENCY": 250})
    assert int(result.stdout) == printed
    assert Stacks(signals(), "cpu.prof").count("work") > 70


@kernel_only
@pytest.mark.parametrize("case, printed", [("handle_all", 2), ("use_libcs_signals", 0)])
def test_the_same_with_musl(board, case, printed):
    flags = ("-static", *build.linked(build.musl_agent()))
    binary = build.program("signals.c", *flags, cc=(build.musl() / "gcc",))
    assert int(board.profile(binary, case, preload=None).stdout) == printed
    assert Stacks(binary, "cpu.prof").count("work") > 30


@on_kernel
def test_a_chosen_signal_that_the_program_takes_is_left_to_it(board):
    env = {**CPU, "CPUPROFILE_TIMER_SIGNAL": int(signal.SIGURG)}
    board.run(signals(), "handle_then_reset", env=env)
    assert Stacks(signals(), "cpu.prof").count("work") > 25


@on_kernel
@pytest.mark.parametrize("seconds", [0.15, 0.8], ids=["before the first audit", "several audits"])
def test_a_signal_that_is_blocked_past_libc_is_given_as_the_reason(board, seconds):
    board.run(signals(), "block_past_libc", seconds, env=CPU)
    messages = Stacks(signals(), "cpu.prof").messages
    lost = re.search(r"([\d.]+) s went unsampled in threads that block signal 32", messages)
    assert seconds - 0.12 < float(lost[1]) < seconds + 0.2 and "new threads" not in messages


def cgo():
    def make(folder):
        env = {"GOARCH": "amd64" if IS_DESKTOP else "arm", "GOARM": 7}
        env |= {"CGO_ENABLED": 1, "CC": build.GCC[0], "GOFLAGS": ""}
        run("go", "build", "-o", folder / "cgo", "cgo.go", env=env, cwd=PROGRAMS)

    return (
        build.once(f"cgo-{build.digest(build.GCC, (PROGRAMS / 'cgo.go').read_text())}", make)
        / "cgo"
    )


@kernel_only
@pytest.mark.on_desktop
def test_go_with_cgo(board):
    assert board.run(cgo(), env={**CPU, "CPUPROFILE_FREQUENCY": 250}).stdout == "done\n"
    stacks = Stacks(cgo(), "cpu.prof")
    assert stacks.count("work_in_c") > 130 and stacks.leaves["main.descend"] > 5


@kernel_only
@pytest.mark.on_desktop
def test_the_clock_of_user_time_shortens_no_call(board):
    # An x86-64 kernel runs CPU timers only on its way out of a call, so it shortens none.
    assert IS_DESKTOP or int(board.run(signals(), "long_calls", env=CPU).stdout.split()[0]) > 0
    cut, user, kernel = map(
        float, board.run(signals(), "long_calls", env=MODES["user"]).stdout.split()
    )
    stacks = Stacks(signals(), "cpu.prof")
    stated = float(
        re.search(r"([\d.]+) s \(\d+%\) of CPU time was in the kernel", stacks.messages)[1]
    )
    assert cut == 0 and kernel > 0.2
    assert 0.6 < stated / kernel < 1.3 and 0.6 < stacks.total / 100 / user < 1.3
    assert stacks.share("work") > 0.7


@on_kernel
def test_the_clock_of_user_time_wins_over_the_wall_clock(board):
    result = board.run(signals(), "handle_all", env={**MODES["user"], **MODES["wall"]})
    assert "CPUPROFILE_REALTIME is ignored" in result.stderr
    assert Stacks(signals(), "cpu.prof").count("work") > 20


@kernel_only
def test_the_wall_clock_with_no_high_resolution_timers(work):
    binary = build.program("threads.c", *build.linked())
    env = {"CPUPROFILE_REALTIME": 1, "CPUPROFILE_FREQUENCY": 1000}
    with VirtualBoard(work, name="low-resolution", kernel_options="highres=off") as board:
        board.profile(binary, "sleep_beside_work", preload=None, env=env)
    messages = Stacks(binary, "cpu.prof").messages
    sampled, elapsed = map(
        float, re.search(r"sampled (\S+) s of all .* in (\S+) s", messages).groups()
    )
    assert 1.5 < sampled / elapsed < 2.2
