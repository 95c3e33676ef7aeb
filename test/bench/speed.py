"""The host's speed and memory, beside its peers."""
from pathlib import Path

from support import build, named
from support.board import Emulator
from support.paths import CACHE, TOP, TRIPLET
from support.report import tool

from .common import OURS, THEIRS, row
from .timing import cell, race

PROGRAMS, DEBUG = CACHE / "programs", CACHE / "programs-debug"
ROOTS = ("--sysroot", PROGRAMS, "--sysroot", DEBUG)
PYTHON_DEBUG = DEBUG / "usr/bin/python3.11d"
WORK = TOP / "test/bench/work"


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
