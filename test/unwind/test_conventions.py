"""Single-steps code that departs from the usual conventions: assembly, outlined code and SVE."""
import pytest

from support import build
from support.board import Emulator
from support.build import AARCH64, AARCH64_CLANG, ARMEL, CLANG
from support.cases import combinations
from support.paths import PROGRAMS, ROOT
from support.report import Stacks
from support.stepper import AARCH64_ROOT, Trace, trace_aarch64
from support.symbols import functions, names_at

heavy = pytest.mark.heavy
NOW = "-Wl,-z,now"


def check(trace, binary, root, allowed=0):
    for each in (binary, build.stripped(binary, "stripped")):
        wrong, incomplete = trace.check("--sysroot", root, each)
        assert wrong == [] and len(incomplete) <= allowed, incomplete
        assert trace.invented("--sysroot", root, each) == []


@pytest.mark.parametrize("mode", ["-marm", "-mthumb"])
@pytest.mark.parametrize("lower_by", [8, pytest.param(16, marks=heavy)])
def test_arm_assembly(mode, lower_by):
    binary = build.program("conventions.c", mode, NOW, PROGRAMS / "conventions_arm.S")
    trace = Trace(Emulator(), binary, arguments=[str(lower_by)])
    assert len(trace.truth) > 100
    check(trace, binary, ROOT)
    for name in ("begins_carelessly", "switches_with_no_default", "switches_with_a_hole"):
        start, size = functions(binary)[name]
        if mode == "-mthumb":
            assert (
                names_at("stripped", [start, start + size - 2], "./stripped")
                == [f"app+{start:#x}"] * 2
            )


def test_aarch64_assembly():
    binary = build.program("conventions.c", NOW, PROGRAMS / "conventions_aarch64.S", cc=AARCH64)
    trace = trace_aarch64(binary)
    assert len(trace.truth) > 90
    # After the probes, nothing locates the frame record until x29 points to it.
    check(trace, binary, AARCH64_ROOT, allowed=1)


@pytest.mark.parametrize(
    "cc, flags",
    [
        (AARCH64_CLANG, "-fomit-frame-pointer"),
        pytest.param(
            AARCH64_CLANG, "-fno-asynchronous-unwind-tables -fno-unwind-tables", marks=heavy
        ),
        pytest.param(CLANG, "-mthumb", marks=heavy),
        pytest.param(CLANG, "-marm -fomit-frame-pointer", marks=heavy),
    ],
)
def test_outlined_code(cc, flags):
    options = ("-Oz", "-mllvm", "-enable-machine-outliner=always", *flags.split(), NOW)
    binary = build.program("repeats.c", *options, cc=cc)
    assert build.run("nm", binary).stdout.count("OUTLINED_FUNCTION") >= 3
    if cc is CLANG:
        check(Trace(Emulator(), binary), binary, ROOT)
    else:
        check(trace_aarch64(binary), binary, AARCH64_ROOT)


@heavy
def test_thumb_1_optimized_for_size():
    """Its switches call a helper in libgcc, which finds the table through the return address."""
    root = "/usr/arm-linux-gnueabi"
    binary = build.program("shapes.c", "-mthumb", "-Os", "-lm", NOW, cc=ARMEL)
    assert "__gnu_thumb1_case_" in build.run("nm", binary).stdout
    trace = Trace(Emulator(root), binary)
    for each in (binary, build.stripped(binary, "stripped")):
        wrong, incomplete = trace.check("--sysroot", root, each)
        assert wrong == [] and len(incomplete) <= 4, incomplete


@pytest.mark.parametrize(
    "compiler, flags, vector_bytes",
    combinations(
        ["gcc", "clang"],
        [
            "",
            "-fomit-frame-pointer",
            "-fomit-frame-pointer -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables",
        ],
        [16, 64],
        quick=[("gcc", "-fomit-frame-pointer", 16)],
    ),
)
def test_sve_frames(compiler, flags, vector_bytes):
    cc = AARCH64 if compiler == "gcc" else AARCH64_CLANG
    binary = build.program("sve_frames.c", "-march=armv8-a+sve", *flags.split(), NOW, cc=cc)
    trace = trace_aarch64(binary, vector_bytes=vector_bytes)
    trace.may_lose = 0.05  # In some prologues, two lengths of a vector both give a whole stack.
    check(trace, binary, AARCH64_ROOT)


@pytest.mark.parametrize("cc", [AARCH64, AARCH64_CLANG], ids=["gcc", "clang"])
def test_sve_frames_by_their_frame_records(cc):
    """A heap dump does not say how long a vector is. Only prologues and leaves need to know."""
    binary = build.program("sve_frames.c", "-march=armv8-a+sve", NOW, cc=cc)
    trace = trace_aarch64(binary, saves_length=False)
    wrong, incomplete = trace.check("--sysroot", AARCH64_ROOT, binary)
    assert wrong == [] and len(incomplete) < 0.1 * len(trace.truth)


@heavy
def test_the_agent_saves_the_length_of_a_vector():
    flags = ("-march=armv8-a+sve", "-fomit-frame-pointer")
    binary = build.program("sve_frames.c", *flags, cc=AARCH64)
    emulator = Emulator(AARCH64_ROOT, ("qemu-aarch64", "-cpu", "max,sve-default-vector-length=32"))
    emulator.profile(binary, 1, preload=build.aarch64_agent() / "board/libprofiler.so")
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=AARCH64_ROOT)
    assert stacks.share("main", "traced", "has_vector") > 0.7 and stacks.whole > 0.95
