"""What a profile costs a board that is left alone: wake-ups while idle, and bytes in its file."""
import re
from pathlib import Path

from support import build, heap
from support.board import Desktop, Emulator, VirtualBoard
from support.paths import CACHE, PRELOAD, run
from support.report import tool

from . import released
from .common import row

IDLE_SECONDS = 10
PROGRAMS = CACHE / "programs"
WORK = Path(__file__).parent / "work"


def modes(cpu, heap_library, folder):
    profile = {"CPUPROFILE": f"{folder}/cpu.prof"}
    leaks = {"HEAPCHECK": "normal", "HEAP_CHECK_DUMP_DIRECTORY": folder}
    return {
        "CPU": {"LD_PRELOAD": cpu, **profile},
        "heap": {"LD_PRELOAD": heap_library, "HEAPPROFILE": f"{folder}/h"},
        "leak check": {"LD_PRELOAD": heap_library, **leaks},
    }


def idle_cost(board, binary, threads, env):
    result = board.run(binary, "asleep", threads - 1, IDLE_SECONDS, env=env, check=False)
    assert "PROFILE: " in result.stderr or "CPUPROFILE" not in env, result.stderr
    wakes, share = map(float, result.stdout.split())
    return f"{wakes:.1f}/s {100 * share:.3f}%"


def idle():
    """wake-ups and the share of a core in a sleeping process; the target is 1/s and 0.05%"""
    cases = (("CPU", 1), ("CPU", 200), ("heap", 200), ("leak check", 200))
    binary, ours = build.program("idle.c"), modes(PRELOAD, heap.LIBRARY, "/tmp")
    old = modes(*map(released.board_file, ("libprofiler.so", "libheapprofiler.so")), "/tmp")
    row("Debian's armhf kernel, 1 ns an instruction", "crossprof", released.COMMIT)
    with VirtualBoard(Path.cwd(), cores=1, timing="shift=0,sleep=off") as board:
        for mode, threads in cases:
            costs = (idle_cost(board, binary, threads, each[mode]) for each in (ours, old))
            row(f"{mode}, {threads} threads", *costs)

    binary = build.program("idle.c", cc=build.X86_GCC)
    libraries = (build.X86_AGENT / f"board/lib{name}profiler.so" for name in ("", "heap"))
    ours = modes(*libraries, Path.cwd())
    row("This machine, with no emulation", "crossprof")
    for mode, threads in cases:
        row(f"{mode}, {threads} threads", idle_cost(Desktop(), binary, threads, ours[mode]))


def bytes_per_sample(library, crossprof, seconds, rate):
    work = f"import runpy, time\nwork = runpy.run_path('{WORK}/python.py')['work']\n"
    work += f"while time.process_time() < {seconds}: work()"
    env = {"PYTHONHOME": PROGRAMS / "usr", "CPUPROFILE_FREQUENCY": rate, "CPUPROFILE_EXIT_WAIT": 60}
    python = PROGRAMS / "usr/bin/python3.11"
    Emulator(PROGRAMS).profile(python, "-c", work, preload=library, env=env, timeout=1800)
    samples = run(crossprof, "--samples", "--sysroot", PROGRAMS, "cpu.prof").stdout.splitlines()
    whole = sum("incomplete" not in line for line in samples) / len(samples)
    assert whole > 0.9, (library, whole)
    top = run(build.go_pprof(), "-top", "-sample_index=0", "-symbolize=none", "cpu.prof").stdout
    periods = sum(int(line.split("\t")[4]) for line in samples)
    assert int(re.search(r"of (\d+) total", top)[1]) == periods
    return Path("cpu.prof").stat().st_size / len(samples), len(samples), whole


def file_size():
    """a finished profile of python3.11 under qemu-arm, in bytes a sample (and samples)"""
    old = released.board_file("libprofiler.so"), released.tool("crossprof")
    row("", "crossprof", released.COMMIT, "ratio", "target")
    for seconds, rate, target in ((6, 100, 150), (30, 250, 80)):
        sizes = [
            bytes_per_sample(*each, seconds, rate) for each in ((PRELOAD, tool("crossprof")), old)
        ]
        cells = (f"{size:.0f} ({count})" for size, count, _ in sizes)
        row(f"{seconds} s at {rate} Hz", *cells, f"{sizes[0][0] / sizes[1][0]:.2f}", target)
        row("  whole stacks", *(f"{100 * whole:.1f}%" for *_, whole in sizes))
