"""Our files in pprof, gperftools' files in crossprof, and files that are damaged."""
import gzip
import random
import re
import struct
import tarfile
from pathlib import Path

import pytest

from support import build, formats, gperftools
from support.build import AARCH64
from support.paths import DATA, ROOT, run
from support.report import Stacks, crossprof, near, table
from support.symbols import functions

TABLES = ("-funwind-tables", "-no-pie")


@pytest.fixture
def recorded(board):
    binary = build.program("shares.c", *TABLES)
    board.profile(binary, 0.6, env={"CPUPROFILE_FREQUENCY": 250})
    return binary


def total(*arguments):
    return int(crossprof(*arguments).stdout.split()[1])


def test_both_pprofs_open_a_finished_file(recorded):
    ours = table(crossprof("--noinlines", "--sysroot", ROOT, recorded, "cpu.prof").stdout)
    count = formats.periods("cpu.prof")
    assert sum(own for own, _ in ours.values()) == count > 120

    tools = "--tools=/usr/bin/arm-linux-gnueabihf-"
    perl = run("google-pprof", "--text", tools, recorded, "cpu.prof").stdout
    assert perl.startswith(f"Total: {count} samples\n")
    go = run(
        build.go_pprof(), "-top", "-noinlines", "-sample_index=samples", recorded, "cpu.prof"
    ).stdout
    assert re.search(rf"of {count} total", go)
    assert f"Build ID: {build.build_id(recorded)}" in go
    # Both delete a caller that all records share, unless the file keeps them from it.
    for text in (perl, go):
        rows = {
            line.split()[-1]: int(line.split()[3])
            for line in text.splitlines()
            if re.match(r" *\d+ +[\d.]+%", line)
        }
        for name in ("main", "pipeline", "stage", "heavy"):
            assert 0.8 * ours[name][1] <= rows[name] <= ours[name][1]


def test_the_extra_lines_are_safe_for_go_pprof(board):
    """It runs for long enough to fill more than one."""
    board.profile(build.program("shares.c", *TABLES), 3, env={"CPUPROFILE_FREQUENCY": 250})
    data = Path("cpu.prof").read_bytes()
    lines = data[data.index(formats.TAG) :].split(b"\n")[:-1]
    assert len(lines) > 1 and all(
        line.startswith(formats.TAG) and len(line) < 65535 and b"=" not in line for line in lines
    )


@pytest.mark.parametrize("version", [1, 2])
def test_the_frozen_files(version):
    expected = (DATA / f"version-{version}.samples").read_text()
    assert len(expected.splitlines()) > 50
    assert "+0x" in expected.splitlines()[20].split("\t")[7]
    with tarfile.open(DATA / "version-1.bundle") as bundle:
        library = next(name for name in bundle.getnames() if name.endswith(".so"))
        Path("alpha.so").write_bytes(bundle.extractfile(library).read())
    for name in (f"version-{version}.prof", f"version-{version}.journal"):
        assert crossprof("--samples", "--add_lib=alpha.so", DATA / name).stdout == expected
        assert formats.periods(DATA / name) == sum(
            int(line.split("\t")[4]) for line in expected.splitlines()
        )


@pytest.mark.parametrize("name, value", [("heap", "--alloc_space"), ("leaks", "--inuse_space")])
def test_the_frozen_dumps_of_version_2(name, value):
    library = f"--add_lib={DATA / 'version-1-libleaks.so'}"
    result = crossprof("--collapsed", value, library, DATA / f"version-2-{name}.heap")
    assert result.stdout == (DATA / f"version-2-{name}.collapsed").read_text()
    assert "main;leaky;lose_plain 100000\n" in result.stdout


@pytest.mark.heavy
def test_any_prefix_of_a_journal_reads(recorded):
    journal = formats.journal_of("cpu.prof")
    records = list(formats.records(journal))
    for size in random.Random(2).sample(range(records[1].end, len(journal)), 12):
        Path("cut.prof").write_bytes(journal[:size])
        whole = sum(
            formats.weight(each)
            for each in records
            if each.type == formats.SAMPLE and each.end <= size
        )
        result = crossprof(recorded, "cut.prof")
        assert result.stdout.startswith(f"Total: {whole} samples\n")
        assert re.search("cut.prof: (the file is cut short|the profile has no end)", result.stderr)


