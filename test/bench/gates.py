"""How often --fail-above=5 fails equal builds, and how often it catches a regression."""
import os
import random
import statistics
from concurrent.futures import ThreadPoolExecutor

from support import build, formats, named
from support.board import Desktop
from support.paths import run
from support.report import tool

from .common import row

PAIRS = int(os.environ.get("BENCH_PAIRS", 100))
SAMPLES = 2000
GATES = {
    "--fail-above=5": [],
    "  with --focus=parse": ["--focus=parse"],
    "  with --normalize": ["--normalize"],
    "  with both": ["--normalize", "--focus=parse"],
}
# As in regression.c.
STEPS = {"parse": 100, "layout": 80, "render": 60, "compress": 40, "send": 20}


def fails(flags, bases, profiles):
    bases = [f"--base={each}" for each in bases]
    result = run(tool("crossprof"), "--fail-above=5", *flags, *bases, *profiles, check=False)
    assert result.returncode in (0, 4), result.stderr
    return result.returncode == 4


def record(binary, jobs, path):
    """Returns the number of samples. Timers inside a program are no faster than the kernel's tick,
    so this samples from outside."""
    agent = build.X86_AGENT / "board/crossprof-agent"
    on_one_core = "taskset", "-c", max(os.sched_getaffinity(0))
    options = "--outside", "--frequency=4000", "-o", path
    Desktop().run(*on_one_core, agent, *options, "--", binary, jobs)
    return formats.periods(path)


def measure(at_once):
    old = build.program("regression.c", cc=build.X86_GCC)
    new = build.program("regression.c", "-DPARSE_STEPS=130", cc=build.X86_GCC)
    jobs = 20000 * SAMPLES // statistics.median(record(old, 20000, "trial") for _ in range(5))
    # In the same time, the slower build gets through fewer jobs.
    runs = {"base": (old, jobs), "equal": (old, jobs), "slower": (new, jobs)}
    runs["timed"] = (new, round(jobs / 1.1))
    counts, failures = [], {label: dict.fromkeys(runs, 0) for label in GATES}
    for _ in range(PAIRS):
        with ThreadPoolExecutor(len(runs) if at_once else 1) as pool:
            counts.append(list(pool.map(lambda name: record(*runs[name], name), runs)))
        for label, flags in GATES.items():
            for kind in ("equal", "timed" if "--normalize" in flags else "slower"):
                failures[label][kind] += fails(flags, ["base"], [kind])
    mean = statistics.mean(base for base, *_ in counts)
    spread = statistics.stdev(equal / base for base, equal, *_ in counts)
    print(f"The base has {mean:.0f} samples on average, at a load of {os.getloadavg()[1]:.1f}.")
    print(f"The ratio of equal builds' totals has a standard deviation of {spread:.1%}.\n")
    row(f"Failures in {PAIRS} pairs", "equal builds", "parse +30%")
    for label, counted in failures.items():
        row(label, counted["equal"], counted["slower"] + counted["timed"])


def side_by_side():
    """gates on x86-64 recordings that share one core, so that its speed is the same for both"""
    measure(at_once=True)


def in_turn():
    """gates on x86-64 recordings that follow each other, so that the machine's speed can drift"""
    measure(at_once=False)


def simulate(chance, path, slower, spread):
    """Every sample is independent, and the whole run is faster or slower by chance."""
    speed = chance.gauss(1, spread)
    stacks = []
    for name, steps in STEPS.items():
        mean = SAMPLES * steps / sum(STEPS.values()) * speed
        mean *= 1.3 if slower and name == "parse" else 1
        # At these means, the Poisson distribution is close to the normal one.
        stacks.append((["main", name], round(chance.gauss(mean, mean**0.5))))
    return named.write(path, stacks)


def simulated():
    """regression gates on made-up profiles, with the noise of independent samples"""
    chance, pairs = random.Random(1), 5 * PAIRS
    cases = [(label, flags, 1, 0) for label, flags in GATES.items()]
    cases += [(f"runs vary by 5%, {runs} a side", [], runs, 0.05) for runs in (1, 3, 5)]
    row(f"Failures in {pairs} simulated pairs", "equal builds", "parse +30%")
    for label, flags, runs, spread in cases:

        def side(name, slower):
            return [simulate(chance, f"{name}{at}", slower, spread) for at in range(runs)]

        counts = (
            sum(fails(flags, side("old", False), side("new", slower)) for _ in range(pairs))
            for slower in (False, True)
        )
        row(label, *counts)
