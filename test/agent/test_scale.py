"""Thousands of threads and libraries."""
import re
import shutil
from pathlib import Path

import pytest

from support import build, formats, heap
from support.modes import CPU, LEAK, MODES
from support.report import Stacks

kernel_only = pytest.mark.kernel_only


def crowds():
    return build.program("crowds.c", "-fno-builtin", "-fno-optimize-sibling-calls")


def in_plugins(stacks):
    """Each copy's function has a name of its own."""
    names = (name for name in stacks.names if name.startswith("plugin_work@copy-"))
    return sum(stacks.count("many_libraries", name) for name in names)


@pytest.mark.parametrize("count", [600, pytest.param(4000, marks=kernel_only)])
def test_many_libraries(board, count):
    """Each copy is deleted once it is loaded, so the host gets its own."""
    plugin = build.program("working_plugin.c", "-shared", "-fPIC", "-s")
    folder = board.scratch
    board.run(crowds(), "many_libraries", plugin, count, folder, env=MODES["both"], timeout=280)
    Path("found").mkdir()
    for number in range(99, count, 100):
        shutil.copy(plugin, f"found/copy-{number}.so")
    stacks = Stacks("--lib-prefix", "found", crowds(), "cpu.prof")
    assert in_plugins(stacks) > count / 100 * 5 * 0.7 and stacks.share("[unknown]") < 0.02
    assert "does not say why" not in stacks.messages and "new threads" not in stacks.messages
    assert in_plugins(heap.stacks(crowds(), more=("--lib-prefix", "found"))) == count * 10


@kernel_only
def test_the_last_of_4000_threads_is_sampled(board):
    board.run(crowds(), "many_threads", 4000, "and one that works", env=CPU, timeout=280)
    assert Stacks(crowds(), "cpu.prof").count("latecomer") > 200


@kernel_only
def test_sampling_goes_on_while_4000_stacks_are_measured(board):
    """The agent measures them as the program falls idle, which takes this board seconds.
    The program wakes sooner, so its samples must not wait until all are done."""
    board.run(crowds(), "wakes_among_threads", 4000, env=CPU, timeout=280)
    kinds = [each.type for each in formats.records(formats.journal_of("cpu.prof"))]
    last_sample = max(at for at, kind in enumerate(kinds) if kind == formats.SAMPLE)
    assert 0 < kinds[:last_sample].count(formats.STACK) < 3500


@pytest.mark.desktop_only
def test_the_time_to_start_and_stop_is_not_the_programs(board):
    binary = build.program("crowded_calls.c", *build.linked())
    between = float(board.run(binary, 4000).stdout)
    stacks = Stacks(binary, "cpu.prof")
    assert "of CPU time went unsampled" not in stacks.messages
    assert "block signal" not in stacks.messages
    assert float(re.search(r"of (\S+) s CPU time", stacks.messages)[1]) > between - 0.02


@kernel_only
def test_the_leak_check_stops_4000_threads(board):
    result = board.run(crowds(), "many_threads", 4000, env=LEAK, timeout=280)
    assert int(re.search(r"No leaks found.* in (\d+) objects", result.stderr)[1]) >= 4000


@kernel_only
def test_the_program_keeps_most_of_its_timers(board):
    assert int(board.run(crowds(), "many_timers", env=CPU).stdout) > 330
    assert Stacks(crowds(), "cpu.prof").count("works_briefly") > 250


@kernel_only
@pytest.mark.on_desktop
def test_the_wall_clock_wakes_a_sleeping_crowd_seldom_and_keeps_its_time(board):
    binary = build.program("idle.c")
    result = board.run(binary, "asleep", 200, 4, env=MODES["wall"])
    assert float(result.stdout.split()[0]) < 1000
    stacks = Stacks(binary, "cpu.prof")
    elapsed = float(re.search(r"wall-clock time in (\S+) s", stacks.messages)[1])
    assert 4 < stacks.count("wait_forever") / 100 / 200 < elapsed * 1.2
    assert "sampled less often" in stacks.messages
