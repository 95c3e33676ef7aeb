"""What the heap profiler records on the board: stacks, samples and dumps."""
import signal
from pathlib import Path

import pytest

from support import build, heap
from support.board import Emulator
from support.build import CLANG
from support.heap import LIBRARY, Text, cases, dumps, record, stacks, with_allocator
from support.paths import DATA, DEBUG, IS_DESKTOP, ROOT, TRIPLET, WORD, run
from support.report import Stacks, crossprof

on_kernel, heavy = pytest.mark.on_kernel, pytest.mark.heavy


OTHER_FLAGS = ["-O2 -fno-omit-frame-pointer"] + (
    ["-O0 -fcf-protection", "-O3", "-Os", "-O2 -fstack-clash-protection"]
    if IS_DESKTOP
    else ["-O0 -marm", "-O2 -marm", "-Os -mthumb", "-O2 -mcpu=cortex-a15", "-O2 -funwind-tables"]
)


@pytest.mark.parametrize(
    "cc, flags",
    [(None, "-O2"), (None, "-O0")]
    + [pytest.param(CLANG, "-O2 -mthumb", marks=[heavy, pytest.mark.arm_only])]
    + [pytest.param(cc, flags, marks=heavy) for cc in (None, CLANG) for flags in OTHER_FLAGS],
)
def test_stale_words_and_alloca_make_no_new_stacks(board, cc, flags):
    binary = cases(*flags.split(), cc=cc)
    record(board, binary, "stale", 2000)
    found = stacks(binary, value="alloc_objects")
    assert found.count("main", "stale", "roomy", "churn") == 2000
    assert found.count("main", "stale", "with_varargs", "with_alloca", "roomy", "churn") == 2000
    assert found.whole == 1 and len(Text().rows) <= 3


def test_a_frame_that_the_agent_cannot_read_is_scanned_within_a_bound(board):
    record(board, cases(), "unreadable", 200)
    whole = ("main", "unreadable", "odd_frame", "roomy", "churn")
    assert stacks(cases(), value="alloc_objects").count(*whole) == 200
    record(board, cases(), "unreadable", 20000)
    found = stacks(cases(), value="alloc_objects")
    cut = found.count("[incomplete]", "odd_frame", "roomy", "churn")
    assert cut > 0 and found.count(*whole) + cut == 20000 and len(Text().rows) < 2048


@on_kernel
def test_recursion_a_signal_handler_and_a_coroutine(board):
    record(board, cases(), "odd_stacks")
    found = stacks(cases(), sanitized=True)
    assert found.count("main", "odd_stacks", *["recurse"] * 301, "by_malloc") == 1001
    assert found.count("in_coroutine", "by_calloc") == 1002
    handled = [stack for stack in found.stacks if stack[-2:] == ("in_handler", "other_site")]
    assert len(handled) == 1 and "odd_stacks" in handled[0]
    record(board, cases(), "odd_stacks", env={"HEAP_PROFILE_STACK_WORDS": 50})
    assert stacks(cases()).count("[incomplete]", "recurse", "recurse") == 1001


