"""crossprof-addr2line on the frame lines of crash logs, made from the addresses of a real run."""
import re
import shutil
from collections import namedtuple
from pathlib import Path

import pytest

from support import build, formats
from support.board import Emulator
from support.paths import DEBUG, LIBC, PROGRAMS, ROOT, TRIPLET, run
from support.report import crossprof
from support.symbols import functions

NOTHING = "?? ??:0"
BOARD_LIBC = f"/lib/{TRIPLET}/libc.so.6"
SOURCE = (PROGRAMS / "crash.c").read_text().splitlines()
CALLS = {"report": "backtrace(", "work": "\treport();", "main": "\twork();"}
OWN = [
    f"{name} at crash.c:{next(n for n, line in enumerate(SOURCE, 1) if call in line)}"
    for name, call in CALLS.items()
]
IN_LIBC = "__libc_start_call_main at libc_start_call_main.h"

Frame = namedtuple("Frame", "number pc vaddr path function build_id")


class Crash:
    """The three frames of crash.c, and then one in libc."""

    def __init__(self, *flags):
        self.binary = build.program("crash.c", "-funwind-tables", *flags)
        self.frames = []
        lines = Emulator().run(self.binary).stdout.splitlines()
        for number, (line, name) in enumerate(zip(lines, [*CALLS, None])):
            offset, pc = re.search(r"(?:\(\+(\w+)\))? ?\[(\w+)\]$", line).groups()
            file, path = (self.binary, "/usr/bin/crash") if name else (LIBC, BOARD_LIBC)
            pc, vaddr = int(pc, 16) & ~1, int(offset or pc, 16) & ~1
            self.frames.append(Frame(number, pc, vaddr, path, name, build.build_id(file)))

    def log(self, shape):
        return [shape(frame) for frame in self.frames]

    def mappings(self):
        for frame, file in ((self.frames[0], self.binary), (self.frames[3], LIBC)):
            yield (*formats.code_mapping(file, frame.pc - frame.vaddr), frame.path)


@pytest.fixture(scope="module")
def pie():
    return Crash()


@pytest.fixture(scope="module")
def fixed():
    return Crash("-no-pie")


def ask(binary, lines, *flags, **options):
    """The answer to each line, with no line number for libc, and the messages."""
    text = lines if isinstance(lines, str) else "".join(f"{line}\n" for line in lines)
    roots = ["--sysroot", ROOT, "--sysroot", DEBUG]
    result = crossprof(
        "-fps", "-e", binary, *roots, *flags, name="crossprof-addr2line", input=text, **options
    )
    return re.sub(r"(\.h):\d+.*", r"\1", result.stdout).splitlines(), result.stderr


def android(f, middle="", tail=""):
    return f"      #{f.number:02} pc {f.vaddr - 2:08x}{middle}  {f.path}{tail}"


def systemd(f, start=0):
    offset = f.vaddr - (start if f.function else 0)
    return f"#{f.number + 1:<2} 0x{f.pc:016x} n/a ({Path(f.path).name} + {offset:#x})"


def glog(f):
    return f"    @ {f.pc:#10x} {f.function or '(unknown)'}"


def gdb(f):
    return f"#{f.number + 1:<2} {f.pc:#010x} in ?? ()" + ("" if f.function else f" from {f.path}")


