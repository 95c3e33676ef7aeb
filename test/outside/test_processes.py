"""Processes and libraries that come and go while the recorder watches."""
import shutil

import pytest

from support import build
from support.report import near

from .recordings import Journal, has_seconds, of_process, read
from .scripts import shell

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop


def gather(*binaries):
    """Returns the flags that find these binaries."""
    for binary in binaries:
        shutil.copy(binary, ".")
    return "--lib-prefix", "."


def plugin(name):
    return build.program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")


@on_desktop
def test_exec_of_a_program_at_the_same_addresses(board):
    binaries = [build.program(name, "-no-pie") for name in ("watched.c", "shares.c")]
    shell(board, "./crossprof-agent -O -F 250 ./watched then_exec 0.3 ./shares 0.3", *binaries)
    stacks = read(board, *gather(*binaries), "watched.prof")
    before, after = of_process(stacks, "watched"), of_process(stacks, "shares")
    assert has_seconds(before.count("main", "then_exec", "in_main_thread"), 0.3)
    assert has_seconds(after.count("main", "pipeline", "stage"), 0.3)
    assert "stage" not in before.names and "in_main_thread" not in after.names


@on_desktop
def test_a_daemon_is_followed_after_its_parent_has_ended(board):
    binary = build.program("watched.c")
    result = shell(
        board, "./crossprof-agent -O -F 250 ./watched daemonize 0.4", binary, check=False
    )
    assert result.returncode == 3
    assert has_seconds(read(board, binary, "watched.prof").count("daemonize", "in_orphan"), 0.4)


@on_desktop
def test_libraries_that_take_turns_at_one_address(board):
    binaries = build.program("watched.c"), plugin("alpha"), plugin("gamma")
    script = (
        "./crossprof-agent -O -F 500 ./watched plugins 15 0.02 ./alpha.so ./alpha.so ./gamma.so"
    )
    places = shell(board, script, *binaries).stdout.split()
    assert len(set(places)) == 1
    stacks = read(board, *gather(*binaries), "watched.prof")
    alpha, gamma = (stacks.count("plugins", f"plugin_run@{n}.so", n) for n in ("alpha", "gamma"))
    assert has_seconds(alpha + gamma, 0.9, rate=500) and stacks.whole > 0.95, stacks.messages
    assert near(alpha / (alpha + gamma), 2 / 3, alpha + gamma)


@pytest.mark.parametrize("target", ["--all", pytest.param("--outside", marks=on_desktop)])
def test_processes_that_live_for_milliseconds(board, target):
    binaries = build.program("watched.c"), build.program("shares.c")
    script = f"./crossprof-agent {target} -F 500 -o cpu.prof ./watched repeat 20 ./shares 0.006"
    shell(board, script, *binaries)
    stacks = of_process(read(board, *gather(*binaries), "cpu.prof"), "shares")
    assert stacks.count("main", "pipeline", "stage") > 0.2 * 20 * 0.006 * 500
    assert stacks.whole > 0.8, stacks.messages
    assert len(set(Journal("cpu.prof").pids.values())) > 15
