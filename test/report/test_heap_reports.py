"""Reports on heap dumps in gperftools' format, whose figures the tests choose."""
import json
import math
import re
from pathlib import Path

import pytest

from support import build, formats, named
from support.board import Emulator
from support.paths import CACHE, DATA, TRIPLET, run
from support.report import Stacks, crossprof

BIAS = 0x400000


class Dumps:
    """Writes dumps of shares.c, with real return addresses for stacks that are given by name."""

    def __init__(self, *flags):
        self.binary = build.program("shares.c", "-O0", "-marm", "-Dalways_inline=noinline", *flags)
        self.returns, function = {}, None
        for line in build.binutil("objdump", "-d", self.binary).splitlines():
            function = (re.match(r"\w+ <(.*)>:", line) or [0, function])[1]
            if call := re.match(r" +(\w+):.*\tblx?\t\w+ <(.*)>", line):
                self.returns.setdefault((function, call[2]), BIAS + int(call[1], 16) + 4)
        start, end, offset = formats.code_mapping(self.binary, BIAS)
        self.maps = f"{start:08x}-{end:08x} r-xp {offset:08x} 00:00 1 /opt/shares\n"

    def stack(self, leaf):
        chain = ["main", "pipeline", "stage", leaf, "spin"]
        return [self.returns[call] for call in zip(chain, chain[1:])][::-1]

    def write(self, path, kind="heapprofile", **rows):
        listed = [(*figures, self.stack(leaf)) for leaf, figures in rows.items()]
        return named.heap_dump(path, listed, self.maps, kind)

    def leaves(self, *arguments):
        return Stacks(self.binary, *arguments).leaves


@pytest.fixture(scope="module")
def dumps():
    return Dumps()


def test_each_value(dumps):
    dumps.write("h", heavy=(2, 3 << 20, 5, 7 << 20), light=(0, 0, 11, 1300))
    assert dumps.leaves("h") == dumps.leaves("--inuse_space", "h") == {"heavy": 3 << 20}
    assert dumps.leaves("--inuse_objects", "h") == {"heavy": 2}
    assert dumps.leaves("--alloc_space", "h") == {"heavy": 7 << 20, "light": 1300}
    assert dumps.leaves("--alloc_objects", "h") == {"heavy": 5, "light": 11}
    assert "exclude each other" in crossprof("--alloc_space", "--inuse_space", "h", status=2).stderr


@pytest.mark.parametrize("flags", [[], ["--show_bytes"], ["--alloc_objects"], ["--alloc_space"]])
def test_the_table_is_that_of_perl_pprof(dumps, flags):
    dumps.write("h", heavy=(2, 3 << 20, 5, 7 << 20), light=(1, 1 << 19, 11, 1 << 20))
    crossprof(dumps.binary, "h", "-o", "h.raw")
    ours = crossprof("--text", *flags, dumps.binary, "h").stdout
    assert ours == run("google-pprof", "--text", *flags, "h.raw").stdout and "heavy" in ours
    assert ours == crossprof(*flags, "h.raw").stdout


@pytest.mark.parametrize(
    "flag",
    "tree peek=stage list=stage disasm=stage modules threads dot svg flamegraph html callgrind "
    "json samples stacks".split(),
)
def test_every_format_shows_the_bytes(dumps, flag):
    dumps.write("h", heavy=(2, 123457, 5, 999999))
    assert "123457" in crossprof(f"--{flag}", "--show_bytes", dumps.binary, "h").stdout


def test_proto_keeps_all_four_values(dumps):
    dumps.write("h", heavy=(2, 300, 5, 700))
    crossprof(dumps.binary, "h", "-o", "h.pb.gz")
    for flag, value in (("inuse_space", "300B"), ("alloc_space", "700B"), ("alloc_objects", "5")):
        text = run(build.go_pprof(), "-top", f"-{flag}", "h.pb.gz").stdout
        assert re.search(rf"^ *{value} +100% .* heavy$", text, re.M)
        assert Stacks(f"--{flag}", "h.pb.gz").leaves == dumps.leaves(f"--{flag}", "h")


