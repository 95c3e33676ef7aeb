"""Runs programs under the heap profiler, and reads its dumps."""
import re
from collections import namedtuple
from pathlib import Path
from unittest import mock

from . import build, formats, report
from .board import Emulator
from .paths import AGENT, GPERFTOOLS_ROOT, IS_DESKTOP, ROOT, TRIPLET, run

LIBRARY = AGENT / "board/libheapprofiler.so"
GPERFTOOLS = GPERFTOOLS_ROOT / "usr/lib" / TRIPLET
ALLOCATORS = {
    "tcmalloc": GPERFTOOLS / "libtcmalloc.so.4",
    "tcmalloc_minimal": GPERFTOOLS / "libtcmalloc_minimal.so.4",
    "jemalloc": GPERFTOOLS / "libjemalloc.so.2",
}
FIGURES = re.compile(r"(?:heap profile:)? *(\d+): +(\d+) \[ *(\d+): +(\d+)\] @ (.*)")
# So many calls of malloc and free take long enough to be sampled.
PAIRS = 10000000 if IS_DESKTOP else 400000

Figures = namedtuple("Figures", "live_objects live_bytes objects bytes")
Facts = namedtuple(
    "Facts",
    "number time peak interval dropped_objects dropped_bytes is_leak_check flags peak_time"
    " resident anonymous highest_resident own_resident",
)


def linked(agent=AGENT):
    return (f"-L{agent}/lib", "-lheapprofiler")


def linked_before(allocator):
    """The words that link Debian's archive of the allocator behind the agent."""
    options = AGENT / "lib/heapprofiler.objcopy"
    renamed = Path(f"{allocator}.a").resolve()
    run(f"{TRIPLET}-objcopy", f"@{options}", GPERFTOOLS / f"lib{allocator}.a", renamed)
    return (*linked(), renamed, "-lstdc++", "-lm")


def other_system(name):
    """An emulator, a compiler and an agent."""
    if name == "musl":
        return Emulator(build.musl()), (build.musl() / "gcc",), build.musl_agent()
    if name == "armel":
        board = Emulator("/usr/arm-linux-gnueabi", ("qemu-arm", "-cpu", "arm926"))
        return board, build.ARMEL, build.armel_agent()
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64", "-cpu", "max,pauth-impdef=on"))
    return board, build.AARCH64, build.aarch64_agent()


def cases(*flags, **options):
    return build.program("heap.c", "-fno-builtin", *flags, **options)


def concurrent(*flags):
    return build.program("heap_concurrent.c", "-fno-builtin", *flags)


def record(board, *command, preload=LIBRARY, env=None, **options):
    """Runs the command with the prefix `h`. `preload` is None where the agent is linked in."""
    env = {"HEAPPROFILE": "h", **({"LD_PRELOAD": preload} if preload else {}), **(env or {})}
    return board.run(*command, env=env, **options)


def dumps(pattern="*.heap"):
    return sorted(path.name for path in Path().glob(pattern))


class Text:
    """The part of a dump that pprof reads."""

    def __init__(self, path="h.0001.heap"):
        head = Path(path).read_bytes().split(b"\nMAPPED_LIBRARIES:\n")[0].decode()
        matches = [FIGURES.fullmatch(line) for line in head.splitlines()]
        self.total, *self.rows = (Figures(*map(int, match.groups()[:4])) for match in matches)
        self.kind, *self.addresses = (match[5] for match in matches)
        assert self.total == tuple(sum(row[i] for row in self.rows) for i in range(4))


def facts(path="h.0001.heap"):
    return Facts(
        *formats.numbers(formats.first(formats.journal_of(path), formats.HEAP).payload)[1:]
    )


def stacks(binary, path="h.0001.heap", value="inuse_space", root=ROOT, more=(), sanitized=False):
    """The sanitized build of the host takes three times as long, so it runs only if asked."""
    with mock.patch.object(report, "BUILDS", report.BUILDS[: None if sanitized else 1]):
        return report.Stacks("--noinlines", f"--{value}", *more, binary, path, root=root)


def with_allocator(name):
    return {"LD_PRELOAD": f"{LIBRARY}:{ALLOCATORS[name]}", "LD_LIBRARY_PATH": GPERFTOOLS}
