"""First inputs for each target, from what the tests' programs and crossprof itself write."""
import gzip
import re
import shutil
import struct
from pathlib import Path

from support import build, formats, named
from support import made_up_waits as made
from support.board import Emulator
from support.paths import DATA, DESKTOP, LIBC, PRELOAD, run
from support.report import tool

# Small, and with nothing of the toolchain's in them.
BARE = ("-shared", "-fPIC", "-nostdlib", "-Wl,-z,max-page-size=16")

JEMALLOC = b"""heap_v2/512
  t*: 3: 300 [0: 0]
  t1: 3: 300 [0: 0] worker
@ 0x40000a01 0x40000b11
  t*: 3: 300 [4: 400]
  t0: 1: 100 [2: 200]
  t1: 2: 200 [2: 200]
MAPPED_LIBRARIES:
"""
BRIEF_MAP = b"a.cc:7] 0x1000-0x2000: /my app (@1000) 0123456789abcdef\n"
CRASH_LOG = b"""\x1b[1mparse+0x1c@1a2b\x1b[0m
./shapes(main+0x1d) [0x40000a01]
    #0 0x40000a00 in f (/a/shapes+0xa00) (BuildId: 0123abcd)
F DEBUG   :  #01 pc 00000a00  /a.apk!shapes (offset 0x1000) (f+2) (BuildId: 0123abcd)
Module shapes with build-id 0123abcd
#2  0x0000000040000a00 n/a (shapes + 0xa00)
*** Aborted at 1 ***
PC: @ 0x0 (unknown)
    @ 0x40000a01  16  main
#0  <signal handler called>
#1  0x40000b11 in main (s=0x1 "a") from /a/shapes
 0x40000000 0x40002000 0x2000 0x0 r-xp /a/shapes
0x40000500  0x40001000  Yes (*)  /a/shapes
[ 4.9] CPU: 0 PID: 1 Comm: shapes
[ 4.9] pc : [<40000a00>]
shapes[1]: segfault at 0 ip 40000a00 sp 1 error 4 in shapes[40000000+2000]
"""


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


def from_outside(binary, event, period):
    """A journal with each of the records that only a recording from outside has."""
    journal = formats.OutsideJournal(event, period)
    journal.kernel_symbol(0xC0100000, 0x100, "schedule")
    journal.kernel_symbol(0xBF000000, 0x100, "poll", "driver")
    for pid, name in ((7, "sh"), (7, "shapes"), (8, "shapes")):
        journal.spawn(pid, name, flags=4)
        journal.module(binary, 0x40000000, path="shapes", program=True)
        journal.mapping(0x10000, 0x11000, 0, "/lib/gone.so", flags=8)
        journal.sample(0x40000A00, 0x7000, {14: 0x40000B11}, sample_flags=64 | 256, weight=9)
        journal.sample(0x10100, 0x7000, kernel=[0xBF000010, 0xC0100010], sample_flags=512)
    journal.spawn(2, "kthreadd", machine=183, word_size=8, flags=1)
    journal.sample(None, kernel=[0xC0100010])
    journal.totals(idle=5, own=1, lost=2, unsampled=30, notes=1023)
    return Path(journal.write(event)).read_bytes()


def with_waits():
    """A journal with each record of waits, among them a deadlock, a pool and a lost end."""
    journal = made.WaitJournal(made.program("main", "pthread_mutex_lock", objects=["a", "b"]))
    journal.spawn(7, "app", {8: "one", 9: "other"})
    a, b, stack = journal.addresses["a"], journal.addresses["b"], "main pthread_mutex_lock"
    journal.cpu(8, 5, "main", kernel="sys_read")
    journal.wait(7, 0, 90, "main", "read", flags=made.BEGAN_EARLIER, wchan="pipe_read", weight=3)
    journal.wait(7, 99, 9, "main", "fsync", 4, made.REPRESENTS, kernel="do_fsync io_schedule")
    journal.preempt(7, 200, 9, "main")
    journal.stretch(7, 0, 900, 300, blocked=(4, 200), preempted=(2, 50))
    journal.wait(8, 10, 50, stack, futex=a, runnable=3, number=257)
    journal.again(257, 100)
    journal.end(8, 20)
    journal.wait(9, 0, 0, "", runnable=5, flags=made.PREEMPTED | made.NEW_THREAD)
    journal.holder(a, 59, 9, type=0, flags=made.RELEASED)
    for tid, lock in (8, a), (9, b), (7, a):
        journal.begin(tid, 1000, stack, futex=lock)
    for tid, lock in (9, a), (8, b):
        journal.holder(lock, 50000, tid, span=2)
    for tid in 8, 9:
        journal.end(tid, 89000, flags=made.UNFINISHED)
    journal.totals(0, 90000, notes=made.THINNED | made.NO_WAKE_UPS | made.LOST_SWITCHES)
    return Path(journal.write("waits")).read_bytes()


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
    outside = [from_outside(binary, "cpu-clock", 10000), from_outside(binary, "cycles", 1)]
    # The length of an input chooses its report, and each comes round within this many.
    outside += [with_waits() + b"\0" * count for count in range(40)]
    sources = [
        (binary, "cpu.prof"),
        ("h",),
        (named.awkward("awkward"),),
        ("cpu-clock",),
        ("waits",),
    ]
    return {
        "journal": [journal, journal + b"\0", (DATA / "version-1.journal").read_bytes(), *outside],
        "gperftools": [
            finished,
            plain,
            Path(
                formats.gperftools_profile("wide", [(3, [1, 2])], [(0, 9, 0, "a")], ">Q")
            ).read_bytes(),
        ],
        "heap": [
            Path("h").read_bytes(),
            *ours,
            JEMALLOC + maps,
            b"# cat h\r\n" + Path("h").read_bytes(),
        ],
        "replies": [b"\x03Hi\nMARK started 7\n12 a.prof/3 MARK fed 0\nb/MARK answer 0\n"],
        "crash-log": [CRASH_LOG + maps],
        "maps": [
            maps + b"0x40000a00\n0x3f700000\nbuild=/a\n1-2 r-xp 0 0:0 1 $build/b\n" + BRIEF_MAP
        ],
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
        "mapped-file": [without(arm[0], "--strip-all"), x86[0]],
        "frame-rules": [without(b, "--strip-all", "--keep-section=.debug_frame") for b in arm]
        + [wide, x86[0]],
        "code": [without(b, how) for b in arm for how in ("--strip-all", "--strip-debug")]
        + [wide, *x86],
    }
