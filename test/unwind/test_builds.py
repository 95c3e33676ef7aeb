"""Offsets of different builds never cancel or add up, and those of one build do."""
import re
import shutil
from pathlib import Path

import pytest

from support import build, formats
from support.build import AARCH64, CLANG, GCC
from support.paths import run
from support.report import Stacks, crossprof
from support.symbols import BIAS, functions, profile_of

BODY = "int %s(int n) { return n * %d + 1; }\n"


def make_builds(*flags):
    """`old` has `parse` where `new` has `render`. Returns that address."""
    for name, order in (("old", ("parse", "render")), ("new", ("render", "parse"))):
        Path(name).mkdir()
        text = "".join(BODY % (function, 1000 + len(function)) for function in order)
        Path("a.c").write_text(text + "int main(void) { return 0; }\n")
        run(*GCC, "-O1", *flags, "a.c", "-o", f"{name}/app")
    assert functions("old/app")["parse"] == functions("new/app")["render"]
    return functions("old/app")["parse"][0]


def strip_both():
    return [build.stripped(f"{name}/app", f"{name}/app") for name in ("old", "new")]


def leaves(*arguments):
    """{label: change} for the rows that changed."""
    text = crossprof("--text", *arguments).stdout
    rows = re.findall(r"^ *(-?\d+) +\S+% +\S+% +\S+ +\S+% (.*)", text, re.M)
    return {label: int(count) for count, label in rows if int(count)}


def record(address, board_path="/usr/bin/app"):
    for name, count in (("old", 2), ("new", 3)):
        profile_of(f"{name}/app", [address] * count, board_path, f"{name}.prof")


@pytest.mark.parametrize(
    "form",
    [
        "prof",
        *(pytest.param(form, marks=pytest.mark.heavy) for form in ("missing", "pb.gz", "raw")),
    ],
)
def test_stripped_builds(form):
    address = make_builds()
    files = strip_both()
    record(address)
    old, new = (f"app+{address:#x}@{build.build_id(file)[:8]}" for file in files)
    if form in ("pb.gz", "raw"):
        for name in ("old", "new"):
            crossprof(f"{name}/app", f"{name}.prof", "-o", f"{name}.{form}")
    if form != "prof":
        shutil.rmtree("old"), shutil.rmtree("new")
        files, form = [], form.replace("missing", "prof")
    assert leaves(*files, f"new.{form}", f"--base=old.{form}") == {new: 3, old: -2}
    assert leaves(*files, f"new.{form}", f"old.{form}") == {new: 3, old: 2}
    assert "offsets are kept apart" in crossprof(*files, f"new.{form}", f"old.{form}").stderr
    assert leaves(*files, f"new.{form}", "new.prof") == {f"app+{address:#x}": 6}
    assert leaves(*files, "new.prof", f"--base=new.{form}") == {}
    for written in ("both.pb.gz", "both.raw"):
        crossprof(*files, f"new.{form}", f"old.{form}", "-o", written)
        assert leaves(written, f"--base=old.{form}") == {new: 3}


def legacy_profile(name, address, inode=4711):
    maps = [(*formats.code_mapping(f"{name}/app", BIAS), "/usr/bin/app")]
    path = Path(formats.gperftools_profile(f"{name}.prof", [(3, [BIAS + address])], maps))
    path.write_bytes(path.read_bytes().replace(b" 4711 ", b" %d " % inode))


@pytest.mark.parametrize("form", ["pb.gz", "raw"])
def test_builds_with_no_build_id(form):
    address = make_builds("-Wl,--build-id=none")
    strip_both()
    for name in ("old", "new"):
        legacy_profile(name, address)
        crossprof(f"{name}/app", f"{name}.prof", "-o", f"{name}.{form}")
    assert sorted(leaves(f"new.{form}", f"--base=old.{form}").values()) == [-3, 3]
    assert leaves("new/app", "new.prof", f"--base=new.{form}") == {}


def test_missing_files_with_only_their_inodes_to_tell():
    address = make_builds()
    legacy_profile("old", address)
    legacy_profile("new", address, inode=4712)
    shutil.rmtree("old"), shutil.rmtree("new")
    assert sorted(leaves("new.prof", "--base=old.prof").values()) == [-3, 3]
    assert leaves("new.prof", "--base=new.prof") == {}


def test_a_library_and_a_renamed_copy():
    address = make_builds("-shared", "-fPIC", "-fvisibility=hidden")
    files = strip_both()
    for name, file, path in (("a", 0, "libx.so"), ("b", 1, "libx.so"), ("c", 1, "libx-copy.so")):
        journal = formats.Journal()
        journal.module(files[file], BIAS, f"/lib/{path}")
        journal.sample(BIAS + address, thumb=True)
        journal.write(name)
    assert sorted(leaves(*files, "a", "--base=b").values()) == [-1, 1]
    assert leaves(*files, "b", "--base=c") == {}


@pytest.mark.parametrize("flag", ["--addresses", "--show_addresses"])
def test_named_functions_compare_but_their_addresses_do_not(flag):
    make_builds()
    main = functions("old/app")["main"][0]
    assert main == functions("new/app")["main"][0]
    record(main)
    files = ["new/app", "old/app", "new.prof"]
    assert leaves(*files, "--base=old.prof") == {"main": 1}
    rows = leaves(flag, *files, "--base=old.prof")
    marks = {re.search(r"@(\w+)", label)[1]: count for label, count in rows.items()}
    assert marks == {build.build_id("new/app")[:8]: 3, build.build_id("old/app")[:8]: -2}
    assert leaves(flag, *files, "--base=new.prof") == {}


@pytest.mark.parametrize(
    "cc, flags",
    [
        (GCC, "-no-pie"),
        (AARCH64, "-no-pie"),
        (CLANG, "-fuse-ld=lld -no-pie"),
        (CLANG, "-fuse-ld=lld"),
    ],
)
def test_an_offset_in_a_missing_file_is_one_that_addr2line_takes(cc, flags):
    binary = build.program("shares.c", *flags.split(), cc=cc)
    bias, address = 0 if "no-pie" in flags else BIAS, functions(binary)["heavy"][0] + 4
    formats.gperftools_profile("p", [(1, [bias + address])], [], "<Q" if cc == AARCH64 else "<I")
    with open("p", "a") as maps:
        for offset, vaddr, size, executable in formats.segments(binary):
            start, end = bias + (vaddr & ~0xFFF), bias + (vaddr + size + 0xFFF & ~0xFFF)
            mode = "r-xp" if executable else "r--p"
            maps.write(f"{start:08x}-{end:08x} {mode} {offset & ~0xFFF:08x} 1f:02 9 /opt/shares\n")
    (row,) = Stacks("p").leaves
    assert row == f"shares+{address:#x}"
    printed = crossprof("-fie", binary, row, name="crossprof-addr2line").stdout
    assert printed.splitlines()[-2] == "heavy"
