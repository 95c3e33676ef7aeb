"""Reading cores: as gdb does, as people copy them, and with the right files only."""
import gzip
import json
import lzma
import re
import shutil
import struct
import tarfile
from pathlib import Path

import pytest

from support import build, cores
from support.board import Arm64Board, Emulator
from support.paths import DEBUG, PROGRAMS, ROOT, run
from support.report import Stacks, crossprof, tool

SECRET = b"SECRET--" * 4  # Each thread of dies.c has this on its stack.


def line_of(mark):
    lines = (PROGRAMS / "dies.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {mark} */" in line)


def backtrace(*arguments, root=ROOT):
    (found,) = json.loads(
        crossprof("--json", *(("--sysroot", root) if root else ()), *arguments).stdout
    )["backtraces"]
    return found


def names(thread):
    return [frame["name"] for frame in thread["frames"]]


def module_named(name, *arguments):
    modules = json.loads(crossprof("--json", *arguments).stdout)["modules"]
    return next(each for each in modules if Path(each["path"]).name == name)


def x86_program(*flags):
    return build.program("dies.c", *flags, cc=build.X86_GCC)


@pytest.fixture
def small_core():
    """A core of ARM, and the arguments that go before it."""
    binary = build.program("dies.c")
    return cores.core_of(Emulator(), binary, "store"), ("--sysroot", ROOT, binary)


@pytest.mark.kernel_only
@pytest.mark.on_desktop
def test_every_thread_has_the_frames_that_gdb_finds(board):
    """gdb gets all the debug data, and crossprof only the stripped files."""
    binary = build.program("dies.c")
    stripped = build.stripped(binary, "bare/dies")
    core = cores.core_of(board, stripped, "threads")
    ours = cores.our_stacks("--sysroot", board.root, stripped, core)
    truth = cores.gdb_stacks(binary, core, board.root, DEBUG)
    assert len(ours) == 8 and ours.keys() == truth.keys()
    for tid, (pcs, is_whole) in ours.items():
        assert is_whole and pcs == [pc for pc, _ in truth[tid]][: len(pcs)]
        assert len(pcs) >= 4


@pytest.mark.on_kernel
def test_the_thread_that_crashed_comes_first_with_its_lines(board):
    binary = build.program("dies.c")
    found = backtrace(binary, cores.core_of(board, binary, "threads"), root=board.root)
    first, *others = found["threads"]
    assert first["crashed"] and not any(thread["crashed"] for thread in others)
    assert [(each["name"], each["line"], each["inlined"]) for each in first["frames"][:2]] == [
        ("store", line_of("FAULT"), True),
        ("parse", line_of("INLINED"), False),
    ]
    assert found["signal"]["name"] == "SIGSEGV"
    if board.is_kernel:  # qemu 7.2 leaves the address out.
        assert int(found["signal"]["address"], 16) == 8


@pytest.mark.on_kernel
def test_only_the_end_of_a_stack_is_an_overflow(board):
    binary = build.program("dies.c")
    more = ("huge-frame", "thread-overflow", "large-guard-overflow") if board.is_kernel else ()
    for case in ("overflow", "overrun", *more):
        found = backtrace(binary, cores.core_of(board, binary, *case.split()), root=board.root)
        assert found["signal"]["stack_overflow"] == ("overflow" in case or "huge" in case), case


def test_a_stale_link_register_is_named_but_is_no_frame():
    binary = build.program("dies.c", "-fno-stack-protector")
    core = cores.core_of(Emulator(), binary, "smash", "0x41", "64")
    (thread,) = backtrace(binary, core)["threads"]
    assert names(thread) == ["[no code]"] and not thread["whole"]
    assert re.search(r"may be stale, is from a call in victim at \S*dies.c:\d+", thread["reason"])


def test_a_recursion_is_counted_to_its_end():
    binary = build.program("dies.c")
    core = cores.core_of(Emulator(), binary, "overflow")
    frames = backtrace(binary, core)["threads"][0]["frames"]
    # qemu's stack has 8 MiB. Each call takes 8 bytes, and run() has taken 64 KiB.
    depth = next(frame["number"] for frame in frames if frame["name"] == "overflow")
    assert 0 < (8 << 20) - (64 << 10) - 8 * depth < 8192 and frames[-1]["name"] == "_start"


@pytest.mark.kernel_only
def test_both_word_sizes_on_an_arm64_kernel(work):
    with Arm64Board(work, page_size=16384) as board:
        for toolchain in map(build.toolchain, ("aarch64", "armhf")):
            binary = toolchain.program("dies.c")
            for case, caller in (("threads", "worker"), ("handler plain-heap", "interrupted")):
                core = cores.core_of(board, binary, *case.split())
                found = backtrace(binary, core, root=board.root)
                assert all(thread["whole"] for thread in found["threads"])
                assert names(found["threads"][0])[1] == "parse"
                assert caller in names(found["threads"][0])
                assert int(found["signal"]["address"], 16) == 8