@pytest.mark.parametrize("count", [3000, pytest.param(50000, marks=heavy)])
def test_many_distinct_stacks(board, count):
    record(board, cases(), "paths", count, env={"HEAP_PROFILE_ALLOCATION_INTERVAL": 0})
    early, late = Text("h.0001.heap"), Text("h.0002.heap")
    assert (len(early.rows), len(late.rows)) == (count // 2 + 1, count)
    assert late.rows[: len(early.rows)] == early.rows
    found = stacks(cases(), "h.0002.heap", "alloc_space")
    assert len(found.stacks) == count - 1 and found.whole == 1
    for stack, size in found.stacks.items():
        bits = [str(int(name == "left")) for name in stack if name in ("left", "right")]
        assert int("".join(bits), 2) == size


@on_kernel
def test_a_plugin_that_takes_the_address_of_another(board):
    plugins = [
        build.program("heap_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
        for name in ("alpha", "omega")
    ]
    addresses = record(board, cases(), "plugins", 20, *plugins).stdout.split()
    found = stacks(
        cases(), more=[word for each in plugins for word in ("--lib_prefix", each.parent)]
    )
    assert not board.is_kernel or len(set(addresses)) == 1
    assert [
        found.count("main", "plugins", f"make@{name}.so", name) for name in ("alpha", "omega")
    ] == [2000] * 2


def test_debian_lua_has_whole_stacks(board):
    script = (
        "local t = {} for i = 1, 3000 do t[i] = ('%d'):format(i):rep(9):gsub('1', tostring) end"
    )
    record(board, ROOT / "usr/bin/lua5.4", "-e", script)
    found = Stacks("--alloc_space", "--sysroot", DEBUG, "h.0001.heap")
    assert found.whole >= 0.99 and found.share("lua_pcallk") > 0.8
    assert IS_DESKTOP or found.share("luaV_execute") > 0.8


@pytest.mark.parametrize("interval", [0, 4096])
def test_both_pprofs_agree_with_crossprof(board, interval):
    record(board, cases("-no-pie"), "steps", env={"HEAP_PROFILE_SAMPLE_INTERVAL": interval})
    assert Text().kind == ("heap_v2/4096" if interval else "heapprofile")
    ours = stacks(cases("-no-pie"), value="alloc_space")
    assert interval or (ours.total, ours.count("churn")) == (1000000, 900000)
    perl = (
        "google-pprof",
        "--text",
        "--show_bytes",
        "--alloc_space",
        f"--tools=/usr/bin/{TRIPLET}-",
    )
    go = (build.go_pprof(), "-top", "-noinlines", "-unit=B", "-sample_index=alloc_space")
    for command in (perl, go):
        lines = run(*command, cases("-no-pie"), "h.0001.heap").stdout.splitlines()
        rows = {
            words[-1]: int(words[3].rstrip("B"))
            for words in map(str.split, lines)
            if len(words) == 6 and words[1].endswith("%")
        }
        assert all(abs(rows[name] - ours.count(name)) <= 2 for name in ("churn", "main")), lines


def test_sampling_keeps_the_ratio_of_two_sites(board):
    record(board, cases(), "two_sites", 10000000, env={"HEAP_PROFILE_SAMPLE_INTERVAL": "64K"})
    found = stacks(cases(), value="alloc_space")
    assert Text().total.objects < 6000
    assert found.total == pytest.approx(320e6, rel=0.1)
    assert found.share("churn_thrice") == pytest.approx(0.75, abs=0.04)


def test_sampling_is_fair_to_a_site_of_mixed_sizes(board):
    env = {"HEAP_PROFILE_SAMPLE_INTERVAL": 524288, "HEAP_PROFILE_ALLOCATION_INTERVAL": 0}
    record(board, cases(), "mixed_sizes", 8192, env=env)
    space, objects = (stacks(cases(), value=value) for value in ("alloc_space", "alloc_objects"))
    assert space.count("churn") == pytest.approx(4 << 30, rel=0.07)
    assert space.count("churn_thrice") == pytest.approx(4 << 30, rel=0.07)
    assert objects.count("churn") == pytest.approx(65 * 8192, rel=0.1)
    assert Text().total.live_objects == 0


def test_sampling_estimates_the_peak(board):
    record(board, cases(), "hold", 40000, env={"HEAP_PROFILE_SAMPLE_INTERVAL": 4096})
    assert heap.facts().peak == pytest.approx(20e6, rel=0.1)
    assert heap.facts().peak == pytest.approx(stacks(cases()).total, rel=0.01)


@pytest.mark.parametrize(
    "variable, value, measure, expected",
    [
        ("ALLOCATION", 300000, lambda total: total.bytes, [300000, 600000, 900000]),
        ("DEALLOCATION", "352K", lambda total: total.bytes - total.live_bytes, [369000, 738000]),
        ("INUSE", 40000, lambda total: total.live_bytes, [41000, 82000]),
    ],
)
def test_dumps_by_bytes(board, variable, value, measure, expected):
    record(board, cases(), "steps", env={f"HEAP_PROFILE_{variable}_INTERVAL": value})
    assert dumps() == [f"h.{number + 1:04}.heap" for number in range(len(expected) + 1)]
    assert [measure(Text(path).total) for path in dumps()[:-1]] == expected
    facts = [heap.facts(path) for path in dumps()]
    assert [each.number for each in facts] == list(range(1, len(facts) + 1))
    assert facts[0].time < facts[-1].time and facts[-1].peak == 109000
    assert Stacks("--alloc_space", cases(), *dumps()).total == 1000000


@on_kernel
def test_dumps_by_time_and_by_signal_while_the_program_is_idle(board):
    record(board, cases(), "idle", 0, "h.0010.heap", env={"HEAP_PROFILE_TIME_INTERVAL": 0.1})
    # On a slow board the first dumps come before main.
    assert heap.facts("h.0010.heap").time >= 1000000
    assert Text("h.0010.heap").total.live_bytes == 1001
    number = int(signal.SIGUSR2)
    record(
        board,
        cases(),
        "idle",
        number,
        "h.0001.heap",
        "h.0002.heap",
        env={"HEAPPROFILESIGNAL": number},
    )
    assert dumps() == ["h.0001.heap", "h.0002.heap"], "the earlier run's are deleted"


def test_an_earlier_runs_dumps_can_be_kept(board):
    Path("h.0007.heap").touch()
    record(board, cases(), "hold", 1, env={"HEAP_PROFILE_CLEANUP": "false"})
    assert dumps() == ["h.0001.heap", "h.0007.heap"]


@pytest.mark.parametrize("env", [{}, {"HEAPCHECK": "normal"}])
def test_the_five_functions(board, env):
    binary = cases(*heap.linked())
    result = board.run(binary, "functions", env=env)
    assert dumps() == ["first.0001.heap", "second.0002.heap"] and "(my reason)" in result.stderr
    assert Text("first.0001.heap").total == (1, 1001, 1, 1001)
    assert Text("second.0002.heap").total == (1, 500, 1, 500)


def test_the_text_of_get_heap_profile_is_a_dump(board):
    Path("text").write_bytes(board.run(cases(*heap.linked()), "functions", text=False).stdout)
    found = stacks(cases(*heap.linked()), "text")
    assert found.count("main", "functions", "by_malloc") == found.total == 1001
    assert "damaged" not in found.messages and heap.facts("text").peak == 1001


def test_while_off_it_has_no_thread_and_no_handler(board):
    plain = board.run(cases(), "census").stdout
    assert board.run(cases(), "census", env={"LD_PRELOAD": LIBRARY}).stdout == plain


@pytest.mark.parametrize("env", [{}, with_allocator("tcmalloc")])
def test_programs_that_it_starts_are_told_to_add_their_pid(board, env):
    lines = record(board, cases(), "census", env=env).stdout.splitlines()
    assert lines[2:] == ["HEAPPROFILE=h", "HEAPPROFILE_USE_PID=1"]


@pytest.mark.parametrize(
    "env, message",
    [
        ({"HEAPPROFILE": "missing/h"}, "cannot write missing/h.0001.heap: No such file"),
        ({"HEAP_PROFILE_INUSE_INTERVAL": "lots"}, "HEAP_PROFILE_INUSE_INTERVAL=lots is ignored"),
        ({"HEAPPROFILESIGNAL": 11}, "HEAPPROFILESIGNAL=11 is ignored"),
        ({"HEAPCHECK": "sure"}, "HEAPCHECK=sure is ignored"),
    ],
)
def test_a_problem_costs_one_line(board, env, message):
    result = record(
        board, cases(), "steps", env={"HEAP_PROFILE_ALLOCATION_INTERVAL": "100K", **env}
    )
    assert result.stderr.count("crossprof:") == 1 and message in result.stderr


def test_a_dump_that_does_not_fit_leaves_no_file():
    command = Emulator().command(
        cases(), "paths", 500, env={"HEAPPROFILE": "h", "LD_PRELOAD": LIBRARY}
    )
    result = run("prlimit", "--fsize=30000", *command)
    assert "File too large" in result.stderr and not list(Path().iterdir())


def test_at_the_cap_it_counts_what_it_drops(board):
    result = record(board, cases(), "hold", 30000, env={"HEAP_PROFILE_MAX_MEMORY": "256K"})
    facts, total = heap.facts(), Text().total
    assert result.stderr.count("tables are full") == 1 and facts.dropped_objects > 0
    assert total.objects + facts.dropped_objects == 30000
    assert total.bytes + facts.dropped_bytes == 30000 * 500


def test_its_memory_follows_the_live_blocks_and_not_the_length_of_the_run(board):
    def added(calls, blocks):
        sizes = [
            map(int, each.stdout.split()[::2])
            for each in (
                record(board, cases(), "footprint", calls, blocks),
                board.run(cases(), "footprint", calls, blocks),
            )
        ]
        return [ours - plain for ours, plain in zip(*sizes)]

    short, long, (full, emptied) = added(10, 0), added(10000, 0), added(10, 50000)
    assert long == short
    assert 3 * WORD < (full - short[0]) / 50000 < 10 * WORD and emptied - short[0] < 65536


def test_a_dump_whose_journal_is_cut_or_damaged_falls_back_to_its_rows(board):
    record(board, cases(), "steps")
    data = Path("h.0001.heap").read_bytes()
    Path("cut").write_bytes(data[:-20])
    Path("damaged").write_bytes(data[:-30] + b"junk" + data[-26:])
    for path in ("cut", "damaged"):
        found = stacks(cases(), path, sanitized=True)
        assert found.total == 100000 and "cut short or damaged" in found.messages


@pytest.mark.parametrize("name, value", [("heap", "--alloc_space"), ("leaks", "--inuse_space")])
def test_the_frozen_dumps_of_version_1(name, value):
    library = f"--add_lib={DATA / 'version-1-libleaks.so'}"
    result = crossprof("--collapsed", value, library, DATA / f"version-1-{name}.heap")
    assert result.stdout == (DATA / f"version-1-{name}.collapsed").read_text()
    assert "main;leaky;lose_plain 100000\n" in result.stdout
