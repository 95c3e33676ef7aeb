"""HEAP_GUARD changes nothing for a correct program, nor for one that crashes elsewhere."""
import re

import pytest

from support import build, heap
from support.heap import LIBRARY, with_allocator
from support.heap_figures import check_family
from support.heap_guard import SEGV, crash_files, guarded, valid
from support.modes import with_mode

on_kernel, heavy, kernel_only = pytest.mark.on_kernel, pytest.mark.heavy, pytest.mark.kernel_only


def check_silent(board, *command, **options):
    result = guarded(board, *command, check=True, **options)
    assert not result.stderr and not crash_files()
    return result.stdout


@pytest.mark.parametrize("side", ["end", "start"])
def test_string_functions_stay_inside_the_page(board, side):
    check_silent(board, valid(), "strings", env={"HEAP_GUARD_SIDE": side})


@pytest.mark.parametrize("interval", [1, 3])
def test_every_call_keeps_its_promises(board, interval):
    check_silent(board, valid(), "calls", env={"HEAP_GUARD": interval})


@heavy
@pytest.mark.parametrize("how", ["static", "jemalloc", "tcmalloc", "jemalloc archive"])
def test_the_same_with_other_links_and_allocators(board, how):
    flags = ["-static", *heap.linked()] if how == "static" else []
    flags = ["-static", *heap.linked_before("jemalloc")] if "archive" in how else flags
    env = {"HEAP_GUARD": 3, **({} if flags else with_allocator(how))}
    options = {"env": env, "preload": None if flags else LIBRARY, "check": True}
    # Even with no agent, a child hangs if another thread held a lock of tcmalloc's at the fork.
    case = "threads_then_forks" if how == "tcmalloc" else "threads_and_forks"
    guarded(board, valid(*flags), case, 300, **options)
    assert int(guarded(board, valid(*flags), "count_guarded", 300, **options).stdout) > 50


@pytest.mark.versions
@pytest.mark.arm_only
def test_a_program_that_has_no_dlsym():
    root, flags = build.old_glibc()
    board, cc, agent = heap.other_system("aarch64")
    board.root = root
    binary = valid(*flags, "-DNO_LOADER", *heap.linked(agent), cc=cc)
    board.run(binary, "calls")
    check_silent(board, binary, "calls", preload=None, env={"HEAP_GUARD": 3})


@on_kernel
def test_threads_and_forks(board):
    check_silent(board, valid(), "threads_and_forks", 500, env={"HEAP_GUARD": 2})


@on_kernel
@pytest.mark.parametrize("how", ["preloaded", "static"])
def test_the_programs_handlers_run_as_before(board, how):
    static = ["-static"] * (how == "static")
    binary = valid(*static, *heap.linked()) if static else valid()
    options = {"preload": None if static else LIBRARY, "env": {"EARLY": 1}}
    plain = board.run(valid(*static), "handlers", env={"EARLY": 1}).stdout
    assert plain.count("signal 11") == 10 and "alternate stack 1" in plain
    result = guarded(board, binary, "handlers", "and an error", **options)
    assert (result.stdout, result.returncode, len(crash_files())) == (plain, SEGV, 1)
    options["env"]["HEAP_GUARD"] = 0
    assert check_silent(board, binary, "handlers", **options) == plain


@kernel_only
@pytest.mark.on_desktop
@pytest.mark.parametrize("how, code", [("fault", 1), ("ignored", 1), ("sent", -1)])
def test_with_no_handler_it_dies_of_the_original_signal(board, how, code):
    assert check_silent(board, valid(), "traced_crash", how) == f"11 11 {code} 1\n"


@heavy
def test_the_profile_and_the_leak_check_count_guarded_blocks_too(board):
    check_family(board, heap.cases(), env={"HEAP_GUARD": 2})
    binary = build.program("leaks.c")
    verdicts = [
        guarded(board, binary, case, env={"HEAP_GUARD": interval, "HEAPCHECK": "normal"}).stderr
        for case in ("clean", "leaky")
        for interval in (0, 1)
    ]
    assert all("No leaks found" in each for each in verdicts[:2])
    assert len({re.search(r"Direct: .*", each)[0] for each in verdicts[2:]}) == 1


def test_the_slots_are_a_limit(board):
    result = guarded(board, valid(), "count_guarded", 100, "keep", env={"HEAP_GUARD_SLOTS": 8})
    assert 6 <= int(result.stdout) <= 8 and result.returncode == 0
    assert result.stderr.count("some blocks are not guarded") == 1


@kernel_only
@pytest.mark.on_desktop
def test_it_leaves_room_in_the_address_space(board):
    env = {"LD_PRELOAD": LIBRARY, "HEAP_GUARD": 1, "HEAP_GUARD_SLOTS": 8000}
    command = with_mode(env, valid(), "count_guarded", 100)
    result = board.run("sh", "-c", 'ulimit -v 65536; exec "$@"', "sh", *command)
    assert result.stdout == "100\n" and "to leave room in the address space" in result.stderr


@kernel_only
@pytest.mark.on_desktop
@pytest.mark.parametrize("case", ["obey", "obey_in_child"])
def test_it_needs_no_more_of_a_sandbox_than_the_profiler(board, case):
    binary = build.program("sandboxed.c", "-fno-builtin")
    assert check_silent(board, binary, case, "process") == "work done\n"


def test_bad_settings_cost_a_line(board):
    result = guarded(board, valid(), "count_guarded", 9, env={"HEAP_GUARD": "often"})
    assert result.stdout == "0\n" and "HEAP_GUARD=often is ignored" in result.stderr
    env = {"HEAP_GUARD_SLOTS": 0, "HEAP_GUARD_SIDE": "left"}
    result = guarded(board, valid(), "count_guarded", 9, env=env)
    assert result.stdout == "9\n" and result.stderr.count("is ignored") == 2


@heavy
def test_a_deeply_bound_library_gets_no_guarded_block(board):
    plugin = build.program("releasing_plugin.c", "-shared", "-fPIC")
    assert "RTLD_DEEPBIND" in guarded(board, valid(), "deep_binding", plugin, check=True).stderr
