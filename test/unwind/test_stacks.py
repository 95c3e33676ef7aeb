"""Whole stacks from real samples, and honest ends where they cannot be had."""
import re
import shutil
from bisect import bisect
from pathlib import Path

import pytest

from support import build, formats
from support.board import Emulator
from support.build import AARCH64
from support.paths import BUILD, DEBUG, IS_DESKTOP, LIBC, ROOT, TOP, run
from support.report import Stacks, near, samples, tool

FAST = {"CPUPROFILE_FREQUENCY": 250}


def record(board, case, *arguments, **env):
    binary = build.program("stacks.c")
    board.profile(binary, case, *arguments, env={**FAST, **env})
    return Stacks("--noinlines", binary, "cpu.prof")


def is_99_percent_whole(stacks):
    """In so short a run, one sample is too coarse a step to count."""
    return stacks.count("[incomplete]") <= 1 + 0.01 * stacks.total


@pytest.mark.on_kernel
@pytest.mark.parametrize("case", ["system_calls", "copies", "assembly"])
def test_the_caller_of_hand_written_code(board, case):
    stacks = record(board, case)
    assert stacks.count("main", case) > 80 and is_99_percent_whole(stacks)
    assert stacks.leaves[case] < 0.7 * stacks.total


@pytest.mark.on_kernel
def test_clock_loop(board):
    stacks = record(board, "clock_loop")
    assert stacks.count("main", "clock_loop") > 120 and is_99_percent_whole(stacks)
    assert "not found" not in stacks.messages
    assert (
        not board.is_kernel
        or stacks.count("clock_gettime", "[vdso]") + stacks.leaves["[vdso]"] > 10
    )


@pytest.mark.on_kernel
def test_nested_signal_handlers(board):
    stacks = record(board, "nested_signals")
    inside = [stack for stack in stacks.stacks if "inner_handler" in stack]
    assert stacks.count("inner_handler", "work") > 80
    for stack in inside:
        assert re.match(
            r"_start;.*;main;nested_signals;raise;.*;outer_handler;raise;", ";".join(stack)
        )


def test_nested_signal_handlers_on_aarch64():
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",))
    binary = build.program("stacks.c", cc=AARCH64)
    board.profile(
        binary, "nested_signals", preload=build.aarch64_agent() / "board/libprofiler.so", env=FAST
    )
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=board.root)
    assert stacks.count("[sigpage]", "inner_handler", "work") > 80
    assert stacks.count("main", "nested_signals") >= stacks.count("inner_handler")


@pytest.mark.on_kernel
def test_a_small_alternate_stack(board):
    stacks = record(board, "nested_signals", "alternate")
    assert stacks.count("inner_handler", "work") > 80
    assert all(
        stack[0] == "[incomplete]" and "outer_handler" in stack
        for stack in stacks.stacks
        if "inner_handler" in stack
    )
    assert "alternate signal stack" in stacks.messages


@pytest.mark.on_kernel
def test_a_coroutine_beside_guard_pages(board):
    stacks = record(board, "coroutine")
    assert stacks.count("coroutine_body", "work") > 80
    assert not any("main" in stack for stack in stacks.stacks if "coroutine_body" in stack)


@pytest.mark.on_kernel
def test_generated_code(board):
    stacks = record(board, "generated_code")
    assert stacks.count("[incomplete]", "[anon]") > 60 and "not found" not in stacks.messages


@pytest.mark.on_kernel
def test_recursion_300_deep_with_alloca(board):
    assert record(board, "deep").count("main", "deep", *["descend"] * 300, "work") > 80


def test_the_depth_limit(board):
    stacks = record(board, "deep", CPUPROFILE_STACK_WORDS=100)
    assert stacks.count("[incomplete]", *["descend"] * 10) > 80
    assert re.search(
        r"cut at the depth limit of 100 words; raise CPUPROFILE_STACK_WORDS", stacks.messages
    )


