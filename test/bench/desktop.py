"""The x86-64 agent on this machine, with no emulation, beside Debian's own gperftools."""
import os
import re
import resource
import statistics
from pathlib import Path

from support import build, heap
from support.board import Desktop
from support.paths import DESKTOP, run
from support.report import tool

from .common import row

ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))
WORK = Path(__file__).parent / "work"
LIBRARIES = Path("/usr/lib", DESKTOP)
# Each pair is crossprof's, and then gperftools'.
CPU = (build.X86_AGENT / "board/libprofiler.so", LIBRARIES / "libprofiler.so.0")
HEAP = (build.X86_AGENT / "board/libheapprofiler.so", LIBRARIES / "libtcmalloc.so.4")
CPU_ON = {"CPUPROFILE": "cpu.prof"}
HEAP_ON = {"HEAPPROFILE": "h", "HEAP_PROFILE_ALLOCATION_INTERVAL": 0}
SAMPLED = {**HEAP_ON, "HEAP_PROFILE_SAMPLE_INTERVAL": 524288}


def python(rounds):
    script = (WORK / "python.py").read_text()
    return "/usr/bin/python3", "-c", re.sub(r"while time.*", f"for _ in range({rounds}):", script)


def sqlite(rounds):
    return "/usr/bin/sqlite3", ":memory:", *[".open :memory:", f".read {WORK}/sqlite.sql"] * rounds


def cpu_seconds(command, env):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    Desktop().run(*command, env=env)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])


def least_seconds(command, settings):
    """The settings take turns, so that a busy spell falls on all alike."""
    runs = [[cpu_seconds(command, env) for env in settings] for _ in range(ROUNDS)]
    return [min(column) for column in zip(*runs)]


def pairs_of_settings(libraries, on):
    """For each library, the same program with it off and with it on."""
    return [{"LD_PRELOAD": library, **more} for library in libraries for more in ({}, on)]


def beside(label, ours, theirs):
    row(label, round(ours), round(theirs), f"{ours / theirs:.3f}")


def time_ratios(label, command, libraries, on):
    seconds = least_seconds(command, pairs_of_settings(libraries, on))
    row(label, f"{seconds[1] / seconds[0]:.3f}", f"{seconds[3] / seconds[2]:.3f}")


def bytes_beyond_libc(library):
    needed = re.findall(r"=> (/\S+)", run("ldd", library).stdout)
    others = [path for path in needed if not re.search(r"/lib(c|m|dl|pthread)\.so", path)]
    return sum(Path(path).stat().st_size for path in (library, *others))


def added_resident(command, libraries, on, base):
    def resident(env):
        runs = (Desktop().run(*command, env=env).stdout for _ in range(3))
        return statistics.median(int(text.split()[1]) for text in runs)

    return [
        resident({"LD_PRELOAD": one, **on}) - resident(off) for one, off in zip(libraries, base)
    ]


def whole(command, library, on, *flags):
    """The share of stacks that reach the start of the process, as crossprof reads the file."""
    for stale in heap.dumps():
        os.remove(stale)
    Desktop().run(*command, env={"LD_PRELOAD": library, **on})
    path = "cpu.prof" if "CPUPROFILE" in on else heap.dumps()[-1]
    lines = run(tool("crossprof"), "--collapsed", *flags, path).stdout.splitlines()
    counts = [(line.startswith("[incomplete]"), int(line.split()[-1])) for line in lines]
    return f"{sum(n for cut, n in counts if not cut) / sum(n for _, n in counts):.2%}"


def cost():
    """the x86-64 agent on this machine, with no emulation"""
    costs, cases = build.program("costs.c", cc=build.X86_GCC), heap.cases(cc=build.X86_GCC)
    fast = {**CPU_ON, "CPUPROFILE_FREQUENCY": 1000}

    row("CPU profiler", "crossprof", "gperftools", "ratio")
    beside("bytes beyond libc", *map(bytes_beyond_libc, CPU))
    beside(
        "added resident KiB, 4 threads",
        *added_resident((costs, "threads", 4, 0.1), CPU, CPU_ON, ({}, {})),
    )
    time_ratios("CPU time on/off, python3, 100 Hz", python(40), CPU, CPU_ON)
    time_ratios("CPU time on/off, python3, 1000 Hz asked", python(40), CPU, fast)
    for name, command in (("python3", python(200)), ("sqlite3", sqlite(6))):
        row(f"whole stacks, {name}", *(whole(command, library, fast) for library in CPU))

    print()
    row("Heap profiler", "crossprof", "gperftools", "ratio")
    beside("bytes beyond libc", *map(bytes_beyond_libc, HEAP))
    base = ({}, {"LD_PRELOAD": HEAP[1]})
    beside(
        "added resident KiB, 100000 live blocks",
        *added_resident((cases, "footprint", 500, 100000), HEAP, HEAP_ON, base),
    )
    count = 100000
    seconds = least_seconds((cases, "pairs", count), pairs_of_settings(HEAP, HEAP_ON))
    beside(
        "added ns a malloc and free, 16 frames",
        *((seconds[on] - seconds[on - 1]) / count * 1e9 for on in (1, 3)),
    )
    time_ratios("CPU time on/off, python3", python(15), HEAP, HEAP_ON)
    off, on = least_seconds(sqlite(1), [{}, {"LD_PRELOAD": HEAP[0], **SAMPLED}])
    row("CPU time on/off, sqlite3, sampled at 512 KiB", f"{on / off:.3f}")
    for name, command in (("python3", python(15)), ("sqlite3", sqlite(1))):
        row(f"whole stacks by bytes, {name}", whole(command, HEAP[0], HEAP_ON, "--alloc_space"))
