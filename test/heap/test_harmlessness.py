"""The heap profiler leaves a program unharmed, through threads, forks and signals."""
import re
import shutil
from pathlib import Path

import pytest

from support import build, formats, heap
from support.heap import LIBRARY, Text, cases, concurrent, dumps, record, stacks
from support.heap_figures import check_figures
from support.paths import PRELOAD
from support.report import Stacks

on_kernel, heavy = pytest.mark.on_kernel, pytest.mark.heavy
BLOCKED = 1  # The reason in a loss record.


@on_kernel
def test_threads_lose_no_count(board):
    record(board, concurrent(), "threads", 3000)
    check_figures(concurrent(), (), {"allocate_on": (0, 0, 24000, 12000 * 124)})


def test_a_dump_at_every_allocation_of_four_threads(board):
    record(board, concurrent(), "threads", 10, env={"HEAP_PROFILE_ALLOCATION_INTERVAL": 1})
    counts = [Text(path).total.objects for path in dumps()]
    assert counts[:-1] == list(range(1, len(counts))) and len(counts) > 80


@pytest.mark.parametrize(
    "count", [pytest.param(60, marks=on_kernel), pytest.param(1000, marks=heavy)]
)
def test_forks_against_allocating_threads(board, count):
    result = record(board, concurrent(), "forks", count, timeout=280)
    children = dumps("h_*.0001.heap")
    assert len(children) + result.stderr.count("is not recorded") >= (count + 49) // 50
    assert stacks(concurrent(), children[0]).count("fork_one", "other_site") == 500
    assert "other_site" not in stacks(concurrent()).names


@heavy
def test_forks_with_a_dump_at_every_allocation(board):
    record(
        board, concurrent(), "forks", 30, env={"HEAP_PROFILE_ALLOCATION_INTERVAL": 1}, timeout=280
    )
    assert len({path.split(".")[0] for path in dumps("h_*")}) > 20


@on_kernel
def test_fork_hooks_that_allocate_and_wait_for_an_allocating_thread(board):
    record(board, concurrent(), "fork_hooks", timeout=30)
    assert stacks(concurrent(), value="alloc_objects").count("use_library") > 0


@pytest.mark.parametrize("count", [30, pytest.param(2000, marks=heavy)])
def test_starts_and_stops_against_allocating_threads(board, count):
    board.run(concurrent(), "restarts", count, env={"LD_PRELOAD": LIBRARY}, timeout=280)
    assert len(dumps()) == count // 10
    assert all(Text(path).total.live_bytes <= 400 for path in dumps())


def test_exit_from_a_handler_that_interrupts_the_agent(board):
    for _ in range(3):
        env = {"HEAPCHECK": "normal"}
        result = record(board, concurrent(), "exit_in_handler", env=env, check=False, timeout=30)
        assert result.returncode == 7
        assert re.search("No leaks found|leaks were not checked", result.stderr)
        assert Text().rows[0] == (1, 1001, 1, 1001)


@on_kernel
@pytest.mark.parametrize("how", ["preloaded", "static"])
def test_both_profilers_in_a_daemon(board, how):
    static = how == "static"
    binary = concurrent(*(["-static", *build.linked(), *heap.linked()] if static else []))
    preload = None if static else f"{LIBRARY}:{PRELOAD}"
    record(board, binary, "both", preload=preload, env={"CPUPROFILE": "cpu.prof"})
    assert Stacks(binary, "cpu.prof").count("both", "compute") > 20
    parent, child = stacks(binary), stacks(binary, dumps("h_*.0002.heap")[0])
    assert (parent.count("by_malloc"), parent.count("other_site")) == (1001, 0)
    assert (child.count("by_malloc"), child.count("other_site")) == (1001, 500)


def test_the_heap_agents_thread_is_not_taken_for_the_programs(board):
    """It blocks every signal, and with this many dumps it has work to do.

    The program's own thread may be blamed, as it blocks signals while it waits for a dump."""
    env = {"CPUPROFILE": "cpu.prof", "HEAP_PROFILE_ALLOCATION_INTERVAL": "4K"}
    record(board, concurrent(), "keep_agents_busy", preload=f"{LIBRARY}:{PRELOAD}", env=env)
    journal = formats.journal_of("cpu.prof")
    pid = formats.fields(formats.first(journal, formats.PROCESS).payload, 4)[3]
    losses = [each.payload for each in formats.records(journal) if each.type == formats.LOSS]
    blamed = {tid for _, reason, tid, *_ in map(formats.numbers, losses) if reason == BLOCKED}
    assert len(dumps()) > 100 and blamed <= {pid}


def test_the_host_finds_the_heap_agent_that_a_cpu_sample_was_in(board):
    copy = Path(shutil.copy(LIBRARY, ".")).resolve()
    env = {"CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": 250}
    record(board, cases(), "pairs", heap.PAIRS, preload=f"{copy}:{PRELOAD}", env=env)
    copy.unlink()
    assert Stacks("--noinlines", cases(), "cpu.prof").count("entry_hook", "hooks_call") > 10