@pytest.mark.on_kernel
def test_a_secret_on_the_stack_stays_there(board):
    secret = "correct-horse-battery-staple-4711"
    assert record(board, "secret", secret).count("secret", "work") > 50
    pieces = {secret[i : i + 4].encode() for i in range(len(secret) - 3)}
    kept = {
        (value & 0xFFFFFFFF).to_bytes(4, "little")
        for value in formats.saved_values(formats.journal_of("cpu.prof"))
    }
    assert len(kept) > 10 and not kept & pieces
    assert secret[:8].encode() not in Path("cpu.prof").read_bytes()


def plugins(*flags):
    return [
        build.program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", *flags, name=f"{name}.so")
        for name in ("alpha", "omega")
    ]


@pytest.mark.on_kernel
@pytest.mark.parametrize("flags", [(), ("-Wl,--build-id=none",)], ids=["build id", "none"])
def test_a_plugin_that_takes_anothers_address(board, flags):
    """With no build id, libraries are told apart at once only if their bytes differ."""
    loader, alpha = build.program("loader.c"), plugins(*flags)[0]
    omega = plugins(*flags, *["-O1"] * len(flags))[1]
    places = board.profile(loader, 1, alpha, 0.6, omega, 0.3, env=FAST).stdout.split()
    assert len({int(place, 16) >> 12 for place in places}) == 1
    stacks = Stacks("--noinlines", loader, "cpu.prof")
    both = stacks.count("alpha") + stacks.count("omega")
    assert both > 190 and near(stacks.count("alpha") / both, 2 / 3, both)
    assert stacks.count("run_first", "plugin_run@alpha.so", "alpha") > 120
    assert stacks.count("run_second", "plugin_run@alpha.so") == 0


