"""crossprof-addr2line, against GNU addr2line, and the quick DWARF passes against libdwarf."""
import os
import random
import re
import select
import shutil
import subprocess
from pathlib import Path

import pytest

from support import build
from support.board import Emulator
from support.build import AARCH64, CLANG, CLANGXX, GCC, GXX
from support.paths import DEBUG, ENVIRONMENT, LIBC, PRELOAD, PROGRAMS, ROOT, TRIPLET, run
from support.report import crossprof, tool
from support.symbols import functions

pytestmark = pytest.mark.reads_dwarf
NAME = "crossprof-addr2line"
BY_EACH_READER = pytest.mark.parametrize(
    "choice", [{}, {"CROSSPROF_LIBDWARF_ONLY": 1}], ids=["quick", "libdwarf"]
)


def ours(*arguments, **options):
    return crossprof(*arguments, name=NAME, **options).stdout


def gnu(*arguments, **options):
    return run(f"{TRIPLET}-addr2line", *arguments, **options).stdout


def plain(text):
    """GNU addr2line repeats the first frame's discriminator on the others, and we do not."""
    return re.sub(r" \(discriminator \d+\)", "", text)


def inside(binary, pattern, step=2):
    spans = {span for name, span in functions(binary).items() if re.search(pattern, name)}
    return [f"{start + at:x}" for start, size in sorted(spans) for at in range(0, size, step)]


@pytest.mark.parametrize(
    "flags, shows_inlines",
    [(flags, False) for flags in ("", "-f", "-a -s", "--functions -C")]
    + [(flags, True) for flags in ("-fi", "-afiCp", "-ip")],
)
def test_the_output_is_that_of_gnu_addr2line(flags, shows_inlines):
    binary = build.program("shapes.c", "-lm")
    addresses = [*inside(binary, "^[a-z]"), "0", "0xfffffff0", "nonsense!"]
    arguments = [*flags.split(), "-e", binary]
    expected = gnu(*arguments, *addresses)
    printed = ours(*arguments, *addresses)
    assert len(addresses) > 200 and printed == ours(*arguments, input="\n".join(addresses))
    assert plain(printed) == plain(expected)
    assert shows_inlines or printed == expected


def test_cxx_names():
    """With no inlining, as GNU addr2line misnames inlined static functions in C++."""
    binary = build.program("mixed.cc", "-lm", "-O0", "-Dalways_inline=noinline")
    for flags in ("-f", "-fC"):
        arguments = [flags, "-e", binary, *inside(binary, "^_Z", 10)]
        assert ours(*arguments) == gnu(*arguments)
    assert "std::allocator<" in ours(*arguments)


def test_symbols_sections_and_64_bits():
    binary = build.program("shares.c")
    for arguments in (["-af", "heavy+0x10", "main+4", "stage"], ["-afj", ".text", "0x10"]):
        assert plain(ours("-e", binary, *arguments)) == plain(gnu("-e", binary, *arguments))
    wide = build.program("shares.c", cc=AARCH64)
    arguments = ["-afip", "-e", wide, *inside(wide, "^heavy$", 4)]
    assert plain(ours(*arguments)) == plain(run("aarch64-linux-gnu-addr2line", *arguments).stdout)


def test_a_stripped_file_gets_no_neighbours_name():
    start, size = functions(build.debug_file_of(LIBC, DEBUG))["_int_malloc"]
    arguments = ["-f", "-e", LIBC, f"{start + 8:x}"]
    assert ours(*arguments) == "??\n??:0\n"
    named = ours(
        "--sysroot", ROOT, "--sysroot", DEBUG, "-fe", f"/lib/{TRIPLET}/libc.so.6", arguments[-1]
    )
    assert plain(named) == plain(gnu("-f", "-e", build.debug_file_of(LIBC, DEBUG), arguments[-1]))
    assert named.startswith("_int_malloc\n")


