"""perf.data files from this machine's perf, against what perf itself reads from them."""
import re
import signal
from pathlib import Path

import pytest

from support import build
from support.paths import run
from support.perf_data import by_crossprof, by_perf, totals
from support.report import Stacks, crossprof

pytestmark = pytest.mark.heavy

# Without privilege, perf samples only user code, and these tests need no more.
RECORD = ("perf", "record", "-q", "--no-buildid-cache", "--no-bpf-event", "-o", "perf.data")
CLOCK = ("-e", "cpu-clock", "-F", "2000")
NEEDS = "these tests need perf events on this machine"
LEAVES = ("heavy", "medium", "light")


@pytest.fixture(scope="module")
def program():
    return build.program("shares.c", "-fno-omit-frame-pointer", cc=("gcc",))


def record(*options, **more):
    result = run(*RECORD, *options, check=False, **more)
    assert result.returncode == 0, f"{NEEDS}: {result.stderr}"
    return result


def compare_with_perf(path, program, name=None, **options):
    """Returns our samples and perf's. `name` is the operand, if it is not the path."""
    ours, theirs = by_crossprof(name or path, programs=[program], **options)[0], by_perf(path)
    assert len(ours) > 20
    assert [(s.pid, s.tid, s.thread) for s in ours] == [(s.pid, s.tid, s.thread) for s in theirs]
    leaves, functions = Stacks("--noinlines", path, root=None).leaves, totals(theirs, function_of)
    assert [leaves[name] for name in LEAVES] == [functions[name] for name in LEAVES]
    return ours, theirs


def function_of(sample):
    return sample.function


def test_stack_copies_through_fork_and_exec(program):
    script = f"{program} 0.04 & {program} 0.04; wait"
    record(*CLOCK, "--call-graph", "dwarf,4096", "sh", "-c", script)
    ours, theirs = compare_with_perf("perf.data", program)
    spinning = [each for each in ours if each.frames[0] in LEAVES]
    assert len({each.pid for each in spinning}) == 2
    assert {tuple(each.frames[1:4]) for each in spinning} == {("stage", "pipeline", "main")}
    assert all(each.frames[-1] == "_start" for each in spinning)
    microseconds = Stacks("--sample_index=cpu", "perf.data", root=None).total
    assert 1000 * microseconds == sum(each.period for each in theirs)


def test_call_chains_compressed_and_through_a_pipe(program):
    piped = record(*CLOCK, "-g", "-z", "-o", "-", program, 0.05, text=False).stdout
    Path("piped").write_bytes(piped)
    ours = compare_with_perf("piped", program, "-", input=piped)[0]
    assert ["heavy", "stage", "pipeline", "main"] in [each.frames[:4] for each in ours]
    assert "it has no build ids" in crossprof("--text", "piped").stderr


def test_each_event_of_a_group_has_perfs_sum(program):
    events = "{cpu-clock/period=500000/,page-faults}:S,minor-faults/period=1/u"
    record("-e", events, program, 0.03)
    theirs = by_perf("perf.data")
    for event in ("cpu-clock", "page-faults", "minor-faults"):
        own = [each for each in theirs if each.event.startswith(event)]
        stacks = Stacks(f"--event={event}", "--noinlines", "perf.data", root=None)
        sums = totals(own, function_of, lambda each: each.period)
        assert stacks.total == sum(sums.values()) > 0
        assert [stacks.leaves[name] for name in LEAVES] == [sums[name] for name in LEAVES]
        assert re.search(rf"the report is of {event}\S* \({len(own)} samples?\)", stacks.messages)
    assert "as no stack was recorded" in stacks.messages


def test_a_recorder_that_was_killed(program):
    """The shell's parent is perf, which by then has emptied its small buffers many times."""
    script = f"{program} 0.1; kill -KILL $PPID"
    options = ("-m", "16", "--call-graph", "dwarf,4096", "sh", "-c", script)
    assert run(*RECORD, *CLOCK, *options, check=False).returncode == -signal.SIGKILL, NEEDS
    stacks = Stacks("--noinlines", "perf.data", root=None)
    assert "perf was killed" in stacks.messages and "unverified" in stacks.messages
    assert stacks.count("main", "pipeline", "stage") > 3


def test_the_directory_format_is_refused(program):
    record(*CLOCK, "--threads", program, 0)
    assert "Record without --threads" in crossprof("--text", "perf.data", status=1).stderr
