"""Damaged binaries, limits, files as people bring them, and properties that hold for any input."""
import gzip
import itertools
import lzma
import os
import random
import re
import resource
import shutil
import struct
import subprocess
import zlib
import tarfile
from pathlib import Path

import pytest

from support import build, formats, named, recorded
from support.formats import varints
from support.named import nested, number
from support.paths import run
from support.report import Stacks, crossprof, table, tool
from support.symbols import functions, profile_of


def sections(binary):
    rows = re.findall(r"(\.\S+) +[A-Z_]+ +\w{8} (\w+) (\w+)", run("readelf", "-SW", binary).stdout)
    return {name: (int(offset, 16), int(size, 16)) for name, offset, size in rows}


@pytest.fixture
def app():
    """A copy of a program, and points.prof with a sample in each of three functions."""
    binary = shutil.copy(build.program("shares.c"), "app")
    profile_of(binary, [functions(binary)[name][0] + 4 for name in ("heavy", "light", "stage")])
    return Path(binary)


@pytest.mark.reads_dwarf
@pytest.mark.parametrize("section", ["info", "abbrev", "line", "str", "rnglists", "frame"])
def test_damaged_dwarf_never_costs_the_report(app, section):
    intact, (offset, size) = app.read_bytes(), sections(app)[f".debug_{section}"]
    chance = random.Random(section)
    for _ in range(8):
        data = bytearray(intact)
        for _ in range(1 + size // 40):
            data[offset + chance.randrange(size)] = chance.choice([0, 0xFF, chance.randrange(256)])
        app.write_bytes(data)
        leaves = run(tool("crossprof"), "--collapsed", "--noinlines", app, "points.prof").stdout
        assert {re.split("[; ]", line)[-2] for line in leaves.splitlines()} == {
            "heavy",
            "light",
            "stage",
        }


def test_damaged_elf_never_costs_the_report(app):
    intact, chance = app.read_bytes(), random.Random(1)
    headers = struct.unpack_from("<I", intact, 32)[0]
    for round in range(20):
        data = bytearray(intact)
        for _ in range(12):
            place = chance.randrange(4, 900) if round % 2 else chance.randrange(headers, len(data))
            data[place] = chance.choice([0, 0xFF, chance.randrange(256)])
        app.write_bytes(data[: len(data) - 97 * (round % 5)])
        assert Stacks(app, "points.prof").total == 3


@pytest.mark.reads_dwarf
@pytest.mark.parametrize(
    "action, cause", [("abort()", "libdwarf crashed on it"), ("raise(SIGVTALRM)", "libdwarf hangs")]
)
def test_a_crash_in_libdwarf_costs_that_module_its_lines(app, action, cause):
    """A stand-in for one of its functions does it, as what crashes one version spares another."""
    source = f"#include <signal.h>\n#include <stdlib.h>\nint dwarf_object_init_b() {{ {action}; }}"
    run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "fault.so", input=source)
    assert "shares.c:" in crossprof("--lines", app, "points.prof").stdout
    result = run(tool("crossprof"), "--lines", app, "points.prof", env={"LD_PRELOAD": "./fault.so"})
    assert table(result.stdout)["stage ??:0"] == (1, 1) and "shares.c" not in result.stdout
    assert f"app: no lines or inlined functions: cannot read its DWARF: {cause}" in result.stderr