WITH_OFFSETS = {
    "tombstone": lambda f: android(f, tail=f" (f(int, char)+12) (BuildId: {f.build_id})"),
    "logcat": lambda f: "12-26 19:27:20.123  412  412 F DEBUG   : " + android(f),
    "brief logcat": lambda f: "I/DEBUG   (  412): " + android(f, " (offset 0x1000)", " (f+2)"),
    "apk": lambda f: android(
        f._replace(path=f"/a/base.apk!{Path(f.path).name}"), "", " (offset 0x1000)"
    ),
    "systemd": lambda f: " " * 16 + systemd(f),
    "numbered glibc": lambda f: f"#{f.number} {f.pc:#x} {f.path}(+{f.vaddr:#x})[{f.pc:#x}]",
    "journal": lambda f: "Dec 26 19:27:20 board systemd-coredump[412]: " + systemd(f),
    "sanitizer": lambda f: f"    #{f.number} {f.pc:#x} in f(int) ({f.path}+{f.vaddr - 1:#x})"
    f" (BuildId: {f.build_id})",
    "glibc": lambda f: f"2026-12-26T19:27:20 crash[412]: {f.path}(+{f.vaddr:#x}) [{f.pc:#x}]",
}
RUN_TIME = {
    "glog": glog,
    "glog in syslog": lambda f: f"Dec 26 19:27:20 board crash[412]: @ {f.pc:#x} (unknown)",
    "glog check": lambda f: f"    @ {f.pc | 1:#10x}  (unknown)",
    "abseil": lambda f: f"[handler.cc : 345] RAW:     @ {f.pc:#10x}  {16:9}  (unknown)",
    "gdb": gdb,
    "gdb with symbols": lambda f: f"#{f.number + 1}  {f.pc:#010x} in {f.function or 'f'} "
    '(s=0x10 "(a+0x1) from /b") at x.c:1',
    "old systemd": lambda f: f"#{f.number + 1}  0x{f.pc:016x} n/a ({Path(f.path).name})",
    "glibc": lambda f: f"{f.path}[{f.pc:#x}]",
}


def test_frames_with_an_offset_in_their_file(pie):
    lines = [line for shape in WITH_OFFSETS.values() for line in pie.log(shape)]
    assert ask(pie.binary, lines) == ([*OWN, IN_LIBC] * len(WITH_OFFSETS), "")


def test_systemd_counts_from_the_start_of_a_fixed_program(fixed):
    start = formats.segments(fixed.binary)[0].vaddr
    assert start and ask(fixed.binary, fixed.log(lambda f: systemd(f, start)))[0] == [*OWN, IN_LIBC]


def test_run_time_addresses_in_a_fixed_program(fixed):
    lines = [line for shape in RUN_TIME.values() for line in fixed.log(shape)]
    answers, messages = ask(fixed.binary, lines)
    assert answers == [*OWN, NOTHING] * len(RUN_TIME) and "/proc/PID/maps" in messages


def test_a_run_time_address_is_never_taken_for_a_link_time_one(pie):
    """Each address would be inside a function, were it one."""
    frames = [frame._replace(pc=frame.vaddr, function=None) for frame in pie.frames[:3]]
    lines = [shape(frame) for shape in RUN_TIME.values() for frame in frames]
    lines += [f"[ 4.9] PC is at {frames[0].pc:#x}", f"[{frames[0].pc:#x}]"]
    assert ask(pie.binary, lines)[0] == [NOTHING] * len(lines)


MAPS = {
    "proc": "{0:08x}-{1:08x} r-xp {2:08x} b3:02 77   {3}",
    "syslog": "Dec 26 19:27:20 board crash[412]: {0:08x}-{1:08x} r-xp {2:08x} b3:02 77   {3}",
    "gdb": "\t{0:#x} {1:#x} {size:#10x} {2:#10x}  r-xp   {3}",
    "old gdb": "\t{0:#x} {1:#x} {size:#10x} {2:#10x} {3}",
}


def rows(crash, form="proc"):
    return [MAPS[form].format(*each, size=each[1] - each[0]) for each in crash.mappings()]


@pytest.mark.parametrize("form", MAPS)
def test_a_memory_map_in_the_log_places_the_frames(pie, form):
    frames, maps = pie.log(gdb), rows(pie, form)
    log = maps + frames if form == "proc" else frames + maps
    answers, messages = ask(pie.binary, log)
    assert [answers[log.index(line)] for line in frames] == [*OWN, IN_LIBC] and not messages


def test_gdbs_list_of_libraries_places_theirs(pie):
    start, size = re.search(
        r"\.text +\S+ +(\w+) \w+ (\w+)", run("readelf", "-SW", LIBC).stdout
    ).groups()
    start = pie.frames[3].pc - pie.frames[3].vaddr + int(start, 16)
    row = f"{start:#x}  {start + int(size, 16):#x}  Yes (*)     target:{BOARD_LIBC}"
    assert ask(pie.binary, [gdb(pie.frames[3]), row])[0] == [IN_LIBC, NOTHING]


