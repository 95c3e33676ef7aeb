"""--fail-above and --strict, and their exit statuses."""
import json
import shutil
from pathlib import Path

import pytest

from support import build, formats, named
from support.comparing import app, cpu, gate, heap, journal_of
from support.made_up_waits import WaitJournal
from support.report import crossprof
from support.symbols import BIAS, functions, profile_of

OLD = "main;parse 660, main;render 1300, main;lex 40"
SLOWER = "main;parse 858, main;render 1300, main;lex 40"
MOVED = "main;parse 858, main;render 1102, main;lex 40"


@pytest.mark.parametrize(
    "new, flags, status, message",
    [
        (OLD, "", 0, "passed: the total is unchanged, from 2000 to 2000 samples"),
        (SLOWER, "", 4, "the total grew by 9.9%"),
        (SLOWER, "--fail-above=10%", 0, "parse grew by 30.0%, from 660 to 858 samples. To gate"),
        (SLOWER, "--fail-above=29.9 --focus=parse", 4, "regression: parse grew by 30.0%"),
        (SLOWER, "--fail-above=30 --focus=parse", 0, "passed"),
        (SLOWER, "--ignore=parse", 0, "passed"),
        (SLOWER, "--focus=render", 0, "passed"),
        (SLOWER, "--drop_negative --hide=parse --lines", 4, "the total grew"),
        # The total alone is within noise.
        ("main;parse 858, main;render 1240, main;lex 40", "", 4, "That alone is more than 5%"),
        ("main;parse 700, main;render 1380, main;lex 42", "", 0, "6.1%, from 2000 to 2122"),
        (MOVED, "", 0, "To gate a function, choose it with --focus"),
        (MOVED, "--focus=main", 0, "passed"),
        (MOVED, "--focus=parse|render", 4, "regression: parse"),
        (MOVED, "--normalize", 4, "parse grew by 30.0%, from 660 to 858 samples at equal totals"),
        ("main;parse 1320, main;render 2600, main;lex 80", "--normalize", 0, "no function's share"),
        ("main;renamed 660, main;render 1400, main;lex 40", "", 0, "passed"),
        (OLD + ", main;born 30", "", 0, "born is new"),
        (OLD + ", main;born 30", "--focus=born", 4, "the filters leave nothing of the base"),
        (OLD + ", main;born 3", "--focus=born", 0, "too few samples"),
        (
            OLD,
            "--focus=lex",
            0,
            "too few samples to see a growth of 5% in the filtered total: up to 7",
        ),
        (OLD, "--focus=pares", 1, "the filters leave nothing of either side"),
        (OLD, "--thread=none", 1, "the filters leave nothing of either side"),
        ("main;parse 2000", "--focus=lex", 1, "nothing of the new profile"),
    ],
)
def test_what_a_gate_chooses(new, flags, status, message):
    files = named.of_text("new", new), "--base", named.of_text("old", OLD)
    assert message in gate(*flags.split(), *files, status=status)


def test_the_growth_that_noise_can_hide_is_stated_truly():
    message = gate(cpu("same", 200), "--base", cpu("old", 200), status=0)
    least = 200 * (1 + float(message.split("up to ")[1].split("%")[0]) / 100)
    gate(cpu("new", round(least) - 1), "--base=old", status=0)
    gate(cpu("new", round(least) + 1), "--base=old", status=4)
    assert "too few" not in gate("same", "--base=old", status=0, limit=50)


def test_unequal_runs_cannot_excuse_any_growth():
    cpu("new/a", 100), cpu("new/b", 900)
    assert "differ too much" in gate("new", "--base", cpu("old", 100), status=1)
    assert "within noise" in gate("new", "--base", cpu("old", 400), status=0)


def test_any_report_is_still_written():
    files = named.of_text("new", SLOWER), "--base", named.of_text("old", OLD)
    for flag in ("--text", "--collapsed"):
        written = crossprof(flag, "--fail-above", "5", *files, status=4).stdout
        assert written == crossprof(flag, *files).stdout
    for flags in (["-o", "a.json"], ["--compare", "-o", "a.json"], ["--compare", "--json", "-o=a"]):
        gate(*flags, *files, status=4)
        assert json.loads(Path(flags[-1].removeprefix("-o=")).read_text())["comparison"]["rows"]


@pytest.mark.parametrize(
    "words, message",
    [
        ("--compare", "--compare needs --base"),
        ("--normalize", "--normalize needs --base"),
        ("--fail-above=5", "--fail-above needs --base"),
        ("--strict --interactive", "exit status"),
        *(
            (f"--base=p --fail-above={text}", "needs a percentage")
            for text in ("", "-1", "nan", "5%%")
        ),
    ],
)
def test_wrong_usage(words, message):
    assert message in crossprof(*words.split(), "p", status=2).stderr


