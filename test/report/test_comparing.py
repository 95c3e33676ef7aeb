"""--compare and --normalize, on made-up runs with known counts."""
import math
import random
import re
import shutil
import statistics
from pathlib import Path

import pytest

from support import build, formats, named
from support.comparing import app, binomial_tail, compared, cpu, figures, gate, heap
from support.comparing import student_tail
from support.made_up_waits import WaitJournal
from support.paths import TOP, run
from support.report import Stacks, crossprof
from support.symbols import functions, profile_of


def rows(*arguments):
    lines = crossprof("--compare", *arguments).stdout.splitlines()
    return [" ".join(line.split()) for line in lines[7:]]


def test_the_table_and_the_verdict_are_those_of_the_manual():
    named.of_text("old.prof", "main;parse 660, main;render 1340")
    named.of_text("new.prof", "main;parse 858, main;render 1352")
    result = crossprof("--fail-above=5", "new.prof", "--base=old.prof", status=4)
    manual = (TOP / "docs/comparing.md").read_text()
    assert f"```\n{result.stdout}```" in manual and f"```\n{result.stderr}```" in manual
    for flags in (["--compare"], ["--text", "--compare"]):
        assert crossprof(*flags, "new.prof", "--base=old.prof").stdout == result.stdout
    typed = crossprof("--interactive", "new.prof", "--base=old.prof", input="compare\n")
    assert result.stdout in typed.stdout
    assert "needs --base" in crossprof("--interactive", "new.prof", input="compare\n").stderr


def test_rows_their_order_and_their_limits():
    named.of_text("old", "main;a;a;lex 1000, main;gone 90, main;a;same 300")
    named.of_text("new", "main;a;a;lex 80, main;born 200, main;a;same 300")
    files = "new", "--base=old"
    assert rows(*files) == [
        "1000 80 -920 -92.0% 1000 80 -920 -92.0% lex",
        "0 200 +200 new 0 200 +200 new born",
        "90 0 -90 -100.0% 90 0 -90 -100.0% gone",
        ". . . . 1300 380 -920 -70.8% a",
        ". . . . 1390 580 -810 -58.3% main",
        "300 300 0 0.0% ~ 300 300 0 0.0% ~ same",
    ]
    for flags, names in {
        "--cum --nodecount=3": "lex a main",
        "--nodefraction=.5": "lex a main",
        "--drop_negative": "born same",
        "--focus=lex --hide=a$": "lex main",
        "--ignore=a$ --cum": "born main gone",
    }.items():
        assert [row.split()[-1] for row in rows(*flags.split(), *files)] == names.split()
    assert rows("--unit=s", *files)[0].startswith("10.00 0.80 -9.20 -92.0%")


def test_other_granularities():
    for name, count in (("old", 100), ("new", 300)):
        named.write(name, [([("f", "a.c", 3)], 100), ([("f", "a.c", 4)], count)])
    assert rows("--lines", "new", "--base=old")[0].endswith("+200.0% f a.c:4")
    assert rows("--files", "new", "--base=old") == ["200 400 +200 +100.0% " * 2 + "a.c"]


@pytest.mark.parametrize("before, after", [(0, 7), (3, 12), (660, 720), (900, 700)])
def test_the_chance_is_that_of_an_exact_binomial_test(before, after):
    found = compared(cpu("new", after, 50), "--base", cpu("old", before, 50))["rows"]["parse"]
    assert found["own"]["p"] == pytest.approx(binomial_tail(*sorted((before, after))), rel=1e-6)
    assert found["own"]["error"] == pytest.approx(math.sqrt(before + after))


@pytest.mark.parametrize("event", ["cpu-clock", "cycles"])
def test_a_heavy_sample_is_still_one_sample(event):
    files = (
        cpu("new", 130, weight=40, event=event),
        "--base",
        cpu("old", 100, weight=40, event=event),
    )
    total = compared(*files)["total"]
    assert figures(total) == (4000, 5200) and total["within_noise"]
    assert total["p"] == pytest.approx(binomial_tail(100, 130))


def test_different_rates_compare_in_time():
    total = compared(cpu("new", 1100, period=1000), "--base", cpu("old", 100, period=10000))[
        "total"
    ]
    assert figures(total) == (1000, 1100)
    assert total["p"] == pytest.approx(binomial_tail(100, 1100, 10 / 11))


def test_a_converted_base_is_taken_to_have_samples_as_heavy_as_the_other_side():
    crossprof(cpu("old", 100, weight=4), "-o", "old.pb.gz")
    total = compared(cpu("new", 130, weight=4), "--base=old.pb.gz")["total"]
    assert total["p"] == pytest.approx(binomial_tail(100, 130))


def several(before, after):
    for folder, counts in (("old", before), ("new", after)):
        shutil.rmtree(folder, ignore_errors=True)
        for at, count in enumerate(counts):
            cpu(f"{folder}/run_{at}", count)
    return compared("new", "--base=old")