def test_sampled_rows_are_scaled_as_go_pprof_does(dumps):
    dumps.write("h", "heap_v2/524288", heavy=(10, 10240, 20, 20480), light=(1, 4 << 20, 1, 4 << 20))
    leaves = dumps.leaves("h")
    assert abs(leaves["heavy"] - 10240 / (1 - math.exp(-1024 / 524288))) < 1
    theirs = run(build.go_pprof(), "-top", "-unit=B", "-symbolize=none", "h").stdout
    assert abs(int(re.search(r"of (\d+)B total", theirs)[1]) - sum(leaves.values())) <= 2
    assert "estimates" in crossprof("h").stderr


def test_rows_with_no_stack_count(dumps):
    named.heap_dump("h", [(4, 400, 4, 400, []), (1, 7, 1, 7, dumps.stack("heavy"))], dumps.maps)
    stacks = Stacks(dumps.binary, "h")
    assert stacks.stacks["[incomplete]", "[no stack]"] == 400 and stacks.total == 407
    assert "no stack was recorded" in stacks.messages


def test_allocator_frames_are_trimmed():
    heap = [(name, unit) for name in ("alloc", "inuse") for unit in ("objects", "space")]
    types = [(f"{a}_{b}", "count" if b == "objects" else "bytes") for a, b in heap]
    stacks = [
        ["main", "grow", "std::allocator_traits<std::allocator<int> >::allocate", "operator new"],
        ["main", "grow", "operator new[](unsigned int)", "tc_malloc"],
        ["main", "my_malloc", "__libc_calloc"],
        ["main", "new"],
    ]
    named.write("p", [(stack, (1, 8, 1, 8)) for stack in stacks], types)
    assert Stacks("p").leaves == {"grow": 16, "my_malloc": 8, "new": 8}


def write_series(dumps, prefix="app"):
    """heavy is a cache that fills once, medium leaks, and light comes and goes."""
    sizes = [(100, 10, 50), (9000, 20, 0), (9000, 30, 70), (9000, 40, 0), (9000, 50, 50)]
    return [
        dumps.write(
            f"{prefix}.{at:04}.heap",
            **{
                name: (1, size, at, 9000 * at)
                for name, size in zip(("heavy", "medium", "light"), row)
            },
        )
        for at, row in enumerate(sizes, 1)
    ]


def test_dumps_of_one_process_are_not_added_up(dumps):
    series = write_series(dumps)
    last = dumps.leaves(series[-1])
    assert dumps.leaves(*series) == dumps.leaves(*reversed(series), series[-1]) == last
    assert "4 of 5 dumps are earlier ones" in crossprof(*series).stderr
    assert json.loads(crossprof("--json", *series).stdout)["total"] == 9100
    assert dumps.leaves(*series, *write_series(dumps, "app_77")) == last + last
    assert dumps.leaves("--base", series[0], *series) == {"heavy": 8900, "medium": 40}


def test_growth_ranks_what_keeps_growing(dumps):
    series = write_series(dumps)
    text = crossprof("--growth", "--show_bytes", dumps.binary, *reversed(series)).stdout
    assert text.startswith("Growth of inuse_space from 160 B to 9100 B, over 5 dumps")
    assert re.findall(r"^ *(\d+) B (\S+) +(\d/\d) .* B (\w+) ", text, re.M) == [
        ("40", "steady", "4/4", "medium"),
        ("8900", "-", "1/4", "heavy"),
    ]
    assert re.search(r" stage \S+shares.c:\d+\n +pipeline ", text)
    assert "two or more heap dumps" in crossprof("--growth", series[0], status=1).stderr


def test_growth_is_not_hidden_by_what_is_freed_at_exit(dumps):
    for number, size in enumerate([100, 200, 300, 8], 1):
        dumps.write(f"h.000{number}.heap", heavy=(1, size, 1, 300))
    result = crossprof("--growth", dumps.binary, *Path().glob("h.*.heap"))
    assert re.search(r"^ *200 B steady +2/2 .* heavy ", result.stdout, re.M)
    assert "h.0004.heap is left out" in result.stderr and "compare them" not in result.stderr


