"""Boards other than the usual one: other options, a 64-bit kernel, larger pages and BTI."""
import re
import signal
from pathlib import Path

import pytest

from support import build, heap
from support.board import VirtualBoard
from support.heap_figures import check_family
from support.paths import AGENT, run
from support.report import Stacks, near
from heap.test_leaks import LOST, check as check_leaks
from agent.test_linking import check_shares
from agent.test_stack_use import check as check_stack_use
from outside.test_backtraces import check_both_word_sizes as check_backtraces
from outside.test_crash_files import check_both_word_sizes as check_crash_files
from outside.test_deadlocks import check_aarch64 as check_deadlocks
from outside.test_ptrace import check_both_word_sizes as check_ptrace
from outside.two_sizes import check_both_word_sizes

kernel_only = pytest.mark.kernel_only
MARKS = "AArch64 feature: BTI, PAC"


@kernel_only
def test_a_further_board_takes_options(work):
    options = {"kernel_options": "highres=off", "machine": "highmem=off", "devices": ("edu",)}
    with VirtualBoard(work, name="options", cores=1, **options) as board:
        assert "highres=off" in board.run("cat", "/proc/cmdline").stdout
        assert board.run("nproc").stdout == "1\n"
        assert "0x11e8" in board.run("sh", "-c", "cat /sys/bus/pci/devices/*/device").stdout


@kernel_only
@pytest.mark.parametrize(
    "action, calls, status",
    [
        ("kill", "@privileged", 0),
        ("kill", "@privileged,@resources", 128 + signal.SIGSYS),
        ("enosys", "ptrace,setpriority", 1),
        ("enosys", "97", 1),
        ("kill", "no_such_call", 2),
    ],
)
def test_the_deny_list_binds(board, action, calls, status):
    """On armhf, setpriority is call 97."""
    result = board.run(build.deny(), action, calls, "sh", "-c", "renice 1 $$", check=False)
    assert result.returncode == status and ("not implemented" in result.stderr) == (status == 1)


@pytest.mark.parametrize("name", ["libprofiler.so", "libheapprofiler.so", "crossprof-agent"])
def test_files_are_aligned_for_large_pages_with_no_padding(name):
    headers = run("readelf", "-lW", AGENT / "board" / name).stdout
    rows = (line.split() for line in headers.splitlines() if line.startswith("  LOAD"))
    code, data = ([int(row[i], 16) for i in (1, 4, -1)] for row in rows)
    assert code[2] == data[2] == 65536
    assert data[0] - (code[0] + code[1]) < 64


@pytest.mark.parametrize("archive, script", [("cpu", "profiler"), ("heap", "heapprofiler")])
def test_the_aarch64_archives_keep_the_marks(archive, script):
    """The link leaves out the toolchain's own files, which may have no marks."""
    aarch64 = build.toolchain("aarch64")
    lib = aarch64.agent / "lib"
    assert MARKS in run("readelf", "-n", lib / f"libcrossprof-{archive}.a").stdout
    binary = aarch64.program("shares.c", "-shared", "-fPIC", "-nostdlib", f"-L{lib}", f"-l{script}")
    assert "ProfilerStart" in run("readelf", "-sW", binary).stdout
    assert MARKS in run("readelf", "-n", binary).stdout


def test_the_return_from_a_signal_has_no_landing_pad():
    library = build.toolchain("aarch64").agent / "debug/libprofiler.so"
    code = run("aarch64-linux-gnu-objdump", "--disassemble=signals_return", library).stdout
    assert re.findall(r"^ +\w+:\t\w+ \t(\w+)", code, re.M) == ["mov", "svc"]


@kernel_only
def test_the_page_size(arm64_board, toolchain):
    """The loader shows what the kernel has told it."""
    result = arm64_board.run(toolchain.program("shares.c"), 0, env={"LD_SHOW_AUXV": 1})
    assert int(re.search(r"AT_PAGESZ: +(\d+)", result.stdout)[1]) == arm64_board.page_size


@kernel_only
def test_cpu_preloaded(arm64_board, toolchain):
    check_shares(arm64_board, toolchain.program("shares.c"), toolchain.cpu_library)


@kernel_only
def test_cpu_static(arm64_board, toolchain):
    binary = toolchain.program("shares.c", "-static", *build.linked(toolchain.agent))
    check_shares(arm64_board, binary)


@kernel_only
def test_cpu_threads(arm64_board, toolchain):
    binary = toolchain.program("threads.c", *build.linked(toolchain.agent))
    result = arm64_board.run(binary, "equal", "cpu.prof", 4, 0.5)
    used = float(re.search(r"used\t(.*)", result.stdout)[1])
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=arm64_board.root)
    assert 0.75 < stacks.total / 100 / used < 1.1 and stacks.whole > 0.95
    for name in ("first", "second", "third", "fourth"):
        assert near(stacks.share("worker", name), 0.25, stacks.total)