def test_runs_are_averaged_and_never_have_less_than_sampling_noise():
    found = several([200] * 3, [220] * 5)
    assert (found["runs_before"], found["runs_after"]) == (3, 5)
    assert figures(found["total"]) == (200, 220)
    assert found["total"]["p"] == pytest.approx(binomial_tail(600, 1100, 5 / 8))
    assert "the base has 3 against 5" in crossprof("--flamegraph", "new", "--base=old").stdout
    assert not several([500] * 3, [600] * 3)["total"]["within_noise"]


def test_the_spread_of_runs_is_noise():
    before, after = [300, 500, 700], [400, 600, 800]
    total = several(before, after)["total"]
    variance = (statistics.variance(before) + statistics.variance(after)) / 3
    of_runs = variance - (500 + 600) / 3
    assert total["within_noise"] and total["error"] == pytest.approx(math.sqrt(variance))
    expected = student_tail(100 / math.sqrt(variance), 4 * (variance / of_runs) ** 2)
    assert total["p"] == pytest.approx(expected, rel=1e-4)


def test_children_and_rotated_files_are_of_their_run():
    cpu("old/app.prof", 100)
    for run_name, pid in (("a", 10), ("b", 20)):
        cpu(f"new/{run_name}.prof", 40, pid=pid, identity=pid)
        cpu(f"new/{run_name}.prof.1", 30, pid=pid, identity=pid)
        cpu(f"new/{run_name}.prof_{pid + 1}", 20, pid=pid + 1, identity=pid + 1)
        cpu(f"new/{run_name}.prof_{pid + 1}.1", 10, pid=pid + 1, identity=pid + 1)
    cpu("new/a.prof.2", 100, pid=30, identity=30)
    cpu("new/a.prof_2", 100, pid=40, identity=40)
    found = compared("new", "--base=old")
    assert found["runs_after"] == 4 and figures(found["total"]) == (100, 100)


def test_the_children_of_a_shell_that_left_no_file_are_one_run():
    for side, sizes in (("old", [100]), ("new", [100, 9000])):
        for pid, size in enumerate(sizes, 80):
            row = {"parse": (1, size, 1, size)}
            heap(f"{side}/h_{pid}.0001.heap", row, pid=pid)
            heap(f"{side}-leaks/tool{pid}.{pid}._main_-end.heap", row, pid=pid, leaks=True)
    heap("old-leaks/tool80.9._main_-end.heap", {"parse": (1, 100, 1, 100)}, pid=9, leaks=True)
    for end, runs in (("", 1), ("-leaks", 2)):
        found = compared(f"new{end}", f"--base=old{end}")
        assert (found["runs_before"], found["runs_after"]) == (runs, 1)
        assert figures(found["total"]) == (100, 9100)


def test_a_whole_board_is_one_run_even_if_pids_repeat():
    for name, count in (("a", 10), ("b", 50), ("new", 30)):
        journal = WaitJournal(app(), whole_board=True)
        for pid in (5, 6):
            journal.spawn(pid, f"app{pid}")
            for _ in range(count):
                journal.cpu(pid, 0, "main parse")
        journal.write(name)
    found = compared("new", "--base=a", "--base=b", "--process=app5")
    assert (found["runs_before"], found["runs_after"]) == (2, 1)
    assert figures(found["total"]) == (30, 30) and found["total"]["error"] > 20


def test_a_series_of_dumps_is_one_run_and_is_exact():
    def row(size):
        return {"parse": (2, size, 1, size)}

    heap("old/h.0001.heap", row(999))
    heap("old/h.0002.heap", row(1000), number=2)
    heap("new/h.0001.heap", row(700))
    heap("new/h_78.0001.heap", row(301), pid=78)
    found = compared("new", "--base=old")
    assert (found["runs_before"], found["runs_after"], found["noise"]) == (1, 1, "exact")
    assert rows("new", "--base=old")[0] == "1000 1001 +1 +0.1% " * 2 + "parse"


def test_the_noise_of_a_sampled_heap_follows_from_the_size_of_its_blocks():
    interval = 4096
    for name, count in (("old", 50), ("new", 60)):
        sizes = {"parse": 64, "render": 100 * interval}
        dump = {leaf: (count, count * size) * 2 for leaf, size in sizes.items()}
        heap(f"{name}.heap", dump, interval=interval)
    found = compared("new.heap", "--base=old.heap")["rows"]
    chance = 1 - math.exp(-64 / interval)
    small, large = found["parse"]["own"], found["render"]["own"]
    assert small["error"] == pytest.approx(64 / chance * math.sqrt(110 * (1 - chance)), rel=0.01)
    assert small["within_noise"] and not large["within_noise"]


def test_more_functions_bring_no_more_false_changes():
    chance = random.Random(2)
    for name in ("old", "new"):
        named.write(name, [([f"f{at}"], round(chance.gauss(100, 10))) for at in range(1500)])
    changes = [row["own"] for row in compared("new", "--base=old")["rows"].values()]
    assert sum(change["p"] < 0.01 for change in changes) > 10
    assert all(change["within_noise"] for change in changes)
    for flag in ("--focus=.", "--normalize"):
        gate(flag, "new", "--base=old", status=0)


