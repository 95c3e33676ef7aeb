"""The agents never fault, read no device, touch no new page, and make up no leak."""
import re
from pathlib import Path

import pytest

from support import build, heap
from support.board import VirtualBoard
from support.modes import CPU, HEAP, LEAK, MODES, with_mode
from support.paths import AGENT, PROGRAMS, ROOT, run
from support.report import Stacks, crossprof

on_kernel, kernel_only = pytest.mark.on_kernel, pytest.mark.kernel_only


def mappings(*flags):
    return build.program("mappings.c", "-fno-builtin", "-fno-optimize-sibling-calls", *flags)


def all_executable(*command):
    return [mappings("-static"), "all_executable", *command]


def no_verdict(result, reason):
    assert "detected leaks" not in result.stderr and "No leaks" not in result.stderr
    return re.search(f"leaks were not checked: .*{reason}", result.stderr)


@on_kernel
@pytest.mark.parametrize("mode", ["both", "leak"])
@pytest.mark.parametrize("case", ["carved_stack", "carved_in_thread"])
def test_guard_pages_inside_a_threads_stack(board, case, mode):
    board.run(mappings(), case, env={**MODES[mode], "CPUPROFILE_FREQUENCY": 250})
    if mode == "both":
        stacks = Stacks("--noinlines", mappings(), "cpu.prof")
        assert stacks.count("allocate_and_work", "work") > 200
        found = heap.stacks(mappings(), value="alloc_objects")
        assert (found.count("allocate_and_work"), found.count("carve", "allocate_and_work")) == (
            30,
            20,
        )
        if case == "carved_stack":
            # Getting past the guards takes process_vm_readv, which qemu-user lacks.
            least = 130 if board.is_kernel else 65
            assert stacks.count("main", case, "carve", "allocate_and_work") > least


def test_code_that_cannot_be_read(board):
    board.run(mappings(), "execute_only", env=MODES["both"])
    assert heap.stacks(mappings(), value="alloc_objects").count("allocate_and_work") == 10
    assert Stacks(mappings(), "cpu.prof").total > 15


@on_kernel
def test_memory_that_comes_and_goes_above_a_coroutines_stack(board):
    board.run(mappings(), "restless_neighbour", env={**CPU, "CPUPROFILE_FREQUENCY": 1000})
    assert Stacks(mappings(), "cpu.prof").count("work") > 500


@kernel_only
@pytest.mark.parametrize("kind", ["shared", "private", "block"])
@pytest.mark.on_desktop
def test_the_leak_check_reads_only_pages_that_were_touched(board, kind):
    touched = board.run(mappings(), "sparse", kind).stdout
    result = board.run(mappings(), "sparse", kind, env=LEAK)
    assert "No leaks found" in result.stderr
    # Where the kernel gives out huge pages, the one write touches 512.
    assert result.stdout in (touched, "1\n", "512\n") and int(touched) <= 512


@kernel_only
@pytest.mark.parametrize("mode", ["both", "leak"])
@pytest.mark.parametrize("kind", ["shared", "private"])
def test_a_data_file_where_everything_is_executable(board, kind, mode):
    board.run("cp", "/init", "/tmp/data")
    command = all_executable(*with_mode(MODES[mode], mappings(), "data_file", "/tmp/data", kind))
    assert board.run(*command).stdout == "0\n"
    assert not any(b"/tmp/data" in path.read_bytes() for path in Path().iterdir())


@kernel_only
def test_a_device_is_never_read(work):
    with VirtualBoard(work, name="device", machine="highmem=off", devices=("edu",)) as board:
        found = board.run("sh", "-c", "grep -l 0x11e8 /sys/bus/pci/devices/*/device").stdout
        device = Path(found.strip()).parent
        board.run("sh", "-c", f"echo 1 >{device}/enable; mkdir /other; mount -t sysfs sys /other")
        for path in (f"{device}/resource0", f"{device}/resource0".replace("/sys", "/other", 1)):
            # Only a reader of the register would find the block.
            result = board.run(mappings(), "pointer_in_device", path, env=LEAK)
            assert no_verdict(result, "777 bytes .*resource0 .* may be a device")
    report = crossprof("--leaks", "--sysroot", ROOT, mappings(), heap.dumps()[0])
    assert "may be no leaks" in report.stderr


@kernel_only
@pytest.mark.parametrize("path", ["/tmp/shared-file", "/dev/shm/shared-file"])
def test_a_shared_file_is_read(board, path):
    board.run("mkdir", "-p", "/dev/shm")
    assert (
        "No leaks found" in board.run(mappings(), "pointer_in_shared_file", path, env=LEAK).stderr
    )


@on_kernel
@pytest.mark.parametrize("access", ["none", "read"])
@pytest.mark.parametrize("place", ["mapping", "block", "data"])
def test_a_pointer_in_protected_memory(board, place, access):
    result = board.run(mappings(), "pointer_under_protection", place, access, env=LEAK)
    assert "No leaks found" in result.stderr


@on_kernel
def test_signal_stacks_and_a_pointer_past_the_end(board):
    assert "No leaks found" in board.run(mappings(), "unusual_pointers", env=LEAK).stderr


@kernel_only
def test_a_static_program_where_everything_is_executable(board):
    binary = build.program("leaks.c", "-static", *heap.linked())
    env = {name: value for name, value in LEAK.items() if name != "LD_PRELOAD"}
    result = board.run(*all_executable(binary, "clean"), env=env, check=False)
    assert result.returncode == 5 and "No leaks found" in result.stderr
    result = board.run(*all_executable(binary, "leaky"), env=env, check=False)
    assert result.returncode == 1 and "detected leaks" in result.stderr


@kernel_only
@pytest.mark.on_desktop
def test_a_thread_that_cannot_be_stopped(board):
    assert no_verdict(board.run(mappings(), "deaf_thread", env=LEAK), r"thread \d+ did not stop")


@on_kernel
@pytest.mark.parametrize("how", ["preloaded", "unloaded", "linked"])
def test_a_library_that_frees_past_the_agent(board, how):
    plugin = build.program("releasing_plugin.c", "-shared", "-fPIC")
    binary = mappings(*(heap.linked() if how == "linked" else ()))
    env = {**LEAK, **HEAP, **({"LD_PRELOAD": ""} if how == "linked" else {})}
    result = board.run(binary, "deep_binding", plugin, *["close"] * (how == "unloaded"), env=env)
    assert no_verdict(result, "RTLD_DEEPBIND")
    assert "still counts as in use" in heap.stacks(binary).messages


def test_dlopen_still_searches_the_callers_runpath(board):
    plugin = build.program("releasing_plugin.c", "-shared", "-fPIC")
    board.run(mappings(f"-Wl,-rpath,{plugin.parent}"), "deep_binding", plugin.name, env=HEAP)
    assert heap.stacks(mappings(f"-Wl,-rpath,{plugin.parent}")).count("hand_over") == 100000


def test_the_agents_own_routines_for_copying_and_comparing(board):
    """On ARM they are assembly, which the unit tests cannot run."""
    sources = (PROGRAMS / "memory_routines.c", AGENT / "obj/core.a")
    run(*build.GCC, "-O2", "-fno-builtin", *sources, "-o", "routines")
    assert re.search(r" [tT] memmove$", build.binutil("nm", "routines"), re.M)
    board.run("./routines")
