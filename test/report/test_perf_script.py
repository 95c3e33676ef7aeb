"""--perf-script, against made-up samples, perf's own text, and speedscope's importer."""
import shutil
from collections import Counter
from pathlib import Path

import pytest

from support import build, made_up_waits, named, recorded
from support.browser import start_chromium
from support.formats import Journal
from support.made_up_waits import WaitJournal
from support.paths import DATA, run
from support.perf_script import by_speedscope, records
from support.report import Stacks, crossprof, samples

from .test_backtraces import three_threads
from .test_perf_data import CLOCK, record
from .test_processes import busy_board, work

ANONYMOUS, PLUS = "_ZN12_GLOBAL__N_14scanEv", "_ZN3VecplEi"
THREADS = {101: "worker 1", 102: "worker 2", 103: "x", 104: "#io", 105: "a\n\nb 1.5: c", 106: ""}


def exported(*arguments):
    return records(crossprof("--perf-script", *arguments).stdout)


def stack_of(each):
    return tuple(frame.name for frame in reversed(each.frames))


def made_up():
    """Its main thread runs for 10 ms in each of four functions, twice. The others sleep."""
    binary = made_up_waits.program("main", "parse", ANONYMOUS, PLUS, "(odd")
    shutil.copy(binary, "my app (2)")
    journal = WaitJournal(Path("my app (2)").resolve())
    journal.spawn(100, "app", THREADS)
    for at, leaf in enumerate(("parse", ANONYMOUS, PLUS, "(odd") * 2):
        journal.cpu(100, 10000 * (at + 1), f"main {leaf}")
    for tid in THREADS:
        journal.cpu(tid, 30000 - tid, "main parse", kernel="sys_read copy", weight=2)
        journal.wait(tid, 40000 + tid, 25000, "main parse", "nanosleep")
    return journal.write("p")


def test_a_recording_keeps_its_stacks_threads_and_times():
    found, listed = exported(*recorded.workers()), samples(*recorded.workers())
    assert Counter(map(stack_of, found)) == Stacks(*recorded.workers()).stacks
    assert {each.thread for each in found} >= {f"worker_{number}" for number in range(4)}
    assert {(each.period, each.event) for each in found} == {(4_000_000, "cpu-clock")}
    times = [each.time for each in found]
    assert times == sorted(times)
    assert {(each.pid, each.tid, round(each.time * 1e6)) for each in listed} <= {
        (each.pid, each.tid, each.time) for each in found
    }


def test_a_sample_of_several_periods_fills_the_time_since_the_last():
    journal = Journal()
    journal.module(build.program("shares.c"), 0x10000)
    for time, weight in ((10000, 1), (500000, 3), (506000, 3), (10**9, 10**6)):
        work(journal, time=time, weight=weight)
    found = exported(journal.write("p"))
    times = [10000, 480000, 490000, 500000, 502000, 504000, 506000]
    assert [(each.time, each.period) for each in found[:7]] == [(time, 10**7) for time in times]
    assert (len(found[7:]), sum(each.period for each in found[7:])) == (1000, 10**13)


def test_the_files_of_a_parent_and_its_child_share_one_axis():
    for pid, start in ((5, 1700000000_000000), (6, 1700000002_000000)):
        journal = WaitJournal(made_up_waits.program("main"), start=start)
        journal.spawn(pid, "app")
        journal.cpu(pid, 10000 if pid == 6 else 3_000_000, "main")
        journal.write(f"p{pid}")
    assert [(each.pid, each.time) for each in exported("p5", "p6")] == [(6, 2010000), (5, 3000000)]


def test_filters_apply_and_the_file_extension_chooses_it():
    crossprof(made_up(), "--thread=100", "--time=0.025,0.055", "--hide=^main$", "-o", "out.perf")
    assert [(each.time, stack_of(each)) for each in records(Path("out.perf").read_text())] == [
        (30000, ("_start", "Vec::operator+")),
        (40000, ("_start", "\\x28odd")),
        (50000, ("_start", "parse")),
    ]


