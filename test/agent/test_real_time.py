"""The agents and real-time threads keep out of each other's way. The bounds only tell a hang from
none: make bench has the delays."""
import re

import pytest

from support import build, heap
from support.board import VirtualBoard
from support.modes import CPU, HEAP, MODES, exit_delay, with_mode
from support.report import Stacks

pytestmark = pytest.mark.kernel_only
OTHER, FIFO = "0", "1"
THROTTLE = "/proc/sys/kernel/sched_rt_runtime_us"


def real_time():
    return build.program("real_time.c", "-fno-builtin")


@pytest.fixture(scope="module")
def one_core(work):
    """On it, a real-time thread that never yields shuts out all below it for good."""
    with VirtualBoard(work, name="one-core", cores=1) as board:
        board.run("sh", "-c", f"echo -1 >{THROTTLE}")
        yield board


def busy_thread(env):
    return [real_time(), "pinned", 50, *with_mode(env, real_time(), "busy_thread")]


def seconds_starved(stacks):
    lost = re.search(r"([\d.]+) s went unsampled while real-time threads kept", stacks.messages)
    return float(lost[1]) if lost else 0


def test_the_agents_thread_leaves_the_programs_policy_and_processor(board):
    assert board.run(*busy_thread(CPU)).stdout.split() == [FIFO, OTHER]
    assert Stacks(real_time(), "cpu.prof").count("urgent_work") > 160


def test_the_threads_of_both_agents_leave_them(board):
    """With one processor for two service threads, the kernel can queue one behind the program's
    thread until it next balances the load. The report must account for that time."""
    assert board.run(*busy_thread(MODES["both"])).stdout.split() == [FIFO, OTHER, OTHER]
    stacks = Stacks(real_time(), "cpu.prof")
    sampled = stacks.count("urgent_work")
    assert sampled > 80 and sampled + 100 * seconds_starved(stacks) > 160


def test_under_a_filter_the_policy_stays_unless_the_user_vouches(board):
    deny = (build.deny(), "kill", "@privileged")
    assert board.run(*deny, *busy_thread(CPU)).stdout.split() == [FIFO, FIFO]
    assert "CROSSPROF_TRUST_SECCOMP" in Stacks(real_time(), "cpu.prof").messages
    trusted = busy_thread({**CPU, "CROSSPROF_TRUST_SECCOMP": 1})
    assert board.run(*deny, *trusted).stdout.split() == [FIFO, OTHER]


def test_starvation_is_given_as_the_reason(one_core):
    one_core.run(*busy_thread(CPU))
    stacks = Stacks(real_time(), "cpu.prof")
    assert 1.5 < seconds_starved(stacks) < 2.5 and "new threads" not in stacks.messages


@pytest.mark.parametrize("priority", [10, 50])
@pytest.mark.parametrize("mode", ["cpu", "heap", "leak", "both"])
def test_exit_beside_a_thread_that_never_yields(one_core, mode, priority):
    command = with_mode(MODES[mode], real_time(), "exit_beside_spinner", priority)
    delay, result = exit_delay(one_core, *command)
    assert delay < 5 and "gave up" not in result.stderr
    if "CPUPROFILE" in MODES[mode]:
        stacks = Stacks(real_time(), "cpu.prof")
        assert stacks.count("urgent_work") > 30 and "no end" not in stacks.messages
    if "HEAPPROFILE" in MODES[mode]:
        assert heap.stacks(real_time()).count("exit_beside_spinner") >= 1234
    if mode == "leak":
        assert "No leaks found" in result.stderr


def test_the_heap_lock_does_not_invert_priorities(board):
    assert board.run(real_time(), "inversion", env=HEAP).stdout.split()[0] == "0"
