"""Runs programs under HEAP_GUARD, and reads what it reports."""
import json
from collections import namedtuple
from pathlib import Path

from . import build
from .heap import LIBRARY
from .paths import run
from .report import tool

SEGV, ABORT = 128 + 11, 128 + 6
Finding = namedtuple("Finding", "kind way size offset stacks")

# For each command of invalid.c: the kind, the exit status, and the innermost functions of the
# access, the allocation and the free. Its two numbers are the block's size and the offset.
ERRORS = {
    "write_freed 64 20": ("use after free", SEGV, "store", "make", "drop"),
    "read_live 64 64": ("overflow", SEGV, "load", "make", None),
    "write_live 13 13": ("overflow", ABORT, "drop", "make", None),
    "write_live 64 -1": ("underflow", ABORT, "drop", "make", None),
    "free_twice 8 0": ("double free", ABORT, "drop", "make", "drop"),
    "free_inside 64 16": ("invalid free", ABORT, "drop", "make", None),
    "read_freed 1000000 999999": ("use after free", SEGV, "load", "make", "drop"),
    "write_live 5008 5008": ("overflow", SEGV, "store", "make", None),
    "write_live 0 0": ("overflow", ABORT, "drop", "make", None),
    "resize_freed 8 0": ("double free", ABORT, "resize", "make", "drop"),
    "read_moved 24 3": ("use after free", SEGV, "load", "make", "resize"),
    "write_shrunk 32 32": ("overflow", SEGV, "store", "resize", None),
    "write_zeroed 48 50": ("overflow", SEGV, "store", "write_zeroed", None),
    "write_aligned 256 256": ("overflow", SEGV, "store", "aligned", None),
}


def invalid(*flags, **options):
    return build.program("invalid.c", "-fno-builtin", "-w", *flags, **options)


def valid(*flags, **options):
    return build.program("valid.c", "-fno-builtin", *flags, **options)


def guarded(board, *command, preload=LIBRARY, env=None, check=False, **options):
    """`preload` is None where the agent is linked in."""
    for old in crash_files():
        old.unlink()
    own = {"HEAP_GUARD": 1, "HEAP_CHECK_DUMP_DIRECTORY": "."}
    own.update({"LD_PRELOAD": preload} if preload else {})
    return board.run(*command, env={**own, **(env or {})}, check=check, **options)


def crash_files():
    return list(Path().glob("*.crash"))


def backtrace(binary, root, *more):
    (path,) = crash_files()
    text = run(tool("crossprof"), "--json", "--sysroot", root, *more, binary, path).stdout
    return json.loads(text)["backtraces"][0]


def finding(binary, root, *more):
    """Its stacks are the access's, the allocation's and the free's, each as frames or None."""
    found = backtrace(binary, root, *more)
    access = found["access"]
    stacks = (found["threads"][0], access["allocation"], access["free"])
    assert all(stack["whole"] for stack in stacks if stack), stacks
    frames = [stack and stack["frames"] for stack in stacks]
    return Finding(access["kind"], access["way"], access["size"], access["offset"], frames)


def names(frames):
    return [frame["name"] for frame in frames]


def check_error(board, binary, command, expected=None, **options):
    """Runs a stripped copy, as a board would."""
    case, size, offset, *_ = words = command.split()
    kind, status, *innermost = expected or ERRORS[command]
    result = guarded(board, build.stripped(binary, "board/invalid"), *words, **options)
    assert result.returncode == status and f"{kind}: " in result.stderr, result.stderr
    found = finding(binary, board.root)
    assert (found.kind, found.size, found.offset) == (kind, int(size), int(offset))
    for name, frames in zip(innermost, found.stacks):
        chain = [name, case, "main"][name == case :]
        assert names(frames)[: len(chain)] == chain if name else frames is None
    return found
