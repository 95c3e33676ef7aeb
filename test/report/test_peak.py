"""--peak, and the heap beside the resident size, on dumps whose figures the tests choose."""
import json
import math
import os
import re

import pytest

from support import build, formats, named
from support.crashes import add_stack, any_calls
from support.formats import LABELS, VALUES, Journal, varints
from support.paths import DATA, run
from support.report import Stacks, crossprof

MB, BIAS = 1 << 20, 0x400000
HAS_PEAK, COUNTS_MMAP = 1, 2


def dump(path, rows, number=1, pid=77, interval=0, flags=HAS_PEAK, memory=(0, 0, 0, 0)):
    """`rows` maps a leaf to its bytes in use and at the peak, each in 2 blocks. `memory` is the
    resident size, its anonymous part, its highest and the agent's part."""
    journal = Journal(period=1, event="heap", pid=pid)
    peak = sum(figures[1] for figures in rows.values())
    journal.add(formats.HEAP, varints(number, 9, peak, interval, 0, 0, 0, flags, 1500000, *memory))
    journal.module(any_calls(), BIAS, program=True)
    journal.text(0, "source")
    journal.text(1, "mmap")
    for leaf, (live, highest) in rows.items():
        parts = {VALUES: [100 * MB, 2 * (live > 0), live, 2 * (highest > 0), highest]}
        parts |= {LABELS: [0, 3]} if leaf == "on_a" else {}
        calls = f"_start main {leaf}"
        add_stack(journal, any_calls(), BIAS, calls, flags=0, weight=7, tid=0, parts=parts)
    return formats.finished_heap(path, journal)


@pytest.fixture
def passing():
    return dump("h.0001.heap", {"parse": (0, 40 * MB), "store": (5000, 3000), "walk": (100, 0)})


def test_the_peak_takes_the_place_of_what_is_in_use(passing):
    now, then = Stacks(passing), Stacks("--peak", passing)
    assert now.leaves == {"store": 5000, "walk": 100}
    assert then.leaves == {"parse": 40 * MB, "store": 3000}
    assert "had 40.0 MB at its peak, 1.50 s after the start" in now.messages
    assert "--peak shows" in now.messages and "at its peak of 40.0 MB" in then.messages
    assert Stacks("--peak", "--inuse_objects", passing).leaves == {"parse": 2, "store": 2}
    assert crossprof("--peak", passing).stdout.startswith("Total: 40.0 MB\n")
    data = json.loads(crossprof("--peak", "--json", passing).stdout)
    assert (data["kind"], data["value"], data["total"]) == ("heap", "peak_space", then.total)
    assert "40.0 MB" in crossprof("--peak", "--flamegraph", passing).stdout
    for other in ("--alloc_space", "--leaks", "--growth"):
        assert "exclude each other" in crossprof("--peak", other, passing, status=2).stderr


def test_a_converted_peak_stays_one(passing):
    crossprof("--peak", passing, "-o", "peak.pb.gz")
    crossprof(passing, "-o", "now.pb.gz")
    assert Stacks("peak.pb.gz").stacks == Stacks("--peak", "peak.pb.gz").stacks
    assert Stacks("peak.pb.gz").stacks == Stacks("--peak", passing).stacks
    assert "does not add up" in crossprof("now.pb.gz", "peak.pb.gz").stderr
    assert "does not record the heap at" in crossprof("--peak", "now.pb.gz", status=1).stderr


@pytest.mark.heavy
def test_go_pprof_sees_four_values_either_way(passing):
    for flags, last in (([], "inuse"), (["--peak"], "peak")):
        crossprof(*flags, passing, "-o", "p.pb.gz")
        types = re.search(r"Samples:\n(.*)", run(build.go_pprof(), "-raw", "p.pb.gz").stdout)[1]
        assert re.findall(r"(\w+)/", types) == [
            *("alloc_objects", "alloc_space", f"{last}_objects", f"{last}_space")
        ]


def test_many_dumps_give_the_last_peak_of_each_process():
    os.mkdir("d")
    dump("d/a.0001.heap", {"parse": (1, 100)})
    dump("d/a.0002.heap", {"parse": (1, 0), "store": (1, 500)}, number=2)
    dump("d/b.0001.heap", {"walk": (1, 70)}, pid=78)
    dump("d/c.0001.heap", {"even": (9, 9)}, pid=79, flags=0)
    Journal().write("d/cpu.prof")
    stacks = Stacks("--peak", "d")
    assert stacks.leaves == {"store": 500, "walk": 70}
    assert "peaks of 2 processes" in stacks.messages and "c.0001.heap: its peak" in stacks.messages


def test_a_sampled_peak_is_scaled():
    leaves = Stacks("--peak", dump("h", {"parse": (0, 2048)}, interval=65536)).leaves
    assert abs(leaves["parse"] - 2048 / -math.expm1(-1024 / 65536)) < 1


def test_files_with_no_peak_say_why():
    for path, message in (
        (DATA / "version-1-heap.heap", "Record it again with this version"),
        (DATA / "version-2-leaks.heap", "a leak check has no peak"),
        (named.heap_dump("foreign", [(1, 8, 1, 8, [0x1000])], ""), "Only the dumps of crossprof's"),
        (Journal().write("cpu"), "--peak needs a heap dump, and this is a CPU profile"),
    ):
        result = crossprof("--peak", path, status=1)
        assert message in result.stderr and not result.stdout


def test_the_resident_size_is_accounted_for():
    memory = (20 * MB, 18 * MB, 20 * MB, MB // 2)
    result = crossprof(dump("h", {"store": (MB, MB)}, memory=memory))
    assert "explains 1.0 MB (5%) of the process's resident size of 20.0 MB" in result.stderr
    assert re.search("16.5 MB of anonymous memory .* HEAP_PROFILE_MMAP=1", result.stderr)
    assert "peak" not in result.stderr
    assert result.stdout == crossprof(dump("h", {"store": (MB, MB)})).stdout

    rows = {"store": (MB, MB), "on_a": (16 * MB, 16 * MB)}
    stacks = Stacks(dump("h", rows, flags=HAS_PEAK | COUNTS_MMAP, memory=memory))
    assert "17.0 MB (85%)" in stacks.messages and "16.0 MB from mmap" in stacks.messages
    assert "anonymous" not in stacks.messages
    assert stacks.stacks == {
        ("_start", "main", "store"): MB,
        ("[mmap]", "_start", "main", "on_a"): 16 * MB,
    }
    figures = json.loads(crossprof("--json", "h").stdout)["memory"]
    assert [figures[key] for key in ("malloc", "mmap", "unexplained")] == [MB, 16 * MB, MB // 2]
    crossprof("h", "-o", "h.pb.gz")
    assert Stacks("h.pb.gz").stacks == stacks.stacks

    messages = crossprof(dump("h", {"store": (90 * MB, 90 * MB)}, memory=memory)).stderr
    assert "at most 17.5 MB (88%)" in messages and "untouched or swapped out" in messages
