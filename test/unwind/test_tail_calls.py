"""Functions that have left the stack by tail calls are restored, as far as the code proves them."""
import re
from pathlib import Path

import pytest

from support import build, formats, heap
from support.board import Emulator
from support.paths import PROGRAMS, ROOT, run
from support.report import Stacks, crossprof, table
from support.stepper import AARCH64_ROOT, Trace, trace_aarch64
from support.x86_stepper import X86Trace

heavy = pytest.mark.heavy
ARM, AARCH64, X86 = (
    (ROOT, lambda binary: Trace(Emulator(), binary)),
    (AARCH64_ROOT, trace_aarch64),
    ("/", X86Trace),
)

# Each is what lies below `traced`. Of left and right, and beyond a pointer, nothing is proven.
CHAINS = {
    ("on_packet", "parse"),
    ("first_of_two", "on_packet", "parse"),
    ("through_inlined", "parse"),
    ("either_way", "on_packet", "parse"),
    ("only_one_way", "on_packet", "parse"),
    ("by_pointer", "parse"),
    ("into_library", "library_parse"),
    ("library_entry", "library_inner"),
    ("other_library_entry", "library_parse"),
    ("overridden", "library_parse"),
}


@pytest.fixture(autouse=True)
def sample_by_caller(monkeypatch):
    monkeypatch.setattr(Trace, "by_caller", True)


def program(cc=None, *flags, rounds=1):
    libraries = [
        build.program(
            "tail_calls.c",
            f"-DLIBRARY={n}",
            f"-DROUNDS={rounds}",
            "-shared",
            "-fPIC",
            "-Wl,-z,now",
            cc=cc,
            name=f"lib{n}.so",
        )
        for n in (2, 1)
    ]
    binary = build.program("tail_calls.c", *flags, *libraries, "-Wl,-z,now", cc=cc)
    return binary, [f"--lib-prefix={each.parent}" for each in libraries]


def step(cc, processor, *flags):
    """Writes steps.prof, and returns the arguments of a report on it."""
    binary, prefixes = program(cc, *flags)
    root, trace = processor
    arguments = ("--sysroot", root, *prefixes, binary)
    assert trace(binary).check(*arguments) == ([], [])
    return (*arguments, "steps.prof")


def chains(*arguments):
    leaves = {chain[-1] for chain in CHAINS}
    stacks = Stacks(*arguments, root=None).stacks
    return {stack[stack.index("traced") + 1 :] for stack in stacks if stack[-1] in leaves}


@pytest.mark.parametrize(
    "cc, processor, flags",
    [
        (build.GCC, ARM, "-mthumb"),
        (build.AARCH64, AARCH64, "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables"),
        pytest.param(build.X86_GCC, X86, "", marks=heavy),
        pytest.param(build.GCC, ARM, "-marm -g0", marks=heavy),
        pytest.param(build.GCC, ARM, "-mthumb -fuse-ld=gold", marks=heavy),
        pytest.param(build.CLANG, ARM, "-mthumb -fuse-ld=lld", marks=heavy),
        pytest.param(build.AARCH64_CLANG, AARCH64, "", marks=heavy),
        pytest.param(build.X86_CLANG, X86, "", marks=heavy),
    ],
)
def test_chains(cc, processor, flags):
    assert chains("--noinlines", *step(cc, processor, *flags.split())) == CHAINS


@pytest.mark.parametrize(
    "cc, processor, flag",
    [(build.GCC, ARM, "-mlong-calls"), pytest.param(build.X86_GCC, X86, "-fno-plt", marks=heavy)],
)
def test_dwarf_gives_the_targets_of_indirect_calls(cc, processor, flag):
    """With no PLT stub, nothing stands for a function of a library that no frame is in."""
    found = chains("--noinlines", *step(cc, processor, flag))
    assert found - CHAINS == {("library_parse",)}
    assert CHAINS - found == {
        (name, "library_parse") for name in ("other_library_entry", "overridden")
    }


def test_lines_and_inlined_calls_are_those_of_the_jump():
    arguments = step(build.GCC, ARM)
    source = (PROGRAMS / "tail_calls.c").read_text().splitlines()
    line = next(n for n, text in enumerate(source, 1) if "The inlined jump" in text)
    assert ("through_inlined", "inlined", "parse") in chains(*arguments)
    text = crossprof("--collapsed", "--lines", "--focus=^parse$", *arguments).stdout
    assert re.search(rf";inlined \S*tail_calls.c:{line};parse ", text)
    # Which of its two jumps was taken is not known.
    assert re.search(r";either_way \?\?:0;on_packet \S*tail_calls.c:\d+;parse ", text)
    rows = table(crossprof("--text", *arguments).stdout)
    assert rows["first_of_two"][1] > rows["first_of_two"][0] + rows["parse"][0] // 6


def test_restored_frames_survive_an_export():
    arguments = step(build.GCC, ARM)
    crossprof("--proto", "-o", "steps.pb.gz", *arguments)
    assert chains("--noinlines", "steps.pb.gz") == CHAINS


def test_a_function_that_ends_in_malloc_is_the_allocation_site(board):
    binary, prefixes = program()
    heap.record(board, binary, 12344)
    stacks = Stacks(*prefixes, "--alloc_space", binary, *heap.dumps())
    assert stacks.count("main", "grab") == stacks.leaves["grab"] == 12345


def test_a_library_that_no_sample_touches_can_override_a_function(board):
    """The samples all but surely miss that library, so only the finished file's list has it."""
    binary, prefixes = program(rounds=1000000)
    board.profile(binary, 1, "loop", env={"CPUPROFILE_FREQUENCY": 250})
    stacks = Stacks(*prefixes, binary, "cpu.prof")
    assert stacks.count("main", "overridden", "library_parse") > 10
    assert stacks.count("main", "library_chain", "library_step", "library_parse") > 10
    assert "never_run" not in stacks.names


def test_a_stripped_function_that_is_only_jumped_to_is_one_of_its_own():
    """Each of two functions jumps over the next, so that no call shows where any of them ends."""
    Path("app.s").write_text(
        ".arm\n.global main\n.type main, %function\n"
        "main: push {r4, lr}\n bl first\n bl second\n pop {r4, pc}\n"
        "first: b third\nsecond: b fourth\nthird: bx lr\nfourth: mov r0, #0\n bx lr\n"
    )
    run(*build.GCC, "-no-pie", "-rdynamic", "app.s", "-o", "app")
    fourth = int(re.search(r"(\w+) t fourth", run("nm", "app").stdout)[1], 16)
    journal = formats.Journal(40, 4)
    journal.module(build.stripped("app", "bare"), 0, "/bare", program=True)
    journal.sample(fourth + 4)
    assert Stacks("./bare", journal.write("cpu.prof")).leaves == {f"bare+{fourth:#x}": 1}
