"""--fold-unnamed, the advice on unnamed code, and descriptions as each report shows them."""
import json
import re
import shutil
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support import build, formats, named, symbols
from support.paths import ROOT, run
from support.report import Stacks, crossprof, table

SVG = "{http://www.w3.org/2000/svg}"
UNFOLDED = (
    "main;sort;c.so+0x10;c.so+0x10 40, main;sort;c.so+0x10;compare 10, main;sort 1,"
    "main;print;c.so+0x20;c.so+0x10 8, main;print;c.so+0x20;c.so+0x30;[syscall write] 16,"
    "c.so+0x40;c.so+0x50;worker;0xbeef 5, [incomplete];c.so+0x20;c.so+0x10 2,"
    "[incomplete];c.so+0x20;compare 3, c.so+0x40;c.so+0x30;[syscall read] 4,"
    "main;[vdso] 6, main;[anon];c.so+0x30 7, main;[unknown];c.so+0x30 9"
)
FOLDED = {
    "main;sort": 41,
    "main;sort;compare": 10,
    "main;print": 8,
    "main;print;[syscall write]": 16,
    "worker": 5,
    "[incomplete];c.so+0x20;c.so+0x10": 2,
    "[incomplete];compare": 3,
    "c.so+0x40;c.so+0x30;[syscall read]": 4,
    "main;[vdso]": 6,
    "main;[anon]": 7,
    "main;[unknown];c.so+0x30": 9,
}
HOSTILE = r'calls perror; uses "hostile \"</script><img src=x onerror=ran=1>\\l&]]"...'


def collapsed(*arguments):
    return {";".join(stack): n for stack, n in Stacks(*arguments, root=None).stacks.items()}


def descriptions(*arguments):
    rows = json.loads(crossprof("--json", *arguments).stdout)["rows"]
    assert all(row["unnamed"] or row["description"] is None for row in rows)
    return {row["name"]: row["description"] for row in rows if row["unnamed"]}


def advice(*arguments):
    lines = [each for each in crossprof(*arguments).stderr.splitlines() if "unnamed" in each]
    assert len(lines) <= 1
    return "".join(lines)


def one_function(function, *flags, is_program=True):
    """A stripped `app`, a profile `p` with a sample in that function, and the function's name."""
    binary = build.program("described.c", *flags)
    start = symbols.functions(binary)[function][0]
    journal = formats.Journal()
    journal.module(build.stripped(binary, "app"), symbols.BIAS, "/opt/app", program=is_program)
    journal.sample(symbols.BIAS + start, thumb=True)
    journal.write("p")
    return binary, f"app+{start:#x}"


def test_unnamed_frames_go_to_their_nearest_named_caller():
    named.of_text("p", UNFOLDED)
    assert collapsed("--fold-unnamed", "p") == FOLDED
    rows = table(crossprof("--fold-unnamed", "p").stdout)
    assert rows["sort"] == (41, 51) and rows["[incomplete]"] == (0, 5)
    assert sum(own for own, _ in rows.values()) == sum(collapsed("p").values())
    data = json.loads(crossprof("--fold-unnamed", "--json", "p").stdout)
    assert {row["label"] for row in data["rows"]} == set(rows)


@pytest.mark.parametrize("flag", ["--proto", "--raw"])
def test_a_converted_profile_folds_before_or_after(flag):
    named.of_text("p", UNFOLDED)
    crossprof(flag, "-o", "before", "--fold-unnamed", "p")
    crossprof(flag, "-o", "after", "p")
    assert collapsed("before") == collapsed("--fold-unnamed", "after") == FOLDED


def test_filters_see_the_frames_that_are_folded():
    named.of_text("p", UNFOLDED)
    assert collapsed("--fold-unnamed", "--focus=c.so+0x10", "--ignore=incomplete", "p") == {
        "main;sort": 40,
        "main;sort;compare": 10,
        "main;print": 8,
    }
    assert collapsed("--fold-unnamed", "--focus=sort", "--hide=sort", "p") == {
        "main": 41,
        "main;compare": 10,
    }