def test_as_a_coprocess():
    binary = build.program("shares.c")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT, "bufsize": 0}
    with subprocess.Popen([tool(NAME), "-fp", "-e", binary], **pipes) as child:
        for name in ("stage", "main", "light"):
            child.stdin.write(f"{functions(binary)[name][0]:#x}\r\n".encode())
            assert select.select([child.stdout], [], [], 60)[0], "it answers before the next line"
            assert child.stdout.readline().startswith(f"{name} at ".encode())
        child.stdin.close()
        assert child.wait() == 0


@pytest.mark.parametrize("flags", [[], ["-rdynamic"], ["-no-pie", "-marm"]])
def test_a_crash_log_from_the_board(flags):
    binary = build.program("crash.c", "-funwind-tables", *flags)
    Path("board").mkdir()
    log = Emulator().run(build.stripped(binary, "board/crash")).stdout.replace(str(ROOT), "")
    shutil.rmtree("board")
    log = "".join(f"Dec 25 10:00:00 board crash[77]: {line}\n" for line in log.splitlines())
    text = ours("-fps", "-e", binary, "--sysroot", ROOT, "--sysroot", DEBUG, input=log)
    source = (PROGRAMS / "crash.c").read_text().splitlines()
    calls = [("report", "backtrace("), ("work", "\treport();"), ("main", "\twork();")]
    lines = [next(n for n, line in enumerate(source, 1) if call in line) for _, call in calls]
    assert text.splitlines()[:3] == [f"{name} at crash.c:{n}" for (name, _), n in zip(calls, lines)]
    assert text.splitlines()[3].startswith("__libc_start_call_main at libc_start_call_main.h:")


def test_a_log_never_gets_the_hosts_library():
    host_libc = run("cc", "-print-file-name=libc.so.6").stdout.strip()
    result = crossprof("-f", f"{host_libc}(abort+0x10)[0x1234]", name=NAME, status=1)
    assert result.stdout == "??\n??:0\n" and "libc.so.6: not found" in result.stderr


def test_a_library_is_found_by_its_soname_across_usr():
    frame = f"/lib/{TRIPLET}/libstdc++.so.6(_ZSt9terminatev+0x1)[0x1]"
    result = crossprof("-fC", "--sysroot", ROOT, name=NAME, input=f"Caught a signal\n{frame}\n")
    assert result.stdout.splitlines()[::2] == ["??", "std::terminate()"] and not result.stderr


def test_names_from_reports_and_sanitizers():
    start = functions(LIBC)["qsort"][0]
    asked = [f"libc.so.6+{start:#x}", f"    #3 0xb6f01234  (/lib/{TRIPLET}/libc.so.6+{start:#x})"]
    assert ours("-f", "--sysroot", ROOT, *asked) == "qsort\n??:?\n" * 2


def test_errors():
    assert "absent: No such file" in crossprof("-e", "absent", "0", name=NAME, status=1).stderr
    assert "a.out: No such file" in crossprof("0", name=NAME, status=1).stderr
    assert "not an ELF file" in crossprof("-e", __file__, "0", name=NAME, status=1).stderr
    assert "--help" in crossprof("-z", name=NAME, status=2).stderr


def check_against_libdwarf(binary, *arguments, step=2):
    addresses = inside(binary, ".", step)
    arguments = [tool(NAME), "-afi", "-e", binary, *arguments]
    traced = {"CROSSPROF_TRACE_LIBDWARF": 1}
    quick = run(*arguments, input="\n".join(addresses), env=traced)
    slow = run(*arguments, input="\n".join(addresses), env={**traced, "CROSSPROF_LIBDWARF_ONLY": 1})
    assert quick.stdout.splitlines() == slow.stdout.splitlines()
    assert "libdwarf read the DIEs" in slow.stderr and "libdwarf read the line table" in slow.stderr
    assert quick.stderr == "", "the quick passes read every unit themselves"
    assert len(re.findall(r":[1-9]", quick.stdout)) > len(addresses) > 500


