"""x86-64 stacks against a shadow stack, and both readers of frames against independent ones."""
import re
import signal
from collections import Counter
from pathlib import Path

import pytest

from support import build
from support.build import X86_CLANG, X86_CLANGXX, X86_GCC, X86_GXX
from support.cases import combinations
from support.paths import BUILD, DESKTOP, run
from support.x86_stepper import X86Trace

heavy = pytest.mark.heavy
C = {"gcc": X86_GCC, "clang": X86_CLANG}
CXX = {"gcc": X86_GXX, "clang": X86_CLANGXX}
NO_TABLES = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables"
LIBRARIES = Path("/usr/lib", DESKTOP)


def check(trace, binary, allowed=0, ending_in=""):
    """With its symbols, and then stripped. A few stacks may be `allowed` to end in one file."""
    for each in (binary, build.stripped(binary, "stripped")):
        wrong, incomplete = trace.check("--sysroot", "/", each)
        assert not wrong, f"{each}: {len(wrong)} wrong: {wrong[:3]}"
        assert len(incomplete) <= allowed, f"{each}: {len(incomplete)} incomplete: {incomplete[:4]}"
        assert all(frames[-2].startswith(ending_in) for frames in incomplete)


def check_shapes(compiler, flags, **options):
    binary = build.program("shapes.c", *flags.split(), "-lm", cc=C[compiler])
    trace = X86Trace(binary)
    assert len(trace.truth) > 1500
    check(trace, binary, **options)
    return trace


@pytest.mark.parametrize("compiler, level", combinations(C, ["-O0", "-O2", "-Os"], quick=[]))
def test_compilers(compiler, level):
    check_shapes(compiler, f"{level} -Wl,-z,now")


@heavy
@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-Wl,-z,lazy"),
        ("gcc", "-Wl,-z,lazy -fcf-protection -Wl,-z,ibtplt"),
        ("gcc", "-Wl,-z,lazy -fuse-ld=gold -no-pie -fno-pie"),
        ("clang", "-Wl,-z,lazy -fuse-ld=lld"),
        ("clang", "-Wl,-z,lazy -fuse-ld=lld -fcf-protection -Wl,-z,force-ibt"),
        ("gcc", "-static"),
        ("clang", "-static -fuse-ld=lld"),
        ("gcc", "-fno-plt -O3 -fstack-clash-protection -fstack-protector-all -mstackrealign"),
    ],
)
def test_links(compiler, flags):
    trace = check_shapes(compiler, flags)
    assert any("ld-linux" in frames[0] for frames in trace.truth) or "lazy" not in flags


@pytest.mark.parametrize(
    "compiler, flags",
    combinations(
        C,
        ["-O0", "-O2 -fno-omit-frame-pointer", "-O2 -fomit-frame-pointer"],
        quick=[("gcc", "-O2 -fno-omit-frame-pointer")],
    ),
)
def test_code_with_no_tables(compiler, flags):
    """From some instructions, the only way to a return is through an indirect jump."""
    check_shapes(compiler, f"{flags} {NO_TABLES} -Wl,-z,now", allowed=80, ending_in="shapes")


def special(compiler="gcc", flags="-O2"):
    return build.program("x86_shapes.cc", *flags.split(), "-Wl,-z,now", cc=CXX[compiler])


@pytest.mark.parametrize(
    "compiler, level", combinations(CXX, ["-O0", "-O2"], quick=[("gcc", "-O2")])
)
def test_realigned_stacks_with_nested_signals_at_every_instruction(compiler, level):
    """Each handler is interrupted in turn at both instructions of its trampoline."""

    def interrupt(trace, pc, depth):
        if depth == 1 and trace.read(pc, 2) in (b"\x48\xc7", b"\x0f\x05"):
            return signal.SIGUSR2
        return 0 if depth else signal.SIGUSR1

    binary = special(compiler, level)
    assert compiler != "gcc" or "DW_CFA_def_cfa_expression (DW_OP_breg6" in dump_frames(binary)
    trace = X86Trace(binary, "realigning", interrupt=interrupt)
    trampolines = Counter(sum("libc" in name for name in frames) for frames in trace.truth)
    assert trampolines[1] > 80 and trampolines[2] > 5
    check(trace, binary)


@heavy
@pytest.mark.parametrize("compiler", CXX)
def test_exceptions(compiler):
    trace = X86Trace(special(compiler), "exceptions")
    assert sum("libgcc_s" in frames[0] for frames in trace.truth) > 1000
    # The last step of a throw overwrites its own return address.
    check(trace, special(compiler), allowed=100, ending_in="libgcc_s")


