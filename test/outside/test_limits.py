"""When a recording starts and ends, how large it grows, and what it loses."""
import re
from pathlib import Path

import pytest

from support import build
from support.report import samples

from .recordings import Journal, has_seconds, read
from .scripts import shell

pytestmark = [pytest.mark.kernel_only, pytest.mark.on_desktop]

SPINNING = """
start ./watched deep 5 99
program=$!
await grep libc.so /proc/$program/maps
record() { exec ./crossprof-agent -p $program -o cpu.prof "$@"; }
ticks() { cut -d ' ' -f 14,15 /proc/$program/stat; }
has_bytes() { [ "$(stat -c %s cpu.prof)" -ge $1 ]; }
"""
# The program must be neither ended nor stopped.
RUNS_ON = "\ngrep -q '^State:.R' /proc/$program/status"
CHAIN = ("main", "deep", *["descend"] * 5, "at_the_bottom")


def record(board, script):
    return shell(board, SPINNING + script + RUNS_ON, build.program("watched.c"), timeout=60)


def stacks_of(board, *paths):
    return read(board, build.program("watched.c"), *paths)


def test_duration_and_rate(board):
    record(board, "(record -d 0.8 -F 400)")
    journal = Journal("cpu.prof")
    seconds = (journal.totals.end - journal.totals.start) / 1e6
    assert journal.has_ended and 0.75 < seconds < 2
    times = [each.time for each in samples("cpu.prof", root=board.root)]
    gaps = [later - earlier for earlier, later in zip(times, times[1:])]
    assert times[-1] - times[0] < 0.9
    # Most gaps are longer if the program has to share its core.
    assert sum(0.002 < gap < 0.003 for gap in gaps) > 0.15 * len(gaps), gaps


def test_a_program_runs_on_after_the_duration(board):
    result = shell(board, "./crossprof-agent -O -d 0.3 ./shares 1", build.program("shares.c"))
    assert result.stdout == "done\n" and 0 < Journal("shares.prof").weight < 40


def test_delay(board):
    """The first program needs no more than the delay on any machine that gives it half a core."""
    binaries = build.program("watched.c"), build.program("shares.c")
    script = """
        ./crossprof-agent -O -F 250 --delay 1 ./watched then_exec 0.1 \\
            /bin/sh -c 'sleep 1.2; exec ./shares 0.2'
    """
    shell(board, script, *binaries)
    stacks = read(board, "--lib-prefix", binaries[0].parent, binaries[1], "watched.prof")
    assert "in_main_thread" not in stacks.names
    assert has_seconds(stacks.count("main", "pipeline", "stage"), 0.2)


@pytest.mark.parametrize("signal", ["INT", "TERM", "HUP"])
def test_a_signal_ends_the_recording_in_order(board, signal):
    record(board, f"start record -F 500; await has_bytes 3000; kill -{signal} $!; wait $!")
    assert Journal("cpu.prof").has_ended and stacks_of(board, "cpu.prof").share(*CHAIN) > 0.9


def test_the_file_survives_sigkill(board):
    """At the usual rate, a buffer would hold many seconds of samples."""
    script = """
        start_recorder record
        ticks >ticks
        sleep 2
        ticks >>ticks
        kill -KILL $!
    """
    record(board, script)
    before, after = (sum(map(int, line.split())) for line in Path("ticks").read_text().splitlines())
    stacks = stacks_of(board, "cpu.prof")
    assert stacks.count(*CHAIN) > 0.4 * (after - before) > 10


@pytest.mark.parametrize("count", [1, 3])
def test_size_cap_and_rotation(board, count):
    script = f"""
        start_recorder record -F 1000 --max-size 16K --max-files {count}
        ticks >ticks
        enough=$(($(tr ' ' + <ticks) + 250))
        has_worked() {{ [ $(($(ticks | tr ' ' +))) -ge $enough ]; }}
        await has_worked
        kill $! || true
        wait $!
    """
    record(board, script)
    files = list(Path().glob("cpu.prof*"))
    assert len(files) == count and all(each.stat().st_size <= 16384 for each in files)
    alone = [stacks_of(board, each) for each in files if Journal(each).samples]
    assert all(each.count(*CHAIN) >= 0.9 * each.total - 2 for each in alone)
    assert stacks_of(board, *files).total == sum(each.total for each in alone) > 10 * (count - 1)


def test_lost_samples_are_counted(board):
    script = """
        start_recorder record -F 500
        ticks >ticks
        kill -STOP $!
        sleep 1.5
        kill -CONT $!
        sleep 0.5
        ticks >>ticks
        kill $!
        wait $!
    """
    record(board, script)
    before, after = (sum(map(int, line.split())) for line in Path("ticks").read_text().splitlines())
    journal = Journal("cpu.prof")
    lost = journal.totals.lost
    assert lost > journal.weight / 2
    assert has_seconds(journal.weight + lost, (after - before) / 100, rate=500)
    for text in (Path("messages").read_text(), stacks_of(board, "cpu.prof").messages):
        assert re.search(rf"\b{lost}\b.*lost|lost.*\b{lost}\b", text.replace(",", "")), text
