"""Reports on a short profile of big stripped libraries, beside the release."""
import math
from pathlib import Path

from support import build
from support.board import Emulator
from support.paths import CACHE, run
from support.report import parse_samples, tool

from . import released
from .common import row
from .timing import ONE_CORE, cell, race

ROOT = CACHE / "large-libraries"
SAMPLES = 433
TARGET = "30x, 3x"


def profile(name, *arguments):
    """clang-format formats as many of the release's C files as give about SAMPLES samples."""
    sources = sorted((released.built().parent / "symbolizer").glob("*/*.c"))

    def record(path, count):
        files = [sources[i % len(sources)] for i in range(count)]
        command = (ROOT / "usr/lib/llvm-14/bin/clang-format", *arguments, *files)
        Emulator(ROOT).profile(*command, to=path, preload=released.board_file("libprofiler.so"))
        return len(samples(path))

    def make(folder):
        count = len(sources)
        for _ in range(3):
            count = math.ceil(count * SAMPLES / record(folder / "cpu.prof", count))

    return build.once(f"clang-format-{name}", make) / "cpu.prof"


def samples(path):
    return parse_samples(run(tool("crossprof"), "--samples", "--sysroot", ROOT, path).stdout)


def whole_stacks(path):
    """The addresses in each whole stack that --samples has written, by the sample's place."""
    found = enumerate(parse_samples(Path(path).read_text()))
    return {place: each.frames for place, each in found if each.frames[-1] != "[incomplete]"}


def compare(label, path, flag):
    tools = {"ours": tool("crossprof"), "theirs": released.tool("crossprof")}
    commands = {name: (*ONE_CORE, at, "--sysroot", ROOT, flag, path) for name, at in tools.items()}
    ours, theirs = race(commands).values()
    ratios = f"{theirs[0] / ours[0]:.0f}x, {theirs[1] / ours[1]:.1f}x"
    row(label, cell(ours), cell(theirs), ratios, TARGET)


def large_libraries():
    """clang-format in Debian's stripped libLLVM-14 and libclang-cpp, on one core"""
    first = profile("llvm", "--style=LLVM")
    second = profile("gnu", "--style={BasedOnStyle: GNU, AlignConsecutiveAssignments: true}")
    row("time and memory", "crossprof", released.COMMIT, "less by", "target")
    for label, path in (("", first), (" of another run", second)):
        compare(f"--samples{label} ({len(samples(path))} samples)", path, "--samples")
        ours, theirs = whole_stacks("ours"), whole_stacks("theirs")
        assert len(theirs) > 0.9 * len(samples(path)) and theirs.items() <= ours.items()
    for flag in ("--text", "--collapsed", "--html", "--svg"):
        compare(flag, first, flag)
        assert all("clang::format::" in Path(name).read_text() for name in ("ours", "theirs"))
