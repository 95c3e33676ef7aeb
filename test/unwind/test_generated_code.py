"""Code that a JIT compiler has made, named from perf-PID.map."""
import os
import shutil
from pathlib import Path

import pytest

from support import build, formats
from support.paths import run
from support.report import Stacks, crossprof, tool
from support.symbols import functions

CODE = 0x70000000
MAP = "perf-77.map"


def record(*offsets, to="cpu.prof", pid=77, path=""):
    """A sample at each offset into generated code. Their weights are 1, 2, 4 and so on."""
    journal = formats.Journal()
    journal.start_process(1, pid)
    journal.mapping(CODE, CODE + 0x10000, 0, path)
    for number, offset in enumerate(offsets):
        journal.sample(CODE + offset, weight=1 << number)
    Path(to).parent.mkdir(exist_ok=True)
    return journal.write(to)


def write_map(text, to=MAP):
    Path(to).parent.mkdir(parents=True, exist_ok=True)
    Path(to).write_bytes(text if isinstance(text, bytes) else text.encode())


def report(*arguments):
    return Stacks(*arguments, root=None)


def test_a_program_that_writes_its_map(board):
    binary = build.program("generates.c")
    board.profile(binary, env={"CPUPROFILE_FREQUENCY": 250})
    stacks = Stacks(binary, "cpu.prof")
    assert stacks.leaves["counting loop"] > 0.6 * stacks.total
    assert "perf-" not in stacks.messages


@pytest.mark.parametrize(
    "text",
    [
        "70000000 10 JS:*first a.js:1\n70000010 20 second\n",
        "0x70000000 0x10 JS:*first a.js:1\n0X0000000070000010 0x00000020 second\n",
        "70000000 10 JS:*first a.js:1\r\n\r\n70000010 20 second\r\n",
        "\ufeff 70000000\t10  JS:*first a.js:1 \n70000010 20 second\t\n",
        "70000011 20 second\n70000001 10 JS:*first a.js:1\n",
        "70000000 10 JS:*first a.js:1\n70000010 0 marker\n70000010 20 second\n70000010 20 second\n",
    ],
    ids=["plain", "prefixed", "crlf", "blanks", "thumb", "repeated"],
)
def test_forms_of_a_map(text):
    write_map(text)
    stacks = report(record(0x30, 0, 0xE, 0x10, 0x2E, 0x10, 0x10, 0x10))
    assert stacks.leaves == {"[anon]": 1, "JS:*first a.js:1": 6, "second": 248}
    assert MAP not in stacks.messages


def test_a_reused_address_shows_all_its_names():
    lines = ["70000000 20 old", "70000010 20 new"] + [f"70000100 4 {name}" for name in "abcdb"]
    write_map("\n".join(lines) + "\n")
    assert report(record(0, 0x10, 0x20, 0x100)).leaves == {
        "old": 1,
        "new [or old]": 2,
        "new": 4,
        "b [or d or c or others]": 8,
    }


def test_damaged_lines_name_nothing():
    write_map(
        b"70000000 10 whole\n70000010 10 cut\0\0\0\0\n70000020 10\n70000030 -10 negative\n"
        b"70000040 ffffffffffffffff wraps\n170000000070000050 10 long\n70000060 1g letter\n"
        b"70000070 10 unend"
    )
    stacks = report(record(*range(0, 0x80, 0x10)))
    assert stacks.leaves == {"whole": 1, "[anon]": 126, "unend": 128}
    assert "skipped 6 lines that are not START SIZE NAME, from line 2" in stacks.messages
    assert "may be cut short" in stacks.messages
    assert f"49.4% of the profile is in generated code that ./{MAP} does not" in stacks.messages


def test_names_stay_text():
    write_map(b"70000000 10 a;b\x1b[2J<i>\xff\n70000010 10 _ZN3jit3runEv\n")
    profile = record(0, 0x10)
    assert len(report(profile).leaves) == 2 and report(profile).leaves["jit::run"] == 2
    assert "\x1b" not in crossprof("--text", profile).stdout


