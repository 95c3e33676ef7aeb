"""The agents' threads sleep while the program does, and miss nothing when it runs again."""
import pytest

from support import build
from support.modes import MODES
from support.report import Stacks


def idle():
    return build.program("idle.c")


def test_both_agents_leave_a_sleeping_program_alone(board):
    """Polling would wake them 35 times a second."""
    result = board.run(idle(), "asleep", 3, 2, env=MODES["both"])
    assert float(result.stdout.split()[0]) < 8


@pytest.mark.on_kernel
@pytest.mark.parametrize("case, least", [("new_thread", 10), ("cancels", 35)])
def test_work_after_a_sleep_is_sampled(board, case, least):
    board.profile(idle(), case)
    assert Stacks(idle(), "cpu.prof").count("after_sleep") >= least


@pytest.mark.on_kernel
def test_a_short_burst_is_in_the_file_before_the_program_is_killed(board):
    assert board.profile(idle(), "killed", check=False).returncode == 128 + 9
    assert Stacks(idle(), "cpu.prof").count("after_sleep") >= 1


@pytest.mark.kernel_only
@pytest.mark.on_desktop
def test_a_process_ends_when_its_last_thread_does(board):
    assert board.profile(idle(), "exits_by_system_call", check=False, timeout=30).returncode == 7
