"""The right file every time, and never a name from a wrong one."""
import os
import shutil
import socket
from pathlib import Path

import pytest

from support import build, formats, gperftools
from support.build import binutil
from support.paths import DEBUG, LIBC, ROOT, TOP, TRIPLET, run
from support.report import Stacks, crossprof
from support.symbols import BIAS, functions, profile_of

BOARD_PATH = f"/lib/{TRIPLET}/libdsp-2.28.so"
NO_ID = "-Wl,--build-id=none"


def library(*flags, name="alpha"):
    return build.program(
        "plugin.c",
        "-shared",
        "-fPIC",
        "-fvisibility=hidden",
        f"-DNAME={name}",
        *flags,
        name="lib.so",
    )


def put(source, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, path)
    return Path(path)


def link(target, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).symlink_to(target)


def debug_only(binary, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    binutil("objcopy", "--only-keep-debug", binary, path)
    return path


def record(binary=None, board_path=BOARD_PATH):
    """A profile with one sample, in the library's static function `alpha`."""
    binary = binary or library()
    Path("profiles").mkdir(exist_ok=True)
    journal = formats.Journal()
    journal.module(binary, BIAS, board_path)
    journal.sample(BIAS + functions(binary)["alpha"][0] + 2, thumb=True)
    return journal.write("profiles/cpu.prof")


def leaf(*arguments, **options):
    """The leaf's function and file, and the messages."""
    stacks = Stacks("--lines", "--noinlines", *arguments, "profiles/cpu.prof", root=None, **options)
    name, place = next(iter(stacks.leaves)).rsplit(" ", 1)
    return (name, Path(place.split(":")[0]).name), stacks.messages


def assert_named(*arguments, **options):
    found, messages = leaf(*arguments, **options)
    assert found == ("alpha", "plugin.c") and "libdsp" not in messages.replace("stop in libdsp", "")


@pytest.mark.parametrize(
    "place",
    [
        BOARD_PATH,
        f"/usr{BOARD_PATH}",
        "/lib/libdsp-2.28.so",
        "/libdsp-2.28.so",
        "/lib/libdsp.so.6",
        "/some/where/deep/libdsp.so",
    ],
)
def test_places_in_a_root(place):
    record()
    put(library(), f"root{place}")
    assert_named("--sysroot", "root")


@pytest.mark.parametrize(
    "words",
    [
        "--sysroot=empty --sysroot=root/",
        "--lib-prefix root/opt",
        "--lib_prefix=empty,missing/..,root/opt",
        "--lib-prefix=empty --lib_prefix ./root/../root/opt",
        "--lib-prefix /opt --sysroot root",
        "-sysroot root",
        "--add_lib=root/opt/libdsp-2.28.so",
    ],
)
def test_spellings(words):
    record()
    put(library(), "root/opt/libdsp-2.28.so")
    Path("empty").mkdir()
    assert_named(*words.split())


@pytest.mark.parametrize("variable", ["CROSSPROF_SYSROOT", "PPROF_BINARY_PATH"])
def test_variables(variable):
    record()
    put(library(), "root/libdsp-2.28.so")
    assert_named(env={variable: "/no/such:root"})


@pytest.mark.parametrize(
    "programs, place",
    [
        ("bin/arm-none-linux-gnueabihf-", "arm-none-linux-gnueabihf/libc/lib"),
        ("bin/arm-none-linux-gnueabihf-", "arm-none-linux-gnueabihf/libc/usr/lib"),
        ("bin/arm-none-linux-gnueabihf-", "arm-none-linux-gnueabihf/lib"),
        ("bin/arm-buildroot-linux-gnueabihf-", "arm-buildroot-linux-gnueabihf/sysroot/usr/lib"),
        (
            "sysroots/x86_64-pokysdk-linux/usr/bin/arm-poky-linux-gnueabi/arm-poky-linux-gnueabi-",
            "sysroots/cortexa9t2hf-neon-poky-linux-gnueabi/lib",
        ),
    ],
)
def test_toolchains(programs, place):
    record()
    put(library(), f"tool chain/{place}/libdsp.so.6")
    gcc = put("/bin/false", f"tool chain/{programs}gcc").resolve()
    assert_named(f"--tools=tool chain/{programs}")
    assert_named(f"--tools=objdump:tool chain/{programs}objdump")
    assert_named("--toolchain", Path(programs).name, env={"PATH": gcc.parent})
    assert_named("--sysroot", "tool chain")


def test_debians_cross_folder():
    libc = Path(f"/usr/{TRIPLET}/lib/libc.so.6")
    profile_of(libc, [functions(libc)["qsort_r"][0]], f"/lib/{TRIPLET}/libc.so.6")
    for words in (f"--tools={TRIPLET}-", f"--sysroot=/usr/{TRIPLET}"):
        assert Stacks(words, "points.prof", root=None).leaves == {"qsort_r": 1}


def test_a_program_away_from_its_board_path():
    record(board_path="/usr/bin/app")
    assert_named(put(library(), "build/other name"))


def test_a_recorded_path_on_the_host_is_used_once_verified():
    path = put(library(), "some where/libdsp.so").resolve()
    record(board_path=f"{path} (deleted)")
    assert_named()
    put(library("-O1"), path)
    assert leaf()[0][0].startswith("libdsp.so+0x")


@pytest.mark.parametrize(
    "place",
    [
        "debug/usr/lib/debug/.build-id/{id}.debug",
        "debug/.build-id/{id}.debug",
        f"debug/usr/lib/debug/usr{BOARD_PATH}.debug",
        f"debug/lib/{TRIPLET}/.debug/libdsp-2.28.so",
        f"root/lib/{TRIPLET}/.debug/libdsp-2.28.so",
    ],
)
def test_a_stripped_root_and_a_debug_root(place):
    record()
    Path("debug").mkdir()
    build.stripped(library(), f"root{BOARD_PATH}")
    assert leaf("--sysroot=root")[0] == (
        f"libdsp-2.28.so+{functions(library())['alpha'][0]:#x}",
        "??",
    )
    found = build.build_id(library())
    debug_only(library(), place.format(id=f"{found[:2]}/{found[2:]}"))
    assert_named("--sysroot=root", "--sysroot=debug")
    assert_named("--sysroot=root", "--debug-dir=debug")


def test_a_debug_file_with_no_binary():
    record()
    debug_only(library(), "debug/a/b/libdsp-2.28.so.debug")
    assert_named("--debug-dir=debug")


def test_buildroots_target_and_staging():
    record()
    build.stripped(library(), f"output/target{BOARD_PATH}")
    put(library(), f"output/host/arm-buildroot-linux-gnueabihf/sysroot{BOARD_PATH}")
    link("host/arm-buildroot-linux-gnueabihf/sysroot", "output/staging")
    assert_named("--sysroot=output/target", "--sysroot=output/staging")
    assert_named("--sysroot=output")


def test_a_prelinked_library():
    """As after prelink, the binary lies at other addresses than its debug file says."""
    same_id = "-Wl,--build-id=0x0123456789abcdef"
    moved = library(same_id, "-Wl,-Ttext-segment=0x41000000")
    record(moved)
    build.stripped(moved, f"root{BOARD_PATH}")
    debug_only(library(same_id), "root/usr/lib/debug/.build-id/01/23456789abcdef.debug")
    assert_named("--sysroot=root")
    put(library(same_id), f"before{BOARD_PATH}")
    assert_named("--sysroot=before")


def test_absolute_links_stay_inside_the_root():
    decoy = put(library("-O1"), "outside/libdsp.so").resolve()
    record()
    put(library(), f"root{decoy}")
    link("/usr/lib", "root/lib")
    link(f"/../../..{decoy}", f"root/usr{BOARD_PATH}")
    assert_named("--sysroot=root")


def test_a_hand_made_fake_root():
    record()
    link(put(library(), "outside/real").resolve(), f"fake{BOARD_PATH}")
    assert_named("--lib_prefix=fake")
    put(library("-O1"), "outside/real")
    assert "refused as a mismatch" in leaf("--lib_prefix=fake")[1]


def test_loops_fifos_and_devices_are_passed_over():
    record()
    link("libdsp-2.28.so", f"loop{BOARD_PATH}")
    link("lib", "loop/usr/lib")
    link(".", "loop/self")
    link("/dev/zero", f"device{BOARD_PATH}")
    Path(f"fifo{BOARD_PATH}").parent.mkdir(parents=True)
    os.mkfifo(f"fifo{BOARD_PATH}")
    put(library(), "root/deep/libdsp.so")
    roots = [f"--sysroot={name}" for name in ("loop", "device", "fifo", "root")]
    assert_named(*roots, timeout=20)
    trace = run(
        "strace",
        "-e",
        "trace=openat",
        build.BUILD / "host/bin/crossprof",
        *roots,
        "profiles/cpu.prof",
    ).stderr
    assert (
        "root/deep/libdsp.so" in trace
        and f"fifo{BOARD_PATH}" not in trace
        and f"device{BOARD_PATH}" not in trace
    )


def test_a_missing_library_costs_one_line():
    record()
    (name, _), messages = leaf()
    assert name == f"libdsp-2.28.so+{functions(library())['alpha'][0] + 2:#x}"
    (line,) = [line for line in messages.splitlines() if "libdsp" in line]
    assert (
        line.startswith(f"crossprof: {BOARD_PATH}: not found; 100.0% of samples")
        and "--sysroot" in line
    )


def put_wrong_files():
    put(library(name="omega"), f"rebuilt{BOARD_PATH}")
    put(
        build.program("plugin.c", "-shared", "-fPIC", "-DNAME=alpha", cc=("cc",)),
        f"x86{BOARD_PATH}",
    )


def test_wrong_files_that_come_first():
    record()
    put_wrong_files()
    put(library(), f"right{BOARD_PATH}")
    assert_named("--sysroot=x86", "--sysroot=rebuilt", "--sysroot=right")
    for root, reason in (
        ("rebuilt", "its build id is"),
        ("x86", "and the profile is from 32-bit ARM"),
    ):
        (name, _), messages = leaf("--sysroot", root)
        assert (
            name.startswith("libdsp-2.28.so+0x")
            and f"{root}{BOARD_PATH} was refused" in messages
            and reason in messages
        )


def test_accepting_a_mismatch_is_said():
    record()
    put_wrong_files()
    found, messages = leaf("--sysroot=rebuilt", "--accept-mismatch")
    assert found[0] == "omega" and "names may be wrong" in messages
    assert "where the caller is in doubt; the build that ran would help" in messages
    assert leaf("--sysroot=x86", "--accept-mismatch")[0][0].startswith("libdsp")


def test_no_build_id_and_no_section_headers(board):
    """As on OpenWrt. The agent's fingerprint finds the unstripped build, and refuses another."""
    binary = build.program("shares.c", NO_ID)
    Path("board").mkdir()
    run("llvm-objcopy", "--strip-sections", binary, "board/shares")
    board.profile("board/shares", 0.4)
    stacks = Stacks("cpu.prof")
    assert (
        stacks.whole > 0.9 and "heavy" not in stacks.names and "unverified" not in stacks.messages
    )
    put(binary, "staging/shares")
    assert Stacks("--sysroot=staging", "cpu.prof").count("stage", "heavy") > 10

    shutil.rmtree("board")
    changed = bytearray(binary.read_bytes())
    changed[functions(binary)["light"][0] + 8] ^= 1
    Path("changed").write_bytes(changed)
    stacks = Stacks("./changed", "cpu.prof")
    assert (
        "heavy" not in stacks.names and "its code differs from the code that ran" in stacks.messages
    )


@pytest.mark.parametrize("name", ["libdsp.dbg", "libdsp-2.28.so"], ids=["other name", "own name"])
def test_a_debuglink_is_checked_by_its_crc(name):
    binary = library(NO_ID)
    record(binary)
    right = debug_only(binary, f"kept/{name}")
    binutil("objcopy", f"--add-gnu-debuglink={right}", build.stripped(binary, f"root{BOARD_PATH}"))
    assert leaf("--sysroot=root")[0][1] == "??"
    debug_only(library(NO_ID, name="omega"), f"root/lib/{TRIPLET}/.debug/{name}")
    assert leaf("--sysroot=root")[0][1] == "??"
    put(right, f"root/usr/lib/debug/lib/{TRIPLET}/{name}")
    assert leaf("--sysroot=root")[0] == ("alpha", "plugin.c")


def test_a_stale_binary_for_a_gperftools_profile():
    root = gperftools.ROOT
    binary = build.program("shares.c", "-funwind-tables")
    gperftools.record_on_arm(put(binary, "board/shares"))
    shutil.rmtree("board")
    stale = build.program("shares.c", "-funwind-tables", "-falign-functions=64")
    assert formats.code_mapping(stale, 0) == formats.code_mapping(binary, 0)
    stacks = Stacks(stale, "cpu.prof", root=root)
    assert (
        not {"heavy", "medium", "light", "stage"} & stacks.names
        and "refused as a mismatch" in stacks.messages
    )
    assert Stacks(binary, "cpu.prof", root=root).count("stage", "heavy") > 10


def test_the_cross_toolchains_libc_is_not_the_boards():
    profile_of(LIBC, [functions(LIBC)["qsort_r"][0]], f"/lib/{TRIPLET}/libc.so.6")
    wrong = f"--sysroot=/usr/{TRIPLET}"
    assert "qsort_r" not in Stacks(wrong, "points.prof", root=None).names
    assert (
        "qsort_r"
        in Stacks(wrong, "--sysroot", ROOT, "--sysroot", DEBUG, "points.prof", root=None).names
    )


def test_no_request_unless_the_user_asks():
    record()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        leaf(env={"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"})
        with pytest.raises(BlockingIOError):
            server.accept()
    assert "set DEBUGINFOD_URLS" in crossprof("--debuginfod", "profiles/cpu.prof").stderr


def test_debuginfod():
    """elfutils' server listens on every address, so it gets a network that has only loopback."""
    record()
    build.stripped(library(), "served/libdsp.so")
    debug_only(library(), "served/libdsp.debug")
    script = TOP / "test/support/with-debuginfod"
    command = [
        build.BUILD / "host/bin/crossprof",
        "--debuginfod",
        "--lines",
        "--noinlines",
        "profiles/cpu.prof",
    ]
    result = run("unshare", "--map-root-user", "--net", script, "served", *command)
    assert (
        f" alpha {build.PROGRAMS}/plugin.c:" in result.stdout and "not found" not in result.stderr
    )
