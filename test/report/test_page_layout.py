"""What stays in view in the HTML report, in a window of 800 by 600."""
import re
from pathlib import Path

import pytest

from support import named
from support.browser import DOWN, END, ENTER, ESCAPE, HOME, RIGHT, UP

from .test_lanes import service
from .test_page_history import board

pytestmark = pytest.mark.heavy

CHAIN = [f"step_{at}" for at in range(30)]


@pytest.fixture
def small(browser):
    browser.resize(800, 600)
    return browser


def large_profile():
    """A chain of 30 calls, a recursion 2,000 deep, 300 leaves, and a function of 400 lines with
    60 callers, whose hottest line is the 333rd."""
    source = Path("long.c").resolve()
    source.write_text("".join(f"line {at};\n" for at in range(1, 401)))
    stacks = [(["main", *["recurse"] * 2000, "bottom"], 3000), (["main", *CHAIN], 2000)]
    stacks += [(["main", f"x_{at}"], 1) for at in range(300)]
    for line in range(1, 400):
        frames = ["main", f"x_{line % 60}", ("long", source, line)]
        stacks.append((frames, 50 if line == 333 else 1))
    return named.write("p", stacks)


def cursor_is_in_view(browser):
    """Looks for its outline: a level run of pixels in the colour of the text."""
    return browser.is_in_view("#status") and browser.script(
        """((canvas, colour) => {
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
            const top = canvas.getBoundingClientRect().top;
            for (let at = 0, run = 0; at < data.length; at += 4) {
                run = colour.every((part, each) => data[at + each] === +part) ? run + 1 : 0;
                if (run > 100) return document.elementFromPoint(100, top + at / 4 / canvas.width)
                    === canvas;
            }
        })(byId("flame"), getComputedStyle(document.body).color.match(/\\d+/g))"""
    )


def test_deep_stacks_keep_their_callers_and_the_cursor_in_view(small):
    small.open(large_profile())
    small.find("#flame").send_keys(DOWN * 2, RIGHT, DOWN * 25, ENTER)
    assert small.text("#status").endswith(": step_25") and cursor_is_in_view(small)
    assert small.is_in_view("#details h2") and small.text("#depth").endswith(" of 32")
    for caller in [*reversed(CHAIN[:25]), "main", "all"]:
        small.press(UP)
        assert small.text("#status").endswith(f": {caller}")
    assert cursor_is_in_view(small)
    small.press(ESCAPE, END, ENTER)
    for _ in "before", "after a reload":
        assert small.text("#status").endswith(": bottom") and cursor_is_in_view(small)
        assert small.text("#depth").endswith("to 2,003 of 2,003")
        assert len(small.driver.current_url.split("#")[1]) < 80
        small.driver.refresh()
    small.find("#tab-health").click()
    small.travel(-1)
    assert cursor_is_in_view(small)
    assert small.click_frame(0.5, 2).endswith(": recurse")
    small.press(HOME)
    assert small.text("#depth").startswith("Rows 1 to") and cursor_is_in_view(small)
    small.find("#tab-inverse").click()
    small.find("#flame").send_keys(END)
    assert small.text("#status").endswith(": main") and cursor_is_in_view(small)

    small.open(named.write("p", [(["recurse"] * 4000 + ["bottom"], 1)]))
    assert small.text("#flame-note").startswith("The stacks go on.")
    small.find("#flame").send_keys(END, ENTER, END)
    assert small.text("#status").endswith(": bottom") and not small.text("#flame-note")


def test_the_panel_opens_in_view_on_the_hottest_line_and_escape_closes_it(small):
    small.open(large_profile())
    small.choose_function("x_189")
    assert small.is_in_view("#details h2") and small.is_in_view(".chosen")
    small.press(ESCAPE)
    assert not small.find("#details").is_displayed()
    assert small.script("document.activeElement.textContent") == "x_189"
    small.choose_function("long")
    assert small.text(".hottest") == "5050333line 333;"
    assert small.is_in_view(".hottest .number") and small.is_in_view("#details .close")
    small.find("#search").send_keys("lo", ESCAPE)
    assert not small.find("#details").is_displayed() and small.snapshot()["search"] == "lo"


def test_every_tab_fits_the_window(small):
    for profile in board(), service():
        small.open("--ignore=nothing", *profile)
        for tab in small.driver.find_elements("css selector", "[role=tab]:not([hidden])"):
            tab.click()
            assert small.is_in_view("#views") and small.find("#views").rect["height"] > 300
            page = "document.documentElement"
            assert small.script(f"[{page}.scrollWidth, {page}.scrollHeight]") == [800, 600]
    small.find("#tab-lanes").click()
    small.click_lane(11, 0.3)
    assert all(map(small.is_in_view, ["#lane-status", ".cursor .name", "#wait-details h2"]))


def test_a_difference_leaves_room_for_the_names(browser):
    name = "libQt5WebEngineCore.so.5.15.2+0x1234567"
    old, new = (named.of_text(f"p{count}", f"main;{name} {count}") for count in (123456, 7654321))
    browser.open("--base", old, new)
    browser.choose_function(name)
    for width in 1300, 1000, 800:
        browser.resize(width, 600)
        for view in "#table-view", ".panel-body":
            box = browser.find(view)
            assert box.get_property("scrollWidth") == box.get_property("clientWidth")
            assert browser.find(f"{view} .function").rect["width"] > 140


def test_the_timeline_has_an_axis_and_units(small):
    small.open(*board())
    caption = small.find("#chart").get_attribute("aria-label")
    assert re.match(r"Up to 9 samples in each step of [\d.]+ ms\.", caption)
    assert small.text("#chart").startswith("Axis: 0.0 s, 0.2 s, 0.4 s")
    small.point(small.actions(), "#chart", 0.001, 30).perform()
    assert re.fullmatch(r"0\.0+ s to \S+ s: 9 samples", small.find("#chart").get_attribute("title"))
    for at in 1, 2, 3:
        named.heap_dump(f"app.{at:04}.heap", [(at, 100, at, 100, [0x1000])])
    small.open(*Path().glob("*.heap"))
    small.pick("#value", "inuse_objects")
    assert small.text("#chart") == "Axis: dump 1, dump 2, dump 3"
    assert small.find("#chart").get_attribute("aria-label").startswith("Peak: 3 objects in")
