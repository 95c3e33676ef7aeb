"""HEAPCHECK on the board: what is lost is found, and nothing else."""
import re

import pytest

from support import build, formats, heap
from support.board import Emulator
from support.build import AARCH64
from support.heap import ALLOCATORS, GPERFTOOLS, LIBRARY, Text, dumps, stacks
from support.paths import ROOT, WORD, run
from support.report import tool

heavy = pytest.mark.heavy
ON_KERNEL = [pytest.param(way, marks=pytest.mark.on_kernel) for way in ("preloaded", "static")]
WAYS = [*ON_KERNEL, "tcmalloc"]
WAYS += [pytest.param(way, marks=heavy) for way in ("jemalloc", "static tcmalloc", "linked", "lld")]
WAYS += [
    pytest.param(way, marks=[heavy, pytest.mark.arm_only])
    for way in ("musl", "musl static", "aarch64")
]
NODE = 48 if WORD == 8 else 40

# The bytes that each function of leaks.c loses.
LOST = {
    "lose_plain": 100000,
    "lose_list": 24 + 5 * NODE,
    "lose_ring": 3 * NODE,
    "lose_elements": 16 * 11,
    "lose_large": 140000,
    "lose_in_thread": 333,
}


def check(board, *command, preload=LIBRARY, env=None):
    env = {"HEAPCHECK": "normal", "HEAP_CHECK_DUMP_DIRECTORY": ".", **(env or {})}
    return board.run(
        *command, env={**env, **({"LD_PRELOAD": preload} if preload else {})}, check=False
    )


def check_in(way, board, source, *arguments):
    """Returns the result, the binary and its root."""
    agent, cc, flags, env = heap.AGENT, None, [], {}
    if way.startswith("musl"):
        agent, cc, board = build.musl_agent(), (build.musl() / "gcc",), Emulator(build.musl())
    elif way == "aarch64":
        agent, cc = build.aarch64_agent(), AARCH64
        board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",))
    elif way == "lld":
        cc, flags = build.CLANG, ["-fuse-ld=lld"]
    preload = agent / "board/libheapprofiler.so"
    if way in ALLOCATORS:
        preload, env = f"{preload}:{ALLOCATORS[way]}", {"LD_LIBRARY_PATH": GPERFTOOLS}
    elif way == "static tcmalloc":
        preload, flags = None, ["-static", *heap.linked_before("tcmalloc_minimal")]
    elif way in ("linked", "lld", "static", "musl static"):
        preload, flags = None, [*flags, *(["-static"] * (way != "linked")), *heap.linked(agent)]
    binary = build.program(source, *flags, cc=cc)
    return check(board, binary, *arguments, preload=preload, env=env), binary, board.root


def bytes_by_kind(path):
    journal = formats.journal_of(path)
    texts, sums = formats.texts(journal), {b"direct": 0, b"indirect": 0}
    for row in formats.samples(journal):
        key, value = row.parts[formats.LABELS]
        assert texts[key] == b"leak"
        sums[texts[value >> 1]] += row.parts[formats.VALUES][2]
    return sums[b"direct"], sums[b"indirect"]


@pytest.mark.on_kernel
def test_every_leak_is_found_and_named(board):
    total, indirect = sum(LOST.values()), 7 * NODE
    # Now and then, one of libc's random words happens to point into a lost block.
    for _ in range(3):
        result, binary, _ = check_in("preloaded", board, "leaks.c", "leaky")
        path = result.stderr.split("/")[-1].strip()
        if Text(path).total.live_bytes >= total:
            break
    assert (result.returncode, result.stdout) == (1, "destructed\n")
    assert re.fullmatch(r"leaks\.\d+\._main_-end\.heap", path)
    assert f"detected leaks of {total} bytes in 1027 objects" in result.stderr
    assert f"Indirect: {indirect} bytes in 7 objects" in result.stderr
    assert re.search(rf"crossprof --leaks leaks /\S+/{path}\n", result.stderr)
    assert Text(path).total == (1027, total) * 2 and heap.facts(path).is_leak_check
    assert bytes_by_kind(path) == (total - indirect, indirect)
    found = stacks(binary, path, sanitized=True)
    assert {name: found.count(name) for name in LOST} == LOST and found.whole == 1


