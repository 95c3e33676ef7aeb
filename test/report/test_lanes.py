"""Waits in the HTML report, in headless Chromium. The recordings are made up, so every figure is
known. Times are in microseconds."""
import json
from pathlib import Path

import pytest

from support import made_up_waits as made
from support.browser import DOWN, ENTER, ESCAPE, RIGHT
from support.crashes import Crash
from support.formats import LABELS
from support.report import crossprof

pytestmark = pytest.mark.heavy

MS, SECOND = 1000, 1000000
EVIL = "<img src=x onerror=alert(1)>"
FUNCTIONS = "main serve lookup flush rest compute pthread_mutex_lock </script><b>".split()
LOCK = "serve lookup pthread_mutex_lock"
FUTEX = "ret_fast_syscall sys_futex futex_wait schedule"


def new_journal(threads, name="app", **options):
    journal = made.WaitJournal(made.program(*FUNCTIONS, objects=["db", "cfg"]), **options)
    journal.spawn(10, name, threads)
    return journal, journal.addresses["db"], journal.addresses["cfg"]


def finish(journal, name="w.prof", end=SECOND, notes=0):
    journal.totals(0, end, notes=notes)
    return journal.binary, journal.write(name)


def service():
    """In one second, `request` waits for db while `writer` syncs, and for cfg behind no one known.
    `late` lives only in the last 200 ms, of which half are not accounted for."""
    journal, db, cfg = new_journal({11: "request", 12: "unnamed", 13: "late"})
    journal.wait(10, 0, SECOND, "main rest", "nanosleep")
    journal.cpu(12, 10 * MS, "serve compute", weight=5)
    journal.thread(12, "writer")
    journal.begin(12, 100 * MS, "serve flush", "fsync")
    journal.begin(11, 200 * MS, LOCK, futex=db, kernel=FUTEX)
    journal.holder(db, 201 * MS, 12)
    journal.end(12, 400 * MS)
    journal.holder(db, 500 * MS, 12, type=0, flags=made.RELEASED)
    journal.end(11, 300 * MS, 100 * MS)
    journal.wait(11, 700 * MS, 100 * MS, LOCK, futex=cfg)
    journal.stretch(10, 0, SECOND)
    journal.stretch(11, 0, SECOND, 500 * MS)
    journal.stretch(12, 0, SECOND, 600 * MS)
    journal.stretch(13, 800 * MS, SECOND, 100 * MS)
    return finish(journal)


def totals(browser):
    return {row[0]: row[2:] for row in browser.rows("#lanes") if len(row) > 1}


def test_lanes_show_each_state_where_it_was(browser):
    browser.open(*service())
    assert totals(browser) == {
        "request 11": ["500 ms", "100 ms", "400 ms", ""],
        "writer 12": ["600 ms", "", "", "400 ms"],
        "late 13": ["100 ms", "", "", ""],
        "app 10": ["", "", "", "1.00 s"],
    }
    for theme in range(2):
        states = [browser.lane_state(11, share) for share in (0.1, 0.49, 0.55, 0.65)]
        assert states == ["running", "blocked on a lock", "runnable", "running"]
        browser.find("#theme").click()
    assert browser.hover_lane(13, 0.5).endswith(": not alive or not watched")
    assert browser.hover_lane(13, 0.9).endswith(": 50% running, 50% unaccounted")
    browser.click_lane(12, 0.8)
    assert "Also called unnamed." in browser.text("#wait-details")


def test_a_wait_leads_to_its_stack_and_holder(browser):
    browser.open(*service())
    browser.click_lane(11, 0.3)
    assert browser.text("#wait-details h2") == "request (11): lock, 400 ms, for the mutex db"
    assert "System call: futex. Blocked for 300 ms, and then runnable for 100 ms" in browser.text(
        ".facts"
    )
    browser.find(".stack summary").click()
    assert [row[1] for row in browser.rows(".stack")] == [
        *"futex_wait sys_futex ret_fast_syscall pthread_mutex_lock lookup serve _start".split()
    ]
    assert browser.text(".holders h3") == 'Held by thread 12 "writer" for 300 ms'
    assert browser.text(".holders summary") == "300 ms: disk, in flush"
    browser.find(".to-holder").click()
    assert browser.text(".cursor.holder .name") == "writer 12"
    browser.press(RIGHT)
    assert "Meanwhile it held the mutex db" in browser.text(".facts")
    browser.click_lane(11, 0.75)
    assert "unknown for 100 msThat is because the lock's owner could" in browser.text(".holders")
    browser.find("#tab-locks").click()
    db, cfg = browser.rows(".locks")
    assert db[:4] == ["300 ms", "1", "300 ms", "db"] and cfg[3] == "cfg"
    assert db[4].startswith("lookup waits for db while writer is in flush")
    browser.find(".lock button").click()
    browser.find(".longest button").click()
    assert browser.text("#wait-details h2").endswith("for the mutex db")


