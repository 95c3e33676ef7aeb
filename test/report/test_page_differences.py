"""Differences in the HTML report. The profiles are made up, so every figure is known."""
import pytest

from support import build, named
from support.formats import OutsideJournal

from .test_processes import spawn, work

pytestmark = pytest.mark.heavy

OLD = "main;parse 50, main;gone 20, main;steady 300, main;run;grown 10"
NEW = "main;parse 4, main;added 5, main;steady 300, main;run;grown 40"


def run(path, *processes):
    """Each process is its pid, its name, and the name and samples of each thread in turn."""
    journal = OutsideJournal(whole_board=len(processes) > 1)
    for pid, name, *threads in processes:
        spawn(journal, pid, name)
        for tid, (thread, weight) in enumerate(threads, pid):
            journal.thread(tid, thread)
            work(journal, weight=weight, tid=tid)
    return journal.write(path)


def test_a_difference_has_before_after_and_the_change(browser):
    browser.open("--base", named.of_text("old.pb", OLD), named.of_text("new.pb", NEW))
    assert browser.text("#changes") == "This is the difference from the base, old.pb."
    assert browser.text("#summary") == "-31 samples, -8.2% (before 380, after 349)"
    parse = "-46 samples, -92.0% (before 50, after 4)"
    assert browser.click_frame(0.15, 2) == f"{parse}: parse"
    assert browser.find("#flame").get_attribute("title") == f"{parse}: parse"
    assert f"Own: {parse}" in browser.text("#details")
    assert browser.rows(".callers") == [["50", "4", "-46", "-92.0%", "main"]]
    browser.find("#tab-inverse").click()
    assert browser.click_frame(0.8, 1) == f"{parse}: parse"
    browser.find("#reset-all").click()
    browser.find("#tab-table").click()
    assert [[row[8], *row[:4]] for row in browser.rows("#table-view")] == [
        ["parse", "50", "4", "-46", "-92.0%"],
        ["grown", "10", "40", "+30", "+300.0%"],
        ["gone", "20", "0", "-20", "-100.0%"],
        ["added", "0", "5", "+5", "new"],
        ["main", "0", "0", "0", ""],
        ["run", "0", "0", "0", ""],
        ["steady", "300", "300", "0", "0.0%"],
    ]
    for column, first in {
        "total": ["parse", "main"],
        "own-percent": ["added", "grown"],
        "own-before": ["steady", "parse"],
        "own-after": ["steady", "grown"],
    }.items():
        browser.find(f"#sort-{column}").click()
        assert [row[8] for row in browser.rows("#table-view")[:2]] == first
    browser.find("#search").send_keys("parse")
    assert browser.text("#matched") == parse


def test_a_thread_stands_against_its_namesakes(browser):
    """The program was renamed, and with it the threads that have no name of their own."""
    old = [("app-1", 10), ("app-1", 8), ("io", 50), ("pool", 5), ("pool", 5), ("gone", 7)]
    new = [("app-2", 30), ("app-2", 2), ("io", 4), *[("pool", 5)] * 3, ("added", 3)]
    base = run("old", (100, "app-1", *old))
    browser.open(build.program("shares.c"), "--base", base, run("new", (102, "app-2", *new)))
    assert browser.options("#thread") == [
        "All",
        "io: -46, -92.0%",
        "app-1 → app-2, main thread: +20, +200.0%",
        "app-1 → app-2 (2 threads): +14, +77.8%",
        "gone (only before): -7, -100.0%",
        "pool (threads: 2 before, 3 after): +5, +50.0%",
        "added (only after): +3",
    ]
    for thread, summary in {
        "io": "-46 samples, -92.0% (before 50, after 4)",
        "pool": "+5 samples, +50.0% (before 10, after 15)",
        "app-1 → app-2, main": "+20 samples, +200.0% (before 10, after 30)",
        "gone": "-7 samples, -100.0% (before 7, after 0)",
        "added": "+3 samples, new (before 0, after 3)",
    }.items():
        browser.pick("#thread", thread)
        assert browser.text("#summary").startswith(summary)
        assert browser.text("#status") == f"{summary}: all"
    assert not browser.find("#process").is_displayed()


def test_the_processes_of_a_renamed_program_share_a_root(browser):
    base = run("old", (10, "app-1", ("io", 5)), (11, "app-1", ("io", 45)))
    new = run("new", (20, "app-2", ("io", 1)), (21, "app-2", ("io", 3)))
    browser.open(build.program("shares.c"), "--base", base, new)
    assert browser.click_frame(0.5, 1) == "-46 samples, -92.0% (before 50, after 4): app-2"


def test_a_process_stands_against_its_namesakes(browser):
    base = run("old", (10, "db", ("db", 5), ("worker", 40)), (20, "web", ("worker", 10)))
    new = run("new", (30, "db", ("db", 5), ("worker", 10)), (10, "cron", ("worker", 2)))
    browser.open(build.program("shares.c"), "--base", base, new)
    browser.find("#tab-processes").click()
    assert browser.rows("#processes-view") == [
        ["45", "15", "-30", "-66.7%", "", "db", ""],
        ["10", "0", "-10", "-100.0%", "", "web", "only before"],
        ["0", "2", "+2", "new", "", "cron", "only after"],
    ]
    browser.pick("#process", "db")
    assert browser.options("#thread") == ["All", "worker: -30, -75.0%", "db: 0, 0.0%"]
    assert not browser.find("#pid").is_displayed()
    browser.pick("#thread", "worker")
    assert browser.text("#summary").startswith("-30 samples, -75.0% (before 40, after 10)")