def test_a_map_that_does_not_fit_names_nothing(pie):
    wrong = MAPS["proc"].format(0x10000000, 0x10100000, 0, BOARD_LIBC)
    start = 0x10000000 + functions(LIBC)["qsort"][0]
    frames = [gdb(pie.frames[3]._replace(number=at, pc=start + 2 * at)) for at in range(3)]
    answers, messages = ask(pie.binary, [wrong, *frames])
    assert answers == [NOTHING] * 4 and "memory map does not fit" in messages


def test_a_map_serves_only_its_own_crash(pie):
    crash = ["Program received signal SIGSEGV, Segmentation fault.", gdb(pie.frames[3])]
    answers, _ = ask(pie.binary, [rows(pie)[1], *crash, *crash])
    assert answers == [NOTHING, NOTHING, IN_LIBC, NOTHING, NOTHING]


def test_one_named_frame_places_the_rest_of_its_backtrace_only(pie):
    unnamed = [glog(frame._replace(function=None)) for frame in pie.frames]
    named = [*unnamed[:2], glog(pie.frames[2]), unnamed[3]]
    misnamed = [glog(frame._replace(function="_start")) for frame in pie.frames]
    answers, _ = ask(pie.binary, [*named, "***", *unnamed, "***", *misnamed])
    assert answers == [*OWN] + [NOTHING] * 11


def test_the_interrupted_pc_is_not_moved_back(fixed):
    """It follows a call here, and is on the line after it."""
    frame = fixed.frames[1]
    exact = ask(fixed.binary, [f"{frame.pc:x}"])[0][0]
    assert exact != OWN[1]
    log = {
        f"#0  {frame.pc:#010x} in ?? ()": exact,
        "#1  <signal handler called>": NOTHING,
        f"#2  {frame.pc:#010x} in work ()": exact,
        f"#3  {frame.pc:#x} in work ()": OWN[1],
        f"PC: @ {frame.pc:#10x} work": exact,
        glog(frame): exact,
    }
    assert ask(fixed.binary, log)[0] == list(log.values())


def test_the_kernels_registers_count_only_for_its_program(fixed):
    pc, lr = fixed.frames[0].pc - 4, fixed.frames[1].pc | 1

    def log(command):
        return [
            f"[   44.927678] CPU: 0 PID: 159 Comm: {command} Not tainted 6.1.0-59-armmp #1  Debian",
            f"[   44.928040] PC is at {pc:#x}",
            f"[   44.928506] LR is at {lr:#x}",
            f"[   44.928527] pc : [<{pc:08x}>]    lr : [<{lr:08x}>]    psr: 200a0030",
            f"[   44.928550] sp : bec7ccf8  ip : {pc:08x}  fp : {pc:08x}",
        ]

    answers, messages = ask(fixed.binary, log("crash") + log("other"))
    assert answers == [NOTHING, OWN[0], OWN[1], OWN[0]] + [NOTHING] * 6
    assert "a thread called other" in messages


def test_another_files_frame_gets_no_name(pie, fixed):
    for crash in (pie, fixed):
        foreign = [
            frame._replace(path="/lib/libother.so", build_id="ab" * 20) for frame in crash.frames
        ]
        shapes = [*WITH_OFFSETS.values(), RUN_TIME["old systemd"], RUN_TIME["glibc"]]
        lines = [shape(frame) for shape in shapes for frame in foreign[:3]]
        lines += [gdb(frame._replace(function=None)) for frame in foreign[:3]]
        for path in ("<unknown>", "<anonymous:b6f00000>", "[vdso]"):
            lines.append(android(foreign[0]._replace(path=path)))
        lines.append(systemd(foreign[0]).replace("libother.so", "n/a"))
        answers, messages = ask(crash.binary, lines)
        assert answers == [NOTHING] * len(lines) and "libother.so: not found" in messages