def test_damage_in_the_middle_costs_little_and_invents_nothing(recorded):
    intact = Stacks("--noinlines", recorded, "cpu.prof")
    edges = {stack[i : i + 2] for stack in intact.stacks for i in range(len(stack))}
    journal = bytearray(formats.journal_of("cpu.prof"))
    victims = [each for each in formats.records(journal) if each.type == formats.SAMPLE][40:100:20]
    for each in victims:
        journal[each.start + 5] ^= 0xFF
    Path("damaged.prof").write_bytes(journal)
    stacks = Stacks("--noinlines", recorded, "damaged.prof")
    assert stacks.total == intact.total - sum(map(formats.weight, victims))
    assert "damaged bytes were skipped" in stacks.messages
    assert all(stack[i : i + 2] in edges for stack in stacks.stacks for i in range(1, len(stack)))


def test_a_finished_file_that_was_cut_keeps_every_leaf(recorded):
    flags = ("--noinlines", r"--hide=^\[syscall")  # Only the journal has a call's number.
    intact = Stacks(*flags, recorded, "cpu.prof")
    data = Path("cpu.prof").read_bytes()
    Path("cut.prof").write_bytes(data[: (len(data) + data.index(formats.TAG)) // 2])
    stacks = Stacks(*flags, recorded, "cut.prof")
    assert stacks.leaves == intact.leaves and 0.2 < stacks.whole < 0.8
    assert "cut.prof: the file is cut short" in stacks.messages


@pytest.mark.heavy
def test_random_damage_never_crashes(recorded):
    """Checksums are made right again, so that the damage reaches the code behind them."""
    chance = random.Random(3)
    records = list(formats.records(formats.journal_of("cpu.prof")))
    for round in range(30):
        parts = []
        for each in records:
            payload = bytearray(each.payload)
            if payload and chance.random() < (
                0.3 if each.type not in (formats.PROCESS, formats.EVENT) or round % 5 == 0 else 0
            ):
                payload[chance.randrange(len(payload))] = chance.randrange(256)
            parts.append(formats.record(each.type, bytes(payload)))
        Path(f"{round}.prof").write_bytes(formats.MAGIC + b"".join(parts))
    assert total("--sysroot", ROOT, recorded, *(f"{round}.prof" for round in range(30))) > 0


def test_gzip_and_standard_input(recorded):
    Path("cpu.prof.gz").write_bytes(gzip.compress(Path("cpu.prof").read_bytes()))
    expected = crossprof(recorded, "cpu.prof", text=False).stdout
    assert crossprof(recorded, "cpu.prof.gz", text=False).stdout == expected
    assert (
        crossprof(recorded, "-", input=Path("cpu.prof").read_bytes(), text=False).stdout == expected
    )


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"", "the file is empty"),
        (b"\x89XPR", "the file is cut short or damaged inside its header"),
        (struct.pack("<4I", 0, 3, 0, 10000), "the file is cut short inside its header"),
        (b"hello\n", "not a profile"),
        (b"PERFILE2" + b"\0" * 100, "its header is damaged"),
        (b"heap profile: 1: 2 [ 1\n", "the heap dump is cut short or damaged"),
        (b"\x89XPROF\n\x01abcdefgh", "this is a profile whose line ends were changed"),
    ],
)
def test_a_file_that_is_no_profile(contents, cause):
    Path("bad.prof").write_bytes(contents)
    result = crossprof("bad.prof", status=1)
    assert result.stdout == "" and result.stderr.startswith(f"crossprof: bad.prof: {cause}")
    assert len(result.stderr.splitlines()) == 1


def check_real_gperftools(binary, root):
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=root)
    assert (
        f"Total: {stacks.total} samples" in run("google-pprof", "--text", binary, "cpu.prof").stdout
    )
    chain = stacks.count("main", "pipeline", "stage")
    assert chain > 0.8 * stacks.total > 30 and stacks.whole > 0.8
    assert near(stacks.count("stage", "heavy") / chain, 0.6, chain)


def test_real_gperftools_on_arm():
    binary = build.program("shares.c", "-funwind-tables")
    gperftools.record_on_arm(binary)
    check_real_gperftools(binary, gperftools.ROOT)


def test_real_gperftools_on_the_host():
    binary = build.program("shares.c", "-Wl,--no-as-needed", "-lprofiler", cc=("cc",))
    gperftools.record_on_the_host(binary)
    check_real_gperftools(binary, None)


def leaves_in(binary, bias):
    symbols = functions(binary)
    return [(6, [bias + symbols["heavy"][0] + 8]), (3, [bias + symbols["medium"][0] + 8])]