def test_what_cannot_be_judged_does_not_pass():
    whole = Path(cpu("good", 100)).read_bytes()
    Path("cut").write_bytes(whole[: len(whole) // 2 + 1])
    Path("unended").write_bytes(journal_of({"parse": 100}).data)
    for bad, message in (
        (cpu("empty"), "empty has no samples"),
        ("cut", "cut is cut short or damaged"),
        ("unended", "unended may not hold the whole run"),
        (cpu("wall", 100, event="wall-clock"), "measures wall-clock time"),
        (cpu("user", 100, event="user-clock"), "measures user time"),
    ):
        assert message in gate(bad, "--base=good", status=1)
        assert message in gate("good", "--base", bad, status=1)
    assert "has no samples" in crossprof("--compare", "empty", "--base=good").stderr
    gate("--normalize", "unended", "--base=good", status=0)
    heap("h.heap", {"parse": (1, 8, 1, 8)})
    for other in ("absent", "h.heap"):
        assert f"{other} was left out" in gate("good", other, "--base=good", status=1)
        gate("good", "--base", other, status=1)


def test_lost_samples_are_mentioned():
    journal = journal_of({"parse": 100})
    journal.add(formats.LOSS, formats.varints(0, 0, 25, 0))
    message = gate(journal.write("new"), "--base", cpu("old", 100), status=0)
    assert "20% of the new runs went unrecorded, which can hide a regression" in message


def test_each_heap_value():
    flags = "--alloc_objects", "--alloc_space", "--inuse_objects", "--inuse_space"
    flags += "--peak --inuse_objects", "--peak"
    heap("old.heap", {"parse": (100,) * 6})
    for at, flag in enumerate(flags):
        # The others have grown by just the limit.
        heap("new.heap", {"parse": [105 + (each == at) for each in range(6)]})
        assert "by 6.0%" in gate(*flag.split(), "new.heap", "--base=old.heap", status=4)
        assert "too few" not in gate(
            *flags[at - 1].split(), "new.heap", "--base=old.heap", status=0
        )


def test_leaks():
    clean = heap("clean.heap", {}, leaks=True)
    leaky = heap("leaky.heap", {"parse": (1, 8, 1, 8)}, leaks=True)
    assert "from 0 to 8 B" in gate("--leaks", leaky, "--base", clean, status=4)
    gate(clean, "--base", clean, status=0)
    gate("--focus=parse", clean, "--base", leaky, status=0)
    whole = heap("whole.heap", {"parse": (9, 80, 9, 80)})
    assert "measures leaks" in gate(leaky, "--base", whole, status=1)


def waits(path, milliseconds):
    journal = WaitJournal(app())
    journal.spawn(7, "app")
    journal.wait(7, 0, 1000 * milliseconds, "main parse", "read")
    return journal.write(path)


def test_the_noise_of_waits_is_known_only_from_several_runs():
    files = "--waits", waits("new", 120), "--base", waits("old", 100)
    assert "noise of this value is unknown" in gate(*files, status=4)
    assert "+20000 (+20.0%) ?" in crossprof("--compare", *files).stdout
    more = waits("new2", 90), "--base", waits("old2", 70)
    assert "which is within noise" in gate(*files, *more, status=0)
    assert "has no samples" in gate(*files[1:], status=1)


@pytest.fixture
def recorded():
    """A profile of ./app, which is at no path that the profile gives."""
    shutil.copy(build.program("shares.c"), "app")
    Path("board").mkdir()
    return profile_of("app", [functions("app")["heavy"][0]] * 9, "/usr/bin/far", "board/p")


def test_strict(recorded):
    other = build.program("shares.c", "-O1", name="far")
    crossprof("--strict", "app", recorded)
    crossprof("--strict", build.stripped("app", "bare"), recorded)
    for words, state in (
        ([], "missing"),
        ([other], "mismatched"),
        (["--accept-mismatch", other], "mismatched"),
    ):
        result = crossprof("--strict", *words, recorded, status=3)
        assert f"strict: /usr/bin/far is {state}" in result.stderr
        assert result.stdout == crossprof(*words, recorded).stdout
    stale = crossprof("--strict", other, "app", recorded, status=3)
    assert f"no profile is of {other}" in stale.stderr


def test_a_gate_is_strict_on_both_sides_and_that_comes_first(recorded):
    assert "regression" in gate(cpu("new", 100), "app", "--base", recorded, status=4)
    assert "regression" not in gate("new", "--base", recorded, status=3)
    gate(recorded, "--base=new", status=3)


def test_strict_asks_only_for_files_that_the_chosen_stacks_reach():
    journal = WaitJournal(app())
    journal.spawn(7, "app")
    journal.mapping(BIAS, BIAS + 4096, 0, "/lib/unused.so", flags=2)
    for at, region in enumerate(("[vdso]", "[anon]"), 1):
        journal.mapping(BIAS + at * 4096, BIAS + (at + 1) * 4096, 0, region)
        journal.sample(BIAS + at * 4096)
    journal.cpu(7, 0, "main", kernel="sys_read")
    crossprof("--strict", journal.write("p"))
    journal.spawn(8, "other")
    journal.mapping(BIAS, BIAS + 4096, 0, "/lib/absent.so", flags=2)
    journal.sample(BIAS)
    crossprof("--strict", journal.write("p"), status=3)
    crossprof("--strict", "--process=app", "p")


def test_strict_and_profiles_with_no_build_ids():
    binary = build.program("shares.c")
    stacks = [(5, [BIAS + functions(binary)["heavy"][0]])]
    formats.gperftools_profile("p", stacks, [(*formats.code_mapping(binary, BIAS), binary)])
    assert "unverified" in crossprof("--strict", "p").stderr
    formats.gperftools_profile("p", stacks, [])
    assert "does not list its modules" in crossprof("--strict", "p", status=3).stderr
