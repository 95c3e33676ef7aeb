"""Reporting on a very large heap dump, beside the release."""
import re
from pathlib import Path

from support import build
from support.board import Emulator
from support.paths import ROOT
from support.report import tool

from . import released
from .common import row
from .timing import ONE_CORE, cell, race

STACKS = 1000000


def dump_of(program):
    """By the release's agent, since the release cannot read later formats."""
    env = {"HEAPPROFILE": "h", "HEAP_PROFILE_MAX_MEMORY": "1000M"}
    env["LD_PRELOAD"] = released.board_file("libheapprofiler.so")
    Emulator().run(program, STACKS, env=env, timeout=600)
    return Path("h.0001.heap")


def as_of_gperftools(dump):
    """The same rows and maps, with no journal and no build ids."""
    rows, heading, rest = dump.read_bytes().partition(b"\nMAPPED_LIBRARIES:\n")
    assert rows.count(b"\n") > STACKS
    maps = re.findall(rb"^\w+-\w+ \S{4} \w{8} .*\n", rest[:100000], re.M)
    Path("rows.heap").write_bytes(b"".join((rows, heading, *maps)))
    return "rows.heap"


def million_stacks():
    """a million distinct heap stacks of 25 frames, to --text, on one core"""
    program = build.program("many_sites.c")
    dump = dump_of(program)
    row("", "crossprof", released.COMMIT, "speedup", "memory")
    for label, path in (("our dump", dump), ("gperftools' format", as_of_gperftools(dump))):
        words = ("--text", "--sysroot", ROOT, program, path)
        ours, old = race(
            {
                "ours": (*ONE_CORE, tool("crossprof"), *words),
                "old": (*ONE_CORE, released.tool("crossprof"), *words),
            }
        ).values()
        report = Path("ours").read_text()
        assert report == Path("old").read_text() and "100.0% main\n" in report, report
        row(label, cell(ours), cell(old), f"{old[0] / ours[0]:.1f}x", f"{ours[1] / old[1]:.2f}")
    row("target", "", "", "3x", "0.50")