def test_zoom_keys_and_the_other_views(browser):
    browser.open(*service())
    browser.drag(0.25, 0.45, "#axis", 5)
    assert browser.text("#window").startswith("0.2") and totals(browser)["request 11"][0] == ""
    browser.press("0", DOWN, RIGHT, "h")
    assert browser.text("#window").endswith("(1.00 s)")
    assert browser.text(".cursor .name") == "writer 12"
    browser.press(ENTER)
    assert browser.text("#wait-details h2") == "writer (12)"
    browser.press(ESCAPE, "+")
    assert not browser.script("byId('wait-details').offsetHeight")
    assert browser.text("#window") == "0.250 s to 0.750 s (500 ms)"
    browser.find("#tab-table").click()
    browser.pick("#value", "Wait time")
    # The range is made of whole slots, which the waits are spread over.
    start, end = (float(word) for word in browser.text("#range").split()[0:4:3])
    assert start <= 0.25 < 0.75 <= end < start + 0.55
    assert browser.functions()["rest"][1] == f"{round(1000 * (end - start))} ms"
    browser.find("#reset").click()
    assert browser.text("#summary").startswith("1.90 s off the CPU")
    browser.pick("#thread", "request (11): 500 ms")
    assert browser.functions()["[lock]"] == ("400 ms", "400 ms")
    browser.pick("#value", "Number of waits")
    assert browser.text("#summary").startswith("2 waits")
    browser.find("#tab-lanes").click()
    assert list(totals(browser)) == ["request 11", "writer 12"]


def test_filters_apply_to_lanes(browser):
    profile = service()
    browser.open("--thread=request", *profile)
    browser.click_lane(11, 0.3)
    assert list(totals(browser)) == ["request 11"]
    assert browser.text(".holders summary") == "300 ms: disk, in flush"
    browser.open("--ignore=flush|rest", "--hide=lookup", *profile)
    assert totals(browser)["writer 12"] == ["600 ms", "", "", ""] and len(totals(browser)) == 2
    assert browser.hover_lane(12, 0.3).endswith(": filtered out")
    browser.click_lane(11, 0.75)
    assert [row[1] for row in browser.rows(".stack")] == ["pthread_mutex_lock", "serve", "_start"]
    browser.open("--focus=nothing", *profile)
    assert browser.text("#more-lanes") == "No thread is left to show."


def test_a_storm_is_drawn_as_shares_and_estimates_are_marked(browser):
    journal, db, _ = new_journal({})
    journal.wait(10, 0, 10, LOCK, futex=db, end_flags=made.REPRESENTS)
    journal.stretch(10, 0, SECOND, 250 * MS, blocked=(9000, 500 * MS), preempted=(999, 249990))
    browser.open(*finish(journal, notes=made.THINNED))
    assert browser.hover_lane(10, 0.5).endswith("25% running, 25% runnable, 50% blocked on a lock")
    assert "Of 10,000 waits, this page has 1 singly" in browser.text("#lane-notes")
    assert not browser.find("#lanes-estimated").is_displayed()
    journal, _, _ = new_journal({}, method=3)
    journal.wait(10, 0, 900 * MS, "main rest", "nanosleep", weight=9)
    journal.stretch(10, 0, SECOND, 100 * MS)
    browser.open(*finish(journal, notes=made.ESTIMATED))
    assert totals(browser) == {"app 10": ["~100 ms", "", "", "~900 ms"]}
    assert browser.find("#lanes-estimated").is_displayed()
    browser.find("#tab-flame").click()
    assert browser.text("#summary").startswith("900 ms off the CPU, by estimate")


