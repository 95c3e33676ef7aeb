"""crossprof's flags, reports and exit status."""
import re
import subprocess
from pathlib import Path

import pytest

from support import build, formats
from support.board import Emulator
from support.paths import ROOT, run
from support.report import Stacks, crossprof, table, tool
from support.symbols import BIAS, functions


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    binary, profile = build.program("stacks.c"), tmp_path_factory.mktemp("recorded") / "cpu.prof"
    Emulator().profile(binary, "deep", to=profile, env={"CPUPROFILE_FREQUENCY": 250})
    return ["--sysroot", ROOT, binary, profile]


def test_text_is_the_default_and_needs_no_other_program(recorded):
    text = crossprof(*recorded, env={"PATH": ""}).stdout
    assert text == crossprof("--text", *recorded).stdout == crossprof(*recorded, "-top").stdout
    trace = run("strace", "-f", "-e", "trace=execve,socket", tool("crossprof"), *recorded).stderr
    assert trace.count("execve(") == 1 and "socket(" not in trace


def test_the_columns_are_those_of_perl_pprof():
    binary = build.program("shares.c", "-no-pie", "-O0", cc=("cc",))
    starts = {
        name: int(at, 16) for at, name in re.findall(r"(\w+) t (\w+)", run("nm", binary).stdout)
    }
    stacks = [
        (count, [starts[name]]) for name, count in (("heavy", 12345), ("medium", 678), ("light", 9))
    ]
    formats.gperftools_profile(
        "cpu.prof", stacks, [(*formats.code_mapping(binary, 0), binary)], "<Q"
    )
    theirs = run("google-pprof", "--text", binary, "cpu.prof").stdout
    assert crossprof(binary, "cpu.prof").stdout.startswith(theirs) and len(theirs.splitlines()) == 4


def test_all_reports_agree_and_recursion_counts_once(recorded):
    stacks = Stacks(*recorded)
    rows = table(crossprof(*recorded).stdout)
    assert rows["descend"][1] == stacks.count("descend") <= stacks.total
    assert rows["spin (inline)"] == (stacks.leaves["spin"], stacks.count("spin"))
    for flag in ("--lines", "--files", "--addresses", "--noinlines", "--cum"):
        assert (
            sum(own for own, _ in table(crossprof(flag, *recorded).stdout).values()) == stacks.total
        )


def test_order(recorded):
    for flags, column in (([], 0), (["--cum"], 1)):
        counts = [row[column] for row in table(crossprof(*flags, *recorded).stdout).values()]
        assert counts == sorted(counts, reverse=True)


def test_noinlines_and_lines(recorded):
    rows = table(crossprof("--noinlines", *recorded).stdout)
    assert next(iter(rows)) == "work" and not any("spin" in name for name in rows)
    source = (build.PROGRAMS / "stacks.c").read_text().splitlines()
    line = source.index("\tdescend(299);") + 1
    assert f"deep {build.PROGRAMS}/stacks.c:{line}" in table(crossprof("--lines", *recorded).stdout)


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "no profile was given"),
        (["--colapsed", "p"], "unknown option --colapsed (did you mean --collapsed?)"),
        (["p", "--sysroot"], "--sysroot needs a value"),
        (["--text=maybe", "p"], "--text takes no value"),
        (["--text", "--collapsed", "p"], "--text and --collapsed exclude each other"),
        (["--waits", "--locks", "p"], "--waits and --locks exclude each other"),
        (["--text", "--compare", "--json", "p"], "--text and --json exclude each other"),
        (["--compare", "--html", "p"], "--compare needs --base"),
        (["--waits", "--compare", "--top", "p"], "--compare needs --base"),
    ],
)
def test_wrong_usage(words, message):
    result = crossprof(*words, status=2)
    assert result.stdout == "" and message in result.stderr


@pytest.mark.parametrize(
    "name", ["crossprof", "crossprof-sysroot", "crossprof-addr2line", "crossprof-record"]
)
def test_help_and_version(name):
    assert re.match(rf"{name} \d+\.\d+\.\d+", crossprof("--version", name=name).stdout)
    manual = "".join(page.read_text() for page in (build.TOP / "docs").glob("*.md"))
    flags = re.findall(r"^  (?:-., )?(--[\w-]+)", crossprof("--help", name=name).stdout, re.M)
    assert "--sysroot" in flags and [flag for flag in flags if f"`{flag}" not in manual] == []


def test_messages_count_one_sample_in_the_singular():
    binary = build.program("shares.c")
    journal = formats.Journal()
    journal.module(binary, BIAS, "/app")
    journal.sample(BIAS + functions(binary)["heavy"][0] + 2, thumb=True)
    result = crossprof("--focus=^absent$", binary, journal.write("cpu.prof"))
    assert "(0 of 1 sample)" in result.stderr and "leave 0 of 1 sample." in result.stderr
    assert result.stdout == "Total: 1 samples\n"


def test_no_report_is_status_1(recorded):
    assert "none.prof: No such file" in crossprof("none.prof", status=1).stderr
    assert "Name the profile after it" in crossprof(recorded[2], status=1).stderr
    assert "holds no profile" in crossprof(".", status=1).stderr


def test_one_bad_file_does_not_lose_the_others(recorded):
    result = crossprof(*recorded, "none.prof")
    assert (
        result.stdout == crossprof(*recorded).stdout and "none.prof: No such file" in result.stderr
    )


def test_a_failed_write_is_an_error(recorded):
    with open("/dev/full", "w") as full:
        result = subprocess.run(
            [tool("crossprof"), *recorded], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (
        result.returncode == 1 and "cannot write to standard output: No space left" in result.stderr
    )


def test_names_stay_text():
    journal = formats.Journal()
    journal.mapping(0x1000, 0x2000, 0, b"/lib/a;b\n\x1b[31m\xff\xc3\xa9.so", flags=2)
    journal.add(formats.THREAD, formats.varints(77) + formats.string(b"x\ty\n"))
    journal.sample(0x1010)
    journal.write("cpu.prof")
    assert Stacks("cpu.prof").leaves == {r"a\x3bb\x0a\x1b[31m\xffé.so+0x10": 1}
    for flag in ("--text", "--samples"):
        result = crossprof(flag, "cpu.prof")
        assert not re.search("[\x1b\udcff]", result.stdout + result.stderr)
    assert result.stdout.split("\t")[3] == r"x\x09y\x0a"
    assert not list(Path().glob("*.so"))