@pytest.mark.parametrize("way", WAYS[1:])
def test_leaks_are_found_in_every_way(board, way):
    result, binary, root = check_in(way, board, "leaks.c", "leaky")
    assert (result.returncode, result.stdout) == (1, "destructed\n")
    found = stacks(binary, *dumps(), root=root)
    assert sum(found.count(name) for name in LOST) == found.total
    # Any number that looks like a block's address hides it, and tcmalloc's globals hold many.
    assert (70000 if "tcmalloc" in way else 98000) <= found.count("lose_plain") <= 100000
    assert ("can hide leaks" in result.stderr) == (way == "static tcmalloc")


@pytest.mark.parametrize("way", WAYS)
def test_what_can_be_reached_is_no_leak(board, way):
    result, _, _ = check_in(way, board, "leaks.c", "clean")
    assert (result.returncode, result.stdout) == (5, "destructed\n"), result.stderr
    assert "No leaks found" in result.stderr and not dumps()


@pytest.mark.parametrize(
    "way",
    [ON_KERNEL[0], *(pytest.param(way, marks=heavy) for way in ("static", "jemalloc", "tcmalloc"))],
)
def test_cxx_with_threads_and_iostreams_is_clean(board, way):
    result, _, _ = check_in(way, board, "leaks_streams.cc")
    assert (result.returncode, result.stdout) == (0, "5\n") and "No leaks found" in result.stderr


def test_the_host_command_that_it_prints(board):
    result, binary, _ = check_in("preloaded", board, "leaks_streams.cc", "leak")
    words = re.search(r"host: crossprof (.*)", result.stderr)[1].split()
    report = run(tool("crossprof"), *words, "--sysroot", ROOT, cwd=binary.parent, check=False)
    assert "lose_vector" in report.stdout and "ndirect" in report.stdout


def test_a_lost_vector_of_strings(board):
    result, binary, _ = check_in("preloaded", board, "leaks_streams.cc", "leak")
    assert (result.returncode, result.stdout) == (1, "5\n")
    assert bytes_by_kind(*dumps()) == (3 * WORD, 3 * (2 * WORD + 16) + 3 * 100)
    assert stacks(binary, *dumps()).share("main", "lose_vector") == 1


@pytest.mark.parametrize("level", ["minimal", "strict", "draconian", "as-is", "local"])
def test_the_other_levels_and_debian_lua(board, level):
    result = check(
        board, ROOT / "usr/bin/lua5.4", "-e", "os.exit(3, false)", env={"HEAPCHECK": level}
    )
    reachable = re.search(r"No leaks found.* (\d+) objects are still reachable", result.stderr)
    assert result.returncode == 3 and int(reachable[1]) > 200


def test_with_a_profile_too_and_sampling_gives_way(board):
    env = {"HEAPPROFILE": "h", "HEAP_PROFILE_SAMPLE_INTERVAL": "512K"}
    result = check(board, build.program("leaks.c"), "leaky", env=env)
    assert "HEAP_PROFILE_SAMPLE_INTERVAL is ignored" in result.stderr
    assert stacks(build.program("leaks.c")).count("lose_plain") == 100000
    assert 1020 <= Text(*dumps("*end.heap")).total.live_objects <= 1027


def test_a_forked_child_keeps_its_status(board):
    result = check(board, build.program("leaks.c"), "in_child")
    assert result.returncode == 0 and result.stderr.count("leaks") == 1


def test_with_dropped_blocks_it_gives_no_verdict(board):
    result = check(board, build.program("leaks.c"), "many", env={"HEAP_PROFILE_MAX_MEMORY": "256K"})
    assert result.returncode == 0 and "leaks were not checked" in result.stderr
    assert "No leaks found" in check(board, build.program("leaks.c"), "many").stderr


def test_a_folder_that_is_missing(board):
    result = check(
        board, build.program("leaks.c"), "leaky", env={"HEAP_CHECK_DUMP_DIRECTORY": "no"}
    )
    assert result.returncode == 1 and "Set HEAP_CHECK_DUMP_DIRECTORY" in result.stderr
