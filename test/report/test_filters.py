"""Choosing samples and frames, differences, and sums of several profiles."""
import itertools
import json
from pathlib import Path

import pytest

from support import build, formats, named, recorded
from support.board import Emulator
from support.paths import DEBUG, ROOT, run
from support.report import Stacks, crossprof, samples, table
from support.symbols import functions, profile_of

LOADER = ROOT / "lib/ld-linux-armhf.so.3"
PROFILE = "main;parse;lex 30, main;parse 10, main;run;lex 5, main;run;alloc 50, idle 5"


def collapsed(*arguments):
    return crossprof("--collapsed", *arguments).stdout.replace("\n", ", ").rstrip(", ")


@pytest.mark.parametrize(
    "flags, expected",
    [
        (["--focus=^lex$"], "main;parse;lex 30, main;run;lex 5"),
        (["-ignore", "parse|idle"], "main;run;alloc 50, main;run;lex 5"),
        (["--focus=lex", "--ignore=run"], "main;parse;lex 30"),
        ([r"--focus=(?i)^(?!main|parse|run|lex)\w{4}$"], "idle 5"),
        (["--hide=parse|run|idle"], "[hidden] 5, main 10, main;alloc 50, main;lex 35"),
        (["--hide=lex", "--focus=lex"], "main;parse 30, main;run 5"),
    ],
)
def test_patterns(flags, expected):
    assert collapsed(*flags, named.of_text("p", PROFILE)) == expected


@pytest.mark.parametrize("format", ["--text", "--flamegraph", "--collapsed", "--modules"])
def test_a_report_is_the_same_when_a_filter_makes_it_read_the_line_tables(format):
    arguments = [format, "--sysroot", DEBUG, *recorded.shares()]
    assert crossprof(*arguments).stdout == crossprof(*arguments, "--hide=^absent$").stdout


@pytest.mark.parametrize("flags", [[], ["--focus=lex"], ["--ignore=alloc", "--cum"]])
def test_the_table_is_that_of_perl_pprof(flags):
    crossprof(named.of_text("p", PROFILE), "-o", "p.raw")
    theirs = run("google-pprof", "--text", *flags, "p.raw").stdout
    assert crossprof("--text", *flags, "p").stdout == theirs and "lex" in theirs


def test_a_pattern_also_matches_files_lines_and_libraries():
    profile = recorded.shares()
    everything = Stacks(*profile)
    line = (build.PROGRAMS / "shares.c").read_text().splitlines().index("\theavy(seconds * 0.6);")
    focused = Stacks(f"--focus=shares.c:{line + 1}$", *profile)
    # A sample can also land on that line itself, just before the call.
    assert focused.total - focused.leaves["stage"] == everything.count("heavy") > 0
    assert "__libc_start_main" in everything.names - Stacks(r"--hide=libc\.so", *profile).names


def test_bad_patterns_and_numbers_are_wrong_usage():
    for flag, message in (
        ("--focus=(", "--focus=(: missing closing parenthesis"),
        ("--list=a{2,1}", "--list=a{2,1}: numbers out of order"),
        ("--nodecount=few", "--nodecount needs a whole number, not 'few'"),
        ("--nodefraction=2", "--nodefraction needs a number from 0 to 1"),
        ("--time=3,1", "--time needs FROM,TO"),
        ("--source-map=here", "--source-map needs FROM=TO"),
    ):
        assert message in crossprof(flag, "unread.prof", status=2).stderr


def test_a_pattern_that_cannot_finish_is_an_error_and_no_mismatch():
    named.of_text("p", "a" * 60 + "cb 1")
    assert "takes too long" in crossprof("--focus=^(a|aa)+$", "p", status=1).stderr


def test_limits_cut_the_table():
    named.of_text("p", PROFILE)
    for flag, names in (("--nodecount=2", "alloc lex"), ("--nodefraction=.45", "alloc main run")):
        rows = crossprof(flag, "p").stdout.splitlines()[1:]
        assert [row.split()[-1] for row in rows] == names.split()


def test_base_and_drop_negative():
    named.of_text("old", "main;parse 40, main;gone 7, main;same 3")
    named.of_text("new", "main;parse 25, main;run 20, main;same 3")
    assert collapsed("--base=old", "new") == "main;gone -7, main;parse -15, main;run 20"
    assert collapsed("--base=old", "--drop_negative", "new") == "main;run 20"
    assert crossprof("-diff_base", "old", "new").stdout.startswith("Total: -2 samples")
    result = crossprof("--callgrind", "--base=old", "new")
    assert "summary: 20\n" in result.stdout and "cannot hold negative" in result.stderr
    crossprof("--base=old", "new", "-o", "difference.pb.gz")
    assert collapsed("difference.pb.gz") == collapsed("--base=old", "new")
    data = json.loads(crossprof("--json", "--base=old", "new").stdout)
    found = {data["rows"][each["rows"][-1]]["name"]: each["count"] for each in data["stacks"]}
    assert found == {"gone": -7, "parse": -15, "run": 20}
    assert crossprof("--base=absent", "new", status=1).stdout == ""


def test_a_difference_is_ranked_and_shared_by_the_size_of_each_change():
    named.of_text("old", "main;parse 40, main;gone 5")
    named.of_text("new", "main;parse 15, main;run 20")
    assert [line.split() for line in crossprof("--base=old", "new").stdout.splitlines()[1:4]] == [
        "-25 -50.0% -50.0% -25 -50.0% parse".split(),
        "20 40.0% -10.0% 20 40.0% run".split(),
        "-5 -10.0% -20.0% -5 -10.0% gone".split(),
    ]


