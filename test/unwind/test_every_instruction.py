"""The stack at each instruction of a program, against a shadow stack kept by single-stepping."""
import pytest

from support import build
from support.board import Emulator
from support.build import AARCH64, ARMEL, CLANG, GCC
from support.cases import combinations
from support.paths import DEBUG, ROOT
from support.stepper import AARCH64_ROOT, Trace, trace_aarch64

NOW = ("-lm", "-Wl,-z,now")
COMPILERS = {"gcc": GCC, "clang": CLANG}


def check(trace, binary, root, *more, allowed=0):
    """With its debug data, and then stripped."""
    assert len(trace.truth) > 1500
    for arguments in ((*more, binary), (build.stripped(binary, "stripped"),)):
        wrong, incomplete = trace.check("--sysroot", root, *arguments)
        assert not wrong, f"{arguments}: {len(wrong)} wrong: {wrong[:3]}"
        assert (
            len(incomplete) <= allowed
        ), f"{arguments}: {len(incomplete)} incomplete: {incomplete[:4]}"
        assert trace.invented("--sysroot", root, *arguments) == []


@pytest.mark.parametrize(
    "compiler, mode, level",
    combinations(
        COMPILERS,
        ["-marm", "-mthumb"],
        ["-O0", "-O2", "-Os"],
        quick=[("gcc", "-mthumb", "-O2"), ("gcc", "-marm", "-O0"), ("clang", "-mthumb", "-Os")],
    ),
)
def test_compilers(compiler, mode, level):
    binary = build.program("shapes.c", mode, level, *NOW, cc=COMPILERS[compiler])
    check(Trace(Emulator(), binary), binary, ROOT, "--sysroot", DEBUG)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-mthumb -fno-omit-frame-pointer -funwind-tables -fstack-protector-all"),
        ("gcc", "-marm -fno-omit-frame-pointer -mapcs-frame -no-pie -fno-pie"),
        ("gcc", "-mthumb -mflip-thumb"),  # ARM and Thumb functions alternate.
        ("gcc", "-O3 -freorder-blocks-and-partition -static"),
        ("clang", "-mthumb -fomit-frame-pointer -funwind-tables -fuse-ld=lld"),
        ("clang", "-marm -fomit-frame-pointer -fuse-ld=gold"),
    ],
)
def test_flags(compiler, flags):
    binary = build.program("shapes.c", *flags.split(), *NOW, cc=COMPILERS[compiler])
    check(Trace(Emulator(), binary), binary, ROOT)


@pytest.mark.heavy
@pytest.mark.parametrize("cc", [build.GXX, build.CLANGXX], ids=["gcc", "clang"])
def test_cxx(cc):
    binary = build.program("mixed.cc", cc=cc)
    check(Trace(Emulator(), binary), binary, ROOT)


@pytest.mark.heavy
def test_lazy_binding_never_gives_a_wrong_caller():
    binary = build.program("shapes.c", "-lm", "-Wl,-z,lazy")
    trace = Trace(Emulator(), binary)
    assert any("ld-linux" in frames[0] for frames in trace.truth)
    for roots in ([ROOT], [ROOT, DEBUG]):
        wrong, incomplete = trace.check(*(f"--sysroot={root}" for root in roots), binary)
        assert wrong == []
        assert len(incomplete) < 0.01 * len(trace.truth)


def test_no_section_headers():
    binary = build.program("shapes.c", *NOW)
    trace = Trace(Emulator(), binary)
    build.run("llvm-objcopy", "--strip-sections", binary, "bare")
    build.run(
        "llvm-objcopy", "--strip-sections", ROOT / "lib/arm-linux-gnueabihf/libc.so.6", "libc.so.6"
    )
    assert trace.check("--sysroot", ROOT, "--add_lib", "libc.so.6", "./bare") == ([], [])


def test_musl():
    musl = build.musl()
    binary = build.program("shapes.c", "-Wl,--build-id", *NOW, cc=(musl / "gcc",))
    check(Trace(Emulator(musl), binary), binary, musl)


@pytest.mark.heavy
def test_armel():
    root = "/usr/arm-linux-gnueabi"
    binary = build.program("shapes.c", *NOW, cc=ARMEL)
    check(Trace(Emulator(root, ("qemu-arm", "-cpu", "arm926")), binary), binary, root)


AARCH64_COMPILERS = {"gcc": AARCH64, "clang": build.AARCH64_CLANG}
NO_TABLES = "-fno-asynchronous-unwind-tables -fno-unwind-tables"


@pytest.mark.parametrize(
    "compiler, flags, tables",
    combinations(
        AARCH64_COMPILERS,
        ["-O0", "-O2 -mbranch-protection=standard", "-Os -fomit-frame-pointer"],
        ["", NO_TABLES],
        quick=[
            ("gcc", "-O2 -mbranch-protection=standard", NO_TABLES),
            ("clang", "-Os -fomit-frame-pointer", ""),
        ],
    ),
)
def test_aarch64(compiler, flags, tables):
    words = (*flags.split(), *tables.split(), *NOW)
    binary = build.program("shapes.c", *words, cc=AARCH64_COMPILERS[compiler])
    check(trace_aarch64(binary), binary, AARCH64_ROOT)


@pytest.mark.heavy
def test_aarch64_lazy_binding():
    binary = build.program("shapes.c", "-lm", "-Wl,-z,lazy", cc=AARCH64)
    trace = trace_aarch64(binary)
    assert any("ld-linux" in frames[0] for frames in trace.truth)
    check(trace, binary, AARCH64_ROOT)


@pytest.mark.parametrize("link", ["-pie", pytest.param("-static", marks=pytest.mark.heavy)])
def test_aarch64_musl(link):
    musl = build.musl("aarch64")
    flags = (link, *NO_TABLES.split(), "-Wl,--build-id", *NOW)
    binary = build.program("shapes.c", *flags, cc=(musl / "gcc",))
    check(trace_aarch64(binary, musl), binary, musl)


def test_the_check_sees_a_wrong_caller():
    binary = build.program("shapes.c", *NOW)
    trace = Trace(Emulator(), binary)
    del trace.truth[500][1]
    assert len(trace.check("--sysroot", ROOT, binary)[0]) == 1
