"""Code analysis on aarch64, against the CFI that the compiler wrote for the same code."""
import re
from bisect import bisect

import pytest

from support import build
from support.paths import BUILD, TOP, run

# The code then lies on both sides of a multiple of 4 GiB.
BOUNDARY = 0x7F12_0000_0000
HIGH = (f"-Wl,-Ttext-segment={BOUNDARY - 0x1000:#x}", "-Wl,-z,max-page-size=4096")


@pytest.fixture(scope="module")
def tool():
    return BUILD / "host/test/compare_aarch64_rules"


def binutil(name, *arguments):
    return build.binutil(name, *arguments, triplet="aarch64-linux-gnu")


def without_tables(binary, *more):
    binutil("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", *more, binary, "bare")
    return "bare"


def judge_calls(tool, analysed, original):
    """For each call that objdump finds and the CFI covers: the verdict, and the function found."""
    calls = re.findall(r"(\w+):\t\w{8} \tblr?\t", binutil("objdump", "-d", original))
    lines = run(tool, analysed, original, input="\n".join(calls)).stdout.splitlines()
    return {int(at, 16): (verdict, int(start, 16)) for at, verdict, start in map(str.split, lines)}


@pytest.mark.parametrize("strip", ["--strip-all", "--strip-debug"])
@pytest.mark.parametrize("flags", ["-O0", "-O2", "-Os -fomit-frame-pointer"])
def test_frames_at_calls_agree_with_the_compiler(tool, flags, strip):
    """With no symbols the engine maps parts of the file, and with them one function at a time."""
    binary = build.program("shapes.c", *flags.split(), *HIGH, "-lm", cc=build.AARCH64)
    calls = judge_calls(tool, without_tables(binary, strip), binary)
    assert len(calls) > 70 and min(calls) < BOUNDARY < max(calls)
    symbols = re.findall(r"(\w+) [tT] ", binutil("nm", "-n", binary))
    starts = [int(address, 16) for address in symbols]
    assert calls == {at: ("right", starts[bisect(starts, at) - 1]) for at in calls}


@pytest.mark.parametrize(
    "library", ["libm.so.6", pytest.param("libc.so.6", marks=pytest.mark.heavy)]
)
def test_every_instruction_of_a_real_library(tool, library):
    """libc has a few functions, such as longjmp and swapcontext, whose CFI is not exact."""
    path = f"/usr/aarch64-linux-gnu/lib/{library}"
    listing = binutil("objdump", "-d", "-j.text", "--no-show-raw-insn", path)
    addresses = re.findall(r"^ +(\w+):\t(?!nop|udf)", listing, re.MULTILINE)
    run("llvm-objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", path, "bare")
    lines = run(tool, "bare", path, input="\n".join(addresses)).stdout.splitlines()
    others = [line.split() for line in lines if " right " not in line]
    assert len(lines) > 50000
    assert len({function for _, _, function in others}) <= (8 if library == "libc.so.6" else 0)


def test_the_check_sees_a_wrong_frame(tool):
    binary = build.program("shapes.c", "-O2", *HIGH, "-lm", cc=build.AARCH64)
    with open(without_tables(binary, "--strip-debug"), "r+b") as file:
        # stp x29, x30, [sp, #-32]! and its ldp come to move sp by 48, which the CFI does not say.
        code = file.read().replace(bytes.fromhex("fd7bbea9"), bytes.fromhex("fd7bbda9"))
        file.seek(0)
        file.write(code.replace(bytes.fromhex("fd7bc2a8"), bytes.fromhex("fd7bc3a8")))
    verdicts = {verdict for verdict, _ in judge_calls(tool, "bare", binary).values()}
    assert verdicts >= {"right", "wrong"}


def test_the_engine_includes_nothing_of_any_processor():
    sources = sorted((TOP / "symbolizer/analysis").glob("*.c"))
    headers = run("cc", "-MM", "-Isymbolizer", "-Iagent", *sources, cwd=TOP).stdout
    assert "analysis/instruction_set.h" in headers and "/arch/" not in headers