def capped(*arguments, memory=512, **options):
    """With 20 s of CPU time and so many MiB of memory."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
        resource.setrlimit(resource.RLIMIT_AS, (memory << 20, memory << 20))

    result = run(tool("crossprof"), *arguments, check=False, preexec_fn=limit, **options)
    assert result.returncode in (0, 1) and "out of memory" not in result.stderr, result.stderr
    return result


def bomb(start, window):
    """Deflated data that is `start` and then 1 GiB of zeros."""
    packer = zlib.compressobj(9, zlib.DEFLATED, window)
    head = packer.compress(start) + packer.flush(zlib.Z_FULL_FLUSH)
    return head + (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)) * 1024


@pytest.mark.parametrize("start", [formats.MAGIC, b"crossprof-bundle/version\0"])
def test_a_profile_that_unpacks_without_end(start):
    Path("bomb").write_bytes(bomb(start, 31))
    result = capped("bomb")
    assert result.returncode == 1 and re.search(
        r"bomb: it decompresses to more than \d+ MiB", result.stderr
    )


@pytest.mark.parametrize("claimed", [100, 1 << 30])
def test_a_section_that_unpacks_without_end(app, claimed):
    Path("bomb").write_bytes(b"ZLIB" + struct.pack(">Q", claimed) + bomb(b"", 15))
    build.binutil("objcopy", "-R", ".debug_line", "--add-section", ".zdebug_lime=bomb", app)
    app.write_bytes(app.read_bytes().replace(b".zdebug_lime", b".zdebug_line"))
    result = capped(app, "points.prof")
    assert "heavy" in result.stdout
    assert ".zdebug_line: it decompresses to more than" in result.stderr


def app_after_units(abbreviations, entry, more="", linker="bfd"):
    """A program whose own unit follows 50,000 that have only `entry`, and a profile of it."""
    Path("units.s").write_text(
        f"""
        .section .debug_abbrev; table: {abbreviations}; .byte 0
        .section .debug_info
        .rept 50000; .long 2f - 1f; 1: .short 4; .long table; .byte 4; {entry}; 2:; .endr
        {more}
        """
    )
    Path("app.c").write_text("int main(void)\n{ return 0; }\n")
    run(*build.GCC, "-c", "-Wa,--noexecstack", "units.s")
    run(*build.GCC, "-g", f"-fuse-ld={linker}", "units.o", "app.c", "-o", "app")
    profile_of("app", [functions("app")["main"][0] + 2])
    return "app", "points.prof"


@pytest.mark.parametrize("linker", ["bfd", "gold"])
def test_many_units_that_share_a_long_table_of_abbreviations(linker):
    empty_units = "\n".join(f".uleb128 {code + 1}, 0x11, 0, 0, 0" for code in range(50000))
    result = capped("--lines", *app_after_units(empty_units, ".uleb128 50000", linker=linker))
    assert "app.c:2" in result.stdout and "DWARF" not in result.stderr, result.stderr


@pytest.mark.heavy
def test_many_units_that_share_a_long_list_of_ranges():
    """Listing them all would take 80 GB. The test's own cap is there in case the limit fails."""
    ranges = """
        .section .debug_ranges; list: .rept 50000; .long _start, _start + 2; .endr; .long 0, 0
    """
    files = app_after_units(".byte 1, 0x11, 0, 0x55, 0x17, 0, 0", ".byte 1; .long list", ranges)
    command = "prlimit", f"--as={3 << 30}", tool("crossprof"), "--lines", *files
    with open("output", "w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    _, process.returncode, used = os.wait4(process.pid, 0)
    text = Path("output").read_text()
    assert process.returncode == 0 and "main ??:0" in text and "memory ran out" in text, text
    assert used.ru_maxrss < 1 << 20


@pytest.mark.heavy
def test_endless_input():
    with subprocess.Popen(["yes"], stdout=subprocess.PIPE) as endless:
        assert (
            "-: it reaches the limit of 1 GiB"
            in capped("-", stdin=endless.stdout, memory=2500).stderr
        )
        endless.kill()
    assert "is a device" in capped("/dev/zero").stderr


def test_too_many_mappings():
    journal = formats.Journal()
    for at in range(20000):
        journal.mapping(0x1000 * (at + 1), 0x1000 * (at + 2), 0, f"/lib/{at}.so", flags=2)
    for pc in (0x1010, 0x1000 * 20000):
        journal.sample(pc)
    result = capped(journal.write("p"))
    assert {"0.so+0x10", "0x4e20000"} <= set(table(result.stdout))
    assert "more than 8192 mappings" in result.stderr


def test_a_stack_past_the_depth_limit_is_cut_and_marked():
    named.write("p", [(["main"] + ["f", "g"] * 100000, 1)])
    stack = capped("--collapsed", "p").stdout.split()[0].split(";")
    assert stack[0] == "[incomplete]" and len(stack) == 65537
    for flag in ("--flamegraph", "--html", "--dot", "--callgrind", "--tree"):
        assert capped(flag, "p").returncode == 0


def test_too_many_frames_in_all():
    lines = nested(4, number(1, 1)) * 128
    head = [nested(1, number(1, 1) + number(2, 1)), nested(6, b""), nested(6, b"f")]
    head += [nested(5, number(1, 1) + number(2, 1))]
    head += [nested(4, number(1, at) + number(3, at) + lines) for at in range(1, 11)]
    stacks = [nested(2, nested(1, varints(at) * 60000) + number(2, 1)) for at in range(1, 11)]
    Path("p").write_bytes(b"".join(head + stacks))
    assert "the limit is 67108864. Narrow it with --noinlines" in capped("p").stderr
    assert capped("--noinlines", "p").stdout.startswith("Total: 10 ")


def test_a_depth_that_the_file_cannot_hold():
    Path("p").write_bytes(struct.pack("<10I", 0, 3, 0, 10000, 0, 5, 1, 0x1234, 1, 0xFFFFFFFF))
    assert capped("p").stdout.startswith("Total: 5 samples")


@pytest.mark.heavy
def test_profiles_as_people_bring_them():
    *flags, binary, profile = recorded.shares()
    expected, finished = crossprof(*flags, binary, profile).stdout, profile.read_bytes()
    journal, odd = formats.journal_of(profile), Path("-a b;'\"$(x)\n\udcff*é")
    odd.mkdir()
    copy = shutil.copy(binary, odd / "my app")
    proto = crossprof("--proto", *flags, binary, profile, text=False).stdout
    zeros = bytes(70000)
    for data in (finished, journal, proto, gzip.decompress(proto), gzip.compress(journal)):
        (odd / "p:80").write_bytes(data + zeros)
        assert crossprof(*flags, "--", odd / "p:80", copy).stdout == expected
        assert crossprof(*flags, "-", binary, input=data, text=False).stdout.decode() == expected


@pytest.mark.parametrize("past_the_maps", [40, -10])
def test_a_cut_copy_of_ours_is_not_blamed_on_gperftools(past_the_maps):
    *flags, profile = recorded.shares()
    data = profile.read_bytes()
    Path("p").write_bytes(data[: data.index(b"#[crossprof] ") + past_the_maps])
    messages = Stacks(*flags, "p").messages
    assert "has lost its part with the whole stacks" in messages and "own unwinder" not in messages
    assert "p: the file is cut short or damaged" in messages


def test_a_power_cut_is_named():
    *flags, profile = recorded.shares()
    journal = formats.journal_of(profile)
    Path("p").write_bytes(journal[: len(journal) // 2] + bytes(4096))
    stacks = Stacks(*flags, "p")
    assert "ends in zeros, as it can after a power cut" in stacks.messages and stacks.total > 50


@pytest.mark.parametrize(
    "contents, cause",
    [
        (bytes(4096), "it holds only zeros, as a file can after a power cut"),
        (lzma.compress(formats.MAGIC), "compressed with xz"),
        ("heap profile: ".encode("utf-16"), "UTF-16"),
        (tarfile.TarInfo("a.prof").tobuf(), "a tar archive"),
        (b"#!/bin/sh\n", "this is a script"),
    ],
)
def test_other_files_have_their_cause_named(contents, cause):
    Path("p").write_bytes(contents)
    assert cause in crossprof("p", status=1).stderr


def test_every_prefix_of_a_journal_reads():
    journal = formats.Journal()
    journal.mapping(0x1000, 0x2000, 0, "/lib/a.so", flags=2)
    for at in range(6):
        journal.sample(0x1010 + 4 * at, 0x8000, {14: 0x1101}, {0x8004: 0x1201}, weight=1 << at)
    data = Path(journal.write("whole")).read_bytes()
    records = list(formats.records(data))
    for size in range(records[1].end, len(data)):
        Path("cut").write_bytes(data[:size])
        whole = sum(
            formats.weight(r) for r in records if r.type == formats.SAMPLE and r.end <= size
        )
        assert run(tool("crossprof"), "cut").stdout.startswith(f"Total: {whole} samples\n")


def random_profile(path, chance, period=10**7):
    names = [bytes(chance.randrange(1, 256) for _ in range(chance.randint(1, 9))) for _ in range(5)]
    frames = [(name, chance.choice(names), chance.randrange(99)) for name in names + [b"a", b"b"]]
    stacks = [
        (chance.choices(frames, k=chance.randint(1, 6)), chance.randint(1, 99)) for _ in range(25)
    ]
    return named.write(path, stacks, period=period)


@pytest.mark.parametrize("seed", range(4))
def test_write_then_read_is_the_identity(seed):
    expected = crossprof("--collapsed", "--lines", random_profile("p", random.Random(seed))).stdout
    for first, second in (("a.raw", "b.pb.gz"), ("c.pb.gz", "d.raw")):
        crossprof("p", "-o", first)
        crossprof(first, "-o", second)
        again = crossprof("--collapsed", "--lines", second).stdout
        assert sorted(again.splitlines()) == sorted(expected.splitlines())


@pytest.mark.parametrize("seed", range(3))
def test_merging_does_not_depend_on_the_order(seed):
    chance = random.Random(seed)
    files = [random_profile(f"{period}", chance, period * 10**6) for period in (4, 7, 10)]
    orders = itertools.permutations(files)
    results = {run(tool("crossprof"), "--collapsed", *order).stdout for order in orders}
    assert len(results) == 1 and Stacks(*files).total > sum(Stacks(f).total for f in files)