def test_two_builds_are_compared_by_their_named_callers():
    named.of_text("old", "main;sort;c.so+0x10 40, main;print;c.so+0x20 9")
    named.of_text("new", "main;sort;c.so+0x18 30, main;print;c.so+0x28 12")
    flags = ("--fold-unnamed", "--base=old", "new")
    assert collapsed(*flags) == {"main;sort": -10, "main;print": 3}
    assert collapsed("--drop_negative", *flags) == {"main;print": 3}


def test_the_prompt_turns_folding_on_and_off():
    named.of_text("p", "main;c.so+0x10 3")
    commands = "collapsed --fold-unnamed\ncollapsed\n"
    commands += "fold-unnamed\ncollapsed\nfold-unnamed=false\ncollapsed\n"
    result = crossprof("--interactive", "p", input=commands)
    assert re.findall(r"main\S* 3", result.stdout) == ["main 3", "main;c.so+0x10 3"] * 2


def test_a_stripped_program_on_a_stripped_libc(board):
    binary = build.stripped(build.program("shares.c"), "app")
    board.profile(binary, 0.3)
    before, after = (Stacks(*flags, binary, "cpu.prof") for flags in ((), ("--fold-unnamed",)))
    assert before.total == after.total and before.leaves["__libc_start_main"] < before.total / 4
    assert after.leaves["__libc_start_main"] > after.total / 2
    assert "--fold-unnamed" in before.messages and "--fold-unnamed" not in after.messages
    assert "in unnamed functions: app (" in after.messages
    hottest = before.leaves.most_common(1)[0][0]
    found = descriptions("--sysroot", ROOT, binary, "cpu.prof")
    assert found[hottest].endswith("reached through __libc_start_main")


def test_following_the_advice_names_the_program():
    binary, _ = one_function("passes")
    line = advice("app", "p")
    assert "100.0% of samples are in unnamed functions: app (100.0%)" in line
    assert "unstripped build as PROGRAM" in line and build.build_id(binary) in line
    assert "--debuginfod" in line and "--debuginfod" not in advice("--debuginfod", "app", "p")
    assert "--fold-unnamed" not in line, "there is no named caller to charge"
    assert advice(binary, "p") == ""


def test_following_the_advice_names_a_library_with_no_build_id():
    binary, _ = one_function("passes", "-Wl,--build-id=none", is_program=False)
    line = advice("--lib-prefix=.", "p")
    assert "debug package" in line and "--debug-dir" in line
    assert not re.search("PROGRAM|debuginfod|build id", line)
    Path("../copies").mkdir(exist_ok=True)
    shutil.copy(binary, "../copies/app")
    assert "passes" in table(crossprof("--lib-prefix=.", "--debug-dir=../copies", "p").stdout)


def test_a_missing_file_has_only_its_own_notice():
    one_function("passes")
    Path("app").unlink()
    assert "not found" in crossprof("p").stderr and advice("p") == ""


def test_the_advice_needs_much_and_lists_the_largest():
    assert advice(named.of_text("p", "main 91, main;c.so+0x10 9")) == ""
    stacks = "main 40, " + ",".join(
        f"main;{name}.so+0x10 {n}" for name, n in zip("abcd", (5, 30, 15, 10))
    )
    line = advice(named.of_text("p", stacks))
    assert "60.0% of samples" in line and "convert the original profile again" in line
    assert "b.so (30.0%), c.so (15.0%), d.so (10.0%) and 1 more module." in line


def test_the_advice_on_a_heap_looks_past_the_allocator():
    types = [
        (f"{when}_{what}", unit)
        for when in ("alloc", "inuse")
        for what, unit in (("objects", "count"), ("space", "bytes"))
    ]
    stacks = [(["main", "app+0x10", "operator new"], (1, 75, 1, 75)), (["main"], (1, 25, 1, 25))]
    assert "75.0% of inuse_space is in" in advice(named.write("p", stacks, types))


