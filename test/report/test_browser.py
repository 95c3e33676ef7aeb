"""The HTML page and the flame graph, in headless Chromium and opened from disk."""
import re
from pathlib import Path

import pytest

from support import named, recorded
from support.browser import DOWN, ENTER, ESCAPE, RIGHT, TAB
from support.crashes import Crash
from support.formats import OutsideJournal
from support.paths import DATA
from support.report import Stacks, crossprof, samples, table

from .test_backtraces import USE_AFTER_FREE, WRITE, guard_file, three_threads
from .test_peak import dump
from .test_processes import KERNEL, KERNEL_THREAD, busy_board
from .test_stack_use import several_threads

pytestmark = pytest.mark.heavy

PROFILE = "main;parse;lex 30, main;parse 10, main;run;lex 5, main;run;alloc 55"


def test_the_flame_graph_zooms_and_inverts(browser):
    browser.open(named.of_text("p", PROFILE))
    assert browser.click_frame(0.9, 2) == "60 samples, 60.0%: run"
    assert browser.click_frame(0.2, 3) == "55 samples, 55.0%: alloc"
    assert browser.click_frame(0.5, 0) == "100 samples, 100.0%: all"
    assert browser.click_frame(0.2, 3) == "30 samples, 30.0%: lex"
    assert browser.rows(".callers") == [["30", "30.0%", "parse"], ["5", "5.0%", "run"]]
    browser.find("#tab-inverse").click()
    assert browser.click_frame(0.7, 1) == "35 samples, 35.0%: lex"
    assert browser.click_frame(0.95, 2) == "5 samples, 5.0%: run"


def test_the_table_sorts_and_search_narrows_it(browser):
    browser.open(named.of_text("p", PROFILE))
    assert list(browser.functions()) == ["alloc", "lex", "parse", "main", "run"]
    browser.find("#sort-total").click()
    assert list(browser.functions()) == ["main", "run", "alloc", "parse", "lex"]
    browser.find("#sort-total").click()
    assert list(browser.functions())[0] == "lex"
    browser.find("#search").send_keys("^(lex|pa")
    browser.find("#search").send_keys("rse)")
    assert (
        list(browser.functions()) == ["lex", "parse"]
        and browser.text("#matched") == "in 45.0% of stacks"
    )


def test_a_real_profile_with_source_and_health(browser):
    profile = recorded.shares()
    browser.open(*profile)
    rows, stacks = table(crossprof(*profile).stdout), Stacks(*profile)
    assert browser.functions() == {name: tuple(map(str, row)) for name, row in rows.items()}
    browser.driver.find_element("xpath", "//td/button[.='stage']").click()
    assert browser.rows(".callees")[0][::2] == [str(stacks.count("heavy")), "heavy"]
    assert [row[1] for row in browser.rows(".source") if "medium(" in row[3]] == [
        str(stacks.count("medium"))
    ]
    browser.find("#tab-health").click()
    assert {row[3] for row in browser.rows(".modules") if row[0].endswith("/shares")} == {
        "verified"
    }
    assert "of stacks are whole" in browser.text(
        "#health-view"
    ) and "Lost samples: 0" in browser.text("#health-view")


def test_health_names_a_missing_module(browser):
    browser.open(DATA / "version-1.prof")
    assert "see Health" in browser.text("#summary")
    assert any(row[3] == "missing" and "Give the" in row[4] for row in browser.rows(".modules"))


def test_the_thread_picker(browser):
    profile = recorded.workers()
    browser.open(*profile)
    browser.pick("#thread", "worker 2")
    rows = table(crossprof("--thread=worker 2", *profile).stdout)
    assert browser.functions() == {name: tuple(map(str, row)) for name, row in rows.items()}


