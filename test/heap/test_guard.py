"""HEAP_GUARD finds each kind of invalid access, and gives its three stacks."""
import re
import shutil
from pathlib import Path

import pytest

from support import build, heap
from support.heap import Text, with_allocator
from support.heap_guard import ABORT, ERRORS, SEGV, check_error, crash_files, finding
from support.heap_guard import guarded, invalid, names, valid
from support.paths import PROGRAMS

on_kernel, heavy, kernel_only = pytest.mark.on_kernel, pytest.mark.heavy, pytest.mark.kernel_only
COMMON, RARE = list(ERRORS)[:6], list(ERRORS)[6:]
FREED = ERRORS["write_freed 64 20"]


@pytest.mark.parametrize("command", COMMON + [pytest.param(each, marks=heavy) for each in RARE])
def test_kind_size_offset_and_stacks(board, command):
    check_error(board, invalid(), command)


@on_kernel
def test_the_lines_and_the_command_that_it_prints(board):
    found = check_error(board, invalid(), "write_freed 64 20")
    lines = (PROGRAMS / "invalid.c").read_text().splitlines()
    assert [lines[frames[0]["line"] - 1].strip() for frames in found.stacks] == [
        "block[offset] = 0;",
        "char *block = malloc(size);",
        "free(block);",
    ]
    assert found.way == "write" or not board.is_kernel
    messages = guarded(board, invalid(), "read_freed", 64, 20).stderr
    assert (
        f"{'a read' if board.is_kernel else 'an access'} at offset 20 of a block of 64" in messages
    )
    path = re.search(r"run on the host: crossprof invalid (\S+/invalid\.\d+\.crash)\n", messages)[1]
    assert Path(path).samefile(crash_files()[0])


def test_the_other_side(board):
    env = {"HEAP_GUARD_SIDE": "start"}
    check_error(board, invalid(), "read_live 64 -1", ("underflow", SEGV, "load", "make"), env=env)
    check_error(board, invalid(), "write_live 64 99", ("overflow", ABORT, "drop", "make"), env=env)


def test_damage_to_a_block_that_is_never_freed(board):
    result = guarded(board, invalid(), "write_kept", 13, 14)
    found = finding(invalid(), board.root)
    assert (result.returncode, result.stdout) == (ABORT, "done\n")
    assert (found.kind, found.offset, found.stacks[1][0]["name"]) == ("overflow", 14, "make")
    assert "exit" in names(found.stacks[0])


@pytest.mark.parametrize("case", ["free_local", "free_global"])
def test_freeing_what_is_no_block(board, case):
    assert guarded(board, invalid(), case, 0, 0).returncode == ABORT
    found = finding(invalid(), board.root)
    assert found.kind == "invalid free" and found.stacks[1:] == [None, None]
    assert names(found.stacks[0])[:2] == ["drop", case]


@heavy
def test_no_block_is_blamed_for_an_access_far_from_all(board):
    assert guarded(board, invalid(), "read_live", 64, 100000).returncode == SEGV
    assert finding(invalid(), board.root).stacks[1:] == [None, None]


@heavy
@pytest.mark.parametrize("case", ["measure_freed 12345", "fill_live 64 4000"])
def test_an_access_inside_libc(board, case):
    assert guarded(board, invalid(), *case.split(), 0).returncode == SEGV
    assert case.split()[0] in names(finding(invalid(), board.root).stacks[0])[1:3]


@on_kernel
def test_threads_and_children(board):
    check_error(board, invalid(), "write_in_child 8 0", FREED)
    found = check_error(board, invalid(), "write_dropped_by_thread 8 0", FREED[:4])
    assert names(found.stacks[2])[:2] == ["drop", "drop_on_thread"]


@pytest.mark.parametrize("command", ["write_after_hoard 16 0 500", "write_after_churn 16 0 200 15"])
def test_few_slots_suffice_among_many_other_blocks(board, command):
    check_error(board, invalid(), command, FREED, env={"HEAP_GUARD_SLOTS": 16})


@on_kernel
def test_one_in_many(board):
    check_error(board, invalid(), "read_freed_often 64 20", FREED[:2], env={"HEAP_GUARD": 500})
    count = int(guarded(board, valid(), "count_guarded", 40000, env={"HEAP_GUARD": 100}).stdout)
    assert 280 < count < 520


def test_the_programs_own_handler_does_not_blind_it(board):
    check_error(board, invalid(), "write_with_handler 8 0", FREED)


@on_kernel
def test_the_file_needs_no_descriptor_and_holds_no_data(board):
    check_error(board, invalid(), "write_exhausted 64 64", ("overflow", SEGV))
    assert b"word" not in crash_files()[0].read_bytes()


