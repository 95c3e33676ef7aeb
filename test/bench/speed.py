"""The host's speed and memory, beside its peers. They run in turn, and the best run counts."""
import math
import os
import random
import re
import subprocess
import threading
import time
from pathlib import Path

from support import build, formats, named
from support.board import Emulator
from support.paths import CACHE, ENVIRONMENT, TOP, TRIPLET, run
from support.report import parse_samples, tool

from .common import OURS, THEIRS, row

PROGRAMS, DEBUG, LARGE = CACHE / "programs", CACHE / "programs-debug", CACHE / "large-debug"
ROOTS = ("--sysroot", PROGRAMS, "--sysroot", DEBUG)
PYTHON_DEBUG = DEBUG / "usr/bin/python3.11d"
WORK = TOP / "test/bench/work"
HOUR = 360000
PATIENCE = 30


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


def places(path):
    """For each address, the file names and lines of its frames."""

    def place(text):
        file, _, line = text.split(" (discriminator")[0].rpartition(":")
        return None if line in ("0", "?") else (file.rpartition("/")[2], line)

    blocks = re.split(r"^0x[0-9a-f]+\n", Path(path).read_text(errors="replace"), flags=re.M)[1:]
    return [[place(text) for text in block.splitlines()[1::2]] for block in blocks]


def addresses():
    """20,000 random addresses with inlines and lines, and no cache"""
    largest = max(LARGE.rglob("*.debug"), key=lambda path: path.stat().st_size)
    inputs = {
        "python3.11d": PYTHON_DEBUG,
        "libstdc++": (DEBUG / f"usr/lib/{TRIPLET}/debug/libstdc++.so.6").resolve(),
        "libc (packed)": build.debug_file_of(PROGRAMS / f"lib/{TRIPLET}/libc.so.6", DEBUG),
        "ceph-mon (C++ at -O2, packed)": largest,
    }
    ratios = []
    row("", "crossprof", "llvm", "GNU", "ratio", "same lines")
    for label, binary in inputs.items():
        text = re.search(r"\.text +\S+ +(\w+) \w+ (\w+)", run("readelf", "-SW", binary).stdout)
        first, size, chance = int(text[1], 16), int(text[2], 16), random.Random(1)
        Path("in").write_text(
            "".join(f"{(first + chance.randrange(size)) & ~1:#x}\n" for _ in range(20000))
        )
        results = race(
            {
                "ours": [tool("crossprof-addr2line"), "-afiC", "-e", binary],
                "llvm": ["llvm-symbolizer", "-a", "--output-style=GNU", f"--obj={binary}"],
                "gnu": [f"{TRIPLET}-addr2line", "-afiC", "-e", binary],
            },
            "in",
        )
        ratios.append(min(results["llvm"][0], results["gnu"][0]) / results["ours"][0])
        same = sum(a == b for a, b in zip(places("ours"), places("llvm"), strict=True))
        row(label, *map(cell, results.values()), f"{ratios[-1]:.2f}x", f"{same / 200:.2f}%")
    row(
        "geometric mean, against the faster peer",
        "",
        "",
        "",
        f"{math.prod(ratios) ** (1 / len(ratios)):.2f}x",
    )


def gperftools_to_text():
    """a gperftools profile of python3.11d, to --text"""
    env = {**THEIRS, "CPUPROFILE": "cpu.prof", "PYTHONHOME": PROGRAMS / "usr"}
    # It is the same work, less the modules that python3.11d has in a package of their own.
    env["PYTHONPATH"] = DEBUG / "usr/lib/python3.11/lib-dynload"
    Emulator(PROGRAMS).run(PYTHON_DEBUG, WORK / "python.py", env=env)
    results = race(
        {
            "ours": [tool("crossprof"), "--text", *ROOTS, PYTHON_DEBUG, "cpu.prof"],
            "go": [build.go_pprof(), "-text", PYTHON_DEBUG, "cpu.prof"],
            "perl": [
                "google-pprof",
                "--text",
                f"--tools=/usr/bin/{TRIPLET}-",
                PYTHON_DEBUG,
                "cpu.prof",
            ],
        }
    )
    assert all("_PyEval_EvalFrameDefault" in Path(name).read_text() for name in results)
    row("", "crossprof", "Go pprof", "Perl pprof", "ratio to Go")
    total = Path("ours").read_text().splitlines()[0]
    row(total, *map(cell, results.values()), f"{results['go'][0] / results['ours'][0]:.1f}x")


