"""Crash files, beside the kernel's cores of the same crash."""
import re
from pathlib import Path

from outside.scripts import shell
from outside.stills import Still
from outside.test_crash_files import PREAMBLE
from support import build
from support.board import Arm64Board, VirtualBoard

from .common import row

SCRIPT = """
ulimit -c unlimited
echo core >/proc/sys/kernel/core_pattern
time -p ./crashing threads 8 2>core.time || true
stat -c '%s %b' core >core.size
rm core
catch crashes >/dev/null 2>&1
crash first ./crashing threads 8
crash eight time -p ./crashing threads 8 2>crash.time
crash handler ./crashing in_handler
crash overflow ./crashing overflow
"""


def seconds(path):
    return re.search(r"real (\S+)", Path(path).read_text())[1]


def measure(board, name):
    toolchain = build.toolchain(name)
    binary = toolchain.program("crashing.c")
    stripped = build.stripped(binary, "board/crashing")
    shell(board, PREAMBLE + SCRIPT, stripped, agent=toolchain.launcher)
    size, blocks = map(int, Path("core.size").read_text().split())
    stacks = Still("eight").stacks(board, binary)
    return {
        "Crash file, 8 threads (at most 8,000)": f"{Path('eight').stat().st_size:,}",
        "Whole stacks in it": f"{round(stacks.whole * stacks.total)} of {stacks.total}",
        "The core": f"{size:,}",
        "The core, less its holes": f"{512 * blocks:,}",
        "Seconds from start to end, with a crash file": seconds("crash.time"),
        "The same with a core in memory": seconds("core.time"),
        "Crash file, in a signal handler": f"{Path('handler').stat().st_size:,}",
        "Crash file, 8 MiB of recursion": f"{Path('overflow').stat().st_size:,}",
    }


def sizes():
    """the bytes of a crash file, and of the core"""
    with VirtualBoard(Path.cwd()) as board:
        narrow = measure(board, "armhf")
    with Arm64Board(Path.cwd()) as board:
        wide = measure(board, "aarch64")
    row("", "armhf", "aarch64")
    for label in narrow:
        row(label, narrow[label], wide[label])