@pytest.mark.parametrize("export", ["a.pb.gz", "a.raw"])
def test_a_profile_less_its_own_export_is_nothing(export):
    profile = ["--debug-dir", DEBUG, *recorded.shares()]
    crossprof(*profile, "-o", export)
    assert crossprof("--base", export, *profile).stdout == "Total: 0 samples\n"


def test_a_name_from_a_report_matches_itself_and_a_repeated_filter_is_explained():
    named.of_text("p", "main;libc.so.6+0x12 3, main;digest(int) 2, main;other 1")
    assert collapsed("--focus=libc.so.6+0x12", "p") == "main;libc.so.6+0x12 3"
    assert collapsed("--focus=digest(int)", "p") == "main;digest(int) 2"
    assert "only the last --ignore" in crossprof("--ignore=a", "--ignore=b", "p").stderr


def test_a_profile_less_itself_is_nothing():
    profile = recorded.shares()
    assert crossprof("--addresses", "--base", profile[-1], *profile).stdout == "Total: 0 samples\n"


def test_merging_across_load_addresses_rates_and_builds():
    builds = [build.program("shares.c"), build.program("shares.c", "-O0", "-marm", "-no-pie")]
    # Run through the loader, a program lands at another address.
    runs = [(builds[0], 100, ()), (builds[0], 250, (LOADER,)), (builds[1], 160, ())]
    for at, (binary, rate, loader) in enumerate(runs):
        Emulator().profile(
            *loader, binary, 0.3, to=f"{at}.prof", env={"CPUPROFILE_FREQUENCY": rate}
        )
    alone = [
        Stacks(runs[at][0], f"{at}.prof").count("heavy") * 250 / runs[at][1] for at in range(3)
    ]
    orders = itertools.permutations(["0.prof", "1.prof", "2.prof"])
    merged = [Stacks(*builds, *order) for order in itertools.islice(orders, 0, 6, 2)]
    assert abs(merged[0].count("main", "pipeline", "stage", "heavy") - sum(alone)) < 8
    assert merged[0].stacks == merged[1].stacks == merged[2].stacks


def test_the_base_may_be_another_build_under_another_name():
    for name, flags, count in (
        ("old", ["-O0", f"-fdebug-prefix-map={build.PROGRAMS}=/b"], 5),
        ("new", [], 2),
    ):
        binary = build.program("shares.c", *flags, name=name)
        profile_of(binary, [functions(binary)["stage"][0]] * count, binary, f"{name}.prof")
    assert collapsed("--base=old.prof", "new.prof") == "[incomplete];stage -3"
    assert "not the program" not in crossprof("--base=old.prof", binary, "new.prof").stderr


def test_one_instruction_is_one_row_wherever_it_was_loaded():
    binary = build.program("shares.c")
    start = formats.code_mapping(binary, 0)[0] + 0x700
    for bias in (0x400000, 0x7F0000):
        journal = formats.Journal()
        journal.module(binary, bias, program=True)
        journal.sample(bias + start, thumb=True, weight=3)
        journal.write(f"{bias:x}")
    rows = table(crossprof("--addresses", "--noinlines", binary, "400000", "7f0000").stdout)
    assert [own for own, _ in rows.values() if own] == [6]


def test_cpu_and_heap_profiles_are_not_added_up():
    named.of_text("cpu", PROFILE)
    named.heap_dump("heap", [(1, 8, 1, 8, [0x1000])])
    result = crossprof("cpu", "heap")
    assert result.stdout == crossprof("cpu").stdout
    assert "heap: a heap profile does not add up with the CPU profile cpu" in result.stderr


def test_threads():
    profile = recorded.workers()
    each = samples(*profile[2:])
    rows = [row.split(None, 4) for row in crossprof("--threads", *profile).stdout.splitlines()[2:]]
    assert {f"worker {number}" for number in range(4)} <= {row[4] for row in rows}
    for count, _, _, tid, name in rows:
        assert int(count) == sum(s.count for s in each if (s.tid, s.thread) == (int(tid), name))
    chosen = Stacks("--thread=worker [12]", *profile)
    assert chosen.names & {"first", "second", "third", "fourth"} == {"second", "third"}
    tid = next(row[3] for row in rows if row[4] == "worker 3")
    assert Stacks(f"--thread={tid}", *profile).total == sum(
        s.count for s in each if s.tid == int(tid)
    )
    assert "no thread matches 'none'" in crossprof("--thread=none", *profile).stderr


def test_time():
    profile = recorded.shares()
    each = samples(*profile[2:])
    for text, start, end in (("0.25,0.5", 0.25, 0.5), (",0.25", 0, 0.25), ("0.5,", 0.5, 1e9)):
        expected = sum(sample.count for sample in each if start <= sample.time < end)
        assert Stacks(f"--time={text}", *profile).total == expected
    assert "no sample lies within --time" in crossprof("--time=900,", *profile).stderr
    assert "have no times" in crossprof("--time=0,1", named.of_text("p", PROFILE), status=1).stderr


def test_modules():
    profile = recorded.shares()
    each = samples(*profile[2:])
    rows = {
        Path(path).name: row for path, row in table(crossprof("--modules", *profile).stdout).items()
    }
    for module in ("shares", "libc.so.6"):
        own = sum(s.count for s in each if s.frames[0].startswith(f"{module}+"))
        reached = sum(s.count for s in each if any(f.startswith(f"{module}+") for f in s.frames))
        # --samples has the address of a system call, whose cost is the kernel's.
        in_kernel = rows.get("[kernel]", (0, 0))[0] if module == "libc.so.6" else 0
        assert rows[module] == (own - in_kernel, reached)
