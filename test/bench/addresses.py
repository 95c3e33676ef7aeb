"""Looking up 20,000 addresses on one core."""
import random
import re
from pathlib import Path
from statistics import geometric_mean

from support import build
from support.paths import CACHE, TRIPLET, run
from support.report import tool

from .common import row
from .timing import ONE_CORE, cell, race

COUNT = 20000
# The runs are so short that another guest of the same host can disturb several in a row.
ROUNDS = 7


def debug_files():
    debug, libc = CACHE / "programs-debug", CACHE / f"programs/lib/{TRIPLET}/libc.so.6"
    large = (CACHE / "large-debug").rglob("*.debug")
    return {
        "python3.11d": debug / "usr/bin/python3.11d",
        "libstdc++": (debug / f"usr/lib/{TRIPLET}/debug/libstdc++.so.6").resolve(),
        "libc (packed)": build.debug_file_of(libc, debug),
        "ceph-mon (C++ at -O2, packed)": max(large, key=lambda path: path.stat().st_size),
    }


def write_addresses(binary, to):
    text = re.search(r"\.text +\S+ +(\w+) \w+ (\w+)", run("readelf", "-SW", binary).stdout)
    first, size, chance = int(text[1], 16), int(text[2], 16), random.Random(1)
    Path(to).write_text(
        "".join(f"{(first + chance.randrange(size)) & ~1:#x}\n" for _ in range(COUNT))
    )


def places(path):
    """For each address, the file names and lines of its frames."""

    def place(text):
        file, _, line = text.split(" (discriminator")[0].rpartition(":")
        return None if line in ("0", "?") else (file.rpartition("/")[2], line)

    blocks = re.split(r"^0x[0-9a-f]+\n", Path(path).read_text(errors="replace"), flags=re.M)[1:]
    return [[place(text) for text in block.splitlines()[1::2]] for block in blocks]


def beside_peers():
    """20,000 random addresses with inlines and lines, on one core and with no cache"""
    ratios = []
    row("", "crossprof", "llvm", "GNU", "ratio", "target", "same lines")
    for label, binary in debug_files().items():
        write_addresses(binary, "in")
        commands = {
            "ours": [tool("crossprof-addr2line"), "-afiC", "-e", binary],
            "llvm": ["llvm-symbolizer", "-a", "--output-style=GNU", f"--obj={binary}"],
            "gnu": [f"{TRIPLET}-addr2line", "-afiC", "-e", binary],
        }
        pinned = {name: [*ONE_CORE, *words] for name, words in commands.items()}
        results = race(pinned, "in", ROUNDS)
        ratios.append(min(results["llvm"][0], results["gnu"][0]) / results["ours"][0])
        same = sum(a == b for a, b in zip(places("ours"), places("llvm"), strict=True)) / COUNT
        assert same > 0.999 and len(places("gnu")) == COUNT
        row(label, *map(cell, results.values()), f"{ratios[-1]:.2f}x", "2x", f"{same:.2%}")
    row("geometric mean", "", "", "", f"{geometric_mean(ratios):.2f}x", "3x")


def without_libdeflate():
    """A library that makes libdeflate refuse to start, so that zlib does its work."""
    Path("refuse.c").write_text("void *libdeflate_alloc_decompressor(void) { return 0; }\n")
    run("cc", "-shared", "-fPIC", "-o", "refuse.so", "refuse.c")
    return Path("refuse.so").resolve()


def fast_paths():
    """how much slower those 20,000 addresses are without each DWARF fast path, on one core"""
    settings = {
        "all": [],
        "dies": ["CROSSPROF_LIBDWARF_ONLY=dies"],
        "lines": ["CROSSPROF_LIBDWARF_ONLY=lines"],
        "zlib": [f"LD_PRELOAD={without_libdeflate()}"],
    }
    row("", "with all", "no DIE pass", "no line pass", "no libdeflate")
    for label, binary in debug_files().items():
        write_addresses(binary, "in")
        command = [tool("crossprof-addr2line"), "-afiC", "-e", binary]
        results = race(
            {name: [*ONE_CORE, "env", *words, *command] for name, words in settings.items()}, "in"
        )
        assert len({Path(name).read_bytes() for name in settings}) == 1
        assert len(places("all")) == COUNT
        row(label, *map(cell, results.values()))
        row("", *(f"{took / results['all'][0]:.2f}x" for took, _ in results.values()))
