"""What --waits costs the board. Its clock counts instructions, so the figures repeat."""
import contextlib
import functools
from pathlib import Path

from outside.scripts import shell
from outside.waits import THINNED, Account, recorded
from support import build
from support.board import COUNTED_TIME
from support.paths import ROOT
from support.report import Stacks

from .common import row
from .outside import board_with, percent

OURS = "./crossprof-agent --waits -o run.prof"
BY_PROC = f"./deny enosys perf_event_open {OURS}"
PERF = "perf record -q --no-buildid-cache -o run.data -e context-switches -c 1 --call-graph dwarf"
STEPS_A_SECOND = 500e6 / 3  # A step of count_to is three instructions, and each takes 2 ns.

CPU_TIME = """
setting randomize_va_space 0
now() { sed -n '3{s/[^0-9]//gp;q}' /proc/timer_list; }
used() { awk '{ sum += $1 } END { printf "%.0f\\n", sum }' /proc/$1/task/*/schedstat; }
"""
# The recorder's CPU time is read last, by the shell that it has started.
UNDER_RECORDER = """
$recorder sh -c "./wait_loads $load >run.out"'; cat /proc/$PPID/task/*/schedstat'
rm -f run.data
"""
# The bystander's fixed work shows all that the recorder takes from the core, interrupts included.
IDLE = """
start ./wait_loads idle 9999999 $threads
await test -e idle
start $(echo "$recorder" | sed "s/PID/$!/")
sleep 5
now; used $!
sleep 30
now; used $!
./wait_loads switching 2 $steps pipe >run.out
now
kill $!
wait $! || true
now
"""


@functools.cache
def programs():
    return build.program("wait_loads.c"), build.deny()


@contextlib.contextmanager
def counted_board(root=ROOT):
    with board_with(root, **COUNTED_TIME) as board:
        yield board


def run_load(board, recorder, load):
    """Returns the program's account, and the recorder's CPU time in microseconds."""
    script = CPU_TIME + UNDER_RECORDER
    text = shell(board, script, *programs(), recorder=recorder, load=load, timeout=900).stdout
    used = sum(int(line.split()[0]) for line in text.splitlines()) / 1000
    return Account(Path("run.out").read_text()), used


def switches(account):
    return sum(each.blocks + each.preemptions for each in account.lives)


def report_slowdown(board, with_perf):
    recorders = {"a PROGRAM": OURS, "--all": f"{OURS} --all", "/proc": BY_PROC}
    recorders.update({"perf": PERF} if with_perf else {})
    row("slowdown (target: 5% or less)", "switches/s", *recorders, "bytes a switch")
    for title, way in {
        "through a pipe": "pipe",
        "through a condition": "futex",
        "the same, below 8 KB of stack": "futex 32",
    }.items():
        load = f"switching 1500 {STEPS_A_SECOND * 0.000985:.0f} {way}"
        plain = run_load(board, "", load)[0]
        work, cells, sizes = plain.time_at("work"), [], []
        for recorder in recorders.values():
            account = run_load(board, f"{recorder} --", load)[0]
            cells.append(percent(account.time_at("work") - work, work))
            sizes.append(Path("run.prof").stat().st_size // switches(account))
            if recorder.startswith(OURS) and recorded("run")[0].totals.notes & THINNED:
                cells[-1] += " thinned"
        row(title, f"{switches(plain) / work * 1e6:.0f}", *cells, sizes[0])


def slowdown():
    """fixed work at 1,000 context switches a second, without perf beside it"""
    with counted_board() as board:
        report_slowdown(board, with_perf=False)


def report_idle(board):
    def measure(recorder, threads=200):
        variables = {"recorder": recorder, "threads": threads, "steps": int(STEPS_A_SECOND)}
        text = shell(board, CPU_TIME + IDLE, *programs(), timeout=900, **variables).stdout
        start, at_start, end, at_end, stopping, stopped = map(int, text.split())
        work = Account(Path("run.out").read_text()).time_at("work")
        return (at_end - at_start) / (end - start), at_start, stopped - stopping, work

    plain = measure("sleep 9999")[3]
    row("200 idle threads (target: under 0.1%)", "recorder's CPU", "a busy core", "start", "stop")
    for title, *arguments in (
        ("--pid", f"{OURS} --pid PID"),
        ("  the same with no worker", f"{OURS} --pid PID", 0),
        ("--all", f"{OURS} --all"),
        ("--pid through /proc", f"{BY_PROC} --pid PID"),
    ):
        share, start, stop, work = measure(*arguments)
        shares = (f"{100 * each:.3f}%" for each in (share, work / plain - 1))
        row(title, *shares, *(f"{each / 1e6:.0f} ms" for each in (start, stop)))


def idle():
    """a process with 200 idle threads"""
    with counted_board() as board:
        report_idle(board)


def report_storm(board):
    def rate(account):
        return switches(account) / (account.life("ping").end - account.life("ping").start) * 1e6

    sites = ("ask_little", "ask_much", "long_sleep", "short_sleep")
    columns = {}
    for rounds, steps in ((60000, 300), (6000, 10000)):
        load = f"storm {rounds} {steps}"
        plain = run_load(board, "", load)[0]
        used = run_load(board, f"{OURS} --", load)[1]
        journal, account = recorded("run")
        ping, before = account.life("ping"), plain.life("ping")
        elapsed = ping.end - ping.start
        arguments = ("--noinlines", "--sample_index=wait", programs()[0], "run.prof")
        stacks = Stacks(*arguments, root=board.root)
        columns[f"{rate(plain):.0f}/s"] = [
            percent(elapsed - (before.end - before.start), before.end - before.start),
            percent(used, elapsed),
            f"{Path('run.prof').stat().st_size / elapsed * 1e6:.0f}",
            percent(sum(journal.parts(ping.tid)) - elapsed, elapsed),
            percent(sum(journal.parts(ping.tid)[1:]) - (elapsed - ping.cpu), elapsed - ping.cpu),
            percent(
                stacks.count("ask_much"), stacks.count("ask_much") + stacks.count("ask_little")
            ),
            percent(account.time_at("ask_much"), sum(map(account.time_at, sites[:2]))),
            *(
                percent(stacks.count(site) - account.time_at(site), account.time_at(site))
                for site in sites[2:]
            ),
        ]
    row("a storm, by its switches with no recorder", *columns)
    titles = ["slowdown", "recorder's CPU, with its start", "file bytes a second"]
    titles += ["error of one thread's three parts", "error of its time off the CPU"]
    titles += ["share of the slower call site", "  by the program, with the calls' CPU time"]
    titles += ["error of a quiet thread's 150 ms sleeps", "error of its 50 ms sleeps"]
    for title, *cells in zip(titles, *columns.values()):
        row(title, *cells)


def storm():
    """two threads that switch as fast as they can"""
    with counted_board() as board:
        report_storm(board)


def report_all(board):
    report_slowdown(board, with_perf=True)
    print()
    report_idle(board)
    print()
    report_storm(board)