@heavy
def test_longjmp():
    """Its table is of no use while it loads the registers."""
    check(X86Trace(special(), "long_jump"), special(), allowed=12, ending_in="libc")


@heavy
def test_the_vdso():
    trace = X86Trace(special(), "clocks")
    assert sum("[vdso]" in frames[0] for frames in trace.truth) > 30
    check(trace, special())


@heavy
def test_a_thread_from_its_first_instruction_to_its_last():
    trace = X86Trace(special(), thread=True)
    assert len(trace.truth) > 200
    # glibc has no table for the instructions that both threads run after the system call.
    check(trace, special(), allowed=3, ending_in="libc")


def test_the_check_sees_a_wrong_caller():
    trace = X86Trace(special(), "realigning")
    del trace.truth[50][1]
    assert len(trace.check("--sysroot", "/", special())[0]) == 1


@heavy
@pytest.mark.parametrize("name", ["libc.so.6", "libsqlite3.so.0", "libstdc++.so.6"])
def test_analysis_agrees_with_objdump_and_the_compiler(name):
    listing = run("objdump", "-d", "--insn-width=15", "-j.text", LIBRARIES / name).stdout
    rows = re.findall(r"^ +(\w+):\t((?:\w\w )+) *\t(\S+)", listing, re.M)
    # objdump takes a wait for a prefix of the instruction after it.
    chosen = [row for i, row in enumerate(rows) if i % 7 == 0 or row[2] == "call"]
    lines = "".join(f"{at} {len(code) // 3:x}\n" for at, code, _ in chosen if code[:2] != "9b")
    result = run(BUILD / "host/test/compare_x86_rules", LIBRARIES / name, input=lines).stdout
    right, wrong, unknown = map(int, result.splitlines()[-1].split())
    # Two of glibc's multiplication routines push registers that their tables do not know of.
    assert wrong <= (30 if name == "libc.so.6" else 0)
    assert right > 20000 and unknown < 0.2 * right, result[-400:]


def dump_frames(binary, how="frames"):
    return run("readelf", "--debug-dump=no-follow-links", f"--debug-dump={how}", binary).stdout


def rules_by_readelf(binary):
    """Yields the first and the last address of each row, with what the agent should find there."""

    def place(word):
        return word if word.startswith("c-") else "u" if word in "us" else "other"

    for entry in dump_frames(binary, "frames-interp").split("\n\n"):
        head, *lines = re.sub(r" \(\w+\)", "", entry).strip().splitlines() or [""]
        if " FDE " not in head or not lines:
            continue
        rows = [dict(zip(lines[0].split(), line.split())) for line in lines[1:]]
        ends = [int(row["LOC"], 16) for row in rows[1:]] + [int(head.split("..")[1], 16)]
        for row, end in zip(rows, ends):
            cfa = row["CFA"] if row["CFA"][:3] in ("rsp", "rbp") else "other"
            rule = f"{cfa} {place(row.get('rbp', 'u'))} {place(row['ra'])}"
            if int(row["LOC"], 16) < end:
                yield from ((int(row["LOC"], 16), rule), (end - 1, rule))


@pytest.mark.parametrize(
    "name, indexed",
    [
        (None, True),
        (None, False),
        pytest.param("libc.so.6", True, marks=heavy),
        pytest.param("libstdc++.so.6", True, marks=heavy),
    ],
)
def test_the_agents_reader_of_eh_frame_agrees_with_readelf(name, indexed):
    binary = LIBRARIES / name if name else special()
    sections = run("readelf", "-SW", binary).stdout
    (index, _), (start, size) = (
        [int(word, 16) for word in re.search(rf"{each} +\S+ +(\w+) \w+ (\w+)", sections).groups()]
        for each in (".eh_frame_hdr", ".eh_frame")
    )
    bounds = (index, 0, 0) if indexed else (0, start, start + size)
    expected = [*rules_by_readelf(binary), (1, "none"), (index, "none")]
    addresses = "".join(f"{address:x}\n" for address, _ in expected)
    found = run(BUILD / "host/test/print_eh_rules", binary, *map(hex, bounds), input=addresses)
    rows = zip(expected, found.stdout.splitlines(), strict=True)
    assert len(expected) > 100
    assert [(hex(at), rule, ours) for (at, rule), ours in rows if rule != ours] == []
