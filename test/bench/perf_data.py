"""Reading a perf.data, beside perf itself."""
import re
import shlex
from pathlib import Path

from support import build
from support.paths import run
from support.report import tool

from .common import row
from .speed import WORK
from .timing import cell, race

PROCESSES, TARGET = 50, 5
# Both tools make a table of functions with self and cumulative figures, and print no call graph.
PERF_REPORT = ("perf", "report", "--stdio", "-g", "none", "-n")
MODES = {"with inlines": ((), ("--inline",)), "without": (("--noinlines",), ("--no-inline",))}


def test_programs():
    def native(source):
        return build.program(source, "-lm", cc=build.X86_GXX if ".cc" in source else build.X86_GCC)

    timed = [(native(source), 0.15) for source in ("shares.c", "shapes.c", "mixed.cc")]
    return [*timed, (native("containers.cc"),), (native("matrices.cc"),)]


def debian_programs():
    python = f"import runpy; w = runpy.run_path('{WORK}/python.py')['work']; [w() for _ in 'x' * 9]"
    count = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 150000)"
    return [
        ("/usr/bin/python3", "-c", python),
        ("perl", "-e", "$h{$_ * 7 % 9973} .= $_ for 1..400000; @a = sort values %h"),
        ("sqlite3", ":memory:", f"{count} select count(distinct i * 7 % 9973) from n"),
        ("lua5.4", "-e", "t = {} for i = 1, 1e5 do t[i] = i * 7 % 9973 .. '' end table.sort(t)"),
        ("xz", "-1c", "/bin/bash"),
        ("bash", "-c", "for ((i = 0; i < 30000; i++)); do x=${i/1/2}; done"),
        ("objdump", "-d", "/bin/dash"),
    ]


def recording(commands, *options):
    """The commands run in turn, two at a time, until there have been PROCESSES runs."""
    lines = [shlex.join(map(str, commands[i % len(commands)])) for i in range(PROCESSES)]
    script = "".join(f"({'; '.join(lines[half::2])}) >/dev/null &\n" for half in (0, 1)) + "wait"
    programs = [build.build_id(run("which", command[0]).stdout.strip()) for command in commands]

    def make(folder):
        record = ("perf", "record", "-N", "-e", "cpu-clock", "--call-graph", "dwarf", *options)
        run(*record, "-o", folder / "perf.data", "sh", "-ec", script, timeout=600)

    return build.once(f"perf-data-{build.digest(script, programs, options)}", make) / "perf.data"


def compare(label, path, ours, theirs):
    results = race(
        {
            "ours": (tool("crossprof"), "--text", *ours, path),
            "perf": (*PERF_REPORT, *theirs, "-i", path),
        }
    )
    total = int(re.match(r"Total: (\d+)", Path("ours").read_text())[1])
    rows = re.findall(r"^ +[\d.]+% +[\d.]+% +(\d+) ", Path("perf").read_text(), re.M)
    assert total == sum(map(int, rows))
    ratio = results["perf"][0] / results["ours"][0]
    row(label, f"{total:,}", *map(cell, results.values()), f"{ratio:.1f}x", f"{TARGET}x")


def reading():
    """50 processes of this machine under perf record --call-graph dwarf"""
    row("", "samples", "crossprof", "perf report", "ratio", "target")
    for label, path in (
        ("test programs", recording(test_programs())),
        ("the same, -z", recording(test_programs(), "-z")),
        ("Debian's programs", recording(debian_programs())),
    ):
        for mode, flags in MODES.items():
            compare(f"{label}, {path.stat().st_size / 1e6:.0f} MB, {mode}", path, *flags)
