"""Stacks from outside, in programs whose registers and stacks are unusual."""
from pathlib import Path

import pytest

from support import build, go
from support.board import Arm64Board
from support.paths import IS_DESKTOP

from .recordings import Journal, part, read, under
from .scripts import LAUNCHER, shell

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop

INCOMPLETE = "[incomplete]"
# The nearest of the program's own functions that can lie beyond each. A thread's first has none.
CALLERS = {
    "main": {None},
    "repeat": {"main"},
    **dict.fromkeys(("signals", "threads", "clones", "forks", "spawns", "faults"), {"repeat"}),
    **dict.fromkeys(("on_signal", "on_signal_with_info"), {"signals"}),
    **dict.fromkeys(("in_thread", "in_clone"), {None}),
}
GO_ROOTS = ("runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall")
GO_ROOTS += ("runtime.morestack", "runtime.clone", "_rt0_")


def musl_program(source):
    flags = ("-static", "-no-pie", "-Wl,--build-id")
    return build.program(source, *flags, cc=(build.musl() / "gcc",))


def check_entries(board, binary, agent=LAUNCHER):
    rate = 4000 if IS_DESKTOP else 500  # There, a thread has a sample only after a whole period.
    script = f"./crossprof-agent --outside -F {rate} -o cpu.prof ./kernel_entries 1.5"
    shell(board, script, binary, agent=agent)
    stacks = read(board, binary, "cpu.prof")
    assert stacks.total > 50 and stacks.count("repeat", "signals") and stacks.count("threads")
    for stack in stacks.stacks:
        # The first frame is the process's name.
        own = [None, *(name for name in stack[1:] if name in CALLERS)]
        pairs = list(zip(own, own[1:]))[INCOMPLETE in stack :]
        assert all(caller in CALLERS[callee] for caller, callee in pairs), stack
        if {"start_thread", "start", "__spawni_child", "child"} & set(stack):
            assert "repeat" not in stack, stack
    # The others are mostly of processes whose memory has gone, or that have just been forked.
    assert stacks.whole > 0.6 and under(stacks, "signals").whole > 0.95


def check_go(board, arch, agent=LAUNCHER):
    binary = go.stripped(go.program(go.PURE_WORK, arch))
    shell(board, "./crossprof-agent --outside -F 250 -o cpu.prof ./go_work 2", binary, agent=agent)
    stacks = read(board, binary, "cpu.prof")
    # A signal handler's stack names the interrupted function, but cannot have its callers.
    in_goroutines = part(
        stacks,
        lambda stack: any(name.startswith("main.") for name in stack)
        and not any(name.startswith("runtime.sigtramp") for name in stack),
    )
    assert in_goroutines.total > 40 and in_goroutines.share("main.work") > 0.6
    assert in_goroutines.whole > 0.93
    for stack in stacks.stacks:
        if any(name.startswith(("runtime.", "main.")) for name in stack):
            assert stack[0] == INCOMPLETE or stack[0].startswith(GO_ROOTS), stack
    assert "were cut" not in stacks.messages
    # The whole of a copy would have many hundreds of words from the heap.
    sizes = sorted(len(each.snapshot) for each in Journal("cpu.prof").samples)
    assert sizes[len(sizes) // 2] < 100


@on_desktop
@pytest.mark.parametrize("libc", ["glibc", "static glibc", *["static musl"] * (not IS_DESKTOP)])
def test_signals_threads_and_processes_have_only_true_callers(board, libc):
    source = "kernel_entries.c"
    flags = ["-static"] * (libc == "static glibc")
    binary = musl_program(source) if libc == "static musl" else build.program(source, *flags)
    check_entries(board, binary)


@on_desktop
def test_a_static_go_program(board):
    check_go(board, go.NATIVE)


def test_the_search_for_stack_bounds_stays_out_of_gos_heap(board):
    """A long search lets the rings overflow. Its reads are counted, as losses vary with load."""
    binary = go.stripped(go.program(go.PURE_WORK, "arm"))
    record = "./crossprof-agent --outside --clock=user -F 25 -o cpu.prof ./go_work 0.5"
    shell(board, f"sh -c '{record}; grep syscr /proc/$$/io > reads'", binary)
    assert int(Path("reads").read_text().split()[1]) < 1500


def test_on_aarch64(work):
    toolchain = build.toolchain("aarch64")
    with Arm64Board(work) as board:
        check_entries(board, toolchain.program("kernel_entries.c"), toolchain.launcher)
        check_go(board, "arm64", toolchain.launcher)


@on_desktop
def test_other_stacks_end_where_they_begin(board):
    binary = build.program("stacks.c")
    record = "./crossprof-agent --outside -F 250 -o"
    script = f"{record} co.prof ./stacks coroutine; {record} alt.prof ./stacks nested_signals 1"
    shell(board, script, binary)

    stacks = under(read(board, binary, "co.prof"), "work")
    assert stacks.total > 30 and "coroutine's stack" in stacks.messages
    assert not {"main", "coroutine"} & stacks.names

    stacks = under(read(board, binary, "alt.prof"), "inner_handler")
    assert stacks.total > 30 and "alternate signal stack" in stacks.messages
    assert stacks.share("outer_handler") > 0.97 and stacks.whole == 0
