"""Compares a journal's records of stack use with what stack_depths.c says of itself."""
from collections import namedtuple

from . import formats

STACK = 20
GROWS, HAS_TOUCHED, AT_MOST, AT_LEAST = 1, 2, 4, 8
# TLS, the descriptor, the arguments, printf and a signal's frame, each rounded up to pages.
OVERHEAD = 48 * 1024
HUGE_PAGE = 2 << 20

Stack = namedtuple("Stack", "process tid flags top size touched")


def of_threads(path):
    records = formats.records(formats.journal_of(path))
    rows = (Stack(*formats.fields(each.payload, 6)) for each in records if each.type == STACK)
    return {row.tid: row for row in rows}


def check_is_exact(stack):
    """Unless its lowest page happens to lie where a huge page would start."""
    assert not stack.flags & AT_MOST or (stack.top - stack.touched) % HUGE_PAGE == 0, stack


def check(path, output, ended=(), unseen=()):
    """Returns the records by the threads' names. Those that are `unseen` may have none."""
    records, found = of_threads(path), {}
    for line in output.splitlines()[:-1]:
        tid, name, size, depth = (int(word) if word.isdigit() else word for word in line.split())
        if name in unseen and tid not in records:
            continue
        stack = found[name] = records[tid]
        assert stack.flags & HAS_TOUCHED and bool(stack.flags & GROWS) == (name == "main")
        assert bool(stack.flags & AT_LEAST) == (name in ended), (name, stack)
        assert not size or abs(stack.size - size) <= 16384, (name, stack)
        assert stack.touched >= depth, (name, stack)
        # The heir gets the stack of a thread that has ended, with some of its pages.
        is_excused = name == "heir" and stack.flags & AT_MOST
        assert stack.touched <= depth + OVERHEAD or is_excused, (name, stack)
    assert not found["main"].flags & AT_MOST, found
    check_is_exact(found["ended"])
    return found
