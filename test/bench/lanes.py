"""What the HTML report costs for a long recording of waits."""
import json
import random
from pathlib import Path

from support import made_up_waits as made
from support.paths import run
from support.report import tool

from .common import row
from .timing import ONE_CORE, cell, race

THREADS = range(11, 31)
STEP_US, END_US = 20000, 600 * 10**6


def recording():
    """Each thread blocks once in each step: the even ones on a lock, and the others in a sleep."""
    functions = "serve", "rest", "pthread_mutex_lock"
    journal = made.WaitJournal(made.program(*functions, objects=["db"]))
    journal.spawn(10, "app", {tid: "worker" for tid in THREADS})
    chance, blocked = random.Random(1), dict.fromkeys(THREADS, 0)
    for time in range(0, END_US, STEP_US):
        for tid in THREADS:
            if time:
                journal.again(tid, time)
            elif tid % 2:
                journal.begin(tid, time, "serve rest", "nanosleep", number=tid)
            else:
                lock = journal.addresses["db"]
                journal.begin(tid, time, "serve pthread_mutex_lock", futex=lock, number=tid)
            length = chance.randrange(1, STEP_US)
            journal.end(tid, length)
            blocked[tid] += length
    for tid in THREADS:
        journal.stretch(tid, 0, END_US, END_US - blocked[tid])
    journal.totals(0, END_US)
    return (journal.binary, journal.write("waits.prof")), sum(blocked.values())


def page():
    """--html for ten made-up minutes of 20 threads with 1,000 waits a second, on one core"""
    files, blocked_us = recording()
    waits = json.loads(run(tool("crossprof"), "--json", *files).stdout)["waits"]
    assert (waits["count"], waits["total_us"]) == (len(THREADS) * END_US // STEP_US, blocked_us)
    written = race({"page": (*ONE_CORE, tool("crossprof"), "--html", *files)})["page"]
    row("writing it", cell(written))
    row("its size", f"{Path('page').stat().st_size / 1e6:.1f} MB")
