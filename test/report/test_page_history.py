"""The HTML report keeps its view in its address, and the browser's history moves through it."""
import random

import pytest

from support import build, named
from support.browser import ESCAPE, RIGHT
from support.formats import Journal, OutsideJournal

from .test_journal import leaf_sample
from .test_lanes import service
from .test_processes import KERNEL, spawn, work

pytestmark = pytest.mark.heavy

THREADS = [
    (["main", "parse", "lex"], 30, (1, "reader")),
    (["main", "parse"], 10, (1, "reader")),
    (["main", "run", "lex"], 5, (2, "a&b=c #%+é")),
    (["main", "run", "c.so+0x10"], 55, (2, "a&b=c #%+é")),
]


def board():
    """Two servers of two threads each, and a shell, over two seconds."""
    journal = OutsideJournal()
    for pid, name in (100, "server"), (200, "server"), (300, "sh"):
        spawn(journal, pid, name)
        journal.thread(pid + 1, "worker")
        for step in range(10):
            work(journal, weight=pid // 100, tid=pid + step % 2, time=step * 200_000)
            work(journal, kernel=[KERNEL], tid=pid + step % 2, time=step * 200_000)
    journal.totals(0, 2_000_000)
    return build.program("shares.c"), journal.write("p")


def walk_through(browser, *steps):
    """Each step must change the page, and be undone by one Back and redone by one Forward. The
    last view must come back after a reload, and from its link."""
    seen = [browser.snapshot()]
    for step in steps:
        step()
        seen.append(browser.snapshot())
        assert seen[-1] != seen[-2], f"step {len(seen) - 1}"
    for expected in reversed(seen[:-1]):
        browser.travel(-1)
        assert browser.snapshot() == expected
    for expected in seen[1:]:
        browser.travel(1)
        assert browser.snapshot() == expected
    browser.driver.refresh()
    assert browser.snapshot() == seen[-1]
    browser.follow(browser.driver.current_url)
    assert browser.snapshot() == seen[-1]
    return seen


def test_search_and_zoom_outlast_a_visit_to_the_inverse(browser):
    browser.open(named.write("p", THREADS))
    seen = walk_through(
        browser,
        lambda: browser.find("#search").send_keys("^(lex|parse)"),
        lambda: browser.click_frame(0.2, 2),
        lambda: browser.find("#tab-inverse").click(),
        lambda: browser.click_frame(0.7, 1),
        lambda: browser.find("#tab-flame").click(),
        lambda: browser.pick("#thread", "a&b"),
        lambda: browser.find("#fold").click(),
        lambda: browser.find("#tab-table").click(),
        lambda: browser.find("#sort-total").click(),
        lambda: browser.find("#sort-total").click(),
    )
    status = [each.get("status") for each in seen]
    assert status[2] == status[5] == "40 samples, 40.0%: parse"
    assert status[4] == "35 samples, 35.0%: lex"
    browser.find("#tab-inverse").click()
    assert browser.text("#status") == "5 samples, 8.3%: lex"


def test_every_choice_on_a_board_is_a_step_and_one_action_resets_them(browser):
    browser.open(*board())
    seen = walk_through(
        browser,
        lambda: browser.pick("#process", "server"),
        lambda: browser.pick("#pid", "200"),
        lambda: browser.pick("#thread", "worker"),
        lambda: browser.pick("#side", "Kernel"),
        lambda: browser.drag(0.05, 0.5, stops=20),
        lambda: browser.find("#to").send_keys(RIGHT * 3),
        lambda: browser.find("#search").send_keys("light"),
        lambda: browser.click_frame(0.5, 2),
    )
    assert seen[0]["summary"].startswith("90 samples") and seen[-1]["summary"].startswith("2 ")
    browser.find("#reset-all").click()
    assert browser.snapshot() == seen[0] and "#" not in browser.driver.current_url
    browser.travel(-1)
    assert browser.snapshot() == seen[-1]


def test_the_lanes_keep_their_zoom_and_selection(browser):
    browser.open(*service())
    seen = walk_through(
        browser,
        lambda: browser.find("#order-lock").click(),
        lambda: browser.click_lane(12, 0.8),
        lambda: browser.find("#tab-locks").click(),
        lambda: browser.find(".lock button").click(),
        lambda: browser.find("#tab-flame").click(),
        lambda: browser.pick("#value", "Wait time"),
        lambda: browser.find("#tab-lanes").click(),
        lambda: browser.drag(0.25, 0.45, "#axis", 5, stops=5),
        lambda: browser.click_lane(11, 0.3),
    )
    assert seen[-1]["wait-details"].startswith("Closerequest (11): lock, 400 ms")
    browser.press(ESCAPE)
    assert "wait-details" not in browser.snapshot()
    browser.find("#reset-all").click()
    assert browser.snapshot()["window"] == seen[0]["window"] != seen[-1]["window"]


def test_controls_and_data_agree_after_leaving_the_page(browser):
    """An unload handler keeps a page out of the browser's cache, so that its form is restored."""
    browser.open(named.write("p", THREADS))
    for thread, total, is_cached in ("reader", 40, True), ("a&b", 60, False):
        browser.pick("#thread", thread)
        browser.find("#fold").click()
        before = browser.snapshot()
        if not is_cached:
            browser.script("window.addEventListener('unload', () => {})")
        browser.driver.get("about:blank")
        browser.driver.back()
        assert browser.snapshot() == before and before["thread"].startswith(thread)
        assert before["summary"].startswith(f"{total} samples")


def test_a_long_drag_ends_in_the_address(browser):
    """Chromium ignores a page that changes its address 200 times in ten seconds."""
    journal = Journal()
    journal.module(build.program("shares.c"), 0x10000)
    for step in range(200):
        leaf_sample(journal, build.program("shares.c"), 0x10000, time=step * 10_000)
    browser.open(build.program("shares.c"), journal.write("p"))
    browser.script(
        "[...Array(500).keys()].forEach((at) => {"
        "  to.value = 20 + (at % 50); to.dispatchEvent(new Event('input')); })"
    )
    browser.find("#tab-table").click()
    browser.travel(-1)
    assert browser.find("#to").get_attribute("value") == "69"
    browser.travel(-1)
    assert browser.text("#summary").startswith("200 samples")


def test_a_damaged_stale_or_hostile_link_falls_back(browser):
    browser.open(named.write("p", [*THREADS, (["main", "a" * 60], 1, (1, "reader"))]))
    address, whole = browser.driver.current_url, browser.snapshot()
    browser.click_frame(0.9, 2)
    zoom = browser.driver.current_url.split("#")[1]
    names = "tab value process pid thread side range fold flame inverse function sort reverse rows"
    names = [*names.split(), *"window lane subject order idle lanes".split()]
    for junk in "__proto__", "-1", "9e99-1", "%E0%A4%A", "<img src=x onerror=window.ran=1>", "":
        browser.follow(address + "#" + "&".join(f"{name}={junk}" for name in names), anew=False)
        found = browser.snapshot()
        assert found.pop("ignored").endswith(f"{', '.join(names)}.") and found == whole
    browser.follow(f"{address}#flame={zoom.split('=')[1].split('.')[0]}_999999&%&=&x")
    assert browser.snapshot()["status"] == whole["status"]
    browser.follow(f"{address}#search=<img src=x onerror=window.ran=1>")
    assert browser.script("[window.ran, document.images.length]") == [None, 0]
    for pattern in "(a*)*b", "(a|a)%2Bb", "a?" * 40 + "b", ".*" * 20 + "b", "(a|a)" * 40 + "b":
        browser.follow(f"{address}#search={pattern}", anew=False)
        assert browser.text("#matched").startswith("Nothing matches (as plain text")
    # The link still fits a report that has other functions and figures.
    browser.open(named.of_text("p", "main;alpha 7, main;run;beta 3"))
    browser.follow(f"{address}#{zoom}&thread=0.1.reader")
    assert browser.text("#status") == "3 samples, 30.0%: run"
    assert browser.text("#ignored").endswith(" thread.")


def test_any_mutation_of_a_link_gives_a_view_that_has_a_link(browser):
    """It fuzzes the reading of the address. The fixture fails it if the page throws anything."""
    browser.open(*service())
    browser.click_lane(11, 0.3)
    browser.drag(0.25, 0.45, "#axis", 5)
    browser.pick("#thread", "request")
    browser.find("#tab-flame").click()
    browser.pick("#value", "Wait time")
    browser.click_frame(0.2, 3)
    seed, chance, links = browser.driver.current_url.split("#")[1], random.Random(1), []
    for _ in range(90):
        letters = list(f"tab={chance.choice(['lanes', 'flame', 'table'])}&{seed}")
        for at in chance.sample(range(len(letters)), 4):
            letters[at] = chance.choice(["", "", letters[at] * 9, *"0019-._&=%"])
        links.append("".join(letters))
    states = browser.script(
        f"""{links}.map((link) => {{
            const {{ coder }} = page.store;
            location.replace("#" + link);
            return [page.store.state, coder.decode(coder.encode(page.store.state)).state];
        }})"""
    )
    assert all(drawn == linked for drawn, linked in states)
    assert len({str(drawn) for drawn, _ in states}) > 30