def test_gdb_can_have_written_it():
    binary = x86_program()
    found = backtrace(binary, cores.by_gdb(binary, "threads"), root=None)
    assert [thread["whole"] for thread in found["threads"]] == [True] * 8
    assert names(found["threads"][0])[:3] == ["store", "parse", "worker"]
    assert int(found["signal"]["address"], 16) == 8


def test_a_core_of_a_process_that_is_well_is_no_crash():
    steps = ("-ex", "catch syscall exit_group", "-ex", "run", "-ex", "gcore core")
    run("gdb", "-nx", "-batch", "-readnever", *steps, x86_program())
    data = bytearray(Path("core").read_bytes())
    at = data.index(struct.pack("<I", 1) + b"CORE\0") + 12
    data[at + 12] = 19  # SIGSTOP, as after `gcore PID`, which needs more rights than this.
    Path("core").write_bytes(data)
    found = backtrace("core", root=None)
    assert found["cause"] != "signal" and not found["threads"][0]["crashed"]


def test_a_thread_that_has_not_run_yet_is_whole():
    """It has its parent's registers, but for a result of 0 and an empty stack."""
    steps = ("catch syscall clone clone3", "run", "gcore core")
    options = [word for step in steps for word in ("-ex", step)]
    run("gdb", "-nx", "-batch", "-readnever", *options, "--args", x86_program(), "threads")
    data = bytearray(Path("core").read_bytes())
    registers = data.index(struct.pack("<I", 1) + b"CORE\0") + 12 + 112
    (sp,) = struct.unpack_from("<Q", data, registers + 19 * 8)
    struct.pack_into("<Q", data, registers + 19 * 8, sp - 32768)
    for result, is_whole in ((0, True), (1234, False)):
        struct.pack_into("<Q", data, registers + 10 * 8, result)
        Path("core").write_bytes(data)
        ((pcs, found),) = cores.our_stacks("core").values()
        assert (len(pcs), found) == (1, is_whole)


def test_another_build_gives_no_names():
    shutil.copy(x86_program(), "dies")
    core = cores.by_gdb("./dies", "store")
    assert module_named("dies", core)["reason"] == "same build id"
    shutil.copy(x86_program("-O1"), "dies")
    assert module_named("dies", core)["status"] == "mismatched"
    assert not {"parse", "run", "main"} & Stacks(core, root=None).names


def test_with_no_build_id_the_first_page_tells_builds_apart():
    bare = "-Wl,--build-id=none"
    build.stripped(x86_program(bare), "dies")
    core = cores.by_gdb("./dies", "store")
    Path("dies").unlink()
    assert module_named("dies", x86_program(bare), core)["status"] == "unverified"
    assert Stacks(x86_program(bare), core, root=None).count("main", "run", "parse")
    # It has the same pages, and a few bytes more of code.
    other = x86_program(bare, "-falign-functions=32")
    assert module_named("dies", other, core)["status"] == "mismatched"


@pytest.mark.kernel_only
def test_a_core_with_no_headers_of_files_says_that_nothing_is_verified(board):
    binary = build.program("dies.c")
    core = cores.core_of(board, binary, "store", before="echo 3 >/proc/self/coredump_filter; ")
    found = Stacks(binary, core)
    assert found.count("main", "run", "parse") == 1 and found.whole == 1
    assert "unverified" in found.messages


def test_with_no_list_of_files_lld_s_layout_is_found_too():
    """Its code has another address than its offset. A small program would hide a mix-up."""
    flags = ("-fuse-ld=lld", "-w", "-falign-functions=8192")
    binary = build.program("dies.c", *flags, cc=build.CLANG)
    found = Stacks(binary, cores.core_of(Emulator(), binary, "store"))
    assert found.count("main", "run", "parse") == 1 and found.whole == 1


def zstd(data):
    return run("zstd", input=data, text=False).stdout


def in_two_members(data):
    return gzip.compress(data[:5000]) + gzip.compress(data[5000:], 1)


def test_compression_changes_nothing(small_core):
    core, arguments = small_core
    expected = crossprof("--collapsed", *arguments, core)
    # So many zeros are beyond what a profile may expand to.
    data = core.read_bytes() + bytes(64 << 20)
    for packed in (zstd(data), in_two_members(data), lzma.compress(core.read_bytes(), preset=0)):
        Path("packed").write_bytes(packed)
        result = crossprof("--collapsed", *arguments, "packed")
        assert (result.stdout, result.stderr) == (expected.stdout, expected.stderr)
    piped = crossprof("--collapsed", *arguments, "-", input=zstd(data), text=False)
    assert piped.stdout.decode() == expected.stdout


