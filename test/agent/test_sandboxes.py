"""Programs under seccomp run as they would with no agent, and end as they would."""
import signal
from pathlib import Path

import pytest

from support import build, heap
from support.modes import CPU, MODES, with_mode
from support.report import Stacks

pytestmark = [pytest.mark.kernel_only, pytest.mark.on_desktop]
KILLED = 128 + signal.SIGSYS
# futex, clock_gettime, timer_settime, ppoll and rt_sigtimedwait; and their 64-bit forms.
NARROW_TIME_CALLS = "240,263,258,336,177"
WIDE_TIME_CALLS = "422,403,409,414,421"


def sandboxed():
    return build.program("sandboxed.c", "-fno-builtin")


def check_results(mode, result, suffix=""):
    if "CPUPROFILE" in MODES[mode]:
        assert Stacks(sandboxed(), *Path().glob(f"cpu.prof{suffix}")).count("confined_work") > 12
        assert "PROFILE: interrupts" in result.stderr
    if "HEAPPROFILE" in MODES[mode]:
        assert (
            heap.stacks(sandboxed(), *heap.dumps(f"h{suffix}.0001.heap")).count("do_work") >= 80000
        )
        assert "Dumping heap profile" in result.stderr
    if mode == "leak" and not suffix:
        assert "No leaks found" in result.stderr


@pytest.mark.parametrize("mode", MODES)
def test_an_allow_list(board, mode):
    result = board.run(sandboxed(), "obey", "process", env=MODES[mode])
    assert result.stdout == "work done\n"
    check_results(mode, result)


@pytest.mark.parametrize("case", ["obey_beside_thread", "obey_in_coroutine", "obey_in_child"])
def test_an_allow_list_in_other_surroundings(board, case):
    result = board.run(sandboxed(), case, "process", env=MODES["both"])
    assert result.stdout == "work done\n"
    check_results("both", result, "_*" if case == "obey_in_child" else "")


@pytest.mark.parametrize("mode", ["cpu", "heap", "leak"])
def test_an_allow_list_and_no_descriptors(board, mode):
    result = board.run(sandboxed(), "obey_with_no_descriptors", "process", env=MODES[mode])
    assert result.stdout == "work done\n" and "Too many open files" in result.stderr


@pytest.mark.parametrize("mode", ["cpu", "heap"])
def test_a_child_starts_no_thread_under_the_programs_filter(board, mode):
    result = board.run(sandboxed(), "obey_then_fork", "process", env=MODES[mode])
    assert result.stdout == "work done\n" and "seccomp filter might kill it" in result.stderr


def test_the_user_can_vouch_for_a_filter(board):
    env = {**CPU, "CROSSPROF_TRUST_SECCOMP": 1}
    result = board.run(sandboxed(), "obey_then_fork", "process", env=env, check=False)
    assert result.returncode != 0 and "might kill it" not in result.stderr


@pytest.mark.parametrize("mode", ["cpu", "heap", "leak", "both"])
@pytest.mark.parametrize("case, status", [("violate", KILLED), ("bare_exit", 7)])
def test_the_status_is_the_programs(board, mode, case, status):
    assert board.run(sandboxed(), case, "thread", check=False).returncode == status
    assert board.run(sandboxed(), case, "thread", env=MODES[mode], check=False).returncode == status
    if "CPUPROFILE" in MODES[mode]:
        stacks = Stacks(sandboxed(), "cpu.prof")
        assert stacks.count("confined_work") > 8 and "without calling exit" in stacks.messages


@pytest.mark.parametrize("case", ["violate_with_no_descriptors", "violate_in_last_thread"])
@pytest.mark.parametrize("mode", ["cpu", "heap"])
def test_a_violation_that_is_hard_to_see(board, mode, case):
    result = board.run(sandboxed(), case, "thread", env=MODES[mode], check=False, timeout=30)
    assert result.returncode == KILLED


@pytest.mark.parametrize("mode", MODES)
def test_systemds_deny_lists(board, mode):
    denied = "@privileged,@resources,close_range,mincore,process_vm_readv,mremap"
    command = with_mode(MODES[mode], sandboxed(), "obey", "process")
    result = board.run(build.deny(), "kill", denied, *command)
    check_results(mode, result)


@pytest.mark.parametrize("calls", [NARROW_TIME_CALLS, WIDE_TIME_CALLS])
@pytest.mark.arm_only
def test_a_kernel_with_one_form_of_the_time_calls(board, calls):
    binary = build.program("files.c")
    env = {**MODES["both"], "HEAP_PROFILE_TIME_INTERVAL": 0.3}
    result = board.run(build.deny(), "enosys", calls, *with_mode(env, binary, "timed_exit", 1))
    stacks = Stacks(binary, "cpu.prof")
    assert stacks.count("work") > 70 and "PROFILE: interrupts" in result.stderr
    assert 3 <= len(heap.dumps()) <= 30


@pytest.mark.parametrize("mode", ["cpu", "heap"])
def test_a_program_that_waits_for_every_thread_to_answer(board, mode):
    result = board.run(sandboxed(), "call_all_threads", env=MODES[mode], timeout=30)
    assert result.stdout == "work done\n"
    if mode == "cpu":
        stacks = Stacks(sandboxed(), "cpu.prof")
        assert stacks.count("confined_work") > 12
        assert all("musl before 1.1.22" in text for text in (result.stderr, stacks.messages))
    else:
        assert heap.dumps() == ["h.0001.heap"]
