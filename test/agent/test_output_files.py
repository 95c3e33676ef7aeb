"""The agents' files harm nothing of the user's, and a failure is given its true cause."""
import re
from collections import Counter
from pathlib import Path

import pytest

from support import build, formats, heap
from support.modes import CPU, HEAP, MODES, exit_delay, with_mode
from support.paths import run
from support.report import Stacks

on_kernel, kernel_only = pytest.mark.on_kernel, pytest.mark.kernel_only


def files():
    return build.program("files.c", "-fno-builtin")


def in_shell(board, script, env, *command):
    return board.run("sh", "-c", script, "sh", *with_mode(env, files(), *command))


@kernel_only
def test_dev_null_gets_no_siblings(board):
    env = {**MODES["both"], "CPUPROFILE": "/dev/null", "HEAPPROFILE": "/dev/null"}
    result = in_shell(board, '"$@"; ls /dev/null*', env, "with_child")
    assert result.stdout == "worked\nworked\n/dev/null\n" and "crossprof:" not in result.stderr


@kernel_only
@pytest.mark.parametrize("before", ["", "earlier\n"])
@pytest.mark.on_desktop
def test_a_log_behind_dev_stdout_is_kept(board, before):
    kept = board.scratch / "log"
    script = f"printf '{before}' >{kept}; \"$@\" >>{kept}; cp {kept} log"
    in_shell(board, script, {**CPU, "CPUPROFILE": "/proc/self/fd/1"}, "with_child")
    log = Path("log").read_bytes()
    assert log.startswith(before.encode() + formats.MAGIC) and log.count(b"worked\n") == 2


@kernel_only
@pytest.mark.on_desktop
def test_a_descriptor_of_its_own_gets_a_finished_file(board):
    env = {**CPU, "CPUPROFILE": "/proc/self/fd/7"}
    own = board.scratch / "own"
    in_shell(board, f'"$@" 7>{own}; cp {own} cpu.prof', env, "timed_exit", 0.3)
    assert Path("cpu.prof").read_bytes()[0] == 0 and Stacks(files(), "cpu.prof").count("work") > 15


@kernel_only
@pytest.mark.on_desktop
def test_nobody_else_may_write_the_files(board):
    folder = board.scratch / "modes"
    env = {**MODES["both"], "CPUPROFILE": folder / "p", "HEAPPROFILE": folder / "h"}
    script = f'mkdir {folder}; umask 0; "$@" >/dev/null; stat -c %a {folder}/*'
    assert in_shell(board, script, env, "with_child").stdout.split() == ["644"] * 4


@kernel_only
@pytest.mark.parametrize("mode", ["cpu", "heap"])
@pytest.mark.on_desktop
def test_too_few_descriptors(board, mode):
    result = in_shell(board, 'ulimit -n 4; exec "$@"', MODES[mode], "timed_exit", 0)
    assert "Too many open files" in result.stderr and "/proc" not in result.stderr


@kernel_only
@pytest.mark.on_desktop
def test_no_descriptors_at_the_last_dump(board):
    result = board.run(files(), "forbid_descriptors", env=HEAP)
    assert re.fullmatch(
        "crossprof: cannot write h.0001.heap: Too many open files.*\n", result.stderr
    )


def test_a_folder_that_is_removed(board):
    Path("gone").mkdir()
    env = {**CPU, "CPUPROFILE": "gone/p"}
    result = board.run(files(), "remove_folder", "gone/p", "gone", env=env)
    assert re.fullmatch("crossprof: .*gone/p is lost: it was deleted .*\n", result.stderr)


@on_kernel
def test_a_dump_during_a_slow_fork(board):
    assert "h.0001.heap (during)" in board.run(files(), "dump_during_fork", env=HEAP).stderr
    assert heap.dumps("h.*") == ["h.0001.heap", "h.0002.heap"]


def test_a_dump_is_on_the_disk_before_it_has_its_name(board):
    command = board.command(files(), "timed_exit", 0, env=HEAP)
    calls = run("strace", "-f", "-e", "fdatasync,renameat,renameat2", *command).stderr
    assert re.findall(r"(fdatasync|renameat)2?\(", calls) == ["fdatasync", "renameat"]


@pytest.mark.parametrize(
    "name, value",
    [
        ("CPUPROFILE_MAX_SIZE", "1000000000"),
        ("CPUPROFILE_MAX_SIZE", "0000016384"),
        ("CPUPROFILE_MAX_SIZE", "5G"),
        ("HEAP_PROFILE_MAX_MEMORY", "1073741824"),
        ("HEAP_PROFILE_MAX_MEMORY", "2G"),
        ("HEAP_PROFILE_INUSE_INTERVAL", "0x100000000"),
    ],
)
def test_sizes_are_taken_as_given(board, name, value):
    env = {**MODES["both"], **MODES["wall"], "CPUPROFILE_FREQUENCY": 2000, name: value}
    env["LD_PRELOAD"] = MODES["both"]["LD_PRELOAD"]
    is_small = value == "0000016384"
    assert "crossprof:" not in board.run(files(), "timed_exit", 1.5 * is_small, env=env).stderr
    assert Path("cpu.prof.1").exists() == is_small


@kernel_only
@pytest.mark.on_desktop
def test_exit_with_a_pipe_that_nobody_reads(board):
    pipe = board.scratch / "stalled"
    env = {**MODES["wall"], "CPUPROFILE": pipe, "CPUPROFILE_FREQUENCY": 2000}
    script = f'mkfifo {pipe}; exec 7<>{pipe}; exec "$@"'
    delay, result = exit_delay(
        board, "sh", "-c", script, "sh", *with_mode(env, files(), "timed_exit", 4)
    )
    assert delay < 5 and "gave up waiting" in result.stderr


def test_a_profile_that_would_hold_up_the_exit_stays_a_journal(board):
    env = {**MODES["wall"], "CPUPROFILE_FREQUENCY": 4000, "CPUPROFILE_EXIT_WAIT": "0.000001"}
    result = board.run(files(), "timed_exit", 3, env=env)
    assert "is whole, but opens in crossprof only: finishing it would hold up" in result.stderr
    assert sorted(Path().iterdir()) == [Path("cpu.prof")]
    stacks = Stacks(files(), "cpu.prof")
    assert stacks.count("work") > 8000 and "no end" not in stacks.messages


def below(name, stacks):
    found = Counter()
    for stack, count in stacks.stacks.items():
        # The board finds no callers in the vdso.
        if name in stack and "clock_gettime" not in stack:
            found[stack[stack.index(name) :]] += count
    return found


def test_the_records_for_pprof_have_the_stacks_that_the_host_finds(board):
    """There are more frames than the agent can sum at once."""
    binary = build.program("costs.c", "-funwind-tables")
    env = {"CPUPROFILE_REALTIME": 1, "CPUPROFILE_FREQUENCY": 4000, "CPUPROFILE_EXIT_WAIT": 60}
    board.profile(binary, "scattered", 1, env=env)
    Path("plain.prof").write_bytes(Path("cpu.prof").read_bytes().partition(formats.TAG)[0])
    whole, plain = (Stacks("--noinlines", binary, name) for name in ("cpu.prof", "plain.prof"))
    assert plain.total == whole.total
    whole, plain = below("scattered", whole), below("scattered", plain)
    # The board gives up on a leaf that is building its frame.
    assert not plain - whole and plain.total() > 0.9 * whole.total() and len(plain) > 100
