"""Folders as operands, the files beside a profile, and the advice when something is missing."""
import gzip
import os
import shutil
from pathlib import Path

import pytest

from support import build, formats, named
from support.paths import DATA, run
from support.report import Stacks, crossprof, tool
from support.symbols import functions

MAPS = "00001000-00002000 r-xp 00000000 00:00 1 /app\n"


def cpu(path, count):
    Path(path).parent.mkdir(exist_ok=True)
    return formats.gperftools_profile(path, [(count, [0x1000])], [(0x1000, 0x2000, 0, "/app")])


def heap(path, size):
    return named.heap_dump(path, [(1, size, 1, size, [0x1004])], MAPS)


@pytest.fixture
def mixed():
    """What a folder holds after some days of work. Its CPU profiles have 7 samples."""
    for name, count in (("app.prof", 1), ("app.prof_412", 2), ("no extension", 4)):
        cpu(f"d/{name}", count)
    for name in (".crossprof-9.tmp", "app.prof_9.part", "app.prof~", "older/app.prof"):
        cpu(f"d/{name}", 100)
    Path("d/app.prof.gz").write_bytes(gzip.compress(Path("d/app.prof").read_bytes()))
    Path("d/latest").symlink_to("app.prof")
    Path("d/dangling").symlink_to("nowhere")
    Path("d/perf-412.map").write_text("1000 20 jitted\n")
    Path("d/notes.txt").write_text("heap profile: looks fine\n".rjust(40, "x"))
    shutil.copy(DATA / "version-1-libleaks.so", "d")
    os.mkfifo("d/pipe")
    for number in (9, 10):
        heap(f"d/app.{number:04}.heap", 10 * number)
    shutil.copy(DATA / "version-2-leaks.heap", "d/app.412._main_-end.heap")
    for name in ("report.pb.gz", "report.raw", "report.html", "report.json"):
        run(tool("crossprof"), "d/app.prof", "-o", f"d/{name}")


def test_a_folder_gives_each_profile_of_one_sort_once(mixed):
    stacks = Stacks("d")
    assert stacks.total == Stacks("d/", "d/app.prof").total == 7
    for text in ("2 heap dumps are", "the leak check app.412", "2 converted profiles", "3 backup"):
        assert text in stacks.messages
    assert "notes" not in stacks.messages and "beside" not in stacks.messages
    assert Stacks("--inuse_space", "d").total == Stacks("d", "d/app.0009.heap").total == 100


def test_the_report_chooses_the_sort(mixed):
    assert "from 90 B to 100 B, over 2 dumps" in crossprof("--growth", "d").stdout
    assert "Direct leak of" in crossprof("--leaks", "d").stdout


def test_a_folder_as_the_base(mixed):
    cpu("new/app.prof", 20)
    assert Stacks("new", "--base", "d").total == 13
    assert Stacks(heap("h", 1000), "--base", "d").total == 900
    Path("empty").mkdir()
    for arguments in (["empty"], ["new", "--base", "empty"]):
        assert "empty: this folder holds no profile" in crossprof(*arguments, status=1).stderr


def test_a_missing_leak_check_may_have_been_clean():
    Path("empty").mkdir()
    for arguments in (["--leaks", "empty"], ["app.*-end.heap"], ["empty"], ["app.0001.heap"]):
        is_check = "--leaks" in arguments or "-end" in arguments[0]
        assert (
            "finds no leaks writes no file" in crossprof(*arguments, status=1).stderr
        ) == is_check


def test_converted_profiles_serve_when_they_are_all_there_is():
    Path("d").mkdir()
    named.of_text("d/a.pb.gz", "main 3")
    named.of_text("d/b.pb.gz", "main 4")
    assert Stacks("d").total == 7


def test_a_broken_profile_in_a_folder_is_reported():
    cpu("d/app.prof", 3)
    Path("d/app.prof_77").touch()
    stacks = Stacks("d")
    assert stacks.total == 3 and "d/app.prof_77: the file is empty" in stacks.messages


def test_crossprof_sysroot_takes_a_folder():
    Path("d").mkdir()
    for number in (1, 2, 3):
        heap(f"d/app.000{number}.heap", 10 * number)
    assert "/app" in crossprof("check", "d", name="crossprof-sysroot", status=3).stdout
    crossprof("bundle", "d", "-o", "all.bundle", name="crossprof-sysroot", status=3)
    shutil.move("all.bundle", "d")
    assert Stacks("d/all.bundle").total == Stacks("d").total == 30


def test_the_childrens_files_are_mentioned():
    for name in ("", "_9", "_10", "_10.1", "_11", "_x", "_12.svg", "ile_13"):
        cpu(f"d/app.prof{name}", 1)
    stacks = Stacks("d/app.prof")
    assert stacks.total == 1
    assert ": app.prof_9, app.prof_10, app.prof_10.1 and 1 more. " in stacks.messages
    others = ["./d/app.prof_9", "d/app.prof_10", "--base=d/app.prof_10.1"]
    assert ": app.prof_11. " in Stacks("d/app.prof", *others).messages
    assert "beside" not in Stacks("d/app.prof", "d/app.prof_11", *others).messages
    heap("d/app_9.0001.heap", 1)
    assert ": app_9.0001.heap. " in Stacks(heap("d/app.0002.heap", 1)).messages


def test_the_advice_for_a_base_of_another_build_works():
    builds = [build.program("shares.c", level) for level in ("-O2", "-O1")]
    for name, binary in zip(("new", "old"), builds):
        journal = formats.Journal()
        journal.module(binary, 0x400000, "/usr/bin/shares", program=True)
        journal.sample(0x400000 + functions(binary)["heavy"][0] + 2, thumb=True)
        journal.write(name)
    messages = crossprof(builds[0], "new", "--base=old").stderr
    assert "Name that build too, after PROGRAM" in messages and "as PROGRAM" not in messages
    assert "no names" not in crossprof(*builds, "new", "--base=old").stderr


@pytest.mark.parametrize(
    "flag, viewer", [("--kcachegrind", "kcachegrind"), ("--gv", "gv"), ("--web", "firefox")]
)
def test_a_viewer_that_fails_says_why(flag, viewer):
    named.of_text("p", "main 3")
    Path("bin").mkdir()
    Path("bin/dot").symlink_to(shutil.which("dot"))

    def message(**env):
        env["PATH"] = Path("bin").resolve()
        return run(tool("crossprof"), flag, "p", "-o", "out", env=env, check=False).stderr

    assert ("set BROWSER" if flag == "--web" else "install the package") in message(DISPLAY=":9")
    Path("bin", viewer).write_text("#!/bin/sh\nexit 3\n")
    assert f"cannot run {viewer}: Permission denied" in message(DISPLAY=":9")
    Path("bin", viewer).chmod(0o755)
    assert f"{viewer} failed with status 3. The report is in out" in message(DISPLAY=":9")
    assert "DISPLAY is not set" in message() and "install" not in message()
