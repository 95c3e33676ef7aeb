"""What the agent costs, and whether it does harm."""
import re
import subprocess
from pathlib import Path

from support import build, formats
from support.board import Emulator, VirtualBoard
from support.modes import CPU, HEAP, LEAK, MODES, exit_delay, with_mode
from support.paths import CACHE, PRELOAD, ROOT, run
from support.report import tool

from .common import OURS, THEIRS, row

ON = {"CPUPROFILE": "cpu.prof"}


def bytes_beyond_libc(library):
    needed, sizes = [Path(library)], {}
    while needed:
        path = needed.pop()
        sizes[path.name] = path.stat().st_size
        for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path).stdout):
            if name not in sizes and not re.match(r"lib(c|m|dl|pthread)\.so|ld-linux", name):
                needed.append(next((CACHE / "gperftools").rglob(name)))
    return sum(sizes.values())


def instructions(*command, env, root=ROOT):
    """How many all threads ran, and what they printed on standard error."""
    plugin = build.program("count_instructions.c", "-shared", "-fPIC", cc=("cc",))
    board = Emulator(root, ("qemu-arm", "-plugin", plugin))
    text = board.run(*command, env=env, timeout=300).stderr
    return int(re.search(r"instructions (\d+)", text)[1]), text


def instructions_per_sample(agent, case, *flags):
    """The same work with the library loaded, on and off, so the start and the stop count too."""
    command = (build.program("costs.c", *flags), case, 2000000000)
    (off, _), (on, messages) = (instructions(*command, env={**agent, **more}) for more in ({}, ON))
    if agent is OURS:
        taken = sum(
            each.type == formats.SAMPLE for each in formats.records(formats.journal_of("cpu.prof"))
        )
    else:
        taken = int(re.search(r"bytes = (\d+)", messages)[1])
    depths = run(
        tool("crossprof"), "--collapsed", "--noinlines", "--sysroot", ROOT, "cpu.prof"
    ).stdout
    assert max(line.count(";") for line in depths.splitlines()) >= 30, depths
    return (on - off) // taken


def beside(label, ours, theirs):
    row(label, ours, theirs, f"{ours / theirs:.3f}")


def cost():
    """under qemu-arm"""
    row("", "crossprof", "gperftools", "ratio")
    beside(
        "bytes on the board beyond libc",
        bytes_beyond_libc(PRELOAD),
        bytes_beyond_libc(THEIRS["LD_PRELOAD"]),
    )
    for label, case in (("32 frames, target 0.125", "deep"), ("8 of them change", "wandering")):
        counts = (instructions_per_sample(each, case, "-funwind-tables") for each in (OURS, THEIRS))
        beside(f"instructions/sample: {label}", *counts)
    board, binary = Emulator(), build.program("costs.c", "-funwind-tables")
    frame = int(board.run(binary, "stack_use", "empty").stdout)
    uses = (
        int(board.run(binary, "stack_use", env={**each, **ON}).stdout) - frame
        for each in (OURS, THEIRS)
    )
    beside("the handler's own stack use, in bytes", *uses)


def on_the_real_kernel():
    """on Debian's armhf kernel under qemu-system-arm, with two cores"""
    binary = build.program("costs.c")
    row("", "crossprof", "gperftools", "ratio")
    with VirtualBoard(Path.cwd()) as board:

        def measure(threads, seconds, env):
            """It records on the board's own RAM disk, as the shared folder is slow."""
            settings = " ".join(f"{name}={value}" for name, value in env.items())
            script = f"CPUPROFILE=/run.prof {settings} {binary} threads {threads} {seconds}"
            script += "; cp /run.prof cpu.prof; true"
            return list(map(float, board.run("sh", "-c", script).stdout.split()))

        plain = measure(4, 4, {})[1]
        beside(
            "added resident KiB, 4 threads",
            *(int(measure(4, 4, each)[1] - plain) for each in (OURS, THEIRS)),
        )
        for rate in (100, 1000):
            shares = []
            for each in (OURS, THEIRS):
                used = measure(8, 2, {**each, "CPUPROFILE_FREQUENCY": rate})[0]
                counted = int(run(tool("crossprof"), "cpu.prof").stdout.split()[1])
                shares.append(f"{100 * counted / rate / used:.1f}%")
            row(f"CPU time accounted for, 8 threads, {rate} Hz", *shares)


def real_time():
    """on Debian's armhf kernel under qemu-system-arm, with one core at 1 ns an instruction"""
    binary = build.program("real_time.c", "-fno-builtin")
    row("", "crossprof", "no agent")
    with VirtualBoard(Path.cwd(), cores=1, timing="shift=0,sleep=off") as board:

        def on_ram_disk(env):
            names = ("CPUPROFILE", "HEAPPROFILE", "HEAP_CHECK_DUMP_DIRECTORY")
            return {key: f"/tmp/{value}" if key in names else value for key, value in env.items()}

        def both(env, *command, before=()):
            runs = (with_mode(on_ram_disk(each), binary, *command) for each in (env, {}))
            return [board.run(*before, *words, timeout=600).stdout.split() for words in runs]

        loops = both(CPU, "control_loop", before=(binary, "pinned", 50))
        row("a 1 kHz loop's worst wake-up, in us", *(each[1] for each in loops))
        row("an urgent malloc and free, p99, in us", *(each[1] for each in both(HEAP, "inversion")))
        board.run("sh", "-c", "echo -1 >/proc/sys/kernel/sched_rt_runtime_us")
        for name, env in {"CPU": CPU, "heap": HEAP, "leaks": LEAK}.items():
            runs = (
                with_mode(on_ram_disk(each), binary, "exit_beside_spinner", 50)
                for each in (env, {})
            )
            delays = (exit_delay(board, *words, timeout=600)[0] for words in runs)
            row(
                f"exit beside a spinning peer, {name}, in s",
                *(f"{abs(each):.2f}" for each in delays),
            )

        idle = build.program("idle.c")
        costs = (
            board.run(idle, "asleep", 200, 10, env=on_ram_disk(each), timeout=600).stdout
            for each in (MODES["wall"], {})
        )
        row(
            "200 sleepers by the wall clock, % of the core",
            *(f"{100 * float(each.split()[1]):.1f}" for each in costs),
        )
        size = int(board.run("stat", "-c", "%s", "/tmp/cpu.prof").stdout)
        row("the same, MB an hour", f"{size / 11 * 3600 / 1e6:.0f}")


def stress():
    """crashes and hangs under qemu-arm, with threads that throw, dlopen, allocate and format"""
    board = Emulator()
    binary = build.program("stress.cc", PRELOAD, "-Wl,--as-needed")
    plugin = build.program("plugin.c", "-shared", "-fPIC", "-DNAME=alpha", name="alpha.so")

    def fails(agent):
        try:
            env = {"LD_LIBRARY_PATH": PRELOAD.parent, **agent, **ON, "CPUPROFILE_FREQUENCY": 4000}
            return (
                board.run(
                    binary, "everything", 1.5, plugin, env=env, check=False, timeout=15
                ).returncode
                != 0
            )
        except subprocess.TimeoutExpired:
            return True

    row("", "crossprof", "gperftools")
    row(
        "runs that failed",
        *(
            f"{sum(fails(each) for _ in range(runs))} in {runs}"
            for each, runs in ((OURS, 100), (THEIRS, 10))
        ),
    )
