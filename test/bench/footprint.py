"""What a profile costs a board that is left alone: wake-ups while idle, and bytes in its file."""
from pathlib import Path

from support import build, heap
from support.board import Desktop, VirtualBoard
from support.paths import PRELOAD

from . import released
from .common import row

IDLE_SECONDS = 10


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
    row("Debian's armhf kernel, two emulated cores", "crossprof", released.COMMIT)
    with VirtualBoard(Path.cwd()) as board:
        for mode, threads in cases:
            costs = (idle_cost(board, binary, threads, each[mode]) for each in (ours, old))
            row(f"{mode}, {threads} threads", *costs)

    binary = build.program("idle.c", cc=build.X86_GCC)
    libraries = (build.X86_AGENT / f"board/lib{name}profiler.so" for name in ("", "heap"))
    ours = modes(*libraries, Path.cwd())
    row("This machine, with no emulation", "crossprof")
    for mode, threads in cases[:3]:
        row(f"{mode}, {threads} threads", idle_cost(Desktop(), binary, threads, ours[mode]))
