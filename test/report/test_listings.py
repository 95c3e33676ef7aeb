"""--list and --disasm, against the source and binutils."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import build, formats, named, recorded
from support.paths import PROGRAMS, TRIPLET, run
from support.report import Stacks, crossprof

LINE = re.compile(r"^ *(\d+|\.) +(\d+|\.) +(\d+): (.*)$", re.M)


def test_list_gives_each_line_its_cost():
    profile = recorded.shares()
    stacks, source = Stacks(*profile), (PROGRAMS / "shares.c").read_text().splitlines()
    result = crossprof("--list=^stage$", *profile)
    head = f"ROUTINE ====================== stage in {PROGRAMS}/shares.c\n"
    assert result.stdout.startswith(head) and "newer" not in result.stderr
    assert f" {stacks.count('stage')} Total samples (flat / cumulative)\n" in result.stdout
    body = LINE.findall(result.stdout.split("---\n")[1])
    assert [text for *_, text in body] == source[int(body[0][2]) - 1 : int(body[-1][2])]
    assert body[0][3].endswith("stage(double seconds)") and body[-1][3] == "}"
    for name in ("heavy", "medium", "light"):
        ((flat, total),) = [row[:2] for row in body if name in row[3]]
        assert int(total) - int(flat.replace(".", "0")) == stacks.count(name)


def profile_at(binary, addresses, machine=40, word_size=4, thumb=False):
    journal = formats.Journal(machine, word_size)
    journal.module(binary, 0, program=True)
    for address in addresses:
        journal.sample(address, thumb=thumb)
    return journal.write("cpu.prof")


def symbol(binary, name):
    found = re.search(
        rf": (\w+) +(\d+) FUNC .* {name}$", run("readelf", "-sW", binary).stdout, re.M
    )
    return int(found[1], 16) & ~1, int(found[2])


@pytest.fixture
def moved():
    """A program that was built in /builder/src, as far as it knows."""
    binary = build.program("shares.c", f"-fdebug-prefix-map={PROGRAMS}=/builder/src")
    Path("here/src").mkdir(parents=True)
    shutil.copy2(PROGRAMS / "shares.c", "here/src")
    os.utime("here/src/shares.c", (0, 0))
    return ["--list=^stage$", binary, profile_at(binary, [symbol(binary, "stage")[0]], thumb=True)]


@pytest.mark.parametrize(
    "flags",
    [["--source-path=absent:here"], ["-source_path", "here/src"], ["--source-map=/builder/=here"]],
)
def test_source_of_a_cross_build(moved, flags):
    result = crossprof(*moved, *flags)
    assert "stage in here/src/shares.c\n" in result.stdout and "heavy(seconds" in result.stdout
    assert "newer" not in result.stderr


def test_missing_and_newer_source(moved):
    result = crossprof(*moved)
    assert (
        "/builder/src/shares.c was not found" in result.stderr and "--source-path" in result.stderr
    )
    assert re.search(r"^ +1 +1 +\d+: \(no source\)$", result.stdout, re.M)
    os.utime("here/src/shares.c", (0, moved[1].stat().st_mtime + 5))
    assert (
        "here/src/shares.c is newer than the build"
        in crossprof(*moved, "--source-path=here").stderr
    )


def test_source_with_a_byte_order_mark_and_crlf_reads_the_same(moved):
    plain, path = crossprof(*moved, "--source-path=here").stdout, Path("here/src/shares.c")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert crossprof(*moved, "--source-path=here").stdout == plain


def test_the_page_takes_no_file_that_is_not_source():
    names = ["a.c", "include/c++/12/vector", "id_rsa", "a.c.d/key.pem", "include/c++/../../token"]
    for number, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"contents{number}\n")
    named.write("p", [([(f"f{at}", Path.cwd() / name, 1)], 1) for at, name in enumerate(names)])
    assert re.findall(r"contents(\d)", crossprof("--list=f", "p").stdout) == list("01234")
    assert sorted(re.findall(r"contents(\d)", crossprof("--html", "p").stdout)) == list("01")


def instructions(text):
    return {
        int(at, 16): rest
        for at, rest in re.findall(r"^.{13}    (?=.{8}:) *(\w+): (.*)$", text, re.M)
    }


def mnemonic(line):
    """Less what the two spell differently: widths, and aarch64's other names for mov."""
    return re.sub(
        r"(?<=...)[lq]*(\.[nw])?$|\.[nw]$", "", re.sub("^(orr|movz)", "mov", line.split()[0])
    )


