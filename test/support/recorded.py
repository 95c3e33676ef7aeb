"""Real profiles that several suites read, each recorded once for a build of the agent."""
from . import build
from .board import Emulator
from .paths import PRELOAD, ROOT

RATE = {"CPUPROFILE_FREQUENCY": 250}


def recorded(binary, record):
    name = build.digest(str(binary), PRELOAD.stat().st_mtime_ns)
    folder = build.once(f"recorded-{name}", lambda folder: record(folder / "cpu.prof"))
    return ["--sysroot", ROOT, binary, folder / "cpu.prof"]


def shares():
    """main;pipeline;stage, and below it heavy, medium and light at 6:3:1, three times over."""
    binary = build.program("shares.c")
    return recorded(binary, lambda to: Emulator().profile(binary, 1.2, to=to, env=RATE))


def workers():
    """The threads "worker 0" to "worker 3", in first, second, third and fourth."""
    binary = build.program("threads.c", *build.linked())
    return recorded(binary, lambda to: Emulator().run(binary, "equal", to, 4, 0.3, env=RATE))


def containers():
    """C++ with the standard library's containers, below main's stock, index and weigh."""
    binary = build.program("containers.cc")
    return recorded(binary, lambda to: Emulator().profile(binary, to=to, env=RATE))
