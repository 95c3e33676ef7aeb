"""The agent recognizes a stack that it has seen before, and never takes another for it."""
import pytest

from support import build
from support.heap import Text, record

ROUNDS, THREADS, LEAST_SIZE = 20, 3, 10000

pytestmark = pytest.mark.on_kernel


def repeats():
    return build.program("heap_repeats.c", "-fno-builtin")


def large_rows():
    rows = [(row.objects, row.bytes) for row in Text().rows]
    return sorted(row for row in rows if row[1] >= row[0] * LEAST_SIZE)


# With 1M, there is room for the replays of only a few dozen stacks.
@pytest.mark.parametrize("memory", ["128M", "1M"])
def test_stacks_that_differ_only_in_their_outer_callers(board, memory):
    record(board, repeats(), "paths", 128, env={"HEAP_PROFILE_MAX_MEMORY": memory})
    count = ROUNDS * THREADS
    assert large_rows() == [(count, count * (LEAST_SIZE + path)) for path in range(128)]


def test_a_whole_stale_chain_in_the_room_of_an_alloca(board):
    record(board, repeats(), "stale_chain")
    assert large_rows() == [(64, 64 * LEAST_SIZE), (64, 64 * (LEAST_SIZE + 1))]


def test_the_same_words_in_a_plugin_that_has_replaced_another(board):
    plugins = [
        build.program("heap_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
        for name in ("alpha", "omega")
    ]
    addresses = record(board, repeats(), "plugins", *plugins).stdout.split()
    assert not board.is_kernel or len(set(addresses)) == 1
    counts = [row.objects for row in Text().rows if row.bytes == 100 * row.objects]
    assert counts == [2 * ROUNDS, 2 * (ROUNDS + 1)] or (
        len(set(addresses)) > 1 and counts == [ROUNDS, ROUNDS + 1] * 2
    )


def test_a_known_stack_whose_callers_have_been_protected(board):
    record(board, repeats(), "protected_callers")
    assert [objects for objects, _ in large_rows()] == [ROUNDS] * 4 + [4 * ROUNDS]
