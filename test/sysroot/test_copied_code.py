"""Code that runs from a copy keeps its names, but only from a file that is proven to be its own."""
import re
import shutil
from pathlib import Path

import pytest

from support import build, formats, heap
from support.cases import combinations
from support.report import Stacks, crossprof

FAST = {"CPUPROFILE_FREQUENCY": 250}
NO_ID = "-Wl,--build-id=none"


def program(*flags):
    return build.program("copied_code.c", *flags, *build.linked())


def plugin(*flags):
    return build.program("copied_code.c", "-DPLUGIN", "-shared", "-fPIC", *flags, name="libhot.so")


def named(board, *arguments):
    return Stacks("--noinlines", *arguments, "cpu.prof", root=board.root).count(
        "main", "outer", "hot"
    )


@pytest.mark.on_kernel
@pytest.mark.parametrize(
    "how, when, what",
    combinations(
        ["page", "first_page", "all", "file"],
        ["early", "late"],
        ["program", "plugin"],
        quick=[
            ("page", "late", "program"),
            ("first_page", "early", "program"),
            ("all", "early", "plugin"),
            ("file", "early", "program"),
        ],
    ),
)
def test_text_that_was_moved_to_other_memory(board, how, when, what):
    board.run(program(), how, when, *[plugin()] * (what == "plugin"), env=FAST)
    assert named(board, program()) > 15


def test_moved_text_with_no_build_id(board):
    board.run(program(), "all", "early", plugin(NO_ID), env=FAST)
    assert named(board, program()) > 15


def test_allocations_in_moved_text(board):
    heap.record(board, program(), "all", "early", plugin())
    assert heap.stacks(program(), root=board.root).count("main", "outer") == 4711


def test_other_code_in_the_same_place_gets_no_name(board):
    board.run(program(), "other_code", "early", env=FAST)
    stacks = Stacks(program(), "cpu.prof")
    assert stacks.count("[anon]") > 15 and "hot" not in stacks.names


def test_a_library_from_a_memfd_is_found_by_its_build_id(board):
    board.run(program(), "memfd", "early", plugin(), env=FAST)
    for folder, source in (("right", plugin()), ("wrong", plugin("-O1"))):
        Path(folder, "usr/lib/codecs").mkdir(parents=True)
        shutil.copy(source, f"{folder}/usr/lib/codecs/libcodec.so.2")
    shutil.copy(plugin("-O1"), "wrong/memfd:plugin")
    assert named(board, "--add_lib", "right/usr/lib/codecs/libcodec.so.2", program()) > 15
    for flag in ("--debug-dir", "--lib-prefix", "--sysroot"):
        assert named(board, flag, "wrong", flag, "right", program()) > 15
    # The desktop's root holds the right file too.
    assert "hot" not in Stacks("--debug-dir", "wrong", program(), "cpu.prof", root=None).names


def test_a_stripped_library_from_a_memfd_and_its_debug_file(board):
    board.run(program(), "memfd", "early", build.stripped(plugin(), "libs/codec"), env=FAST)
    build.binutil("objcopy", "--only-keep-debug", plugin(), "libs/symbols")
    stacks = Stacks("--lib-prefix", "libs", program(), "cpu.prof")
    assert stacks.count("main", "outer", "hot") > 15
    lines = crossprof("--text", "--lines", "--lib-prefix", "libs", "cpu.prof").stdout
    assert re.search(r"hot \S*copied_code.c:\d+", lines)


def test_a_library_from_a_memfd_with_no_build_id(board):
    board.run(program(), "memfd", "early", plugin(NO_ID), env=FAST)
    assert named(board, "--add_lib", plugin(NO_ID), program()) > 15
    assert named(board, "--add_lib", plugin(NO_ID, "-O1"), program()) == 0


@pytest.mark.parametrize("path, expected", [("/app", "main"), ("/other", "[/other]")])
def test_a_second_mapping_of_the_code_has_its_names(path, expected):
    """node maps its built-in functions once more, near the code that it generates."""
    binary = build.program("shares.c", cc=build.X86_GCC)
    main = int(re.search(r"(\w+) T main\n", build.run("nm", binary).stdout)[1], 16)
    start, end, offset = formats.code_mapping(binary, 0)
    journal, elsewhere = formats.Journal(62, 8), 0x7000_0000
    journal.module(binary, 0x40_0000, "/app", program=True)
    journal.mapping(elsewhere, elsewhere + end - start, offset, path)
    journal.sample(elsewhere + main - start)
    assert Stacks(binary, journal.write("cpu.prof")).leaves == {expected: 1}