@pytest.mark.parametrize(
    "place, flags",
    [
        (f"runs/{MAP}", ()),
        (f"root/tmp/{MAP}", ("--sysroot", "root")),
    ],
)
def test_where_a_map_is_found(place, flags):
    write_map("70000000 10 mine\n", place)
    profile = record(0, to="runs/cpu.prof", path="/memfd:jit (deleted)")
    assert report(*flags, profile).leaves == {"mine": 1}


def test_each_process_has_its_own_map():
    write_map("70000000 10 first\n")
    write_map("70000000 10 second\n", "perf-78.map")
    stacks = report(record(0), record(0, to="b.prof", pid=78), record(0, to="c.prof", pid=7))
    assert stacks.leaves == {"first": 1, "second": 1, "[anon]": 1}
    assert "33.3% of the profile is in generated code, which has no names" in stacks.messages
    assert "write /tmp/perf-7.map, as node --perf-basic-prof does" in stacks.messages


def test_a_map_that_cannot_be_used_gives_way():
    write_map("70000000 10 mine\n", f"root/tmp/{MAP}")
    for make, cause in (
        (lambda: write_map("60000000 10 other\n"), "Is it from another run?"),
        (lambda: write_map("70000000 10 mine\n".encode("utf-16")), "UTF-16"),
        (lambda: os.mkfifo(MAP), f"{MAP}: "),
    ):
        make()
        stacks = report("--sysroot", "root", record(0))
        assert stacks.leaves == {"mine": 1} and cause in stacks.messages
        os.remove(MAP)


def test_built_in_code_in_a_stripped_file():
    binary = build.program("shares.c")
    start = functions(binary)["heavy"][0]
    journal = formats.Journal()
    journal.module(binary, 1 << 24, "/bin/app", program=True)
    journal.mapping(CODE, CODE + 0x1000, 0, "")
    journal.sample(CODE)
    journal.sample((1 << 24) + start, thumb=True)
    write_map(f"70000000 10 made\n{(1 << 24) + start:x} 10 Builtin:Heavy\n")
    profile = journal.write("cpu.prof")
    assert set(report(binary, profile).leaves) == {"made", "heavy"}
    assert set(report(build.stripped(binary, "app"), profile).leaves) == {"made", "Builtin:Heavy"}


@pytest.mark.heavy
def test_huge_maps():
    write_map("".join(f"{CODE - 16 * i:x} 10 f{i}\n" for i in range(500000)))
    assert report(record(0)).leaves == {"f0": 1}
    journal = formats.Journal()
    journal.mapping(CODE, CODE + 0x10000, 0, "")
    for offset in range(0, 0x10000, 4):
        journal.sample(CODE + offset)
    write_map("70000000 10000 all\n" * 100000)
    stacks = report(journal.write("cpu.prof"))
    assert set(stacks.leaves) == {"[anon]"} and "too many of its lines overlap" in stacks.messages


def test_a_bundle_carries_the_map():
    write_map("70000000 10 mine\n", f"runs/{MAP}")
    run(tool("crossprof-sysroot"), "bundle", record(0, to="runs/cpu.prof"), "-o", "all.tar.gz")
    shutil.rmtree("runs")
    assert report("all.tar.gz").leaves == {"mine": 1}


@pytest.mark.parametrize(
    "text, kept", [("70000000 10 mine\n", True), ("60000000 10 other\n", False)]
)
def test_pull_fetches_the_map(text, kept):
    """The stand-in for ssh runs the command here, with the folder `board` as the root."""
    write_map(text, f"board/tmp/{MAP}")
    Path("ssh").write_text('#!/bin/sh\nsed "s|^|board|" | sh -c "$2"\n')
    Path("ssh").chmod(0o755)
    result = run(tool("crossprof-sysroot"), "pull", "--ssh=./ssh", record(0), "b", "-o", "root")
    assert Path("root/tmp", MAP).exists() == kept == ("covers none" not in result.stderr)
    assert report("--sysroot", "root", "cpu.prof").leaves == {"mine" if kept else "[anon]": 1}
