"""Whole stacks and wrong callers."""
import itertools
import random
import subprocess
from pathlib import Path

from support import build
from support.board import Emulator
from support.paths import CACHE, ROOT, TOP, run
from support.report import parse_samples, tool
from support.stepper import Trace

from .common import OURS, THEIRS, row

PROGRAMS, PROGRAMS_DEBUG = CACHE / "programs", CACHE / "programs-debug"
WORK = TOP / "test/bench/work"
RATE = {"CPUPROFILE_FREQUENCY": 250}


def samples(*arguments):
    return parse_samples(run(tool("crossprof"), "--samples", *arguments).stdout)


def whole(found):
    share = sum(each.count for each in found if each.frames[-1] != "[incomplete]") / sum(
        each.count for each in found
    )
    return f"{100 * share:.2f}%"


def wrong_frames(found, truth):
    """Of the callers that both runs reach, those from the first difference on."""
    wrong = compared = 0
    for one, other in zip(found, truth):
        pairs = [
            pair for pair in zip(one.frames[1:], other.frames[1:]) if "[incomplete]" not in pair
        ]
        compared += len(pairs)
        wrong += len(list(itertools.dropwhile(lambda pair: pair[0] == pair[1], pairs)))
    return f"{wrong}/{compared}"


def gperftools_whole(board, command, arguments, env=None, **options):
    """crossprof reads gperftools' file, and counts a stack as whole once it reaches main."""
    env = {**THEIRS, **RATE, "CPUPROFILE": "theirs.prof", **(env or {})}
    try:
        if board.run(*command, env=env, check=False, timeout=60, **options).returncode != 0:
            return "crashed"
    except subprocess.TimeoutExpired:
        return "hung"
    return whole(samples("--sysroot", CACHE / "gperftools", *arguments, "theirs.prof"))


def own_programs():
    """own C and C++ at -g; wrong callers are counted by single-stepping"""
    row("", "whole", "gperftools", "wrong/steps", "stripped")
    board, everything = Emulator(), []
    for source, compiler, mode, level in itertools.product(
        ("shapes.c", "mixed.cc"), ("gcc", "clang"), ("-marm", "-mthumb"), ("-O0", "-O2", "-Os")
    ):
        is_c = source.endswith(".c")
        cc = {"gcc": (build.GXX, build.GCC), "clang": (build.CLANGXX, build.CLANG)}[compiler][is_c]
        binary = build.program(source, mode, level, "-lm", cc=cc)
        board.profile(binary, 2, env=RATE)
        found = samples("--sysroot", ROOT, binary, "cpu.prof")
        everything += found
        trace, stepped = Trace(board, binary), []
        for copy in (binary, build.stripped(binary, "stripped")):
            stepped.append(f"{len(trace.check('--sysroot', ROOT, copy)[0])}/{len(trace.truth)}")
        theirs = gperftools_whole(board, (binary, 1), ("--sysroot", ROOT, binary))
        row(f"{source} {compiler} {mode} {level}", whole(found), theirs, *stepped)
    row(f"all {len(everything)} samples", whole(everything))


def measure(label, command, has_debug, **options):
    board, roots = Emulator(PROGRAMS), ("--sysroot", PROGRAMS)
    env = {"PYTHONHOME": PROGRAMS / "usr"}
    command = (PROGRAMS / "usr/bin" / command[0], *command[1:])
    board.run(
        *command, env={**OURS, **RATE, **env, "CPUPROFILE": "cpu.prof"}, text=False, **options
    )
    bare, full = samples(*roots, "cpu.prof"), samples(
        *roots, "--sysroot", PROGRAMS_DEBUG, "cpu.prof"
    )
    theirs = gperftools_whole(
        board, command, (*roots, "--sysroot", PROGRAMS_DEBUG), env, text=False, **options
    )
    size = Path("cpu.prof").stat().st_size // len(bare)
    wrong = wrong_frames(bare, full) if has_debug else "no truth"
    row(
        f"{label} ({len(bare)} samples)",
        whole(bare),
        whole(full) if has_debug else "-",
        theirs,
        wrong,
        size,
    )


def heading():
    row("", "no debug file", "with them", "gperftools", "wrong frames", "bytes/sample")


def debian_programs():
    """stripped programs; wrong frames are those that differ when the debug files are given"""
    heading()
    measure("python3.11", ["python3.11", WORK / "python.py"], True)
    measure("lua5.4", ["lua5.4", WORK / "lua.lua"], True)
    measure("sqlite3", ["sqlite3"], False, input=(WORK / "sqlite.sql").read_bytes())

    musl, agent = build.musl(), build.musl_agent()
    binary = build.program("shapes.c", "-lm", cc=(musl / "gcc",))
    copy = build.stripped(binary, "board/shapes")
    Emulator(musl).profile(copy, 4, preload=agent / "board/libprofiler.so", env=RATE)
    bare, full = samples("--sysroot", musl, "cpu.prof"), samples(
        "--sysroot", musl, binary, "cpu.prof"
    )
    row(
        f"shapes.c on musl ({len(bare)} samples)",
        whole(bare),
        whole(full),
        "-",
        wrong_frames(bare, full),
    )


def untuned_programs():
    """programs that the unwinder was not developed on"""
    chance = random.Random(1)
    Path("words").write_text(
        "".join(f"w{chance.randrange(5000)} {chance.random():.4f}\n" for _ in range(150000))
    )
    perl = "my %h; while (<>) { /(\\w+) (.*)/; push @{$h{$1}}, sprintf('%.2f', $2) }"
    perl += " print scalar sort keys %h"
    heading()
    measure("perl", ["perl", "-e", perl, "words", "words"], True)
    measure(
        "gawk",
        [
            "gawk",
            '{ s[$1] += $2; gsub(/[0-9]/, "x"); n += length(sprintf("%s %g", $0, s[$1])) }',
            "words",
        ],
        False,
    )
    measure(
        "jq",
        ["jq", "-n", "[range(30000) | {a: (. * 7919 % 1000 | tostring)}] | group_by(.a) | length"],
        False,
    )
    measure("xz", ["xz", "-c", "words"], False)
    measure("zstd", ["zstd", "-c", "-17", "words"], False)
    measure("bc", ["bc", "-l"], False, input=b"scale=1500; 4*a(1)\n")
