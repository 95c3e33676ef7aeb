"""The functions of gperftools/profiler.h."""
from pathlib import Path

import pytest

from support import build, formats, heap
from support.board import Emulator
from support.build import AARCH64, GCC, GXX
from support.paths import IS_DESKTOP, run
from support.report import Stacks

pytestmark = pytest.mark.on_kernel
TIME64 = ("-D_TIME_BITS=64", "-D_FILE_OFFSET_BITS=64")


def api(*flags, cc=GCC):
    return build.program("api.c", *flags, *build.linked(), cc=cc)


@pytest.mark.parametrize("cc", [GCC, GXX], ids=["c", "c++"])
def test_only_what_lies_between_start_and_stop(board, cc):
    result = board.run(api(cc=cc), "start_and_stop", "cpu.prof")
    assert result.stderr.startswith(
        "crossprof: cannot write /no/such/folder/cpu.prof: No such file"
    )
    stacks = Stacks(api(cc=cc), "cpu.prof")
    assert 20 < stacks.count("during") < 40
    assert not {"before", "after"} & stacks.names
    assert not Path("second.prof").exists()


@pytest.mark.parametrize("flags, size", [((), 1048 if IS_DESKTOP else 1036), (TIME64, 1048)])
def test_state_for_each_size_of_time(board, flags, size):
    assert board.run(api(*flags), "state", "cpu.prof").stdout == f"{size}\n"


@pytest.mark.arm_only
def test_state_on_musl(board):
    binary = build.program(
        "api.c", "-static", *build.linked(build.musl_agent()), cc=(build.musl() / "gcc",)
    )
    assert board.run(binary, "state", "cpu.prof").stdout == "1048\n"


def check_wait_for_the_agent(board, binary):
    board.run(binary, "stopped_in_flush", "cpu.prof", env={"CPUPROFILE_REALTIME": 1})
    messages = Stacks(binary, "cpu.prof").messages
    assert "while threads waited for the agent" in messages and "block signal" not in messages


def check_blocked_signal(board, binary):
    board.run(binary, "blocked_after_flush", "cpu.prof", env={"CPUPROFILE_TIMER_SIGNAL": 23})
    messages = Stacks(binary, "cpu.prof").messages
    assert "block signal 23" in messages and "waited for the agent" not in messages
    assert "does not say why" not in messages


def check_stale_registers(board, binary):
    """On the wall clock, the time for which the program is stopped belongs to where it stopped."""
    board.run(binary, "stopped_in_work", "cpu.prof", env={"CPUPROFILE_REALTIME": 1})
    stacks = Stacks(binary, "cpu.prof")
    assert stacks.count("main") > 50 and "block signal" not in stacks.messages


def test_a_late_sample_is_not_blamed_on_an_earlier_change_of_the_signal_mask(board):
    check_stale_registers(board, api())


def test_a_wait_for_the_agent_is_not_blamed_on_the_programs_signal_mask(board):
    check_wait_for_the_agent(board, api())


def test_the_programs_signal_mask_is_not_blamed_on_the_agent(board):
    check_blocked_signal(board, api())


def beside_the_heap_agent(board, *arguments):
    binary = build.program("both_agents.c", "-fno-builtin", *heap.linked(), *build.linked())
    board.run(binary, *arguments)
    return Stacks(binary, "cpu.prof").messages


def test_the_heap_agents_last_work_is_not_the_programs(board):
    assert "of CPU time went unsampled" not in beside_the_heap_agent(board)


def test_the_heap_agents_thread_is_not_taken_for_a_short_thread_of_the_program(board):
    assert "threads that ended" not in beside_the_heap_agent(board, "stop")


def test_flush(board):
    gathered = int(board.run(api(), "flush", "cpu.prof").stdout)
    assert formats.periods("cpu.prof") >= gathered > 10


def test_filter(board):
    board.run(api(), "filter", "cpu.prof")
    stacks = Stacks(api(), "cpu.prof")
    assert stacks.count("during") > 20 and "after" not in stacks.names
    assert "discarded by the program's own filter" in stacks.messages


def test_stop_in_a_signal_handler(board):
    board.run(api(), "stop_in_handler", "cpu.prof")
    stacks = Stacks(api(), "cpu.prof")
    assert stacks.count("during") > 10 and "no end" not in stacks.messages


def test_short_threads_can_register(board):
    board.run(api(), "register_threads", "cpu.prof", env={"CPUPROFILE_FREQUENCY": 250})
    assert Stacks(api(), "cpu.prof").count("short_thread", "during") > 0.5 * 30 * 0.02 * 250


def test_start_fails_while_the_variable_is_recording(board):
    result = board.profile(api(), "state", "other.prof", preload=None, check=False)
    assert "failed: ProfilerStart" in result.stderr


def traces(board, binary):
    lines = board.run(binary, "stack_trace").stdout.splitlines()
    ask = ["llvm-symbolizer", "--no-inlines", "-e", binary]
    return [
        run(*ask, *(hex(int(pc, 16) - 1) for pc in line.split())).stdout.split("\n")[:-1:3]
        for line in lines
    ]


CHAIN = ["inner", "outer", "stack_trace"]


@pytest.mark.parametrize("mode", ["-O0", "-static"] if IS_DESKTOP else ["-marm", "-mthumb"])
def test_stack_trace(board, mode):
    assert traces(board, api(mode, "-no-pie", "-funwind-tables")) == [CHAIN, CHAIN[1:], CHAIN]


def test_stack_trace_on_aarch64():
    binary = build.program("api.c", "-static", *build.linked(build.aarch64_agent()), cc=AARCH64)
    assert traces(Emulator("/", ("qemu-aarch64",)), binary) == [CHAIN, CHAIN[1:], CHAIN]


@pytest.mark.parametrize(
    "check", [check_wait_for_the_agent, check_blocked_signal, check_stale_registers]
)
def test_who_blocked_the_signal_on_aarch64(check):
    binary = build.program("api.c", "-static", *build.linked(build.aarch64_agent()), cc=AARCH64)
    check(Emulator("/", ("qemu-aarch64",)), binary)
