"""Heap stacks on the 64-bit processors, where the agent goes by .eh_frame."""
import pytest

from support import build, heap
from support.board import Desktop, Emulator
from support.cases import combinations
from support.report import crossprof, parse_samples

LINKS = {"preloaded": [], "static": ["-static"], "static by lld": ["-static", "-fuse-ld=lld"]}


def setting(processor, compiler):
    cc = ("clang", f"--target={processor}-linux-gnu")
    cc = cc if compiler == "clang" else (f"{processor}-linux-gnu-gcc",)
    if processor == "x86_64":
        return Desktop(), build.X86_AGENT, cc
    return Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",)), build.aarch64_agent(), cc


def check_stale_words_and_alloca(processor, compiler, link, *flags):
    board, agent, cc = setting(processor, compiler)
    linked = [*LINKS[link], *heap.linked(agent)] if LINKS[link] else []
    binary = heap.cases("-fomit-frame-pointer", *flags, *linked, cc=cc)
    preload = None if linked else agent / "board/libheapprofiler.so"
    heap.record(board, build.stripped(binary, "board/heap"), "stale", 2000, preload=preload)
    found = heap.stacks(binary, value="alloc_objects", root=board.root)
    assert found.count("main", "stale", "roomy", "churn") == 2000
    assert found.count("main", "stale", "with_varargs", "with_alloca", "roomy", "churn") == 2000
    # The few others are libc's own, which a static program makes as it starts.
    assert (
        found.whole == 1
        and [row.objects for row in heap.Text().rows if row.objects > 9] == [2000] * 2
    )


@pytest.mark.parametrize(
    "processor, compiler, link",
    combinations(
        ["x86_64", "aarch64"],
        ["gcc", "clang"],
        ["preloaded", "static"],
        quick=[("x86_64", "gcc", "static"), ("aarch64", "gcc", "preloaded")],
    ),
)
def test_with_no_frame_pointers(processor, compiler, link):
    check_stale_words_and_alloca(processor, compiler, link)


@pytest.mark.heavy
@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_a_static_link_by_lld(processor):
    check_stale_words_and_alloca(processor, "clang", "static by lld")


@pytest.mark.heavy
@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_frames_of_a_megabyte(processor):
    check_stale_words_and_alloca(processor, "gcc", "preloaded", "-DROOM=262144")


@pytest.mark.heavy
@pytest.mark.parametrize("pointers", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.parametrize("stripped", [False, True])
def test_x86_64_code_with_no_tables(pointers, stripped):
    """The agent scans such a stack. The same code with tables gives the true callers."""

    def callers(*flags):
        binary = heap.cases("-g0", pointers, *flags, cc=build.X86_GCC)
        binary = build.stripped(binary, "heap") if stripped else binary
        heap.record(
            Desktop(), binary, "family", preload=build.X86_AGENT / "board/libheapprofiler.so"
        )
        lines = crossprof("--samples", "--alloc_space", binary, "h.0001.heap").stdout
        return {(each.count, *each.frames) for each in parse_samples(lines)}

    truth = callers()
    assert len(truth) > 10 and callers("-fno-asynchronous-unwind-tables") == truth