@pytest.mark.parametrize("version", [2, 3, 4, 5])
@pytest.mark.parametrize("cc", [GXX, CLANGXX], ids=["gcc", "clang"])
def test_the_quick_passes_give_libdwarfs_answers(cc, version):
    check_against_libdwarf(build.program("stress.cc", f"-gdwarf-{version}", PRELOAD, cc=cc))


@pytest.mark.parametrize("version", [4, 5])
def test_they_do_so_with_relative_directories(version):
    Path("src/inner").mkdir(parents=True)
    Path("src/inner/twice.h").write_text("static inline int twice(int x) { return 2 * x + 1; }")
    calls = "".join(
        f"int f{n}(int x) {{ return twice(x) * twice({n} - x); }}\n" for n in range(150)
    )
    Path("main.c").write_text(f'#include "./src//inner/twice.h"\n{calls}')
    flags = f"-gdwarf-{version}", f"-fdebug-prefix-map={os.getcwd()}=build"
    run(*CLANG, "-O1", "-marm", "-shared", "-nostdlib", *flags, "-o", "lib.so", "main.c")
    check_against_libdwarf("lib.so")
    printed = ours("-ie", "lib.so", *inside("lib.so", ".", 4))
    assert set(re.findall(r"(.*):[1-9]", printed)) == {"build/main.c", "build/src/inner/twice.h"}


@BY_EACH_READER
def test_a_line_sequence_starts_in_file_1(choice):
    """With LTO, gcc's file 0 is <artificial>."""
    Path("only.c").write_text("int twice(int x)\n{ return 2 * x; }\n")
    flags = "-O1", "-gdwarf-5", "-flto", f"-fdebug-prefix-map={os.getcwd()}=./build"
    run("cc", *flags, "-shared", "-nostdlib", "-o", "lib.so", "only.c")
    assert run(tool(NAME), "-e", "lib.so", "twice", env=choice).stdout == "./build/only.c:2\n"


@BY_EACH_READER
def test_an_epilogue_has_its_line(choice):
    rows = ".loc 1 5\nnop\n.loc 1 6 0 epilogue_begin\nnop\n.loc 1 7\nnop\n"
    Path("f.s").write_text(f'.file 1 "f.c"\n.type g,%function\ng:\n{rows}.size g,12\n')
    run(*GCC, "-g", "-nostdlib", "-shared", "-marm", "-o", "lib.so", "f.s")
    printed = run(tool(NAME), "-se", "lib.so", "g", "g+4", "g+8", env=choice).stdout
    assert printed == "f.c:5\nf.c:6\nf.c:7\n"


def test_many_modules_take_few_processes():
    Path("one.c").write_text("int one(void) { return 1; }\n")
    run(*GCC, "-g", "-shared", "-nostdlib", "-o", "one", "one.c")
    start = functions("one")["one"][0]
    Path("root").mkdir()
    names = [shutil.copy("one", f"root/lib{n}.so").removeprefix("root") for n in range(80)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT, "text": True}
    with subprocess.Popen([tool(NAME), "-s", "--sysroot", "root"], bufsize=1, **pipes) as child:
        for name in names * 2:
            print(f"{name}(+{start:#x})[0x1]", file=child.stdin)
            assert child.stdout.readline() == "one.c:1\n"
        children = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()
    assert 0 < len(children) <= 32


