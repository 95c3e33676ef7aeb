"""What the heap test programs allocate, and checks of a dump against that."""
from . import build
from .heap import LIBRARY, Text, dumps, record, stacks

# For each function of heap.c and heap_new.cc: live objects and bytes, then all objects and bytes.
FAMILY = {
    "by_malloc": (1, 1001, 1, 1001),
    "by_calloc": (1, 1002, 1, 1002),
    "by_reallocarray": (1, 1003, 1, 1003),
    "by_memalign": (1, 1004, 1, 1004),
    "by_aligned_alloc": (1, 1024, 1, 1024),
    "by_posix_memalign": (1, 1005, 1, 1005),
    "by_valloc": (1, 1006, 1, 1006),
    "by_strdup": (1, 13, 1, 13),
    "by_realloc": (1, 300000, 2, 300010),
    "by_failures": (1, 33, 2, 33),
    "churn": (0, 0, 200, 819200),
}
SIZES = {"single": 52, "array": 201, "nothrow_single": 52, "nothrow_array": 203}
SIZES.update({"wide": 128, "wide_array": 384, "nothrow_wide": 128})
FORMS = {name: (1, size, 2, 2 * size) for name, size in SIZES.items()}
VALUES = ("inuse_objects", "inuse_space", "alloc_objects", "alloc_space")


def check_figures(binary, callers, expected, path="h.0001.heap", **options):
    found = [stacks(binary, path, value, **options) for value in VALUES]
    counted = {name: tuple(each.count(*callers, name) for each in found) for name in expected}
    assert counted == expected, found[2].stacks
    assert tuple(each.total for each in found) == Text(path).total
    return found


def check_family(board, binary, preload=LIBRARY, env=None):
    """Runs a stripped copy, as a board would."""
    record(
        board,
        build.stripped(binary, "board/heap"),
        "family",
        preload=preload,
        env={"EARLY": 1, **(env or {})},
    )
    found = check_figures(binary, ("main", "family"), FAMILY, dumps()[-1], root=board.root)
    assert found[1].count("construct", "before_main") == 77
    return found
