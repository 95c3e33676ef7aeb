"""What flame graphs and call graphs say of their filters and of the quality of their data."""
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest

from support import build, formats, named, recorded
from support.paths import run
from support.pictures import SVG, Flame, Graph
from support.report import crossprof

STACKS = [(["main", "parse", "lex"], 30, (5, "reader")), (["main", "run"], 70, (6, "worker"))]


def caveats(*arguments):
    found = Flame(*arguments).caveats
    assert Graph(*arguments).caveats == found
    return found


def test_a_sound_profile_has_none():
    assert caveats("--fold-unnamed", "--focus=", "--hide=absent", named.write("p", STACKS)) == ""


@pytest.mark.parametrize(
    "flags, expected",
    [
        ("--focus=parse", "Filtered by --focus=parse: 30 of 100 samples (30.0%) are left."),
        (
            "--thread=reader --ignore=lex",
            "Filtered by --ignore=lex and --thread=reader: 0 of 100 samples (0.0%) are left.",
        ),
        ("--hide=lex", "Frames are hidden by --hide=lex, and their cost goes to their callers."),
        ("--suppressions=known", "Filtered by --suppressions=known: 70 of 100 samples"),
        ("--base=before", "This is the difference from the base, before."),
        ("--base=before --focus=run", "70 of 100 samples (70.0%) of the new profile are left."),
        ("--base=before --drop_negative", "left out by --drop_negative."),
        ("--base=before --normalize", "--normalize"),
        ("--base=broken", "In the base: 50.0% of stacks are incomplete"),
    ],
)
def test_filters_and_bases(flags, expected):
    Path("known").write_text("leak:lex\n")
    named.of_text("before", "main;run 90")
    named.of_text("broken", "main;run 5, [incomplete];run 5")
    assert expected in caveats(*flags.split(), named.write("p", STACKS))


def test_incomplete_stacks_count_if_they_are_in_the_picture():
    named.of_text("p", "main;run 74, [incomplete];lex 25, [incomplete];run 1")
    assert caveats("p").startswith("26.0% of stacks are incomplete")
    assert "incomplete" not in caveats("--focus=run", "p")


def board(lost=0):
    journal = formats.OutsideJournal()
    journal.kernel_symbol(0xC0001000, 0x100, "schedule")
    for pid, name, time in ((5, "camera", 500_000), (6, "logger", 1_500_000)):
        journal.spawn(pid, name)
        for _ in range(40):
            journal.sample(None, kernel=[0xC0001010], time=time)
    journal.totals(end=2_000_000, lost=lost)
    return journal


def test_times_and_processes():
    board().write("p")
    assert "--time=0,1: 40 of 80 samples (50.0%) are left." in caveats("--time=0,1", "p")
    assert "--process=camera: 40 of 80 samples" in caveats("--process=camera", "p")


def test_lost_samples():
    assert "20.0% of samples were lost." in caveats(board(lost=20).write("p"))
    journal = formats.Journal()
    journal.sample(0x1000, weight=75)
    journal.add(formats.LOSS, formats.varints(0, 77, 25))
    assert "25.0% of samples were lost." in caveats(journal.write("p"))


def test_a_file_that_was_cut_off():
    Path("cut").write_bytes(board().data[:-40])
    assert "Cut short or damaged: cut." in caveats("cut")
    Path("open").write_bytes(board().data)
    assert "Unfinished: open." in caveats("open")
    assert "In the base: Cut short or damaged: cut." in caveats("--base=cut", board().write("p"))


def test_missing_and_mismatched_modules():
    binary = build.program("shares.c")
    start, end, offset = formats.code_mapping(binary, 0x400000)
    journal = formats.Journal()
    journal.mapping(start, end, offset, binary, 2, start - 0x400000, "ab" * 20)
    journal.mapping(0x900000, 0x901000, 0, "/usr/lib/libgone.so", 2, 0, "cd" * 20)
    journal.sample(start + 0x600, weight=3)
    journal.sample(0x900100)
    found = caveats("--fold-unnamed", binary, journal.write("p"))
    assert "Missing: libgone.so. So 25.0% of stacks" in found and "by --fold-unnamed" in found
    assert "Mismatched and not used: shares. So 75.0% of stacks" in found
    assert "Mismatched but used: shares." in caveats("--accept-mismatch", binary, "p")
    assert "issing" not in caveats(*recorded.shares())


def test_they_stay_text_and_are_drawn_in_every_format():
    pattern = 'main|</text><b>"&amp;\\\\N\x1b|' + "x" * 300
    shown = pattern.replace("\x1b", "\\x1b")[:40]
    flags = f"--focus={pattern}", named.write("p", STACKS)
    flame = Flame(*flags)
    assert shown in flame.caveats and max(map(len, flame.lines)) <= 160
    drawn = [
        each.text for each in xml.fromstring(crossprof("--svg", *flags).stdout).iter(f"{SVG}text")
    ]
    assert shown in "".join(drawn) and max(map(len, drawn)) <= 100
    crossprof(*flags, "-o", "graph.pdf")
    assert "Filtered by" in run("pdftotext", "graph.pdf", "-").stdout
