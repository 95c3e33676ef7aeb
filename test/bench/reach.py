"""Whole stacks with no debug files, on armhf and aarch64, in code that is hard to unwind."""
import itertools
import math
import random
import struct
import wave
from pathlib import Path

from support import build
from support.board import Emulator
from support.paths import AGENT, CACHE, ROOT, TRIPLET
from support.stepper import AARCH64_ROOT, trace_aarch64

from .common import row
from .stacks import RATE, samples, whole

QEMU = {"armhf": ("qemu-arm",), "aarch64": ("qemu-aarch64", "-cpu", "cortex-a53")}
TRIPLETS = {"armhf": TRIPLET, "aarch64": "aarch64-linux-gnu"}
NO_TABLES = ("-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
NODE = """for (let round = 0; round < 6; round++) {
    const rows = Array.from({ length: 3000 }, (_, i) => ({ key: `k${(i * 7919) % 1000}`, i }));
    const text = JSON.stringify(rows.sort((a, b) => a.key.localeCompare(b.key)));
    console.log(JSON.parse(text).length, require("zlib").gzipSync(text).length);
}"""


def library(processor):
    return (AGENT if processor == "armhf" else build.aarch64_agent()) / "board/libprofiler.so"


def record(processor, root, *command, preload=None, env=None):
    env = {**RATE, **(env or {})}
    board = Emulator(root, QEMU[processor])
    board.profile(*command, preload=preload or library(processor), env=env, text=False, timeout=600)
    return samples("--sysroot", root, "cpu.prof")


def record_packaged(processor, packages, program, *arguments):
    root = CACHE / (packages if processor == "armhf" else f"{packages}-arm64")
    # The root has no ld.so.cache, and no links to Debian's alternatives.
    folders = (
        root / "usr/lib" / TRIPLETS[processor] / name for name in ("pulseaudio", "blas", "lapack")
    )
    path = next(
        each for each in (root / "usr/bin" / program, root / "bin" / program) if each.exists()
    )
    env = {
        "LD_LIBRARY_PATH": ":".join(map(str, folders)),
        "TCL_LIBRARY": root / "usr/share/tcltk/tcl8.6",
    }
    return record(processor, root, path, *arguments, env=env)


def cell(found):
    return f"{whole(found)} ({len(found)})"


def packaged_row(label, packages, *command):
    row(label, *(cell(record_packaged(each, packages, *command)) for each in QEMU))


def outside_generated_code(found):
    return [each for each in found if not any(name.startswith("[anon]") for name in each.frames)]


def hard_programs():
    """assembly, big frames and musl, stripped: whole stacks (samples)"""
    row("", *QEMU)
    source = "-y -f lavfi -i testsrc2=s=640x360:d=2".split()
    encoder = "-c:v libx264 -preset veryfast o.mp4".split()
    packaged_row("ffmpeg with x264", "assembly", "ffmpeg", *source, *encoder)
    ciphers = "sha256 sha512 aes-128-cbc ghash rsa2048 ecdsap256".split()
    packaged_row(
        "openssl speed", "assembly", "openssl", "speed", "-seconds", 1, "-bytes", 1024, *ciphers
    )
    node = [record_packaged(each, "assembly", "node", "-e", NODE) for each in QEMU]
    row("node", *map(cell, node))
    row("node, outside generated code", *(cell(outside_generated_code(each)) for each in node))

    binary = build.stripped(build.program("matrices.cc", "-g0"), "board/matrices")
    row("Eigen", cell(record("armhf", ROOT, binary)), "-")
    cells = []
    for processor in QEMU:
        musl, agent = build.musl(processor), build.musl_agent(processor)
        binary = build.program("shapes.c", *NO_TABLES, "-lm", cc=(musl / "gcc",))
        copy = build.stripped(binary, "board/shapes")
        cells.append(cell(record(processor, musl, copy, 4, preload=agent / "board/libprofiler.so")))
    row("shapes.c on musl, with no unwind tables", *cells)


def aarch64_steps():
    """aarch64 C with no unwind tables, single-stepped: wrong/incomplete/steps"""
    row("", "with symbols", "stripped")
    compilers = {"gcc": build.AARCH64, "clang": build.AARCH64_CLANG}
    frames = ("-fno-omit-frame-pointer", "-fomit-frame-pointer")
    for compiler, level, frame in itertools.product(compilers, ("-O0", "-O2", "-Os"), frames):
        binary = build.program("shapes.c", level, frame, *NO_TABLES, "-lm", cc=compilers[compiler])
        trace, cells = trace_aarch64(binary), []
        for copy in (binary, build.stripped(binary, "stripped")):
            wrong, incomplete = trace.check("--sysroot", AARCH64_ROOT, copy)
            wrong += trace.invented("--sysroot", AARCH64_ROOT, copy)
            cells.append(f"{len(wrong)}/{len(incomplete)}/{len(trace.truth)}")
        row(f"{compiler} {level} {frame}", *cells)


def write_inputs():
    chance = random.Random(2)
    words = [f"w{chance.randrange(5000)} {chance.random():.4f}" for _ in range(200000)]
    Path("words").write_text("\n".join(words))
    Path("words.xml").write_text(
        "<a>" + "".join(f'<b c="{w}">{w}</b>' for w in words[:60000]) + "</a>"
    )
    with wave.open("sound.wav", "w") as sound:
        sound.setparams((1, 2, 44100, 0, "NONE", ""))
        levels = [int(9000 * math.sin(i / 17) + chance.gauss(0, 300)) for i in range(900000)]
        sound.writeframes(struct.pack(f"<{len(levels)}h", *levels))
    Path("picture.ppm").write_bytes(b"P6 1600 1200 255\n" + chance.randbytes(1600 * 1200 * 3))
    Path("work.tcl").write_text(
        "foreach line [split [read [open words]] \\n] {dict lappend d {*}$line}\n"
        "puts [llength [lsort [dict keys $d]]]\n"
    )


def other_programs():
    """ten more of Debian's programs, which the unwinder was not developed on: whole (samples)"""
    write_inputs()
    php = 'foreach (file("words") as $l) $a[md5($l)] = preg_replace("/[0-9]/", "x", $l); asort($a);'
    ruby = (
        'p File.readlines("words").first(50000).group_by { |l| l[/\\w+/] }.map(&:inspect).sort.size'
    )
    row("", *QEMU)
    for command in (
        ("brotli", "-c", "-q", 9, "words"),
        ("bzip2", "-c", "words"),
        ("cjpeg", "-progressive", "picture.ppm"),
        ("flac", "-8", "-c", "sound.wav"),
        ("grep", "-c", r"\([0-9]\)\([0-9]\).*\2\1", "words"),
        ("php8.2", "-n", "-d", "pcre.jit=0", "-r", php),
        ("ruby3.1", "--disable-gems", "-e", ruby),
        ("sed", "-E", r"s/([0-9]+) (.*)/\2 \1/", "words"),
        ("tclsh8.6", "work.tcl"),
        ("xmllint", "--format", "words.xml"),
    ):
        packaged_row(command[0], "others", *command)