def record_python(to, script, *arguments, **settings):
    env = {
        **OURS,
        "CPUPROFILE": to,
        "CPUPROFILE_EXIT_WAIT": 600,
        "PYTHONHOME": PROGRAMS / "usr",
        **settings,
    }
    Emulator(PROGRAMS).run(
        PROGRAMS / "usr/bin/python3.11", WORK / script, *arguments, env=env, timeout=1800
    )


def an_hour():
    """An hour's count of real samples, taken at 1,500 Hz. It is kept, as that takes minutes."""

    def record(folder):
        fast = {"CPUPROFILE_REALTIME": 1, "CPUPROFILE_FREQUENCY": 1500}
        record_python(folder / "long", "hour.py", 70 * HOUR, **fast)
        journal = formats.journal_of(folder / "long")
        samples = [each for each in formats.records(journal) if each.type == formats.SAMPLE]
        (folder / "hour").write_bytes(
            journal[: samples[HOUR - 1].end] + formats.record(formats.END, b"")
        )
        (folder / "long").unlink()

    made_of = (build.build_id(PROGRAMS / "usr/bin/python3.11"), (WORK / "hour.py").read_text())
    return build.once(f"hour-{build.digest(*made_of)}", record) / "hour"


def long_profiles():
    """python3.11 with its debug files, unwound and reported as --text"""
    report, journal = [tool("crossprof"), "--text", *ROOTS], an_hour().read_bytes()
    hour = formats.finished("hour", journal)
    formats.finished("ten", journal + journal[len(formats.MAGIC) :] * 9)
    record_python("one", "python.py", CPUPROFILE_FREQUENCY=250)
    for number in range(1000):
        os.link("one", f"{number}.prof")
    copies = [f"{number}.prof" for number in range(1000)]
    results = race(
        {
            "1": [*report, hour],
            "10": [*report, "ten"],
            "100": report + copies[:100],
            "1000": report + copies,
        }
    )
    depths = [
        line.count("\t") - 4
        for line in run(report[0], "--samples", *ROOTS, hour).stdout.splitlines()
    ]
    each = len(parse_samples(run(report[0], "--samples", *ROOTS, "one").stdout))
    row("", "", "samples/s", "to the smaller")
    for label, name, samples, smaller in (
        (f"{len(depths):,} samples of {sum(depths) / len(depths):.0f} frames", "1", HOUR, None),
        ("the same ten times over", "10", 10 * HOUR, "1"),
        (f"100 copies of a profile of {each:,} samples", "100", 100 * each, None),
        ("1,000 copies", "1000", 1000 * each, "100"),
    ):
        ratio = f"{results[name][0] / results[smaller][0]:.1f}x" if smaller else ""
        row(label, cell(results[name]), f"{samples / results[name][0]:,.0f}", ratio)


def page():
    """the HTML page at 100,000 distinct stacks of 25 frames, in headless Chromium with no GPU"""
    from support.browser import Browser, start_chromium

    row(
        "writing it",
        cell(race({"out": [tool("crossprof"), "--html", named.many("p", 100000)]})["out"]),
    )
    Path("out").rename("page.html")
    row("its size", f"{Path('page.html').stat().st_size / 1e6:.1f} MB")
    with start_chromium("chromium") as driver:
        driver.get(Path("page.html").resolve().as_uri())
        browser = Browser(driver)
        row(
            "opening it",
            f"{browser.script('performance.getEntriesByType(`navigation`)[0].duration'):.0f} ms",
        )
        for label, action in (
            ("zooming, with the side panel", "page.flame.enter(page.flame.levels[13][0].frame)"),
            ("zooming out", "page.flame.enter(page.flame.frames.root)"),
            ("a key in the search", "page.store.go({ search: 'function_12' })"),
            ("another thread or range", "page.model.choose({ ...page.model.choice }), page.draw()"),
            ("the inverse", "page.store.go({ tab: 'inverse' })"),
            ("the table", "page.store.go({ tab: 'table' })"),
        ):
            took = browser.script(
                f"((began) => ({action}, performance.now() - began))(performance.now())"
            )
            row(label, f"{took:.0f} ms")
