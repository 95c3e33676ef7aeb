"""A program with known shares, however the agent gets into it and wherever it runs."""
import re
import shutil

import pytest

from support import build, gperftools
from support.board import Emulator
from support.build import AARCH64, ARMEL, CLANG
from support.paths import AGENT, IS_DESKTOP, PRELOAD, ROOT, run
from support.report import Stacks, near

API = """ProfilerStart ProfilerStartWithOptions ProfilerStop ProfilerFlush ProfilerEnable
ProfilerDisable ProfilingIsEnabledForAllThreads ProfilerRegisterThread ProfilerGetCurrentState
ProfilerGetStackTrace ProfilerGetCurrentState64""".split()


def check_shares(board, binary, preload=None):
    """Runs a stripped copy, as a board would."""
    copy = build.stripped(binary, "board/shares")
    result = board.profile(copy, 0.8, preload=preload, env={"CPUPROFILE_FREQUENCY": 250})
    assert result.stdout == "done\n"
    assert re.fullmatch(r"PROFILE: interrupts/evictions/bytes = \d+/0/\d+\n", result.stderr)
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=board.root)
    assert 170 < stacks.total < 300
    chain = stacks.count("main", "pipeline", "stage")
    assert chain > 170 and stacks.whole > 0.95
    for name, share in {"heavy": 0.6, "medium": 0.3, "light": 0.1}.items():
        assert near(stacks.count("main", "pipeline", "stage", name) / chain, share, chain)


@pytest.mark.on_kernel
def test_preloaded(board):
    check_shares(board, build.program("shares.c"), PRELOAD)


@pytest.mark.on_kernel
@pytest.mark.parametrize("flags", ["-Wl,--as-needed,--gc-sections", "-static -Wl,--gc-sections"])
def test_linked_with_no_call(board, flags):
    binary = build.program("shares.c", *flags.split(), *build.linked())
    assert "libprofiler" not in run("readelf", "-d", binary).stdout
    check_shares(board, binary)


@pytest.mark.parametrize("static", [(), ("-static",)], ids=["dynamic", "static"])
@pytest.mark.parametrize("library", ["-lprofiler", "-lheapprofiler"])
def test_a_program_that_declares_the_functions_weak_gets_the_agent(board, library, static):
    binary = build.program("weak.c", *static, f"-L{AGENT}/lib", library)
    assert board.run(binary).stdout == f"{library}\n"


@pytest.mark.parametrize("flags", ["-fuse-ld=gold", "-flto -static", "-no-pie -Wl,--build-id=none"])
def test_other_links(board, flags):
    check_shares(board, build.program("shares.c", *flags.split(), *build.linked(), "-lprofiler"))


def test_lld_by_the_full_path(board):
    check_shares(
        board, build.program("shares.c", "-fuse-ld=lld", AGENT / "lib/libprofiler.a", cc=CLANG)
    )


def test_program_that_was_linked_with_gperftools(board):
    binary = build.program("api.c", gperftools.LIBRARY, "-Wl,--allow-shlib-undefined")
    board.run(binary, "start_and_stop", "cpu.prof", env={"LD_LIBRARY_PATH": AGENT / "board"})
    stacks = Stacks(binary, "cpu.prof")
    assert stacks.share("main", "start_and_stop", "during") > 0.8


def test_linked_and_preloaded_at_once(board):
    binary = build.program("shares.c", *build.linked())
    board.profile(binary, 0.4)
    assert Stacks(binary, "cpu.prof").count("main", "pipeline") > 20


@pytest.mark.on_kernel
@pytest.mark.parametrize("how", ["preloaded", "linked", "static"])
@pytest.mark.arm_only
def test_musl(board, how):
    musl, agent = build.musl(), build.musl_agent()
    flags = {
        "preloaded": [],
        "linked": build.linked(agent),
        "static": ["-static", *build.linked(agent)],
    }
    binary = build.program("shares.c", *flags[how], cc=(musl / "gcc",))
    runner = Emulator(musl)
    if board.is_kernel:
        runner.run = board.run
    check_shares(runner, binary, agent / "board/libprofiler.so" if how == "preloaded" else None)


@pytest.mark.parametrize("static", [False, True])
def test_aarch64_with_pointer_authentication(static):
    agent = build.aarch64_agent()
    flags = ["-static", *build.linked(agent)] if static else []
    binary = build.program("shares.c", "-mbranch-protection=standard", *flags, cc=AARCH64)
    assert "paciasp" in build.binutil("objdump", "-d", binary, triplet="aarch64-linux-gnu")
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64", "-cpu", "max,pauth-impdef=on"))
    check_shares(board, binary, None if static else agent / "board/libprofiler.so")


@pytest.mark.heavy
def test_armel_on_an_arm926():
    board = Emulator("/usr/arm-linux-gnueabi", ("qemu-arm", "-cpu", "arm926"))
    check_shares(
        board, build.program("shares.c", cc=ARMEL), build.armel_agent() / "board/libprofiler.so"
    )


@pytest.mark.heavy
@pytest.mark.parametrize("how", ["clang", pytest.param("time64", marks=pytest.mark.arm_only)])
def test_agent_built_otherwise(board, how):
    time64 = "CFLAGS=-D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64 -Os -marm"
    agent = build.clang_agent() if how == "clang" else build.other_agent(how, time64)
    check_shares(board, build.program("shares.c"), agent / "board/libprofiler.so")


@pytest.mark.versions
def test_glibc_2_17_with_a_separate_libpthread():
    root, flags = build.old_glibc()
    agent = build.aarch64_agent() / "board/libprofiler.so"
    board = Emulator(root, ("qemu-aarch64",))
    check_shares(board, build.program("shares.c", *flags, cc=AARCH64), agent)
    threads = build.program("threads.c", *flags, agent, cc=AARCH64)
    board.run(threads, "equal", "threads.prof", 4, 0.4, env={"LD_LIBRARY_PATH": agent.parent})
    stacks = Stacks(threads, "threads.prof", root=root)
    assert all(stacks.count("worker", name) > 20 for name in ("first", "second", "third", "fourth"))


@pytest.mark.on_desktop
def test_preload_library_asks_little_of_the_board():
    listing = run("readelf", "-dVW", "--dyn-syms", PRELOAD).stdout
    assert re.findall(r"NEEDED.*\[(.*)\]", listing) == ["libc.so.6"]
    assert "Library soname: [libprofiler.so.0]" in listing
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 17
    assert PRELOAD.stat().st_size <= (88 if IS_DESKTOP else 56) * 1024
    assert not list((AGENT / "lib").glob("*.so*"))


def test_only_the_interface_is_global_and_libc_is_barely_used():
    """What the agent cannot call, its signal handler cannot call."""
    listing = build.binutil("nm", "-g", AGENT / "lib/libcrossprof-cpu.a")
    assert sorted(re.findall(r" [A-TV-Z] (\w+)", listing)) == sorted(API)
    imports = set(re.findall(r" U (\w+)", listing)) - {"_GLOBAL_OFFSET_TABLE_"}
    assert imports == {
        "__errno_location",
        "environ",
        "getauxval",
        "pthread_atfork",
        "pthread_self",
    }


def test_one_copied_file_is_enough(board):
    shutil.copy(PRELOAD, "agent.so")
    script = "while os.clock() < 0.5 do for _ = 1, 1e6 do end end"
    board.profile(ROOT / "usr/bin/lua5.4", "-e", script, preload="./agent.so")
    assert Stacks("cpu.prof").count("lua_pcallk") > 10
