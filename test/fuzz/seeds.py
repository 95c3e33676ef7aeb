"""First inputs for each target, from what the tests' programs and crossprof itself write."""
import gzip
import re
import shutil
import struct
from pathlib import Path

from support import build, formats, named
from support.board import Emulator
from support.paths import DATA, DESKTOP, LIBC, PRELOAD, run
from support.report import tool

# Small, and with nothing of the toolchain's in them.
BARE = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,max-page-size=16")


def without(binary, *sections, triplet=build.TRIPLET):
    build.binutil("objcopy", *sections, binary, "lean", triplet=triplet)
    return Path("lean").read_bytes()


def program():
    """The program that the seeds are profiles of, with frame rules but no other DWARF."""
    binary = build.program("shapes.c", "-lm")
    Path("shapes").write_bytes(without(binary, "--strip-debug", "--keep-section=.debug_frame"))
    return binary


def written(*arguments):
    return run(tool("crossprof"), *arguments, text=False).stdout


def profiles():
    binary = program()
    # The board's files are gone when the seeds are read, as analysing libc is slow.
    for name in ("ld-linux-armhf.so.3", "libc.so.6", "libm.so.6"):
        Path("board/lib").mkdir(parents=True, exist_ok=True)
        shutil.copy(LIBC.parent / name, "board/lib")
    agent = shutil.copy(PRELOAD, "board")
    Emulator(Path("board").resolve()).profile(shutil.copy(binary, "board"), 0.2, preload=agent)
    shutil.rmtree("board")
    finished, journal = Path("cpu.prof").read_bytes(), formats.journal_of("cpu.prof")
    plain = finished[: finished.index(formats.TAG)]
    maps = b"\n".join(re.findall(rb"[0-9a-f]{8}-[0-9a-f]{8} [ -~]*", plain)) + b"\n"
    stacks = [[0x40000A01, 0x40000B11], [0x40000C01], []]
    named.heap_dump("h", [(1, 8, 2, 32, each) for each in stacks], maps.decode(), "heap_v2/512")
    ours = [
        path.read_bytes().split(formats.TAG)[0] + b"\0" + formats.journal_of(path)
        for path in DATA.glob("*.heap")
    ]
    sources = [(binary, "cpu.prof"), ("h",), (named.awkward("awkward"),)]
    return {
        "journal": [journal, journal + b"\0", (DATA / "version-1.journal").read_bytes()],
        "gperftools": [
            finished,
            plain,
            Path(
                formats.gperftools_profile("wide", [(3, [1, 2])], [(0, 9, 0, "a")], ">Q")
            ).read_bytes(),
        ],
        "heap": [Path("h").read_bytes(), *ours],
        "maps": [maps + b"0x40000a00\n0x3f700000\nbuild=/a\n1-2 r-xp 0 0:0 1 $build/b\n"],
        "proto": [gzip.decompress(written("--proto", *source)) for source in sources],
        "raw": [written("--raw", *source) for source in sources]
        + [re.sub(rb"#\[crossprof.*\n", b"", written("--raw", *sources[0]))],
        "bundle": [gzip.decompress((DATA / "version-1.bundle").read_bytes())],
    }


def exidx(binary):
    found = re.search(r"\.ARM\.exidx +\S+ +(\w+) \w+ (\w+)", run("readelf", "-SW", binary).stdout)
    start, size = int(found[1], 16), int(found[2], 16)
    return struct.pack("<II", start, size) + Path(binary).read_bytes()[8 : start + size]


def eh_frame(binary):
    """One input that has the index, and one that does without."""
    sections = run("readelf", "-SW", binary).stdout
    (index, _), (start, size), (code, code_size) = (
        [int(word, 16) for word in re.search(rf"{name} +\S+ +(\w+) \w+ (\w+)", sections).groups()]
        for name in (".eh_frame_hdr", ".eh_frame", ".text")
    )
    memory = Path(binary).read_bytes()[16 : start + size]
    return [struct.pack("<4I", at, start, code, code_size // 256) + memory for at in (index, 0)]


def x86_binaries():
    """With a lazy PLT and realigned stacks, whose tables have expressions, and with no tables."""
    flags = (*BARE, "-g0", "-Wl,-z,lazy,-z,noseparate-code")
    return [
        build.program("x86_shapes.cc", *flags, cc=build.X86_GXX),
        build.program("shapes.c", *flags, "-fno-asynchronous-unwind-tables", cc=build.X86_GCC),
    ]


def binaries():
    with_tables, bare = x86_binaries()
    x86 = [with_tables.read_bytes(), bare.read_bytes()]
    x86.append(without(bare, "--strip-all", triplet=DESKTOP))
    arm = [
        build.program("shapes.c", *BARE, *flags, cc=cc)
        for cc, flags in (
            (build.GCC, ["-mthumb", "-funwind-tables"]),
            (build.GCC, ["-marm", "-O0", "-funwind-tables"]),
            (build.CLANG, ["-mthumb", "-Os", "-funwind-tables"]),
        )
    ]
    wide = build.program("shapes.c", *BARE, cc=build.AARCH64)
    wide = without(wide, "--strip-debug", triplet="aarch64-linux-gnu")
    versions = [
        build.program("shares.c", *BARE, "-ffunction-sections", *flags.split(), cc=cc)
        for cc in (build.GCC, build.CLANG)
        for flags in ("-gdwarf-2", "-gdwarf-4 -gz", "-gdwarf-5")
    ]
    return {
        "dwarf": [without(binary, "--only-keep-debug") for binary in versions],
        "ehabi": [exidx(binary) for binary in arm],
        "eh-frame": eh_frame(with_tables),
        "frame-rules": [without(b, "--strip-all", "--keep-section=.debug_frame") for b in arm]
        + [wide, x86[0]],
        "code": [without(b, how) for b in arm for how in ("--strip-all", "--strip-debug")]
        + [wide, *x86],
    }
