"""The HTML report says what it lacks and why: names, source, samples, and what filters left out."""
from pathlib import Path

import pytest

from support import build, named, symbols
from support.browser import DOWN, ESCAPE
from support.formats import OutsideJournal

from .test_page_history import THREADS, board
from .test_processes import KERNEL

pytestmark = pytest.mark.heavy

KALLSYMS_HIDDEN = 2


def panel_of(browser, function):
    browser.choose_function(function)
    return browser.text("#details")


def test_each_frame_without_a_name_or_lines_has_its_own_reason(browser):
    journal = OutsideJournal()
    journal.spawn(40, "app")
    Path("root/lib").mkdir(parents=True)
    names, ids = {}, {}
    for at, module in enumerate(["stripped", "missing", "replaced", "plain"], 1):
        ids[module] = f"{at}{at}" * 20
        flags = [f"-Wl,--build-id=0x{ids[module]}", *["-g0"] * (module == "plain")]
        binary = build.program("shares.c", *flags)
        start = symbols.functions(binary)["light"][0]
        journal.module(binary, at << 20, f"/lib/{module}", program=module == "plain")
        journal.sample((at << 20) + start, thumb=True)
        names[module] = f"{module}+{start:#x}"
        if module == "stripped":
            build.stripped(binary, "root/lib/stripped")
            build.stripped(binary, "root/lib/replaced")
    journal.mapping(0x900000, 0x901000, 0, "")
    journal.sample(0x900010)
    journal.sample(None, kernel=[KERNEL])
    journal.totals(notes=KALLSYMS_HIDDEN)
    browser.open("--sysroot=root", binary, journal.write("p"))
    reasons = {
        names["stripped"]: ["stripped is stripped", "--debug-dir", ids["stripped"]],
        names["missing"]: ["/lib/missing was not found", "--sysroot", ids["missing"]],
        names["replaced"]: ["root/lib/replaced was refused", "--sysroot", ids["replaced"]],
        "[anon]": ["generated code", "/tmp/perf-40.map"],
        "[kernel]": ["/proc/kallsyms hid their addresses", "kptr_restrict"],
    }
    browser.find("#tab-health").click()
    health = {row[0].removeprefix("/lib/"): row[4] for row in browser.rows(".modules")}
    for name, words in reasons.items():
        assert "Build with -g" not in panel_of(browser, name)
        for text in browser.text("#details .why"), health[name.split("+")[0]]:
            assert all(word in text for word in words), text
    assert "Unnamed" not in health["plain"]
    assert "has symbols, but no debug data. Build with -g" in panel_of(browser, "light")
    assert "This is no function" in panel_of(browser, "[incomplete]")
    assert "Source" not in browser.text("#details")
    browser.open("--sysroot=root", "--accept-mismatch", binary, "p")
    text = panel_of(browser, names["replaced"])
    assert "drop --accept-mismatch" in text and ids["replaced"] in text
    browser.script("byId('details').style.maxWidth = '60px'")
    flags = "[...document.querySelectorAll('#details .why span')]"
    lines = browser.script(f"{flags}.map((each) => [each.innerText, each.getClientRects().length])")
    assert ["--accept-mismatch", 1] in lines


def test_each_reason_for_having_no_source_text(browser):
    for name in "short.c", "notes.txt":
        Path(name).write_text("one\ntwo\n")
    files = {"a": "absent.c", "b": "short.c", "c": "notes.txt"}
    stacks = [([(name, Path(file).resolve(), 9)], 1) for name, file in files.items()]
    browser.open(named.write("p", [*stacks, (["bare"], 1), (["c.so+0x10"], 1)]))
    for function, reason in {
        "a": "was not found",
        "b": "has too few lines",
        "c": "has no source file extension",
        "bare": "came with its names, and has no lines",
        "c.so+0x10": "came with its names, and has none for this code",
    }.items():
        assert reason in panel_of(browser, function)
    browser.find("#tab-health").click()
    assert "Unnamed: c.so+0x10. The profile came with" in browser.text("#health-view")


def test_a_function_with_no_samples_in_what_is_chosen(browser):
    browser.open(*board())
    assert "Source" in panel_of(browser, "light")
    browser.drag(0.03, 0.08)
    assert browser.text(".absent") == "No samples here. It has no cost in the chosen time range."
    assert browser.text("#table-view p") == "No samples here."
    browser.open(named.write("p", THREADS))
    browser.choose_function("parse")
    browser.pick("#thread", "a&b")
    assert browser.text(".absent") == "No samples here. It has no cost in the chosen thread."
    assert "Source" not in browser.text("#details")
    browser.find(".absent + p button").click()
    assert "Total: 40 samples, 40.0%" in browser.text("#details")
    browser.choose_function("c.so+0x10")
    browser.find("#fold").click()
    assert "Fold unnamed charges" in browser.text(".absent")


def test_an_abridged_name_is_found_and_shown_in_full(browser):
    name = f"run({', '.join(f'space::Parameter{at} const&' for at in range(30))})"
    browser.open(named.write("p", [(["main", name], 1)]))
    browser.find("#search").send_keys("Parameter17")
    (shown,) = browser.functions()
    assert "Parameter17" not in shown and name in panel_of(browser, shown)


def test_the_report_names_its_filters(browser):
    profile = board()
    browser.open(*profile)
    assert "changes" not in browser.snapshot()
    flags = "--focus=light --ignore=<b> --hide=stage --thread=worker --process=sh --time=0,1"
    browser.open(*flags.split(), *profile)
    for tab in "flame", "table", "health":
        browser.find(f"#tab-{tab}").click()
        text = browser.snapshot()["changes"]
        assert all(flag in text for flag in flags.split())
        assert text.startswith("Filtered by") and "8 of 90 samples" in text


def test_search_matches_modules_and_says_when_nothing_matches(browser):
    browser.open(*board())
    for text, matched, functions in (
        ("^shares$", "in 100.0% of stacks", {"light", "stage"}),
        ("/bin/", "in 100.0% of stacks", {"light", "stage"}),
        ("bin", "Nothing matches", set()),
    ):
        browser.find("#search").send_keys(ESCAPE, text)
        assert set(browser.functions()) == functions
        assert browser.text("#matched") == matched
    assert browser.text("#table-view p") == "Nothing matches the search."
    browser.find("#tab-processes").click()
    assert browser.text("#matched") == "Nothing matches"
    browser.find("#tab-table").click()
    browser.find("#search").send_keys(ESCAPE, r"\[kernel")
    assert browser.text("#matched") == "in 33.3% of stacks"
    browser.find("#side").send_keys(DOWN)
    assert browser.text("#matched") == "Nothing matches in this part of the profile"