def test_a_route_claims_only_what_the_stacks_show():
    named.of_text(
        "p",
        "main;sort;x+0x1;x+0x2;compare;x+0x2 5,"
        "a;x+0x3 60, b;x+0x3 30, c;x+0x3 6, d;x+0x3 4,"
        "a;x+0x4 999, [incomplete];x+0x4 1, a;[unknown];x+0x5 1",
    )
    assert descriptions("p") == {
        "x+0x1": "reached through sort",
        "x+0x2": "reached through sort",
        "x+0x3": "reached through a (60%), b (30%) and 2 more",
        "x+0x4": "reached through a (>99%)",
        "x+0x5": None,
    }
    assert descriptions("--focus=^b$", "--hide=^b$", "p") == {"x+0x3": "reached through b"}


def test_a_signal_handler_is_not_reached_through_what_it_interrupts(board):
    source = """
        #include <signal.h>
        #include <time.h>
        static volatile int counter;
        static void handle(int number) { while (++counter % 100000 || clock() < 300000) {} }
        int main(void) { signal(SIGUSR1, handle); return raise(SIGUSR1); }"""
    run(*build.GCC, "-O2", "-xc", "-", "-o", "whole", input=source)
    board.profile(build.stripped("whole", "app"))
    handler = f"app+{symbols.functions('whole')['handle'][0]:#x}"
    assert any({"raise", handler} <= set(stack) for stack in Stacks("app", "cpu.prof").stacks)
    assert descriptions("--sysroot", ROOT, "app", "cpu.prof")[handler] == "calls clock"


def test_a_description_is_text_beside_the_name():
    _, name = one_function("hostile")
    assert descriptions("app", "p") == {name: HOSTILE}

    peek = crossprof(f"--peek={name}", "app", "p").stdout
    assert f"| {name}\n" in peek and "; ".join(re.findall(r"\| +# (.*)", peek)) == HOSTILE

    flame = xml.fromstring(crossprof("--flamegraph", "app", "p").stdout)
    title, _, label, about = flame.findall(f"{SVG}g/{SVG}g")[-1]
    assert (label.text, about.text) == (name, HOSTILE) and title.text.endswith(f")\n{HOSTILE}")

    graph = xml.fromstring(crossprof("--svg", "app", "p").stdout)
    lines = next(
        lines
        for group in graph.iter(f"{SVG}g")
        if name in (lines := [each.text for each in group.findall(f"{SVG}text")])
    )
    assert " ".join(lines[2:]).split() == f"- {HOSTILE}".replace("; ", " - ").split()


@pytest.mark.parametrize("flag", ["--text", "--tree", "--collapsed", "--callgrind", "--raw"])
def test_pprof_formats_have_no_descriptions(flag):
    _, name = one_function("hostile")
    output = crossprof(flag, "app", "p").stdout
    assert name in output and "perror" not in output


@pytest.mark.heavy
def test_the_page_shows_descriptions_as_text(browser):
    _, name = one_function("hostile")
    browser.open("app", "p")
    level = len(next(iter(collapsed("app", "p"))).split(";"))
    assert browser.click_frame(0.5, level).endswith(f": {name} \u2014 {HOSTILE}")
    assert (browser.text("#details h2"), browser.text("#details .about")) == (name, HOSTILE)
    browser.find("#tab-table").click()
    assert browser.text("#table-view .about") == HOSTILE
    assert browser.script("[document.images.length, 'ran' in window]") == [0, False]

    browser.open("app", "p", name="p.flame.svg")
    browser.find("#frames g:last-child").click()
    assert browser.text("#frames .about") == HOSTILE


@pytest.mark.heavy
def test_the_page_folds_as_the_flag_does(browser):
    browser.open("--fold-unnamed", named.of_text("p", UNFOLDED))
    browser.find("#tab-table").click()
    by_flag = browser.rows("#table-view")
    assert not browser.find("#fold").is_displayed()
    browser.open("p")
    unfolded = browser.functions()
    browser.find("#fold").click()
    assert [row[:4] for row in browser.rows("#table-view")] == [row[:4] for row in by_flag]
    assert browser.functions()["sort"] == ("41", "51")
    browser.find("#fold").click()
    assert browser.functions() == unfolded
