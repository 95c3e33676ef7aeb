"""--event. qemu's processors can count cycles and instructions, and its first board nothing."""
import re
from pathlib import Path

import pytest

from support import build
from support.board import Arm64Board
from support.paths import IS_DESKTOP, PROGRAMS
from support.report import crossprof

from .recordings import Journal, kept, read
from .scripts import shell

pytestmark = pytest.mark.kernel_only

ROUNDS, INSTRUCTIONS_A_ROUND = 3000000, 10
# qemu reports an overflow of instructions only at the next tick, and ticks are 2,000,000 apart.
# Event 0 counts the writes to a register that nothing here writes to.
COUNTERS = f"""
record() {{ keep $1 ./crossprof-agent -o $1.prof -e "$@" ./watched loops {ROUNDS}; }}
record cycles -F 1000
record instructions --period 1980000
record cpu-clock -F 1000
record cache-misses
record r0
"""


@pytest.fixture(scope="module")
def counted(work, own_folder):
    """With this timing, an instruction takes 2 ns, and so two cycles of qemu's 1 GHz counter."""
    binary = build.program("watched.c")
    with Arm64Board(work, cores=1, timing="shift=1,sleep=off") as board:
        with own_folder("counted") as folder:
            shell(board, COUNTERS, binary)
    return folder, binary


@pytest.mark.parametrize("event, each", [("instructions", 1), ("cycles", 2)])
def test_counts_are_those_of_the_loops(counted, event, each):
    folder, binary = counted
    stacks = read(Arm64Board, binary, folder / f"{event}.prof")
    for name, rounds in {"long_loop": 3 * ROUNDS, "short_loop": ROUNDS}.items():
        truth = rounds * INSTRUCTIONS_A_ROUND * each
        assert 0.85 < stacks.count("main", "loops", name) / truth < 1.15
    flags = ("--sysroot", Arm64Board.root, binary, folder / f"{event}.prof")
    assert event in crossprof("--text", *flags).stdout.splitlines()[0]
    listing = crossprof("--disasm=long_loop", *flags).stdout
    assert re.search(r"^ *[1-9]\d* +\d+ +\w+: .*\b(nop|subs|bne)", listing, re.M), listing


def test_no_time_goes_missing_on_a_board_that_the_host_cannot_delay(counted):
    folder, binary = counted
    stacks = read(Arm64Board, binary, folder / "cpu-clock.prof")
    milliseconds = 4 * ROUNDS * INSTRUCTIONS_A_ROUND * 2e-6
    assert 0.98 < stacks.count("main", "loops") / milliseconds < 1.15


def test_a_counter_that_the_processor_lacks(counted):
    result = kept("cache-misses", counted[0])
    assert result.returncode == 125 and "cache-misses" in result.stderr
    assert "cpu-clock" in result.stderr and not (counted[0] / "cache-misses.prof").exists()


def test_a_counter_that_never_fires(counted):
    assert "never" in kept("r0", counted[0]).stderr
    assert "never" in crossprof("--text", counted[0] / "r0.prof").stderr


def test_a_board_with_no_counters(board):
    shell(board, "keep cycles ./crossprof-agent -e cycles -- touch started")
    result = kept("cycles")
    assert result.returncode == 125 and "cycles" in result.stderr and "cpu-clock" in result.stderr
    assert not Path("started").exists() and not list(Path().glob("*.prof"))


# With short stack copies, a buffer holds the whole burst, however late the recorder runs.
@pytest.mark.on_desktop
@pytest.mark.parametrize(
    "recorder, error",
    [
        ("CPUPROFILE_STACK_BYTES=1024 ./crossprof-agent --period 10", 0.05),
        ("./crossprof-agent", 0.35),
    ],
    ids=["period", "rate"],
)
def test_page_faults_by_function_and_line(board, recorder, error):
    binary = build.program("watched.c")
    shell(board, f"{recorder} -e page-faults ./watched faults 3000", binary)
    stacks = read(board, binary, "watched.prof")
    assert abs(stacks.count("main", "faults", "touch_many") / 9000 - 1) < error, stacks.stacks
    assert abs(stacks.count("main", "faults", "touch_few") / 3000 - 1) < error
    assert stacks.share("in_main_thread") < 0.05

    lines = (PROGRAMS / "watched.c").read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if "The line of many faults" in text)
    text = crossprof("--text", "--lines", "--sysroot", board.root, binary, "watched.prof").stdout
    assert re.search(rf"touch_many .*watched\.c:{line}$", text.splitlines()[1]), text


@pytest.mark.on_desktop
@pytest.mark.parametrize("before", [0, 500, 550, 600] if IS_DESKTOP else [0, 550])
def test_a_burst_that_fills_the_buffers_is_counted_and_has_its_remedy(board, before):
    """The recorder begins to read its buffer at about 450 faults, so it is stopped as it reads. No
    later sample makes the kernel report the loss."""
    script = f"""
        ./crossprof-agent -o p -e page-faults --period 10 2>messages ./watched burst {before} 12000
    """
    shell(board, script, build.program("watched.c"))
    journal = Journal("p")
    lost = journal.totals.lost
    assert lost > 0 and 1190 < len(journal.samples) + lost < 1300
    assert re.search(rf"{lost} samples were lost.*Raise --period", Path("messages").read_text())
    assert re.search(rf"{lost} samples were lost.*raise --period", crossprof("p").stderr)