@heavy
def test_a_library_that_was_unloaded_keeps_its_name(board):
    plugins = [
        build.program("releasing_plugin.c", "-shared", "-fPIC", "-O0", flag, name=name)
        for name, flag in (("first.so", "-Dunused"), ("second.so", "-Dplugin_release=impostor"))
    ]
    local = [Path(shutil.copy(each, ".")).resolve() for each in plugins]
    guarded(board, invalid(), "write_dropped_by_plugin", 8, 0, *local)
    frames = finding(invalid(), board.root, "--lib_prefix", ".").stacks[2]
    assert (frames[0]["name"], Path(frames[0]["module"]).name) == ("plugin_release", "first.so")


def test_a_file_that_cannot_be_written_is_explained(board):
    env = {"HEAP_CHECK_DUMP_DIRECTORY": "absent"}
    result = guarded(board, invalid(), "write_freed", 64, 20, env=env)
    assert result.returncode == SEGV and "use after free" in result.stderr
    assert "No such file or directory. Set HEAP_CHECK_DUMP_DIRECTORY" in result.stderr


@pytest.mark.parametrize("how", ["static", pytest.param("linked", marks=heavy)])
def test_linked_in(board, how):
    binary = invalid(*["-static"] * (how == "static"), *heap.linked())
    for command in ("write_with_handler 8 0", "free_twice 8 0"):
        check_error(board, binary, command, ERRORS.get(command, FREED), preload=None)
    assert board.run(binary, "write_with_handler", 64, 20).returncode == 0


@heavy
@pytest.mark.parametrize("allocator", [None, "jemalloc", "tcmalloc_minimal"])
def test_new_and_delete(board, allocator):
    binary = build.program("invalid_new.cc", "-w")
    for case, kind, size, offset in (
        ("read_deleted", "use after free", 128, 12),
        ("write_past_array", "overflow", 32, 32),
        ("read_stale_element", "use after free", 16, 0),
        ("delete_twice", "double free", 4, 0),
    ):
        guarded(board, binary, case, env=allocator and with_allocator(allocator))
        found = finding(binary, board.root)
        assert (found.kind, found.size, found.offset) == (kind, size, offset)
        assert all(case in " ".join(names(frames)) for frames in found.stacks if frames)


def test_beside_the_profiler(board):
    assert guarded(board, valid(), "profiles").returncode == SEGV
    assert Text().total == (1, 1001, 1, 1001)
    assert [frames[0]["name"] for frames in finding(valid(), board.root).stacks] == ["profiles"] * 3
    env = {"HEAPPROFILE": "h", "HEAP_PROFILE_SAMPLE_INTERVAL": "512K", "HEAP_GUARD": 50}
    check_error(board, invalid(), "read_freed_often 64 20", FREED[:2], env=env)


@heavy
@pytest.mark.arm_only
@pytest.mark.parametrize("static", [False, True])
@pytest.mark.parametrize("system", ["musl", "aarch64", "armel"])
def test_elsewhere(system, static):
    board, cc, agent = heap.other_system(system)
    flags = ["-static", *heap.linked(agent)] if static else []
    preload = None if static else agent / "board/libheapprofiler.so"
    binary, correct = invalid(*flags, cc=cc), valid(*flags, cc=cc)
    for command in ("write_live 13 13", "write_with_handler 8 0", "write_kept 13 14"):
        expected = {"write_kept 13 14": ("overflow", ABORT)}.get(command, FREED)
        check_error(board, binary, command, ERRORS.get(command, expected), preload=preload)
    often = {"preload": preload, "env": {"HEAP_GUARD": 3}}
    check_error(board, binary, "read_freed_often 64 20", FREED[:2], **often)
    guarded(board, correct, "calls", check=True, **often)
    guarded(board, correct, "strings", check=True, preload=preload)
    plain = board.run(correct, "handlers").stdout
    assert guarded(board, correct, "handlers", check=True, **often).stdout == plain


@kernel_only
def test_on_an_arm64_kernel(arm64_board, toolchain):
    binary, correct = (
        toolchain.program(name, "-fno-builtin", "-w") for name in ("invalid.c", "valid.c")
    )
    options = {"preload": toolchain.heap_library}
    assert check_error(arm64_board, binary, "write_freed 64 20", **options).way == "write"
    check_error(arm64_board, binary, "write_live 64 -1", **options)
    guarded(arm64_board, correct, "calls", check=True, **options)
    plain = arm64_board.run(correct, "handlers").stdout
    assert guarded(arm64_board, correct, "handlers", check=True, **options).stdout == plain
