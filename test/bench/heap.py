"""What the heap profiler finds, and what it costs."""
import re
import subprocess
from pathlib import Path

from support import build
from support.board import Emulator, VirtualBoard
from support.heap import ALLOCATORS, GPERFTOOLS, LIBRARY, Text, cases, dumps
from support.paths import ROOT, run
from support.report import tool

from .agent import beside, bytes_beyond_libc, instructions
from .common import row
from .stacks import PROGRAMS, PROGRAMS_DEBUG, WORK

OURS = {"LD_PRELOAD": LIBRARY}
THEIRS = {"LD_PRELOAD": ALLOCATORS["tcmalloc"], "LD_LIBRARY_PATH": GPERFTOOLS}
ON = {"HEAPPROFILE": "h", "HEAP_PROFILE_ALLOCATION_INTERVAL": 0}
SAMPLED = {**ON, "HEAP_PROFILE_SAMPLE_INTERVAL": 524288}
DEBIAN = {
    "lua5.4": [WORK / "lua.lua"],
    "python3.11": [
        "-c",
        "import argparse, decimal, json; json.dumps([{'a': i} for i in range(20000)])",
    ],
    "sqlite3": [":memory:", f".read {WORK / 'sqlite.sql'}"],
    "perl": ["-e", "my %h; /1(.)/ and push @{$h{$_ % 500}}, sprintf('%.2f', $_) for 1 .. 20000"],
    "jq": ["-n", "[range(3000) | {a: (. * 7919 % 1000 | tostring)}] | group_by(.a) | length"],
}


def collapsed(*arguments):
    lines = run(tool("crossprof"), "--collapsed", "--alloc_space", *arguments).stdout.splitlines()
    return {stack: int(size) for stack, size in (line.rsplit(" ", 1) for line in lines)}


def bytes_in(stacks, name):
    return sum(size for stack, size in stacks.items() if name in stack.split(";"))


def whole(*arguments):
    found = collapsed(*arguments)
    return f"{100 - 100 * bytes_in(found, '[incomplete]') / sum(found.values()):.2f}%"


def doubted_rows(*roots):
    """Rows for pprof that hold a caller which the host has not found. By offsets in pages."""
    lines = run(tool("crossprof"), "--samples", "--alloc_objects", *roots, "h.0001.heap").stdout
    found = [re.findall(r"\+0x(\w+)", line) for line in lines.splitlines()]
    rows = [line.split() for line in Text().addresses]
    assert len(found) == len(rows)
    found, rows = (
        [[int(pc, 16) % 4096 for pc in pcs[1:]] for pcs in each] for each in (found, rows)
    )
    return sum(ours != true[: len(ours)] for ours, true in zip(rows, found))


def stacks():
    """the share of the allocated bytes with whole stacks, in Debian's stripped programs"""
    row("", "no debug file", "with them", "gperftools", "rows/stacks", "doubted rows")
    board, roots = Emulator(PROGRAMS), ("--sysroot", PROGRAMS)
    debug = (*roots, "--sysroot", PROGRAMS_DEBUG)
    for name, arguments in DEBIAN.items():
        command, env = (PROGRAMS / "usr/bin" / name, *arguments), {
            "PYTHONHOME": PROGRAMS / "usr",
            **ON,
        }
        try:
            board.run(*command, env={**THEIRS, **env}, timeout=120)
            theirs = whole(*debug, "--sysroot", GPERFTOOLS.parents[2], dumps()[-1])
        except (AssertionError, subprocess.TimeoutExpired):
            theirs = "failed"
        board.run(*command, env={**OURS, **env})
        distinct = len(collapsed("--addresses", *debug, "h.0001.heap"))
        row(
            name,
            whole(*roots, "h.0001.heap"),
            whole(*debug, "h.0001.heap"),
            theirs,
            f"{len(Text().rows)}/{distinct}",
            doubted_rows(*debug),
        )


def added_per_pair(loaded, on, *flags, pairs=2000):
    """The difference between a long run and a short one leaves out the start and the dump."""

    def per_pair(env):
        counts = [
            instructions(cases(*flags), "pairs", count, env=env)[0] for count in (pairs, 2 * pairs)
        ]
        return (counts[1] - counts[0]) / pairs

    return round(per_pair(on) - per_pair(loaded), 1)


def cost():
    """the heap profiler under qemu-arm, beside libtcmalloc with HEAPPROFILE"""
    board = Emulator()
    row("", "crossprof", "gperftools", "ratio")
    beside(
        "bytes on the board beyond libc",
        bytes_beyond_libc(LIBRARY),
        bytes_beyond_libc(THEIRS["LD_PRELOAD"]),
    )
    ours = added_per_pair({}, {**OURS, **ON}, "-funwind-tables")
    assert [len(line.split()) for line in Text().addresses] == [16]
    theirs = added_per_pair(THEIRS, {**THEIRS, **ON}, "-funwind-tables")
    assert max(len(line.split()) for line in Text().addresses) >= 15
    beside("instructions a malloc and free, 16 frames", ours, theirs)
    row("the same with no unwind tables", added_per_pair({}, {**OURS, **ON}))
    row("the same while off", added_per_pair({}, OURS))
    row(
        "the same at 512 KiB, with its samples",
        added_per_pair({}, {**OURS, **SAMPLED}, pairs=2000000),
    )

    known = []
    for agent in (OURS, THEIRS):
        board.run(cases(), "steps", env={**agent, **ON})
        found = collapsed("--sysroot", ROOT, cases(), dumps()[-1])
        known.append(bytes_in(found, "steps"))
    row("bytes named of 1000000, default flags", *known)

    errors = []
    for _ in range(20):
        board.run(cases(), "mixed_sizes", 1024, env={**OURS, **SAMPLED})
        errors.append(
            abs(sum(collapsed("--sysroot", ROOT, cases(), "h.0001.heap").values()) / 2**30 - 1)
        )
    row(
        "error of 1 GiB at 512 KiB: mean, worst of 20",
        f"{sum(errors) / 20:.1%}",
        f"{max(errors):.1%}",
    )

    checked = {**OURS, "HEAPCHECK": "normal", "HEAP_CHECK_DUMP_DIRECTORY": "."}
    for source, *arguments in (("leaks.c", "clean"), ("leaks_streams.cc",)):
        runs = [
            board.run(build.program(source), *arguments, env=checked, check=False)
            for _ in range(50)
        ]
        row(
            f"runs of {source} with a false leak",
            f"{sum('No leaks' not in each.stderr for each in runs)} in 50",
        )


def memory():
    """added resident KiB on Debian's armhf kernel under qemu-system-arm"""
    row("", "crossprof", "gperftools", "ratio")
    with VirtualBoard(Path.cwd()) as board:

        def resident(env, *arguments):
            return int(board.run(cases(), "footprint", *arguments, env=env).stdout.split()[1])

        for calls, blocks in ((500, 0), (50000, 0), (500, 100000)):
            beside(
                f"{2 * calls} freed blocks, {blocks} live",
                resident({**OURS, **ON}, calls, blocks) - resident({}, calls, blocks),
                resident({**THEIRS, **ON}, calls, blocks) - resident(THEIRS, calls, blocks),
            )
