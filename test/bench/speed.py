"""The host's speed and memory, beside its peers."""
import os
from pathlib import Path

from support import build, formats, named
from support.board import Emulator
from support.paths import CACHE, TOP, TRIPLET, run
from support.report import parse_samples, tool

from .common import OURS, THEIRS, row
from .timing import cell, race

PROGRAMS, DEBUG = CACHE / "programs", CACHE / "programs-debug"
ROOTS = ("--sysroot", PROGRAMS, "--sysroot", DEBUG)
PYTHON_DEBUG = DEBUG / "usr/bin/python3.11d"
WORK = TOP / "test/bench/work"
HOUR = 360000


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
