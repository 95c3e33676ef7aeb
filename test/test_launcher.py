"""crossprof-agent. qemu-arm cannot exec an ARM program, so most of this needs the real kernel."""
import signal
from pathlib import Path

import pytest

from support import build, heap
from support.paths import AGENT, PRELOAD, run
from support.report import Stacks

LAUNCHER = AGENT / "board/crossprof-agent"
kernel_only = pytest.mark.kernel_only


def life():
    return build.program("life.c")


def test_it_is_one_static_file_with_the_libraries_inside():
    assert "INTERP" not in run("readelf", "-l", LAUNCHER).stdout
    assert all(each.read_bytes() in LAUNCHER.read_bytes() for each in (PRELOAD, heap.LIBRARY))


@pytest.mark.on_kernel
@pytest.mark.parametrize(
    "words, status, message",
    [
        ([], 2, "no program to run"),
        (["--rate", "fast", "--", "x"], 2, "--rate takes HZ, not 'fast'"),
        (["--", "no-such-program"], 127, "no such program"),
    ],
)
def test_wrong_usage(board, words, status, message):
    result = board.run(LAUNCHER, *words, check=False)
    assert result.returncode == status and message in result.stderr


@pytest.mark.on_kernel
def test_it_explains_what_it_cannot_profile(board):
    cases = {
        "is statically linked": build.program("shares.c", "-static"),
        "uses musl": build.program("shares.c", cc=(build.musl() / "gcc",)),
        "is built for another processor": build.program("shares.c", cc=build.AARCH64),
    }
    for message, binary in cases.items():
        result = board.run(LAUNCHER, "--", binary, check=False)
        assert (result.returncode, result.stdout) == (125, "") and message in result.stderr


@kernel_only
def test_it_explains_setuid(board):
    script = f"cp {life()} /tmp/owned && chown 4711 /tmp/owned && chmod 4755 /tmp/owned"
    script += f" && {LAUNCHER} /tmp/owned"
    result = board.run("sh", "-c", script, check=False)
    assert result.returncode == 125 and "is setuid" in result.stderr


@kernel_only
def test_output_rate_and_duration(board):
    board.run(
        LAUNCHER, "-o", "out.prof", "--frequency=200", "--duration", "1.5", "--", life(), "phases"
    )
    stacks = Stacks(life(), "out.prof")
    assert "(200 Hz asked)" in stacks.messages and stacks.count("parent_work") > 40
    assert "other_work" not in stacks.names


@kernel_only
def test_a_static_program_that_has_the_agent(board):
    binary = build.program("shares.c", "-static", *build.linked())
    assert "writing" in board.run(LAUNCHER, binary).stderr
    assert Stacks(binary, "shares.prof").count("heavy") > 20


@kernel_only
def test_exit_status_and_signals(board):
    assert board.run(LAUNCHER, life(), "die", 0, check=False).returncode == 7
    assert (
        board.run(LAUNCHER, life(), "die", int(signal.SIGABRT), check=False).returncode
        == 128 + signal.SIGABRT
    )
    script = f"{LAUNCHER} -o term.prof {life()} work 30 >pid &"
    script += " while [ ! -s pid ]; do sleep 1; done; sleep 2"
    script += "; kill $!; wait $!; echo $?; kill -0 $(cat pid)"
    result = board.run("sh", "-c", script, check=False)
    assert result.stdout == f"{128 + signal.SIGTERM}\n" and "No such process" in result.stderr
    assert Stacks(life(), "term.prof").count("other_work") > 20


@kernel_only
def test_the_program_inherits_no_descriptor(board):
    assert "descriptor" not in board.run(LAUNCHER, life(), "look_around").stdout


@kernel_only
def test_a_read_only_root_and_a_noexec_tmp(board):
    script = f"""set -e
        mkdir /jail; mount -t tmpfs none /jail; cd /jail; mkdir proc tmp
        cp -a /lib .; cp {LAUNCHER} {life()} .
        mount -t proc proc proc; mount -t tmpfs -o noexec none tmp; mount -o remount,ro /jail
        chroot . /crossprof-agent -o /tmp/cpu.prof /life work 0.3
        ls tmp; cp tmp/cpu.prof {Path.cwd()}"""
    assert board.run("sh", "-c", script).stdout.split()[1:] == ["cpu.prof"]
    assert Stacks(life(), "cpu.prof").count("other_work") > 20


@pytest.mark.on_kernel
def test_a_static_program_needs_the_profiler_that_is_asked_for(board):
    binary = build.program("shares.c", "-static", *build.linked())
    result = board.run(LAUNCHER, "--leaks", binary, check=False)
    assert result.returncode == 125 and "Link it with -lheapprofiler" in result.stderr


@kernel_only
def test_the_heap_flags(board):
    board.run(
        LAUNCHER, "--heap-sample=4K", "--heap-every", 0.1, heap.cases(), "idle", 0, "heap.0002.heap"
    )
    assert heap.Text("heap.0001.heap").kind == "heap_v2/4096" and not list(Path().glob("*.prof"))
    board.run(LAUNCHER, "--heap", "h", "-o", "cpu.prof", "--", heap.cases(), "both")
    assert heap.stacks(heap.cases()).count("daemonize", "by_malloc") == 1001
    assert Stacks(heap.cases(), "cpu.prof").count("compute") > 20
    board.run(LAUNCHER, "--heap", "h", "-o", "in.prof", "--", heap.cases(), "pairs", 40000)
    assert (
        Stacks("--noinlines", heap.cases(), "in.prof").count("pairs_at", "entry_hook", "hooks_call")
        > 5
    )


@kernel_only
def test_the_leak_flag(board):
    env = {"HEAP_CHECK_DUMP_DIRECTORY": "."}
    result = board.run(LAUNCHER, "--leaks", build.program("leaks.c"), "leaky", env=env, check=False)
    assert result.returncode == 1 and "crossprof --leaks leaks" in result.stderr
    assert len(heap.dumps()) == 1
