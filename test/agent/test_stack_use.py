"""Every CPU profile says how much of its stack each thread has used."""
import pytest

from support import build, stack_records

ENDED = ("pooled_low", "ended", "heir")
ASLEEP = ("asleep", "pooled_high", "unguarded", "unguarded_too")


def check(board, binary, **options):
    result = board.profile(binary, "cpu.prof", **options)
    unseen = () if board.is_kernel else ASLEEP
    return stack_records.check("cpu.prof", result.stdout, ENDED, unseen)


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
    assert not found["heir"].flags & stack_records.AT_MOST


@pytest.mark.kernel_only
def test_under_a_filter_that_forbids_mincore(board):
    result = board.profile(
        build.deny(), "kill", "mincore", build.program("stack_depths.c"), "cpu.prof"
    )
    stack_records.check("cpu.prof", result.stdout, ENDED)
