"""Records shares.c to cpu.prof with Debian's own gperftools."""
import re

from .board import Emulator
from .paths import GPERFTOOLS_ROOT, TRIPLET, run

ROOT = GPERFTOOLS_ROOT
LIBRARY = ROOT / "usr/lib" / TRIPLET / "libprofiler.so.0"


def with_enough_samples(record):
    """On a busy machine gperftools misses most of its ticks, so the program then runs longer."""
    for seconds in (0.8, 3, 12):
        if int(re.search(r"interrupts/evictions/bytes = (\d+)", record(seconds).stderr)[1]) >= 70:
            return
    raise AssertionError("gperftools took too few samples")


def record_on_arm(binary):
    with_enough_samples(lambda seconds: Emulator(ROOT).profile(binary, seconds, preload=LIBRARY))


def record_on_the_host(binary):
    with_enough_samples(lambda seconds: run(binary, seconds, env={"CPUPROFILE": "cpu.prof"}))