@pytest.mark.parametrize(
    "cc, layout, bias",
    [(build.GCC, "<I", 0x400000), (AARCH64, "<Q", 0xAAAAD0000000), (("cc",), "<Q", 0x555555554000)],
)
def test_gperftools_files_of_each_machine(cc, layout, bias):
    binary = build.program("shares.c", cc=cc)
    maps = [(*formats.code_mapping(binary, bias), "/opt/my app (deleted)")]
    formats.gperftools_profile("cpu.prof", leaves_in(binary, bias), maps, layout)
    stacks = Stacks("--noinlines", binary, "cpu.prof")
    assert stacks.leaves == {"heavy": 6, "medium": 3} and "unverified" in stacks.messages


@pytest.mark.parametrize(
    "target, layout", [("armebv7-linux-gnueabihf", ">I"), ("aarch64_be-linux-gnu", ">Q")]
)
def test_big_endian_files_and_binaries(target, layout):
    Path("app.c").write_text(
        "int heavy(int x)\n{\nreturn x * x * x + 1;\n}\n"
        "int medium(int x) { return x * x * 7 + 3; }\n"
    )
    if layout == ">Q":
        run(
            "clang",
            f"--target={target}",
            "-g",
            "-shared",
            "-nostdlib",
            "-fuse-ld=lld",
            "app.c",
            "-o",
            "app",
        )
    else:
        run(*build.GCC, "-mbig-endian", "-g", "-shared", "-nostdlib", "app.c", "-o", "app")
    assert Path("app").read_bytes()[5] == 2
    maps = [(*formats.code_mapping("app", 0x100000), "/app")]
    formats.gperftools_profile("cpu.prof", leaves_in("app", 0x100000), maps, layout)
    rows = table(crossprof("--lines", "./app", "cpu.prof").stdout)
    assert [re.sub(r" .*/", " ", name) for name in rows][:2] == ["heavy app.c:3", "medium app.c:5"]


def test_a_gperftools_file_that_was_cut():
    formats.gperftools_profile(
        "cpu.prof", [(5, [0x1000, 0x2000]), (4, [0x3000]), (9, [0x4000, 0x5000])], []
    )
    Path("cpu.prof").write_bytes(Path("cpu.prof").read_bytes()[:-16])
    stacks = Stacks("cpu.prof")
    assert stacks.stacks == {("[incomplete]", "0x2000", "0x1000"): 5, ("[incomplete]", "0x3000"): 4}
    assert "cpu.prof: the file is cut short after byte 48" in stacks.messages


def test_a_gperftools_file_that_was_copied_as_text():
    """Only an LF among the records does harm."""
    for count in (9, ord("\n")):
        formats.gperftools_profile(str(count), [(count, [0x1000])], [(0x1000, 0x2000, 0, "/app")])
        Path(str(count)).write_bytes(Path(str(count)).read_bytes().replace(b"\n", b"\r\n"))
    assert Stacks("9").leaves == {"app+0x0": 9}
    assert "line ends were changed" in crossprof("10", status=1).stderr


def test_a_gperftools_file_that_two_processes_wrote():
    for name, count in (("a", 2), ("b", 5)):
        formats.gperftools_profile(name, [(count, [0x1000])], [(0x1000, 0x2000, 0, "/app")])
    Path("cpu.prof").write_bytes(Path("a").read_bytes() + Path("b").read_bytes())
    stacks = Stacks("cpu.prof")
    assert stacks.leaves == {"app+0x0": 7} and "more than one profile" in stacks.messages


def test_a_recorded_caller_that_follows_no_call_is_dropped():
    binary = build.program("shapes.c", "-O0", "-lm")
    listing = build.binutil("objdump", "-d", binary)
    returns = [
        int(address, 16) + 4 for address in re.findall(r"(\w+):.*\tbl\t\w+ <leaf>", listing)
    ][:12]
    leaf, main = (functions(binary)[name][0] for name in ("leaf", "main"))
    stacks = [(1, [0x400000 + leaf, 0x400000 + address]) for address in [*returns, main + 2]]
    formats.gperftools_profile(
        "cpu.prof", stacks, [(*formats.code_mapping(binary, 0x400000), "/app")]
    )
    found = Stacks(binary, "cpu.prof")
    assert (
        found.total == 13
        and found.stacks["[incomplete]", "leaf"] == 1
        and "main" not in found.names
    )


def test_profiles_of_two_rates_add_up_in_time():
    for name, period in (("slow", 10000), ("fast", 2000)):
        journal = formats.Journal(period=period)
        journal.sample(period, weight=10)
        journal.write(name)
    assert Stacks("slow", "fast").leaves == {hex(10000): 50, hex(2000): 10}