@pytest.mark.on_kernel
def test_plugins_that_swap_faster_than_they_are_sampled(board):
    """A plugin is named only if the agent looks while it is there. A slow board looks seldom.

    The agent goes by the page of the pc, which must differ. Here it holds the names too."""
    loader, (alpha, omega) = build.program("loader.c"), plugins("-Wl,-z,noseparate-code")
    first, second, named = "plugin_run@alpha.so", "plugin_run@omega.so", 0
    for slowness in [1] * 12 + [4, 15, 30, 60]:
        each = 0.004 * slowness
        board.profile(loader, 120 // slowness, alpha, each, omega, each, env=FAST)
        stacks = Stacks("--noinlines", loader, "cpu.prof")
        assert stacks.count("run_first", "omega") == 0 == stacks.count("run_second", "alpha")
        assert stacks.count("run_first", second) == 0 == stacks.count("run_second", first)
        named += stacks.count("run_first", first) + stacks.count("run_second", second)
        if named > 15:
            break
    assert named > 15


@pytest.mark.parametrize(
    "cc", [build.GXX, pytest.param(build.CLANGXX, marks=pytest.mark.heavy)], ids=["gcc", "clang"]
)
def test_cxx_with_streams_and_exceptions(board, cc):
    binary = build.program("stress.cc", *build.linked(), cc=cc)
    board.profile(binary, "ordinary", 1.5, preload=None, env=FAST)
    stacks = Stacks("--noinlines", binary, "cpu.prof")
    assert stacks.count("throw_and_catch", "thrower") > 3
    assert stacks.count("ordinary", "format_and_insert") > 20
    # The second phase of a throw overwrites its own return address.
    ends = [";".join(stack[1:3]) for stack in stacks.stacks if stack[0] != "_start"]
    assert len([end for end in ends if not re.search("_Unwind_|__cxa_end_cleanup", end)]) <= 5
    assert stacks.whole > 0.7 and stacks.count("thrower", "_Unwind_RaiseException") == 0


@pytest.mark.arm_only
def test_debians_lua_with_and_without_its_debug_files(board):
    board.profile(ROOT / "usr/bin/lua5.4", TOP / "test/bench/work/lua.lua", env=FAST)
    bare, full = samples("cpu.prof"), samples("--sysroot", DEBUG, "cpu.prof")
    for found in (bare, full):
        assert len(found) > 100
        assert sum(each.frames[-1] == "[incomplete]" for each in found) <= 1 + 0.01 * len(found)
    for one, other in zip(bare, full):
        shared = min(len(one.frames), len(other.frames)) - 1
        assert one.frames[:shared] == other.frames[:shared]

    named = Stacks("--sysroot", DEBUG, "--noinlines", "--verbose", "cpu.prof")
    assert named.share("luaV_execute") > 0.8
    assert sum(count for name, count in named.leaves.items() if "+0x" in name) < 0.01 * named.total
    methods = re.search(
        r"by method: (\d+) .debug_frame or .eh_frame, (\d+) .ARM.exidx, (\d+) code", named.messages
    )
    assert int(methods[1]) > 20 * int(methods[3])


@pytest.mark.arm_only
def test_debians_sqlite_with_no_debug_file(board):
    script = (TOP / "test/bench/work/sqlite.sql").read_text().replace("60000", "20000")
    board.profile(ROOT / "usr/bin/sqlite3", input=script, env=FAST)
    stacks = Stacks("--verbose", "cpu.prof")
    assert is_99_percent_whole(stacks) and stacks.share("sqlite3_step", "sqlite3VdbeExec") > 0.5
    # A sample may land in the agent, whose debug file the tool finds only from its own folder.
    apart = Path(shutil.copy(tool("crossprof"), ".")).resolve()
    messages = run(apart, "--verbose", "--sysroot", ROOT, "cpu.prof").stderr
    assert re.search(
        r"by method: 0 .debug_frame or .eh_frame, [1-9]\d* .ARM.exidx, [1-9]", messages
    )


@pytest.mark.parametrize(
    "binary",
    [pytest.param(LIBC, marks=pytest.mark.heavy), ROOT / "usr/bin/lua5.4"],
    ids=["libc", "lua"],
)
def test_analysis_of_a_stripped_file_agrees_with_its_compiler(binary):
    """objdump finds the calls, and gcc's .debug_frame says what the frame is at each."""
    listing = build.binutil("objdump", "-d", "-Mforce-thumb", "-j.text", binary)
    calls = [int(address, 16) for address in re.findall(r"(\w+):\t\w{4} \w{4} \tblx?\t", listing)]
    debug = build.debug_file_of(binary, DEBUG)
    marks = re.findall(r"(\w+) \w \$([adt])", build.binutil("nm", "-n", "--special-syms", debug))
    starts = [int(address, 16) for address, _ in marks]
    returns = "".join(
        f"{call + 5:x}\n" for call in calls if marks[bisect(starts, call) - 1][1] == "t"
    )
    result = run(BUILD / "host/test/compare_rules", binary, debug, input=returns)
    right, wrong, unknown, grouped = map(int, result.stdout.splitlines()[-1].split())
    assert right > 3000 and wrong == 0 and unknown < 0.005 * right and grouped > 0.995 * right


def test_a_stripped_function_is_one_row_and_not_the_export_before_it(board):
    binary = build.program("shares.c", "-rdynamic", "-fno-toplevel-reorder", "-O0")
    board.profile(build.stripped(binary, "board/app"), env=FAST)
    thumb_bit = 0 if IS_DESKTOP else 1
    starts = {
        name: int(address, 16) & ~thumb_bit
        for address, name in re.findall(r"(\w+) t (\w+)", build.binutil("nm", binary))
    }
    stacks = Stacks("cpu.prof")
    chain = ("main", *(f"app+{starts[name]:#x}" for name in ("pipeline", "stage", "heavy")))
    assert stacks.count(*chain) > 60 and stacks.leaves[chain[-1]] > 0.8 * stacks.count(*chain)