def test_a_deadlock_is_at_the_top_and_its_text_stays_text(browser):
    journal, db, cfg = new_journal({11: EVIL, 12: "</script>"}, EVIL)
    for tid, lock in (11, db), (12, cfg):
        journal.begin(tid, 500 * MS, "</script><b> pthread_mutex_lock", futex=lock)
    for time in 501 * MS, 999 * MS:
        journal.holder(db, time, 12)
        journal.holder(cfg, time, 11)
    for tid in 11, 12:
        journal.end(tid, 500 * MS, flags=made.UNFINISHED)
        journal.stretch(tid, 0, SECOND, 500 * MS)
    journal.spawn(20, "other")
    journal.stretch(20, 0, SECOND, MS)
    binary, profile = finish(journal)
    # The assembler takes no such name for a variable.
    Path("app").write_bytes(Path(binary).read_bytes().replace(b"\0cfg\0", b"\0<i>\0"))
    browser.open("app", profile)
    assert browser.text("#deadlocks h3") == "Deadlock: 2 threads wait for each other"
    assert browser.rows("#lanes")[0] == [f"{EVIL} (pid 10)"]
    browser.find("#deadlocks li + li button").click()
    assert browser.text("#wait-details h2").endswith("at least 500 ms, for the mutex <i>")
    assert browser.text(".holders summary").endswith("for the mutex db, in </script><b>")
    browser.find("#tab-locks").click()
    assert EVIL in browser.text(".deadlock")
    assert browser.script("document.querySelectorAll('img, b, i, script').length") == 2


def test_idle_threads_bury_nothing_and_the_page_stays_small(browser):
    """Each idle thread's sleeps are far longer than the waits for the lock, which must all stay."""
    idle, hour = range(100, 2100), 3600 * SECOND
    journal, db, _ = new_journal({11: "request", **{tid: "pool" for tid in idle}})
    for turn in range(18):
        journal.wait(11, turn * hour // 18, 5 * MS, LOCK, futex=db)
        for tid in idle:
            length = hour // 18 - tid - turn
            journal.wait(tid, turn * hour // 18, length, "rest", "nanosleep")
    journal.stretch(11, 0, hour, hour - 90 * MS)
    for tid in idle:
        journal.stretch(tid, 0, hour, 18 * tid + sum(range(18)))
    profile = finish(journal, end=hour)
    browser.open(*profile)
    assert Path("page.html").stat().st_size < 7e6
    assert list(totals(browser)) == ["request 11"]
    assert "Of 36,018 waits, this page has 28,018 singly" in browser.text("#lane-notes")
    browser.find("#lanes td.name").click()
    assert len(browser.rows(".longest")) == 18
    browser.find("#more-lanes button").click()
    assert len(totals(browser)) == 100 and totals(browser)["pool 2099"][3] == "3600 s"
    browser.find("#tab-flame").click()
    browser.pick("#value", "Wait time")
    waited = json.loads(crossprof("--json", *profile).stdout)["waits"]["total_us"]
    assert browser.script("page.model.total") == waited


def test_a_backtrace_shows_its_deadlock_first(browser):
    still = Crash()
    still.stop(cause=Crash.REQUEST, flags=0, tid=0, signal=0, code=0, address=0)
    for tid, owner in (78, 79), (79, 78):
        still.thread(tid, EVIL)
        parts = still.labels({"state": "sleeping"})
        stood_still = 2
        labels = {"futex": tid << 12, "futex-type": made.PRIORITY_MUTEX}
        for key, number in {**labels, "futex-flags": stood_still, "futex-owner": owner}.items():
            still.text(still.texts.setdefault(key, len(still.texts)), key)
            parts[LABELS] += [still.texts[key], 2 * number]
        still.calls(["walk", "parse"], tid=tid, parts=parts)
    browser.open(still.write("still"))
    first = browser.text("#backtrace-view > :first-child")
    assert first.startswith("Deadlock: 2 threads wait for each other")
    assert f'waits for the mutex at 0x4e000, held by thread 79 "{EVIL}"' in first
    assert "parse" in [row[2] for row in browser.rows(".deadlock") if len(row) > 2]
    assert "held by thread 79" in browser.text("#backtrace-view section summary")
