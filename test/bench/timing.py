"""Times commands and measures their memory. They run in turn, and the best run counts."""
import math
import os
import re
import subprocess
import threading
import time
from pathlib import Path

from support.paths import ENVIRONMENT

PATIENCE = 60
# Before a command, this keeps it and all its children on one core.
ONE_CORE = ("taskset", "-c", max(os.sched_getaffinity(0)))


def start(command, source, sink):
    env = {**ENVIRONMENT, "PPROF_TMPDIR": os.getcwd()}
    with open(source) as stdin, open(sink, "w") as stdout:
        words = [str(word) for word in command]
        return subprocess.Popen(
            words, stdin=stdin, stdout=stdout, stderr=subprocess.DEVNULL, env=env
        )


def memory_of_tree(pid):
    """In KiB, with each shared page counted once."""
    try:
        own = re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M)
        children = " ".join(
            f.read_text() for f in Path(f"/proc/{pid}/task").glob("*/children")
        ).split()
    except OSError:
        return 0
    return (int(own[1]) if own else 0) + sum(map(memory_of_tree, children))


def time_of(command, source, sink):
    began, child = time.perf_counter(), start(command, source, sink)
    timer = threading.Timer(PATIENCE, child.kill)
    timer.start()
    status, took = child.wait(), time.perf_counter() - began
    timer.cancel()
    assert status == 0 or took >= PATIENCE, command
    return math.inf if status else took


def peak_of(command, source, seconds):
    child, peak = seconds != math.inf and start(command, source, os.devnull), 0
    while child and child.poll() is None:
        peak = max(peak, memory_of_tree(child.pid))
        time.sleep(seconds / 200)
    return peak * 1024 / 1e6


def race(commands, source="/dev/null", rounds=3):
    """{name: (seconds, peak MB)}. Memory is of all its processes, polled in one more run. What it
    prints is left in the file of its name."""
    best = dict.fromkeys(commands)
    for _ in range(rounds):
        for name in (name for name in commands if best[name] != math.inf):
            best[name] = min(time_of(commands[name], source, name), best[name] or math.inf)
    return {name: (took, peak_of(commands[name], source, took)) for name, took in best.items()}


def cell(result):
    return (
        f"over {PATIENCE} s" if result[0] == math.inf else f"{result[0]:.2f} s {result[1]:.0f} MB"
    )
