"""Every CPU profile says how much of its stack each thread has used."""
import pytest

from outside.scripts import shell
from support import build, stack_records
from support.paths import PRELOAD

ENDED = ("pooled_low", "ended", "heir")
ASLEEP = ("asleep", "pooled_high", "unguarded", "unguarded_too")


def check(board, binary, preload=PRELOAD, prefix=""):
    if not board.is_kernel:
        output = board.profile(binary, "cpu.prof").stdout
        return stack_records.check("cpu.prof", output, ENDED, unseen=ASLEEP)
    # In the shared folder, the program's stat of the profile can misplace the agent's next write.
    script = f"{prefix} env LD_PRELOAD={preload} CPUPROFILE=cpu.prof ./stack_depths cpu.prof"
    return stack_records.check("cpu.prof", shell(board, script, binary).stdout, ENDED)


@pytest.mark.on_kernel
def test_threads_that_end_sleep_or_share_a_mapping(board):
    found = check(board, build.program("stack_depths.c"))
    assert found["heir"].top == found["ended"].top
    if board.is_kernel:
        assert found["main"].size == 1024 * int(board.run("sh", "-c", "ulimit -s").stdout)


@pytest.mark.kernel_only
def test_with_musl(board):
    binary = build.program("stack_depths.c", cc=(build.musl() / "gcc",))
    found = check(board, binary, preload=build.musl_agent() / "board/libprofiler.so")
    stack_records.check_is_exact(found["heir"])


@pytest.mark.kernel_only
def test_under_a_filter_that_forbids_mincore(board):
    check(board, build.program("stack_depths.c"), prefix=f"{build.deny()} kill mincore")
