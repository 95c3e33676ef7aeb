"""Stacks that are far larger than a sample's limit are whole, on every processor."""
import pytest

from support import build, heap
from support.board import Desktop, Emulator
from support.paths import AGENT
from support.report import Stacks, samples

FAST = {"CPUPROFILE_FREQUENCY": 500}
# Each case's callers, as the source has them.
CHAINS = {
    "huge": "huge work",
    "nested": "nested fixed_1 plain_1 plain_2 fixed_2 fixed_3 plain_3 fixed_4 work",
    "varying": "varying with_alloca plain_4 variable_array plain_5 alloca_and_fixed work",
    "leaf": "leaf repeat_leaf busy_leaf",
    "noisy": "noisy lookalikes work",
    "crowded": "crowded lookalikes work",
    "recursive": "recursive" + " descend" * 25 + " work",
}
PROBING = "-fstack-clash-protection"
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


def setting(processor, compiler):
    triplet = "arm-linux-gnueabihf" if processor == "arm" else f"{processor}-linux-gnu"
    cc = ("clang", f"--target={triplet}") if compiler == "clang" else (f"{triplet}-gcc",)
    if processor == "x86_64":
        return Desktop(), build.X86_AGENT, cc
    if processor == "arm":
        return Emulator(), AGENT, cc
    return Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",)), build.aarch64_agent(), cc


def check(board, binary, case, thread, agent=AGENT):
    """A few samples can come before the agent has read the frames' sizes from the code. They are
    counted without their weights, since one sample on a busy emulator can outweigh all others."""
    board.profile(binary, case, thread, preload=agent / "board/libprofiler.so", env=FAST)
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=board.root)
    assert stacks.count("run_case", *CHAINS[case].split()) > 20, (case, stacks.stacks)
    is_cut = [each.frames[-1] == "[incomplete]" for each in samples("cpu.prof", root=board.root)]
    assert sum(is_cut) <= 5 + 0.2 * len(is_cut), (case, stacks.stacks)


@pytest.mark.on_kernel
@pytest.mark.parametrize(
    "case, thread", [("huge", "thread"), ("nested", "main"), ("varying", "thread")]
)
def test_big_frames_by_default(board, case, thread):
    check(board, build.program("big_frames.c"), case, thread)


@pytest.mark.parametrize("case", ["leaf", "noisy", "crowded", "recursive"])
def test_harder_shapes(board, case):
    check(board, build.program("big_frames.c"), case, "thread")


def variants(quick, *slow):
    return [*quick, *(pytest.param(each, marks=pytest.mark.heavy) for each in slow)]


@pytest.mark.parametrize(
    "variant",
    variants(
        ["aarch64 gcc -fomit-frame-pointer", "x86_64 gcc"],
        "arm gcc -marm",
        "arm gcc -O0",
        f"arm gcc {PROBING}",
        "arm clang -mthumb",
        "arm clang -marm",
        "aarch64 gcc",
        f"aarch64 gcc -fomit-frame-pointer {PROBING}",
        "aarch64 clang -fomit-frame-pointer",
        f"x86_64 gcc {PROBING}",
        f"x86_64 clang {PROBING}",
    ),
)
def test_other_prologues(variant):
    processor, compiler, *flags = variant.split()
    board, agent, cc = setting(processor, compiler)
    for case in ("nested", "varying", "leaf"):
        check(board, build.program("big_frames.c", *flags, cc=cc), case, "thread", agent)


def test_a_lower_limit_cuts_the_stack_and_a_higher_one_mends_it(board):
    binary = build.program("big_frames.c")
    board.profile(binary, "recursive", "main", env={**FAST, "CPUPROFILE_STACK_BYTES": "16K"})
    stacks = Stacks("--noinlines", binary, "cpu.prof")
    assert stacks.count("[incomplete]", "descend") > 20
    assert "the limit of 16384 bytes scanned; raise CPUPROFILE_STACK_BYTES" in stacks.messages
    board.profile(binary, "recursive", "main", env={"CPUPROFILE_STACK_BYTES": "1M"})
    assert Stacks("--noinlines", binary, "cpu.prof").count("main", "run_case", "recursive") > 5


@pytest.mark.kernel_only
def test_the_middle_of_an_array_is_not_read(board):
    kib = board.profile(build.program("big_frames.c"), "untouched", "main", env=FAST).stdout
    assert int(kib) < 256


@pytest.mark.parametrize(
    "variant",
    variants(
        ["arm gcc", "aarch64 gcc -fomit-frame-pointer", "x86_64 gcc"],
        "arm clang -marm",
        f"arm gcc {PROBING}",
        "aarch64 clang -fomit-frame-pointer",
        f"aarch64 gcc {NO_TABLES}",
        f"aarch64 gcc {NO_TABLES} -fomit-frame-pointer",
        f"aarch64 clang {NO_TABLES} -fomit-frame-pointer",
        f"x86_64 gcc {NO_TABLES}",
    ),
)
def test_every_allocation_below_big_frames(variant):
    processor, compiler, *flags = variant.split()
    board, agent, cc = setting(processor, compiler)
    binary, preload = build.program("big_frames.c", *flags, cc=cc), "board/libheapprofiler.so"
    for case in ("nested", "varying"):
        heap.record(board, binary, case, "thread", "allocate", preload=agent / preload)
        found = heap.stacks(binary, value="alloc_objects", root=board.root)
        assert found.count("run_case", *CHAINS[case].split()) == 10, found.stacks
        assert found.whole == 1
