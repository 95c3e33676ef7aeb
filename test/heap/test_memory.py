"""A dump says where the memory went: the heap's peak, the resident size, and mmap."""
import pytest

from support import build, formats, heap
from support.heap import LIBRARY, Text, record, with_allocator
from support.heap_figures import check_figures

on_kernel, heavy = pytest.mark.on_kernel, pytest.mark.heavy
MB = 1 << 20
MMAP = {"HEAP_PROFILE_MMAP": 1}
MAPPINGS = {
    "by_mmap": (1, 100000, 1, 100000),
    "by_mmap64": (1, 65536, 1, 65536),
    "by_mremap": (1, 2 * MB, 2, 2 * MB + 65536),
    "by_failures": (1, 65536, 1, 65536),
    "of_a_file": (0, 0, 0, 0),
}
MAPPED = sum(row[1] for row in MAPPINGS.values())


def cases(*flags, **options):
    return build.program("heap_memory.c", "-fno-builtin", *flags, **options)


def rows(labelled=False):
    """Objects and bytes in all, at the end, and at the peak."""
    found = formats.samples(formats.journal_of("h.0001.heap"))
    return sorted(
        (each.weight, *each.parts[formats.VALUES])
        for each in found
        if (formats.LABELS in each.parts) == labelled
    )


def printed(result):
    return sorted(tuple(map(int, line.split())) for line in result.stdout.splitlines())


def test_each_site_has_its_figures_at_the_peak(board):
    expected = printed(record(board, cases(), "random_blocks", 3000))
    assert rows() == expected and all(row[2:4] != row[4:] for row in expected)
    assert heap.facts().peak == sum(row[5] for row in expected)


@pytest.mark.parametrize("interval", [0, "512K"])
def test_a_passing_block_is_in_the_peak(board, interval):
    record(board, cases(), "passing_block", env={"HEAP_PROFILE_SAMPLE_INTERVAL": interval})
    assert (1, 40 * MB, 0, 0, 1, 40 * MB) in rows()
    assert sum(row[5] for row in rows()) <= 40 * MB + 1001
    assert 0 < heap.facts().peak_time <= heap.facts().time


@on_kernel
def test_resident_sizes(board):
    record(board, cases(), "resident")
    facts = heap.facts()
    assert 16 * MB <= facts.anonymous < 18 * MB and facts.anonymous < facts.resident < 24 * MB
    assert 0 < facts.own_resident < MB and not rows(labelled=True)
    assert 23 * MB < facts.highest_resident < 32 * MB or not board.is_kernel


@on_kernel
def test_parts_of_mappings_come_and_go(board):
    expected = printed(record(board, cases(), "random_mappings", 500, env=MMAP))
    assert rows(labelled=True) == expected


def check_mappings(board, binary, env=None, **options):
    """The allocator maps the large block itself, and that is counted once."""
    record(board, binary, "mapping_family", env={**MMAP, **(env or {})}, **options)
    expected = {**MAPPINGS, "large_block": (1, 8 * MB, 1, 8 * MB)}
    check_figures(binary, ("mapping_family",), expected, root=board.root)
    return sum(row[3] for row in rows(labelled=True))


@on_kernel
@pytest.mark.parametrize("how", ["preloaded", "static", pytest.param("linked", marks=heavy)])
def test_mappings_by_stack(board, how):
    flags = {"preloaded": [], "linked": heap.linked(), "static": ["-static", *heap.linked()]}[how]
    assert check_mappings(board, cases(*flags), preload=None if flags else LIBRARY) == MAPPED
    assert heap.facts().peak >= MAPPED + 9 * MB
    board.run(cases(*flags), "mapping_family", env={} if flags else {"LD_PRELOAD": LIBRARY})


@heavy
@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_another_allocators_mappings_are_not_the_programs(board, allocator):
    assert check_mappings(board, cases(), with_allocator(allocator)) == MAPPED


@heavy
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("system", ["musl", "aarch64"])
def test_mappings_elsewhere(system, static):
    board, cc, agent = heap.other_system(system)
    binary = cases(*(["-static", *heap.linked(agent)] if static else []), cc=cc)
    preload = None if static else agent / "board/libheapprofiler.so"
    assert check_mappings(board, binary, preload=preload) == MAPPED


def test_only_mappings(board):
    record(board, cases(), "mapping_family", env={"HEAP_PROFILE_ONLY_MMAP": "true"})
    assert Text().total.live_bytes == MAPPED and not rows()