def test_shares():
    files = "--normalize", cpu("new", 1576, 2424), "--base", cpu("old", 667, 1333)
    found = compared(*files)
    parse, share = found["rows"]["parse"]["own"], (1576 + 667) / 6000
    assert figures(found["total"]) == (2000, 2000) and figures(parse) == pytest.approx((667, 788))
    error = math.sqrt(share * (1 - share) * (1 / 2000 + 1 / 4000))
    assert parse["error"] == pytest.approx(2000 * error, rel=0.02) and not parse["within_noise"]
    assert figures(compared("--focus=parse", *files)["total"]) == pytest.approx((667, 788))
    assert Stacks(*files).leaves == {"parse": 121, "render": -121}
    assert "by --normalize" in crossprof("--flamegraph", *files).stdout


def test_normalize_loses_no_small_stack():
    named.of_text("old", "main;old 30")
    named.write("new", [(["main", f"f{at}"], 1) for at in range(100)])
    assert Stacks("--normalize", "new", "--base=old").total == 0


@pytest.mark.heavy
def test_normalize_agrees_with_go_pprof():
    named.of_text("old", "main;parse 400, main;gone 70, main;same 30")
    named.of_text("new", "main;parse 250, main;run 1000, main;same 750")
    flags = "--normalize", "--base=old", "--top", "--sample_index=samples", "new"
    theirs = run(build.go_pprof(), "--nodefraction=0", "--symbolize=none", *flags).stdout

    def costs(text):
        return dict(re.findall(r"^ *(-?[1-9]\d*) .* (\w+)$", text, re.M))

    ours, theirs = costs(crossprof(*flags).stdout), costs(theirs)
    ours, theirs = ({name: int(n) for n, name in each.items()} for each in (ours, theirs))
    assert len(ours) == 4 and ours == pytest.approx(theirs, abs=1)


def test_namesakes_whose_suffix_differs_share_a_row():
    named.of_text("old", "main;helper 500, main;work:10 300, main;f::h0123456789abcdef 200")
    named.of_text(
        "new",
        "main;helper@a.c 400, main;helper@b.c 100, main;work:12 300, main;f::hfedcba9876543210 200",
    )
    found = compared("new", "--base=old")["rows"]
    assert {label: figures(row["own"]) for label, row in found.items()} == {
        "helper": (500, 500),
        "work": (300, 300),
        "f": (200, 200),
        "main": (0, 0),
    }


@pytest.fixture(scope="module")
def builds():
    """Two builds of one program, under different names."""
    return [
        build.program("shares.c", level, name=name)
        for name, level in (("old", "-O1"), ("new", "-O2"))
    ]


def test_a_renamed_program_keeps_its_roots_and_its_module(builds):
    other = app()
    for binary in builds:
        journal = formats.Journal()
        journal.module(binary, 0x40000000, program=True)
        journal.module(other, 0x50000000, "/lib/ld.so")
        for at in (
            0x40000000 + functions(binary)["_start"][0],
            0x50000000 + functions(other)["_start"][0],
        ):
            journal.sample(at)
        journal.write(f"{binary.name}.prof")
    files = *reversed(builds), other, "new.prof"
    assert "_start@new" in Stacks(*files).names
    assert Stacks(*files, "--base=old.prof").stacks == {}
    assert crossprof("--modules", *files, "--base=old.prof").stdout == "Total: 0 samples\n"


def test_a_function_that_only_one_build_inlines():
    Path("a.c").write_text(
        "volatile int x;\nstatic HOW void step(void) { x = x * x * x + 3; }\n"
        "int main(void) { step(); return 0; }\n"
    )
    for name, how in (("old", "noinline"), ("new", "always_inline")):
        run(*build.GCC, "-O1", "-g", f"-DHOW=inline __attribute__(({how}))", "a.c", "-o", name)
        start = functions(name)["step" if name == "old" else "main"][0]
        profile_of(name, [start + 8] * 50, to=f"{name}.prof")
    assert "step (inline)" in crossprof("new", "new.prof").stdout
    files = "new", "old", "new.prof", "--base=old.prof"
    assert figures(compared(*files)["rows"]["step"]["own"]) == (50, 50)
    gate("--focus=step", *files, status=0)


def test_the_offsets_of_stripped_builds_are_taken_together(builds):
    for binary in builds:
        bare = build.stripped(binary, binary.name)
        profile_of(bare, [functions(binary)["heavy"][0] + 8] * 50, bare, f"{bare.name}.prof")
    files = "new.prof", "--base=old.prof"
    assert figures(compared(*files)["rows"]["[unnamed code in new]"]["own"]) == (50, 50)
    gate("--normalize", *files, status=0)
    assert "both builds unstripped" in gate("--focus=0x", *files, status=1)
    for stripped, whole in (("old", builds[1]), ("new", builds[0])):
        profile_of(whole, [functions(whole)["heavy"][0] + 8] * 50, whole, "whole.prof")
        sides = ["whole.prof", f"{stripped}.prof"][:: 1 if stripped == "old" else -1]
        for flag in ("--normalize", "--focus=heavy"):
            gate(flag, sides[0], "--base", sides[1], status=1)
        gate(sides[0], "--base", sides[1], status=0)