def test_suppressions(dumps):
    dumps.write("h", heavy=(1, 1, 1, 1), medium=(1, 2, 1, 2), light=(1, 4, 1, 4))
    for text, left in (
        ("# known\r\n\r\nleak: ^hea*y$ \r\nleak:igh", {"medium"}),
        ("\ufeffleak:^edium\nleak:light$\nleak:heav[y]", {"heavy", "medium"}),
        ("leak:shares.c", set()),
        ("", {"heavy", "medium", "light"}),
    ):
        Path("known").write_bytes(text.encode())
        assert set(dumps.leaves("--suppressions=known", "h")) == left
    Path("known").write_text("leak:a\nfun:b\n")
    assert "known:2: a suppression has" in crossprof("--suppressions=known", "h", status=1).stderr
    assert "not from a leak check" in crossprof("--leaks", "h", status=1).stderr


def test_the_leak_report():
    """Its figures are those of the rows that pprof reads, which the agent summed on its own."""
    dump = DATA / "version-1-leaks.heap"
    arguments = ["--leaks", "--add_lib", DATA / "version-1-libleaks.so", dump]
    text = crossprof(*arguments).stdout
    found = re.findall(
        r"^(Direct|Indirect) leak of (\d+) bytes in (\d+) .*\n\t@ \w+ (\S+)", text, re.M
    )
    sums = {
        kind: sum(int(row[1]) for row in found if row[0] == kind) for kind in ("Direct", "Indirect")
    }
    assert [row[0] for row in found] == sorted(row[0] for row in found) and all(sums.values())
    assert all(f"\n{kind}: {size} bytes in " in text for kind, size in sums.items())
    assert sum(sums.values()) == int(re.match(rb"heap profile: +\d+: +(\d+)", dump.read_bytes())[1])
    Path("known").write_text(f"leak:^{found[0][3]}$\n")
    gone = sum(int(row[1]) for row in found if row[3] == found[0][3])
    assert f"Suppressed: {gone} bytes" in crossprof("--suppressions=known", *arguments).stdout


def test_a_dump_as_people_save_it_reads_the_same(dumps):
    data = Path(dumps.write("h", heavy=(2, 300, 5, 700), light=(1, 20, 1, 20))).read_bytes()
    for changed in (data.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf" + data, data + bytes(5000)):
        Path("changed").write_bytes(changed)
        assert dumps.leaves("changed") == dumps.leaves("h") == {"heavy": 300, "light": 20}
    lines = data.split(b"\n")
    Path("damaged").write_bytes(b"\n".join([lines[0], lines[1].replace(b"[", b"?"), *lines[2:]]))
    stacks = Stacks(dumps.binary, "damaged")
    assert stacks.leaves == {"light": 20} and "first on line 2" in stacks.messages
    Path("cut").write_bytes(data[: data.index(lines[2]) + len(lines[2]) - 3])
    assert Stacks("cut").total == 300


def test_the_spellings_of_an_address(dumps):
    text = Path(dumps.write("h", heavy=(2, 300, 5, 700))).read_text()
    address = re.search(r"\] @ (0x\w+)", text)[1]
    for spelling in (address.upper(), address[2:], f"\t0x{int(address, 16):016x} "):
        Path("h").write_text(text.replace(address, spelling))
        assert dumps.leaves("h") == {"heavy": 300}
    # These characters lie next to the digits and the letters.
    near_misses = [f"{address[:5]}{wrong}{address[6:]}" for wrong in "/:`gq"]
    for spelling in ("0x", f"{address}g", f"0x1{int(address, 16):016x}", *near_misses):
        Path("h").write_text(text.replace(address, spelling))
        assert "1 damaged rows were skipped" in crossprof(dumps.binary, "h").stderr


def test_a_dump_from_debians_tcmalloc():
    root = CACHE / "gperftools"
    Path("a.cc").write_text(
        "__attribute__((noinline)) char *keep() { char *p = new char[70000]; *p = 1; return p; }\n"
        "char *volatile kept; int main() { for (int i = 0; i < 3; i++) kept = keep(); }\n"
    )
    run(*build.GXX, "-O1", "-g", "a.cc", "-o", "a")
    env = {"LD_PRELOAD": root / f"usr/lib/{TRIPLET}/libtcmalloc.so.4", "HEAPPROFILE": "a"}
    Emulator(root).run("./a", env=env)
    stacks = Stacks("a", "a.0001.heap", root=root)
    assert stacks.leaves["keep"] == stacks.count("main", "keep") == 210000