def test_a_wait_a_counter_and_a_crash_each_have_their_event():
    waits = crossprof("--perf-script", "--waits", made_up())
    assert "each wait's length is in its period" in waits.stderr
    assert [(each.time, each.period, each.event) for each in records(waits.stdout)] == [
        (40000 + tid, 25_000_000, "offcpu-time") for tid in THREADS
    ]
    cycles = exported(*busy_board(event="cycles", unit=1000))
    assert {each.event for each in cycles} == {"cycles"}
    assert sorted(each.period // 1000 for each in cycles) == [10, 10, 20, 20, 40]
    assert {frame.module for frame in cycles[-1].frames[:2]} == {"[kernel.kallsyms]"}
    threads = {each.tid: each.period for each in exported(three_threads())}
    assert threads == {77: 1, 78: 1, 79: 1, 80: 1}


def test_what_has_no_times_is_refused():
    for path in named.of_text("p", "main 1"), DATA / "version-1-heap.heap":
        result = crossprof("--perf-script", path, status=1)
        assert f"{path}: its samples have no times" in result.stderr and not result.stdout
    assert "takes no --base" in crossprof("--perf-script", "--base=p", "p", status=2).stderr


@pytest.mark.heavy
def test_a_perf_data_file_gives_what_perf_script_gives():
    program = build.program("shares.c", "-fno-omit-frame-pointer", cc=("gcc",))
    record(*CLOCK, "-g", program, 0.05)
    fields = "comm,pid,tid,time,period,event,ip,sym,dso"
    theirs = records(run("perf", "script", "-f", "-F", fields).stdout)
    ours = exported("--noinlines", "perf.data")
    assert len(ours) == len(theirs) > 20
    for mine, its in zip(ours, theirs):
        assert (mine[:3], mine.period) == (its[:3], its.period)
        assert abs((mine.time - ours[0].time) - (its.time - theirs[0].time)) <= 1
        if its.frames[0].name in ("heavy", "medium", "light"):
            assert mine.frames[0] == its.frames[0]


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with start_chromium(tmp_path_factory.mktemp("chromium")) as driver:
        yield driver


@pytest.mark.heavy
def test_speedscope_reads_every_stack_of_a_real_recording(driver):
    crossprof(*recorded.workers(), "--perf-script", "-o", "profile")
    threads = by_speedscope(driver, "profile")
    listed = {(each.thread, each.pid, each.tid) for each in samples(*recorded.workers())}
    for name, pid, tid in (each for each in listed if each[0].startswith("worker")):
        stacks = {stack for stack, _ in threads[f"{name.replace(' ', '_')} pid: {pid} tid: {tid}"]}
        assert stacks == set(Stacks(f"--thread={name}", *recorded.workers()).stacks)
    assert len(threads) == len(listed) >= 4


@pytest.mark.heavy
def test_speedscope_keeps_awkward_threads_and_functions_apart(driver):
    crossprof(made_up(), "-o", "app.perf")
    threads = by_speedscope(driver, "app.perf")
    spans = threads.pop("app pid: 100 tid: 100")
    leaves = ["parse", "{anonymous}::scan", "Vec::operator+", "\\x28odd"] * 2
    assert [stack for stack, _ in spans] == [("_start", "main", leaf) for leaf in leaves]
    assert [seconds for _, seconds in spans[1:-1]] == pytest.approx([0.01] * 6)
    assert sorted(title.rsplit(" pid: ")[1] for title in threads) == [
        f"100 tid: {tid}" for tid in THREADS
    ]
    assert {stack for spans in threads.values() for stack, _ in spans} == {
        ("_start", "main", "parse", "sys_read", "copy")
    }


@pytest.mark.heavy
def test_speedscope_keeps_the_unnamed_functions_of_a_library_apart(driver):
    journal = Journal()
    journal.mapping(0x10000, 0x20000, 0, "/lib/libstdc++.so.6", flags=2, build_id="ab" * 20)
    for at in 1, 2, 3:
        journal.sample(0x10000 + 0x100 * at, time=10000 * at)
    crossprof(journal.write("p"), "-o", "p.perf")
    (spans,) = by_speedscope(driver, "p.perf").values()
    assert [stack for stack, _ in spans] == [
        ("[incomplete]", f"libstdc++.so.6+0x{at}00") for at in (1, 2, 3)
    ]
