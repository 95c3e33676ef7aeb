"""The stacks in cores, for each way of dying. The truth is the program's source."""
import re

import pytest

from support import build, cores, report
from support.board import Emulator
from support.paths import run
from support.report import Stacks

START = r"_start;(\S+;)*main;run;"
THREAD = r"(\S+;)*"
LIBRARY = r"(;[^;]+)*"
SIGNAL = r"(;[^;]+)+;"
NO_CODE = r"(\[unknown\]|0x\w+)"
HANDLED = r"(on_signal_with_info;)?on_signal"

# The arguments of dies.c, and the stack of the thread that crashes, from the root.
CASES = {
    "store": START + "parse",
    "libc": START + "in_libc;[^;]+",
    "call 0": START + "dispatch;" + NO_CODE,
    "call 0x41414141": START + "dispatch;" + NO_CODE,
    "call heap": START + "dispatch;" + NO_CODE,
    "tail-call 0x1230": START + "before_forward;forward;" + NO_CODE,
    "abort": START + "give_up;abort" + LIBRARY,
    "assert": START + "check;__assert_fail" + LIBRARY,
    "handler plain": START + f"interrupted{SIGNAL}{HANDLED};parse",
    "handler info": START + f"interrupted{SIGNAL}{HANDLED};parse",
    "handler plain-heap": START + f"interrupted{SIGNAL}{HANDLED};parse",
    "handler info-heap": START + f"interrupted{SIGNAL}{HANDLED};parse",
    "handler info-stack": START + f"interrupted{SIGNAL}{HANDLED};parse",
    "thread-handler": THREAD + f"interrupted_thread;interrupted{SIGNAL}{HANDLED};parse",
    "call 0 info": START + f"dispatch;{NO_CODE};[^;]+;{HANDLED};give_up;abort" + LIBRARY,
    "overflow": START + "overflow;recurse",
    "overflow info": START + f"overflow;recurse;[^;]+;{HANDLED};give_up;abort" + LIBRARY,
    "call 0 plain": START + f"dispatch;{NO_CODE};[^;]+;{HANDLED};give_up;abort" + LIBRARY,
    "large-guard-overflow": THREAD + "overflow_thread;ping;pong(;ping)?",
    "thread-overflow": THREAD + "overflow_thread;ping;pong(;ping)?",
}
OF_EACH_KIND = (
    "assert",
    "tail-call 0x1230",
    "call 0 info",
    "handler plain-heap",
    "thread-overflow",
)


def stacks_of(board, binary, case):
    passed = ("SIGSEGV",) if re.fullmatch(r"(call 0|overflow) \w+", case) else ()
    core = cores.core_of(board, binary, *case.split(), passed=passed)
    found = Stacks("--noinlines", binary, core, root=board.root)
    core.unlink()
    return [";".join(stack) for stack in found.stacks]


def check(board, binary, case, expected=None):
    stacks = stacks_of(board, binary, case)
    folded = [re.sub(r"(;recurse|;ping;pong)\1{20,}", r"\1", stack) for stack in stacks]
    assert "[incomplete]" not in "".join(folded), folded
    assert any(re.fullmatch(expected or CASES[case], stack) for stack in folded), folded


def without_tables(*flags, cc=None):
    """It keeps its symbols, for the names, but nothing in it describes a frame."""
    return build.program("dies.c", "-g0", "-fno-stack-protector", *flags, cc=cc)


@pytest.mark.on_kernel
@pytest.mark.parametrize("case", CASES)
def test_a_crash_has_its_whole_stack(board, case):
    check(board, without_tables(), case)


@pytest.mark.kernel_only
@pytest.mark.on_desktop
def test_a_frame_that_is_larger_than_the_whole_stack(board):
    """qemu-user puts the libraries just below the stack, where a kernel leaves a gap."""
    check(board, without_tables(), "huge-frame", START + "huge_frame")


@pytest.mark.heavy
@pytest.mark.arm_only
@pytest.mark.parametrize("build_of", ["aarch64", "aarch64-static", "arm-mode", "static", "musl"])
def test_other_builds_have_them_too(build_of, monkeypatch):
    monkeypatch.setattr(report, "BUILDS", report.BUILDS[:1])
    board, binary = Emulator(), None
    if build_of.startswith("aarch64"):
        board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64", "-cpu", "max,pauth-impdef=on"))
        flag = "-static" if "static" in build_of else "-mbranch-protection=pac-ret"
        binary = without_tables(flag, cc=build.AARCH64)
    elif build_of == "musl":
        board, binary = Emulator(build.musl()), without_tables(cc=(build.musl() / "gcc",))
    else:
        binary = without_tables("-static" if build_of == "static" else "-marm")
    for case in OF_EACH_KIND:
        check(board, binary, case)


# The calls that were real before the overrun.
TRUE_CHAIN = ["main", "run", "around_victim", "victim"]


def check_smash(board, binary, case):
    (stack,) = stacks_of(board, binary, case)
    frames = stack.split(";")
    ours = [name for name in frames if name in (*TRUE_CHAIN, "fill")]
    if frames[0] != "[incomplete]":
        assert ours == TRUE_CHAIN, (case, stack)
        return
    assert ours in (TRUE_CHAIN[start:] for start in range(5)), (case, stack)
    assert frames[1] in ours or len(frames) == 2, (case, stack)


@pytest.mark.on_kernel
def test_a_smashed_stack_has_no_invented_caller(board):
    for case in ("smash 0x41 64", "smash 0x100 64", "smash 0 48 indirect"):
        check_smash(board, without_tables(), case)


@pytest.mark.on_kernel
def test_the_stack_protector_shows_whose_frame_was_overrun(board):
    (stack,) = stacks_of(board, without_tables("-fstack-protector-strong"), "smash 0x41 200")
    assert re.fullmatch(r"\[incomplete\];(around_victim;)?victim;__stack_chk_fail" + LIBRARY, stack)


@pytest.mark.on_kernel
def test_an_uncaught_exception_shows_where_it_was_thrown(board):
    (stack,) = stacks_of(board, build.program("throws.cc"), "")
    assert re.fullmatch(
        r"_start;(\S+;)*main;config::load;config::parse;__cxa_throw;std::terminate(;.+)*;abort;.+",
        stack,
    )


@pytest.mark.on_kernel
def test_so_does_one_that_meets_noexcept(board):
    """On ARM, libgcc has overwritten its own return address by then."""
    (stack,) = stacks_of(board, build.program("throws.cc"), "noexcept")
    assert re.fullmatch(
        r"_start;(\S+;)*main;config::promise;config::parse;__cxa_throw;_Unwind_RaiseException;.+",
        stack,
    )


def test_a_pc_between_two_instructions_has_no_caller():
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",))
    binary = without_tables("-no-pie", cc=build.AARCH64)
    start = re.search(r"(\w+) t parse\n", run("nm", binary).stdout)[1]
    assert stacks_of(board, binary, f"call {int(start, 16) + 1}") == ["[incomplete];parse"]


def test_bytes_that_look_like_a_call_make_no_caller():
    binary = without_tables(cc=build.X86_GCC)
    found = Stacks("--noinlines", binary, cores.by_gdb(binary, "misled"), root=None)
    assert list(found.stacks) == [("[incomplete]", "misled", "parse")]