def test_libdwarf_lists_the_type_units_between_those_that_are_skimmed():
    for name in "abc":
        body = "".join(f"int {name}{n}(T t) {{ return t.get() * {n}; }}\n" for n in range(2, 5))
        Path(f"{name}.cc").write_text(
            f"namespace {name} {{ struct T {{ int v; int get() {{ return v * v; }} }};\n{body}}}"
        )
    flags = "-O2", "-gdwarf-5", "-fdebug-types-section", "-shared", "-nostdlib"
    run(*GXX, *flags, "-o", "lib.so", "a.cc", "b.cc", "c.cc")
    arguments = [tool(NAME), "-fiCse", "lib.so", *inside("lib.so", ".", 2)]
    mixed = run(*arguments, env={"CROSSPROF_TRACE_LIBDWARF": 1})
    assert "libdwarf read the DIEs" in mixed.stderr
    assert mixed.stdout == run(*arguments, env={"CROSSPROF_LIBDWARF_ONLY": 1}).stdout
    for name in "abc":
        assert f"{name}::T::get()\n{name}.cc:1\n{name}::{name}3(" in mixed.stdout


@pytest.mark.parametrize("choice, read", [("dies", "DIEs"), ("lines", "line table")])
def test_each_quick_pass_can_be_turned_off_alone(choice, read):
    arguments = [tool(NAME), "-fi", "-e", build.program("shares.c"), "heavy+0x10"]
    slow = run(*arguments, env={"CROSSPROF_TRACE_LIBDWARF": 1, "CROSSPROF_LIBDWARF_ONLY": choice})
    assert re.findall("libdwarf read the (.*) of unit", slow.stderr) == [read]
    assert slow.stdout == run(*arguments).stdout


def test_a_batch_in_any_order_gets_the_answers_of_single_questions():
    """A batch is answered unit by unit. Its large line tables are freed, and later read again."""
    binary = build.debug_file_of(LIBC, DEBUG)
    addresses = inside(binary, "malloc|printf|^f", 250)
    random.Random(1).shuffle(addresses)
    command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), tool(NAME), "-afp", "-e", binary]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": ENVIRONMENT, "text": True}
    singly = []
    with subprocess.Popen(command, bufsize=1, **pipes) as child:
        for address in addresses:
            print(address, file=child.stdin)
            singly.append(child.stdout.readline())
    assert sum(".c:" in line for line in singly) > 200
    assert run(*command, input="\n".join(addresses)).stdout == "".join(singly)


def test_a_strange_byte_is_escaped_anywhere_in_a_name():
    odd = {"\x1b": r"\x1b", "\x7f": r"\x7f", "\x85": r"\xc2\x85", "\xe9": "\xe9", "~": "~"}
    names = [("a" * at + "{}" + "b" * (18 - at), byte) for at in range(1, 19) for byte in odd]
    Path("odd.s").write_text(
        "".join(f".type f{n},%function\nf{n}: nop\n.size f{n},4\n" for n in range(len(names)))
    )
    run(*GCC, "-nostdlib", "-shared", "-marm", "-o", "odd", "odd.s")
    renames = [f"--redefine-sym=f{n}={name.format(byte)}" for n, (name, byte) in enumerate(names)]
    first = int(re.search(r"(\w+) t f0\n", run(f"{TRIPLET}-nm", "odd").stdout)[1], 16)
    run(f"{TRIPLET}-objcopy", *renames, "odd")
    printed = ours("-fe", "odd", *(f"{first + 4 * n:x}" for n in range(len(names))))
    assert printed.split("\n")[:-1:2] == [name.format(odd[byte]) for name, byte in names]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "cc, flags",
    [
        (GCC, "-flto"),
        (CLANG, "-fuse-ld=lld -mthumb -ffunction-sections"),
        (AARCH64, "-O3"),
        (("clang",), "-gdwarf64"),
    ],
)
def test_they_do_so_in_other_layouts(cc, flags):
    check_against_libdwarf(build.program("life.c", *flags.split(), cc=cc))


def test_they_do_so_on_debians_files():
    check_against_libdwarf(build.debug_file_of(LIBC, DEBUG), step=150)
    check_against_libdwarf(
        build.debug_file_of(ROOT / "usr/bin/lua5.4", DEBUG), "--sysroot", DEBUG, step=20
    )