def test_a_build_id_refuses_another_build_and_finds_a_renamed_file(pie, fixed):
    lines = pie.log(WITH_OFFSETS["tombstone"])[:3]
    modules = [f"Module crash with build-id {pie.frames[0].build_id}", systemd(pie.frames[0])]
    answers, messages = ask(fixed.binary, lines + modules)
    assert answers == [NOTHING] * 5 and "is another build" in messages
    assert ask(shutil.copy(pie.binary, "unstripped"), lines + modules)[0] == [*OWN, NOTHING, OWN[0]]


def test_a_bare_name_finds_the_library_for_the_programs_processor(pie):
    for folder, file in (
        ("a", run("cc", "-print-file-name=libc.so.6").stdout.strip()),
        ("b", LIBC),
    ):
        Path(folder).mkdir()
        shutil.copy(file, folder)
    line = systemd(pie.frames[3]._replace(vaddr=functions(LIBC)["qsort"][0] + 2))
    flags = ["-f", "--lib-prefix=a", "--lib-prefix=b", line]
    assert crossprof("-e", pie.binary, *flags, name="crossprof-addr2line").stdout.startswith(
        "qsort\n"
    )
    assert "several processors" in crossprof(*flags, name="crossprof-addr2line", status=1).stderr


def test_a_line_that_is_no_frame(fixed):
    at = functions(fixed.binary)["work"][0] + 2
    lines = [
        f"{at:x}-12-26T19:27:20 board app[412]: backtrace follows",
        f"{at:x}/12/26 caught signal 11",
        f"{at:x}  412 I app: started",
        f"{at:x}.123: tick",
        f"{at:#x} bytes were written",
        f"{at:08x}-{at + 4096:08x} r-xp 00000000 00:00 0",
        "Dec 26 19:27:20 board app[412]: entering main",
        "error: work+0x2",
        "work+0x2 failed",
        f"wrote a block @ {at:#x}",
        f"*** SIGSEGV (@{at:#x}) received by PID 1",
        f"fault address: [{at:#x}]",
        f"signal 11 (SIGSEGV), code 1, fault addr {at:#x}",
        f"    r0 {at:08x}  lr {at:08x}  pc {at:08x}",
        f"         #00  beb0c9a8  {at:08x}  /usr/bin/crash",
        f"job #3 {at:x} done",
        "",
    ]
    assert ask(fixed.binary, lines) == ([NOTHING] * len(lines), "")


def test_lists_of_addresses_read_as_in_gnu_addr2line(pie):
    at = functions(pie.binary)["work"][0]
    lines = [f" {at:x} ", f"{at:#X},", f"{at:x}:", f"{at:#x} # why", f"{at:08x} T work", "work + 2"]
    lines += ["work", ",", ""]
    text = "".join(f"{line}\n" for line in lines)
    ours = crossprof("-afp", "-e", pie.binary, name="crossprof-addr2line", input=text).stdout
    assert ours == run(f"{TRIPLET}-addr2line", "-afp", "-e", pie.binary, input=text).stdout
    rows = [f"crash+{at:#x}", f"  12  3.0%  3.0%   12  3.0% crash+{at:#x}"]
    rows += [f"crash+{at:#x}@{mark}" for mark in (pie.frames[0].build_id[:8], "0123abcd")]
    assert [answer.split()[0] for answer in ask(pie.binary, rows)[0]] == ["work"] * 3 + ["??"]


def test_a_log_as_people_save_it(pie):
    lines = [
        line for name in ("logcat", "systemd", "glibc") for line in pie.log(WITH_OFFSETS[name])
    ]
    coloured = [re.sub(r"(0x\w+|/\S+\w)", "\x1b[1;34m\\1\x1b[m\x1b(B", line) for line in lines]
    texts = [
        "\ufeff" + "".join(f"{line} \t\r\n" for line in lines),
        "".join(f"\x1b]0;title\x07\x1b[K{line}\x1b[0m\r\r\n" for line in coloured),
        "".join(f"\r\0{line}\n" for line in lines),
        "\r".join(lines),
    ]
    for text in texts:
        assert ask(pie.binary, text) == ([*OWN, IN_LIBC] * 3, "")
    wide = "\n".join(lines).encode("utf-16").decode(errors="surrogateescape")
    answers, messages = ask(pie.binary, wide, status=1)
    assert not answers and "standard input: this is text in UTF-16" in messages