def test_the_timeline_selects_a_range(browser):
    profile = recorded.shares()
    each = samples(*profile[2:])
    browser.open(*profile)
    browser.drag(0.25, 0.6)
    slot = browser.script("JSON.parse(byId('data').textContent).slot_us") / 1e6
    first, last = (int(browser.find(name).get_attribute("value")) for name in ("#from", "#to"))
    inside = sum(s.count for s in each if first <= round(s.time * 1e6) // round(slot * 1e6) <= last)
    assert browser.text("#summary").startswith(f"{inside} samples") and 0 < first < last
    assert 0.2 < (last - first) * slot / each[-1].time < 0.5
    browser.find("#reset").click()
    assert browser.text("#summary").startswith(f"{sum(s.count for s in each)} samples")


def test_the_keyboard_reaches_everything(browser):
    browser.open(*recorded.shares())
    whole = browser.text("#summary")
    browser.press("/", "light")
    assert browser.text("#matched").startswith("in ")
    browser.press(TAB, TAB, RIGHT * 20)
    assert browser.text("#summary") != whole
    browser.press(TAB, TAB, ENTER)
    assert browser.text("#summary") == whole
    browser.press(TAB, TAB, DOWN * 7)
    assert browser.text("#status").endswith(": heavy")
    browser.press(RIGHT, ENTER)
    assert browser.text("#details h2") == "light"
    browser.press(ESCAPE)
    assert browser.text("#status").endswith(": all")
    browser.find("#tab-flame").send_keys(RIGHT * 2)
    assert browser.find("#table-view").is_displayed()


def test_light_and_dark(browser):
    def brightness():
        colours = browser.script(
            "['backgroundColor', 'color'].map((c) => getComputedStyle(document.body)[c])"
        )
        return [int(re.search(r"\d+", colour)[0]) > 128 for colour in colours]

    for scheme, expected in (("dark", [False, True]), ("light", [True, False])):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        browser.open(named.of_text("p", PROFILE))
        assert brightness() == expected
        browser.find("#theme").click()
        assert brightness() == expected[::-1]


def test_memory_over_time(browser):
    for at, size in enumerate((1024, 8192, 3072), 1):
        named.heap_dump(f"app.{at:04}.heap", [(at, size, 10 * at, 10240 * at, [0x1000])])
    browser.open(*sorted(Path().glob("*.heap"), reverse=True))
    assert browser.find("#chart").get_attribute("aria-label") == "Peak: 8.0 kB in app.0002.heap"
    assert browser.text("#summary").startswith("3.0 kB")
    browser.drag(0.5, 0.5)
    assert browser.text("#summary").startswith("8.0 kB")
    browser.drag(0.1, 0.9)
    assert browser.text("#summary").startswith("+2.0 kB, +200.0% (before 1.0 kB, after 3.0 kB)")
    browser.pick("#value", "alloc_objects")
    assert browser.text("#summary").startswith("+20 objects")
    base = named.heap_dump("base", [(1, 512, 1, 512, [0x1000])])
    browser.open("--base", base, *Path().glob("*.heap"))
    assert "without the base" not in browser.text("#summary")
    browser.drag(0.1, 0.9)
    assert "after 3.0 kB) · between two dumps, without the base" in browser.text("#summary")


def test_awkward_names_run_nothing(browser):
    browser.open(named.awkward("p"))
    names = browser.functions()
    assert all(named.AWKWARD[at].decode() in names for at in (0, 3, 4)) and len(names) == 11
    for button in browser.driver.find_elements("css selector", "#table-view td button"):
        button.click()
    assert browser.script("[window.ran, document.images.length, document.scripts.length]") == [
        None,
        0,
        2,
    ]
    browser.open("p", name="flame.svg")
    browser.press("/", "script")
    assert browser.script("window.ran") is None and browser.text("#status") == "Matched: 0.8%"


def test_one_of_anything_is_singular(browser):
    for plural, singular in ("samples", "sample"), ("cache-misses", "cache-miss"):
        browser.open(named.write("p", [(["main"], (1,))], types=[(plural, "count")]))
        assert browser.text("#status") == f"1 {singular}, 100.0%: all"
    browser.open("--base", named.of_text("old", "main 3"), named.of_text("new", "main 2"))
    assert browser.text("#summary").startswith("-1 sample,")


def test_an_empty_profile(browser):
    browser.open("--focus=nothing", named.of_text("p", PROFILE))
    assert browser.functions() == {} and browser.text("#summary").startswith("0 samples")
    browser.open("--focus=nothing", "p", name="flame.svg")
    assert "0 samples" in browser.text("#heading")


def test_100000_stacks(browser):
    """`make bench` times it. Here the page only has to be right, and to stay small."""
    browser.open(named.many("p", 100000))
    assert browser.text("#summary").startswith("100,000 samples")
    assert browser.click_frame(0.5, 1) == "100,000 samples, 100.0%: main"
    assert len(browser.functions()) == 200
    assert browser.script("document.querySelectorAll('*').length") < 5000


def colour_of(browser, share, level):
    pixel = f"{share} * flame.width, ({level} + 0.15) * 19 * flame.width / flame.clientWidth, 1, 1"
    return browser.script(f"[...flame.getContext('2d').getImageData({pixel}).data]")[:3]


def test_a_whole_board_by_process_and_by_side(browser):
    profile = busy_board()
    browser.open(*profile)
    assert "100 samples (1.00 s) · 30.0% in the kernel" in browser.text("#summary")
    assert browser.text("#idle") == "Left out: 8.90 s idle, 89% of the board's time"
    red, green, blue = colour_of(browser, 0.25, 2)
    assert green > red + 20 and green > blue + 20
    assert browser.click_frame(0.25, 1) == "10 samples, 10.0%: kworker/0:1"
    browser.find("#tab-processes").click()
    assert browser.rows("#processes-view") == [
        ["60", "60.0%", "40", "20", "", "server", "100"],
        ["20", "20.0%", "20", "0", "", "cc1", "121"],
        ["10", "10.0%", "0", "10", "", "kworker/0:1", "1"],
        ["10", "10.0%", "10", "0", "", "sh", "121"],
    ]
    browser.driver.find_element("xpath", "//td/button[.='server']").click()
    assert browser.text("#summary").startswith("60 samples (0.60 s) · 33.3% in the kernel")
    assert browser.find("#flame").is_displayed()
    assert browser.text("#thread") == "All 2worker (101): 40server (100): 20"
    rows = table(crossprof("--text", "--process=server", *profile).stdout)
    assert browser.functions() == {name: tuple(map(str, row)) for name, row in rows.items()}
    for side, count in (("Kernel", 20), ("User code and", 60)):
        browser.pick("#side", side)
        assert browser.text("#summary").startswith(f"{count} samples")
    browser.pick("#process", "cc1")
    assert browser.text("#thread") == "Allcc1 (121): 20"
    browser.pick("#process", "All")
    browser.find("#side").send_keys(DOWN)
    assert browser.text("#summary").startswith("70 samples")


def test_thousands_of_short_processes(browser):
    journal = OutsideJournal()
    journal.kernel_symbol(KERNEL, 0x100, "v9fs_read", "9p")
    markup = "<img src=x onerror=alert(1)>"
    for pid in range(1000, 4000):
        journal.spawn(pid, markup if pid % 3 else f"job{pid}", flags=KERNEL_THREAD)
        journal.sample(None, kernel=[KERNEL], weight=1 + (pid == 2000))
    browser.open(journal.write("p"))
    browser.find("#tab-processes").click()
    rows = browser.rows("#processes-view")
    assert len(rows) == 200 and rows[0][-2:] == [markup, "2000 processes"]
    browser.find("#search").send_keys("^3999$")
    assert [row[-2] for row in browser.rows("#processes-view")] == ["job3999"]
    browser.find("#search").send_keys("|img|v9fs")
    browser.driver.find_element("xpath", "//td/button[contains(., 'img')]").click()
    browser.pick("#pid", "2000: 2")
    assert browser.text("#summary").startswith("2 samples")
    browser.find("#tab-table").click()
    assert browser.rows("#table-view") == [["2", "100.0%"] * 2 + ["v9fs_read", "[kernel] [9p]"]]


def test_a_counter_has_its_own_unit(browser):
    browser.open(*busy_board(event="cycles", unit=1000))
    assert browser.text("#summary").startswith("100,000 cycles · 30.0% in the kernel")
    assert browser.text("#idle") == "Left out: 890,000 cycles on idle processors"
    assert " cycles in " in browser.find("#chart").get_attribute("aria-label")
    browser.pick("#value", "samples")
    assert browser.text("#summary").startswith("5 samples ·")


def test_one_program_has_no_controls_for_boards(browser):
    browser.open(*recorded.shares())
    for selector in ("#process", "#pid", "#side", "#tab-processes", "#idle"):
        assert not browser.find(selector).is_displayed()


def test_the_svg_zooms_and_searches(browser):
    def frame(name):
        return browser.driver.find_element(
            "xpath", f"//*[@data-x][starts-with(., '{name} (')]/*[2]"
        )

    browser.open(named.of_text("p", PROFILE), name="flame.svg")
    whole = frame("all").rect["width"]
    frame("run").click()
    assert (
        abs(frame("alloc").rect["width"] / whole - 55 / 60) < 0.01
        and not frame("parse").is_displayed()
    )
    browser.press(ESCAPE, "/", "lex|parse")
    assert (
        frame("parse").is_displayed()
        and browser.script("document.querySelectorAll('.match').length") == 3
    )
    browser.find("#heading").click()
    assert browser.text("#status") == "Matched: 45.0%"


def test_a_crash_opens_on_its_stacks(browser):
    browser.open(three_threads())
    assert browser.text("#backtrace-view h2") == "Crash of app (pid 77) at 2023-11-14 22:13:20 UTC"
    assert browser.text("#backtrace-view summary") == 'Thread 79 "b" (crashed)'
    number, _, name, line, _ = browser.rows("#backtrace-view")[1]
    assert (number, name) == ("#1", "parse") and line.endswith("any_calls.c:32")
    assert browser.functions()["walk"] == ("2", "2")


def test_crashes_are_grouped_and_their_text_stays_text(browser):
    evil = "</script><img src=x onerror=alert(1)>"
    for number in range(2):
        guard_file(f"{number}<img src=x>.crash", USE_AFTER_FREE, WRITE, 20)
    crash = Crash(name=evil)
    crash.stop(skipped=3)
    crash.thread(77, evil)
    crash.calls([0, *["walk"] * 50]).write("other.crash")
    browser.open(".")
    assert browser.text("#backtrace-view p").startswith("3 crashes in 2 groups. 3 more")
    assert [row[2] for row in browser.rows(".trace") if row[0] == "#0"] == [
        *("store", "parse", "walk")
    ]
    browser.find(".group + .group summary").click()
    assert evil in browser.text(".group + .group h2") and not browser.script("document.images[0]")
    folded, reason = browser.rows(".group + .group")[-2:]
    assert "repeats 48 more times" in folded[0] and reason[0].startswith("[incomplete] The place")


def test_stack_use_and_the_peak(browser):
    browser.open(several_threads())
    browser.find("#tab-stack-use").click()
    assert browser.rows(".stack-use")[0] == "1000 B|900 B|90.0%|832 B|83.2%|78|deep".split("|")
    assert "near its limit" in browser.text("#stack-use-view .warning")
    browser.open(dump("h", {"parse": (1 << 20, 3 << 20)}, memory=(4 << 20, 2 << 20, 0, 0)))
    assert "explains up to 25% of 4.0 MB resident" in browser.text("#summary")
    browser.open("--peak", "h")
    assert browser.text("#summary").startswith("3.0 MB \u00b7 the heap at its peak")
    assert not browser.find("#tab-stack-use").is_displayed()