@kernel_only
def test_cpu_through_the_launcher(arm64_board, toolchain):
    binary = toolchain.program("shares.c")
    copy = build.stripped(binary, "board/shares")
    arm64_board.run(toolchain.launcher, "-o", "cpu.prof", "--frequency=250", "--", copy, 0.8)
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=arm64_board.root)
    chain = stacks.count("main", "pipeline", "stage")
    assert 170 < chain <= stacks.total < 300 and stacks.whole > 0.95
    for name, share in {"heavy": 0.6, "medium": 0.3, "light": 0.1}.items():
        assert near(stacks.count("main", "pipeline", "stage", name) / chain, share, chain)


@kernel_only
def test_cpu_in_the_vdso(arm64_board, toolchain):
    """The arm64 kernel's vdso has no frame tables."""
    binary = toolchain.program("stacks.c")
    env = {"CPUPROFILE_FREQUENCY": 250}
    arm64_board.profile(binary, "clock_loop", preload=toolchain.cpu_library, env=env)
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=arm64_board.root)
    assert stacks.count("main", "clock_loop") > 120 and stacks.whole > 0.95, stacks.messages


@kernel_only
def test_the_whole_board_from_outside(arm64_board, toolchain):
    check_both_word_sizes(arm64_board, toolchain.launcher)


@kernel_only
def test_stack_use(arm64_board):
    aarch64 = build.toolchain("aarch64")
    check_stack_use(arm64_board, aarch64.program("stack_depths.c"), preload=aarch64.cpu_library)


@kernel_only
def test_crash_files(arm64_board):
    check_crash_files(arm64_board)


@kernel_only
def test_backtraces(arm64_board):
    check_backtraces(arm64_board)
    if arm64_board.page_size == 4096:
        check_deadlocks(arm64_board)


@kernel_only
def test_without_perf_events(arm64_board):
    check_ptrace(arm64_board)


@kernel_only
def test_heap(arm64_board, toolchain):
    binary = toolchain.program("heap.c", "-fno-builtin")
    assert check_family(arm64_board, binary, toolchain.heap_library)[3].whole == 1


@kernel_only
def test_no_leaks(arm64_board, toolchain):
    binary = toolchain.program("leaks.c")
    result = check_leaks(arm64_board, binary, "clean", preload=toolchain.heap_library)
    assert (result.returncode, result.stdout) == (5, "destructed\n"), result.stderr
    assert "No leaks found" in result.stderr and not heap.dumps()


@kernel_only
def test_leaks(arm64_board, toolchain):
    binary = toolchain.program("leaks.c")
    # A node holds a pointer, so its size depends on the processor.
    node = 48 if toolchain.name == "aarch64" else 40
    lost = {**LOST, "lose_list": 24 + 5 * node, "lose_ring": 3 * node}
    # Now and then, one of libc's random words happens to point into a lost block.
    for _ in range(3):
        result = check_leaks(arm64_board, binary, "leaky", preload=toolchain.heap_library)
        assert (result.returncode, result.stdout) == (1, "destructed\n"), result.stderr
        found = heap.stacks(binary, Path(result.stderr.split()[-1]).name, root=arm64_board.root)
        if found.total >= sum(lost.values()):
            break
    assert {name: found.count(name) for name in lost} == lost
    assert found.total == sum(lost.values()) and found.whole == 1


def check_bti_is_enforced(board, shares, preload):
    """The kernel shows `bt` among the flags of a mapping that it guards."""
    marked = preload or shares
    script = """
        LD_PRELOAD=$2 "$1" 60 &
        until grep -q "r-xp .*/$3$" /proc/$!/maps; do usleep 50000; done
        sleep 1
        cat /proc/$!/smaps
        kill $!
    """
    maps = board.run("sh", "-c", script, "sh", shares, preload or "", marked.name).stdout
    code = rf" r-xp [^\n]*/{re.escape(marked.name)}\n.*?VmFlags:([^\n]*)"
    assert "bt" in re.search(code, maps, re.S)[1].split()


@kernel_only
@pytest.mark.parametrize("how", ["linked", "static", "preloaded"])
def test_with_bti_enforced(arm64_board, how):
    """One indirect branch to a place with no landing pad would kill the program."""
    aarch64 = build.toolchain("aarch64")
    flags = [build.marked_runtime(static=how == "static"), *["-static"] * (how == "static")]
    if how == "preloaded":
        variables = ("CROSS_COMPILE=aarch64-linux-gnu-", f"LDFLAGS={flags[0]}")
        files = build.other_agent("aarch64-marked", *variables) / "board"
        preloads, links = (files / "libprofiler.so", files / "libheapprofiler.so"), ((), ())
    else:
        preloads, links = (None, None), (build.linked(aarch64.agent), heap.linked(aarch64.agent))
    shares = aarch64.program("shares.c", *flags, *links[0])
    family = aarch64.program("heap.c", "-fno-builtin", *flags, *links[1])
    for file in (shares, family, *filter(None, preloads)):
        assert MARKS in run("readelf", "-n", file).stdout
    check_bti_is_enforced(arm64_board, shares, preloads[0])
    check_shares(arm64_board, shares, preloads[0])
    check_family(arm64_board, family, preloads[1])
