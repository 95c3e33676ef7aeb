"""Many crash files in one report."""
import gzip
import json
import lzma
import os
import shutil
from pathlib import Path

import pytest

from support import build, cores
from support.board import Emulator
from support.crashes import TOP, Crash, any_calls, crash_file, names, stacks_in
from support.formats import ALL_OF_STACK, Journal
from support.paths import ROOT
from support.report import crossprof

from .test_backtraces import AT_FREE, OVERFLOW, READ, UNDERFLOW, guard_file

DAY, OVERFLOWED = 86400, 1 | 2 | 8


def groups(*arguments):
    """Each group as the set of its files' names."""
    data = json.loads(crossprof("--json", *arguments).stdout)
    files = [Path(each["file"]).name for each in data["backtraces"]]
    return sorted({files[member] for member in group["members"]} for group in data["crash_groups"])


def assert_grouped_by_letter(*arguments):
    """The files that belong together begin with the same letter."""
    files = [name for name in os.listdir() if name[1:].isdigit()]
    expected = {frozenset(name for name in files if name[0] == file[0]) for file in files}
    assert set(map(frozenset, groups(*arguments, *files))) == expected


def test_a_folder_gives_counts_times_and_examples():
    os.mkdir("d")
    for day in (3, 1, 2):
        crash_file(f"d/app.{day}.crash", "_start main store", bias=day << 24, time=day * DAY)
    crash_file("d/app.0.crash", "_start main parse", skipped=5)
    Path("d/app.4.crash").write_bytes(b"")
    Path("d/app.5.crash").write_bytes(Path("d/app.1.crash").read_bytes()[:20])
    Journal().write("d/cpu.prof")
    result = crossprof("--backtrace", "d")
    lines = result.stdout.splitlines()
    assert lines[0].startswith("4 crashes in 2 groups. 5 more were skipped")
    assert [line for line in lines if line.startswith(("==", "Example"))] == [
        "== Group 1: 3 crashes (75.0%), first at 1970-01-02 00:00:00 UTC, "
        "last at 1970-01-04 00:00:00 UTC",
        "Example: d/app.3.crash",
        "== Group 2: 1 crash (25.0%)",
        "Example: d/app.0.crash",
    ]
    assert "app.4.crash: the file is empty" in result.stderr
    assert "app.5.crash: the file is cut short" in result.stderr
    assert "the CPU profile cpu.prof is left out" in result.stderr
    assert "6 crash files are left out" in crossprof("d").stderr
    os.remove("d/cpu.prof")
    assert crossprof("d").stdout == result.stdout
    (stack,) = stacks_in(crossprof("--nodecount=1", "d").stdout).values()
    assert names(stack)[0] == "store" and stack[0].address.startswith("0x0300")


def test_files_are_known_by_their_contents():
    os.mkdir("d")
    crash_file("d/one", "_start main store")
    Path("d/two.gz").write_bytes(gzip.compress(Path("d/one").read_bytes()))
    assert groups("d") == [{"one", "two.gz"}]


def test_cores_are_inputs_wherever_they_are():
    binary = build.program("dies.c")
    os.mkdir("d")
    core = cores.core_of(Emulator(), binary, "store", to="d/plain")
    Path("d/packed").write_bytes(lzma.compress(core.read_bytes(), preset=0))
    shutil.copy(binary, "d")
    assert groups("--sysroot", ROOT, "d") == [{"plain", "packed"}]
    (stack,) = stacks_in(crossprof("--sysroot", ROOT, core).stdout).values()
    assert names(stack)[:2] == ["store (inline)", "parse"] and stack[0].address == stack[1].address


def test_the_depth_of_a_recursion_does_not_matter_but_all_else_does():
    for name, calls in {
        "a1": "walk store",
        "a2": "walk' walk store",
        "a3": "walk' walk walk' " * 50 + "walk store",
        "b1": "walk' store",
        "c1": "walk store'",
        "d1": "even odd even store",
        "d2": "even odd " * 9 + "even store",
        "e1": "even' on_a even store",
        "f1": "even' on_b even store",
    }.items():
        crash_file(name, f"_start main {calls}")
    crash_file("a4", "_start main walk store", address=0x999999, code=2, bias=0x700000)
    crash_file("g1", "_start main walk store", signal=7)
    crash_file("h1", "_start main' walk store")
    crash_file("i1", [0x41414141, "main", "walk", "store"])
    assert_grouped_by_letter()


def test_an_overflow_is_known_by_its_recursion():
    for name, calls in {
        "a1": "main " + "even odd " * 100,
        "a2": "main " + "even odd " * 130 + "even",
        "a3": "main " + "even odd " * 90 + "parse store",
        "b1": "main' " + "even odd " * 100,
        "c1": "main " + "walk " * 100,
        "d1": "main parse",
        "e1": "main store",
    }.items():
        crash_file(name, f"_start {calls}", flags=OVERFLOWED)
    crash_file("f1", [0, *["even", "odd"] * 50], flags=OVERFLOWED)
    crash_file("f2", [0, *["odd", "even"] * 60], flags=OVERFLOWED)
    assert_grouped_by_letter()


def test_what_is_unknown_is_never_taken_to_be_equal():
    for name, pc in (("a1", 0x1234), ("a2", 0x1234), ("b1", 0x5678), ("c1", None), ("d1", None)):
        crash = Crash()
        crash.stop()
        crash.sample(pc, TOP, sample_flags=ALL_OF_STACK)
        crash.write(name)
    assert_grouped_by_letter()
    assert crossprof("a1", "a2", "b1").stdout.count("may differ in their callers") == 1


@pytest.mark.parametrize("stripped", [False, True])
def test_builds_share_their_lines_but_not_their_addresses(stripped):
    rebuilt = build.program(
        "any_calls.S", "-nostdlib", "-pie", "-Wl,--build-id=0x0123456789", "-DPADDING=0"
    )
    for number, binary in enumerate((any_calls(), rebuilt, any_calls(padding=16))):
        found = build.stripped(binary, f"build-{number}/any_calls") if stripped else binary
        crash = Crash(binary, path=found)
        crash.stop()
        crash.calls("_start main store").write(f"{'abc'[number * stripped]}{number}")
    assert_grouped_by_letter()


def test_invalid_accesses_are_grouped_by_kind():
    guard_file("a1", OVERFLOW, READ, 64)
    guard_file("a2", OVERFLOW, READ, 100, size=96)
    guard_file("b1", UNDERFLOW, READ, -4)
    guard_file("c1", OVERFLOW, AT_FREE, 64)
    guard_file("d1", OVERFLOW, AT_FREE, 64, allocation="_start main even")
    assert_grouped_by_letter()