def test_a_cut_core_gives_what_it_has(small_core):
    core, arguments = small_core
    data = core.read_bytes()
    stack = max(cores.segments(data), key=lambda segment: segment.size)
    notes = next(cores.segments(data))
    end = stack.offset + stack.size
    whole = names(backtrace(*arguments[2:], core)["threads"][0])
    depths = []
    for size in (notes.offset + notes.size, end - 32768, end):
        Path("cut").write_bytes(data[:size])
        result = crossprof(*arguments, "cut")
        assert f"cut: the core is cut short, at {size} of {len(data)} bytes" in result.stderr
        (thread,) = backtrace(*arguments[2:], "cut")["threads"]
        assert names(thread) == whole[: len(thread["frames"])]
        assert thread["whole"] or "cut short" in thread["reason"]
        depths.append(len(thread["frames"]))
    assert 2 <= depths[0] <= depths[1] < depths[2] == len(whole)
    Path("cut.gz").write_bytes(gzip.compress(data, 1)[:-200])
    result = crossprof(*arguments, "cut.gz")
    assert "cut.gz: its zlib data is cut short" in result.stderr and "parse" in result.stdout


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda data: data[:40], "cut short inside its headers"),
        (lambda data: data[:200], "cut short inside its headers"),
        (lambda data: data[: next(cores.segments(data)).offset + 50], "before any thread's"),
        (lambda data: data.replace(b"CORE\0", b"JUNK\0"), "has no thread's registers"),
        (lambda data: data.replace(b"\n", b"\r\n"), "line ends were changed"),
        (lambda data: data[:18] + b"\x08" + data[19:], r"32-bit little-endian .*machine 8"),
        (lambda data: b"\x04\x22\x4d\x18" + data, "compressed with lz4"),
    ],
)
def test_a_core_that_cannot_be_read_is_named_with_the_cause(small_core, change, message):
    core, arguments = small_core
    Path("bad").write_bytes(change(core.read_bytes()))
    assert re.search(f"bad: .*{message}", crossprof(*arguments, "bad", status=1).stderr)


def test_a_bundle_has_the_stacks_and_none_of_the_data():
    binary = build.program("dies.c")
    core = cores.core_of(Emulator(), binary, "threads")
    assert SECRET in core.read_bytes()
    Path("app.core.zst").write_bytes(zstd(core.read_bytes()))
    arguments = ("--sysroot", ROOT, binary, "app.core.zst")
    crossprof("bundle", *arguments, "-o", "crash.tar.gz", name="crossprof-sysroot")
    with tarfile.open("crash.tar.gz") as bundle:
        (kept,) = (each for each in bundle if "/profiles/" in each.name and each.isfile())
        assert kept.size < 16384
    assert SECRET[:8] not in gzip.decompress(Path("crash.tar.gz").read_bytes())
    from_bundle = run(tool("crossprof"), "--collapsed", "crash.tar.gz").stdout
    assert from_bundle == crossprof("--collapsed", *arguments).stdout
    assert "libc.so.6" in crossprof("check", *arguments, name="crossprof-sysroot").stdout
    crossprof("fake-root", *arguments, "-o", "root", name="crossprof-sysroot")
    assert Stacks(binary, core, root="root").whole == 1


def test_a_page_that_only_looks_like_the_kernel_s_stays_out_of_a_bundle(small_core):
    core, arguments = small_core
    data = bytearray(core.read_bytes())
    page = next(each for each in cores.segments(data) if each.flags == 5 and each.size)
    stack = max(cores.segments(data), key=lambda segment: segment.size)
    data[page.offset + 1024 : page.offset + 1024 + len(SECRET)] = SECRET
    struct.pack_into("<I", data, stack.offset + stack.size - 8192, page.vaddr + 8)
    core.write_bytes(data)
    crossprof("bundle", *arguments, core, "-o", "crash.tar.gz", name="crossprof-sysroot")
    contents = gzip.decompress(Path("crash.tar.gz").read_bytes())
    assert b"[sigpage]" in contents and SECRET[:8] not in contents


def test_a_compressed_core_beside_another_counts_unless_it_is_a_copy(small_core):
    core, arguments = small_core
    Path("all").mkdir()
    Path("all/core.zst").write_bytes(zstd(core.read_bytes()))
    core.rename("all/core")
    assert Stacks(*arguments[2:], "all").total == 1
    cores.core_of(Emulator(), arguments[2], "abort", to="all/core")
    assert Stacks(*arguments[2:], "all").total == 2