TARGETS = {
    "thumb": (build.GCC, ["-mthumb"], f"{TRIPLET}-objdump", 40, 4),
    "arm": (build.GCC, ["-marm"], f"{TRIPLET}-objdump", 40, 4),
    "aarch64": (build.AARCH64, [], "aarch64-linux-gnu-objdump", 183, 8),
    "x86-64": (("clang", "--target=x86_64-linux-gnu"), [], "objdump", 62, 8),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("function", ["stage", "main"])
def test_disasm_agrees_with_objdump(target, function):
    cc, flags, objdump, machine, word_size = TARGETS[target]
    binary = build.program("shares.c", *flags, cc=cc)
    start, size = symbol(binary, function)
    dump = run(objdump, "-d", "--no-show-raw-insn", f"--disassemble={function}", binary).stdout
    theirs = {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\t(.*)$", dump, re.M)}
    hot = sorted(theirs)[2]
    profile_at(binary, [hot, hot, start], machine, word_size, target == "thumb")
    text = crossprof(f"--disasm=^{function}$", binary, "cpu.prof").stdout
    ours = instructions(text)
    assert sorted(ours) == sorted(theirs) and re.search(rf"^ +2 +2 +{hot:x}: ", text, re.M)
    assert text.startswith(f"ROUTINE ====================== {function}\n     3      3 samples (")
    assert re.search(r"^.{14} *\d+: .*(heavy|pipeline)\(", text, re.M)
    assert {at: mnemonic(line) for at, line in ours.items()} == {
        at: mnemonic(line) for at, line in theirs.items()
    }
    calls = {
        at: m[1] for at, line in theirs.items() if (m := re.search(r"^(?:bl|call).*(<.*>)", line))
    }
    assert calls and all(ours[at].endswith(name) for at, name in calls.items())
    pool = {at: line for at, line in theirs.items() if line.startswith(".word")}
    assert {at: line for at, line in ours.items() if line.startswith(".")} == pool
    assert pool or machine != 40
    if machine == 40:
        bare = instructions(
            crossprof("--disasm=.", build.stripped(binary, "bare"), "cpu.prof").stdout
        )
        assert all(bare[at] == line for at, line in pool.items())
        assert all(bare[at].split()[0] == ours[at].split()[0] for at in calls)


def test_a_stack_that_passes_a_line_twice_counts_once(board):
    Path("fib.c").write_text(
        "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }\n"
        "int main(void) { return !fib(35); }\n"
    )
    run(*build.GCC, "-O0", "-g", "fib.c", "-o", "fib")
    board.profile(Path("fib").resolve(), env=recorded.RATE)
    text = crossprof("--disasm=^fib$", "fib", "cpu.prof").stdout
    ((own, cumulative),) = re.findall(r"^ +(\d+) +(\d+) +1: int fib", text, re.M)
    assert int(own) == int(cumulative) > 0


def test_disasm_says_what_it_lacks():
    profile = recorded.shares()
    crossprof(*profile, "-o", "p.raw")
    assert (
        "heavy cannot be disassembled: its binary is missing"
        in crossprof("--disasm=heavy", "p.raw", status=1).stderr
    )
    assert (
        "no function with samples matches 'zz'"
        in crossprof("--disasm=zz", *profile, status=1).stderr
    )
    assert "ROUTINE ====================== heavy\n" in crossprof("--disasm=^spin$", *profile).stdout
