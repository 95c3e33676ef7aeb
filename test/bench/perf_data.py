"""Reading a perf.data, beside perf itself."""
from pathlib import Path

from support.paths import run
from support.report import tool

from .common import row
from .speed import WORK
from .timing import race


def reading():
    """this machine's python3 under perf record --call-graph dwarf"""
    row("", "file", "crossprof", "its memory", "perf report", "its memory")
    for label, options in (("plain", ()), ("with -z", ("-z",))):
        record = ("perf", "record", "-N", "-e", "cpu-clock", "--call-graph", "dwarf", *options)
        run(*record, "-o", "perf.data", "/usr/bin/python3", WORK / "python.py")
        figures = race(
            {
                "ours": (tool("crossprof"), "--text", "--noinlines", "perf.data"),
                "perf": (
                    "perf",
                    "report",
                    "-i",
                    "perf.data",
                    "--stdio",
                    "--no-inline",
                    "-g",
                    "none",
                ),
            }
        )
        cells = [text for s, peak in figures.values() for text in (f"{s:.2f} s", f"{peak:.0f} MB")]
        total = Path("ours").read_text().splitlines()[0].removeprefix("Total: ")
        row(f"{label}, {total}", f"{Path('perf.data').stat().st_size / 1e6:.0f} MB", *cells)
