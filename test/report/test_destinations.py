"""Where reports go, the terminal, and the prompt."""
import functools
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support import named, recorded
from support.paths import ENVIRONMENT, TOP, run
from support.report import BUILDS, crossprof, tool
from support.terminal import Terminal

PROFILE = "main;parse;lex 30, main;parse_more 10, main;run;alloc 60"
PROMPT = r"\(pprof\) "


@pytest.mark.parametrize(
    "name, flag",
    [
        ("a.txt", "text"),
        ("a", "text"),
        ("a.HTML", "html"),
        ("a.flame.svg", "flamegraph"),
        ("a.svg", "svg"),
        ("a.dot", "dot"),
        ("a.folded", "collapsed"),
        ("callgrind.out.7", "callgrind"),
        ("a.json", "json"),
    ],
)
def test_the_ending_picks_the_format(name, flag):
    assert crossprof(named.of_text("p", PROFILE), "-o", name).stdout == ""
    assert Path(name).read_text() == crossprof(f"--{flag}", "p").stdout
    assert sorted(os.listdir()) == sorted([name, "p"])


def test_output_that_is_refused():
    named.of_text("p.pb.gz", PROFILE)
    before = Path("p.pb.gz").read_bytes()
    assert "its extension names no format" in crossprof("p.pb.gz", "-o", "a.xyz", status=2).stderr
    assert (
        "cannot write to no/a.txt: No such"
        in crossprof("p.pb.gz", "-o", "no/a.txt", status=1).stderr
    )
    assert "is one of the inputs" in crossprof("p.pb.gz", "-o", "./p.pb.gz", status=1).stderr
    assert "No space left" in crossprof("--text", "p.pb.gz", "-o", "/dev/full", status=1).stderr
    assert Path("p.pb.gz").read_bytes() == before and os.listdir() == ["p.pb.gz"]


@pytest.mark.parametrize("action", [signal.SIG_IGN, signal.SIG_DFL])
def test_a_failed_or_killed_write_leaves_the_old_file(action):
    def limit():
        signal.signal(signal.SIGXFSZ, action)
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    named.of_text("p", PROFILE)
    Path("a.html").write_text("old")
    result = run(tool("crossprof"), "p", "-o", "a.html", check=False, preexec_fn=limit)
    assert result.returncode == (1 if action == signal.SIG_IGN else -signal.SIGXFSZ)
    assert Path("a.html").read_text() == "old" and not [
        n for n in os.listdir() if n[0] == "a" and n != "a.html"
    ]
    assert action == signal.SIG_DFL or "cannot write to a.html: File too large" in result.stderr


def test_a_link_is_written_through():
    Path("link.json").symlink_to("target")
    Path("target").touch()
    crossprof(named.of_text("p", PROFILE), "-o", "link.json")
    assert Path("link.json").is_symlink() and json.loads(Path("target").read_text())["total"] == 100


def test_a_closed_pipe_ends_it_quietly():
    named.write("p", [(["main", f"f{at}"], 1) for at in range(20000)])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT}
    with subprocess.Popen([tool("crossprof"), "--text", "p"], **pipes) as child:
        assert child.stdout.readline() == b"Total: 20000 samples\n"
        child.stdout.close()
        assert child.stderr.read() == b"" and child.wait() == 0


@pytest.mark.parametrize("flag", ["--proto", "--png", "--pdf", "--raw"])
def test_binary_output_stays_off_the_terminal(flag):
    with Terminal(tool("crossprof"), flag, named.of_text("p", PROFILE)) as terminal:
        status, text = terminal.finish()
    assert status == 2 and "not sent to a terminal" in text and len(text) < 200


def test_slow_work_shows_progress_on_a_terminal_only():
    data = Path(named.of_text("p", PROFILE)).read_bytes()
    os.mkfifo("slow")
    with open("out", "w") as out, Terminal(tool("crossprof"), "slow", stdout=out) as terminal:
        terminal.until(r"crossprof: reading.*\(1 s\)")
        Path("slow").write_bytes(data)
        assert terminal.finish()[1].endswith("\r\x1b[K")
    assert Path("out").read_text() == crossprof("p").stdout and crossprof("p").stderr == ""


@pytest.fixture
def prompt():
    env = {"BROWSER": str(Path("browser").resolve()), "TMPDIR": str(Path.cwd())}
    binary = tool("crossprof").parents[2] / BUILDS[-1] / "bin/crossprof"
    with Terminal(binary, *recorded.shares(), env=env) as terminal:
        terminal.until(PROMPT)

        def ask(keys):
            terminal.type(keys + "\n")
            terminal.until("\n")
            return re.sub(PROMPT + "$", "", terminal.until(PROMPT))

        ask.terminal = terminal
        yield ask
        terminal.type("quit\n")
        assert terminal.finish()[0] == 0


def test_prompt_commands_are_the_reports(prompt):
    for command, flags in (
        ("top", ["--nodecount=10"]),
        ("top3 -cum", ["--nodecount=3", "--cum"]),
        ("text 2 --lines", ["--nodecount=2", "--lines"]),
        ("list ^stage", ["--list=^stage"]),
        ("disasm light", ["--disasm=light"]),
        ("peek stage", ["--peek=stage"]),
        ("threads", ["--threads"]),
    ):
        assert prompt(command) == crossprof(*flags, *recorded.shares()).stdout
    assert all(f"  {name}" in prompt("help") for name in ("top", "list", "disasm", "web", "focus"))


def test_prompt_settings_last_and_arguments_do_not(prompt):
    assert prompt("focus medium") == ""
    assert "heavy" not in prompt("text") and prompt("options").endswith("focus=medium\n")
    assert "missing closing parenthesis" in prompt("focus=(") and "heavy" not in prompt("text")
    assert prompt("focus") == "" and "heavy" in prompt("text")
    assert "heavy" not in prompt("text -heavy") and "medium" not in prompt("text heavy")
    assert "medium" in prompt("text")
    assert "there is no command 'tpo'" in prompt("tpo") and "needs a pattern" in prompt("list")
    assert "start crossprof again" in prompt("noinlines")
    assert prompt("lines") + prompt("functions") + prompt("nodecount=2") == ""
    assert "lines" not in prompt("options") and len(prompt("top").splitlines()) == 3


def test_prompt_writes_files_and_starts_the_browser(prompt):
    Path("browser").write_text('#!/bin/sh\ncp "$1" shown\n')
    Path("browser").chmod(0o755)
    prompt("web")
    assert "heavy" in Path("shown").read_text()
    assert "wrote profile001.html" in prompt("html") and "wrote profile002.html" in prompt("html")
    prompt("collapsed > out")
    assert Path("out").read_text() == crossprof("--collapsed", *recorded.shares()).stdout


def test_prompt_history_and_completion(prompt):
    expected = crossprof("--peek=pipeline", *recorded.shares()).stdout
    assert prompt("pee\t pipel\t") == expected
    prompt("threads")
    assert prompt("\x1b[A\x1b[A") == expected


def test_control_c_drops_the_line_however_soon_it_comes(prompt):
    expected = prompt("threads")
    for keys in ("", "half a line " * 12, "top\x1b[D\x1b[D", "\x1b[A", "\x12thr") * 4:
        prompt.terminal.press(keys + "\x03")
        prompt.terminal.until(r"\^C\n" + PROMPT)
    assert prompt("\x1b[A") == expected
    prompt.terminal.press("half a line\x03")
    prompt.terminal.until(r"\^C\n" + PROMPT)
    assert prompt("threads") == expected


def test_control_c_ends_a_command():
    os.mkfifo("viewed")
    Path("browser").write_text("#!/bin/sh\necho viewing\nread -r line <viewed\n")
    Path("browser").chmod(0o755)
    env = {"BROWSER": str(Path("browser").resolve()), "TMPDIR": str(Path.cwd())}
    with Terminal(tool("crossprof"), named.of_text("p", PROFILE), env=env) as terminal:
        terminal.until(PROMPT)
        terminal.type("web\n")
        terminal.until("viewing")
        terminal.press("\x03")
        assert terminal.finish()[0] == -signal.SIGINT


def test_commands_from_a_pipe():
    named.of_text("p", PROFILE)
    result = crossprof("--interactive", "p", input="ignore run\r\ncollapsed\n")
    assert result.stdout == "main;parse;lex 30\nmain;parse_more 10\n"


@pytest.mark.heavy
def test_every_flag_of_perl_pprof_works_or_says_why_not():
    """A flag works, or explains itself, if it changes what some report prints."""
    usage = run("google-pprof", "--help", check=False)
    flags = set(re.findall(r"^ +(--[\w-]+)(=?)", usage.stdout + usage.stderr, re.M))
    assert len(flags) > 45
    *inputs, profile = recorded.shares()
    named.of_text("p", PROFILE)
    named.of_text("more", PROFILE + ", main;other 5")
    named.heap_dump("h", [(1, 3072, 2, 4096, [0x10])])
    reports = [
        (*inputs, profile),
        ("--dot", *inputs, profile),
        ("--base=more", "p"),
        ("h",),
    ]
    values = {"--base": profile, "--nodefraction": 0.5, "--edgefraction": 0.5}
    values |= dict.fromkeys(["--focus", "--ignore", "--list", "--disasm"], "heavy")

    @functools.cache
    def printed(*words):
        # With no PATH, a flag that starts a viewer says that it cannot.
        result = run(tool("crossprof"), *words, check=False, env={"PATH": "/none"}, text=False)
        assert b"unknown option" not in result.stderr
        return result.returncode, result.stdout, result.stderr

    def changes_nothing(flag, has_value):
        word = f"{flag}={values.get(flag, 1)}" if has_value else flag
        return all(printed(word, *report) == printed(*report) for report in reports)

    defaults = {"--functions", "--inuse_space"}
    # They need a server, a C++ program and gv.
    elsewhere = {"--seconds", "--no_strip_temp", "--scale"}
    assert {flag for flag, value in flags if changes_nothing(flag, value)} <= defaults | elsewhere


@pytest.mark.parametrize(
    "unit, total",
    [
        ("ms", "1000.0 ms"),
        ("seconds", "1.00 s"),
        ("\u03bcs", "1000000 us"),
        ("auto", "100 samples"),
    ],
)
def test_a_unit_of_time(unit, total):
    named.of_text("p", PROFILE)
    assert crossprof(f"-unit={unit}", "p").stdout.startswith(f"Total: {total}\n")


def test_a_unit_of_size():
    Path("h").write_text(
        "heap profile: 1: 3072 [1: 3072] @ heapprofile\n1: 3072 [1: 3072] @ 0x10\n"
    )
    assert crossprof("-unit", "kb", "h").stdout.startswith("Total: 3.0 kB\n     3.0 100.0%")
    assert crossprof("-unit=bytes", "h").stdout == crossprof("--show_bytes", "h").stdout
    assert "--unit=ms cannot measure inuse_space" in crossprof("-unit=ms", "h").stderr
    assert "not 'parsecs'" in crossprof("-unit=parsecs", "h", status=2).stderr


def test_valgrinds_spelling_of_separate_threads():
    crossprof("--callgrind", "--separate-threads=no", "-o", "one", *recorded.workers())
    crossprof("--callgrind", "--separate-threads=yes", "-o", "each", *recorded.workers())
    assert len(list(Path().glob("one*"))) == 1 and len(list(Path().glob("each*"))) >= 4


def test_spellings():
    named.of_text("p", PROFILE)
    assert crossprof("-top", "-cum=true", "p").stdout == crossprof("--cum", "p").stdout
    for off in ("--nocum", "-cum=false"):
        assert (
            crossprof("--cum", off, "p").stdout
            == crossprof("p").stdout
            != crossprof("--cum", "p").stdout
        )
    assert "did you mean --flamegraph?" in crossprof("--flame", "p", status=2).stderr
    assert "contention profiles" in crossprof("--mean_delay", "p", status=2).stderr
    assert "never removes a caller" in crossprof("--no-auto-signal-frm", "p").stderr


@pytest.mark.heavy
def test_a_build_with_only_the_base_libraries_names_what_it_lacks():
    host = Path("host").resolve()
    run(
        "make",
        "-j2",
        "-C",
        TOP,
        "host",
        f"HOST={host}",
        "host_optional=",
        "WERROR=1",
        "HOST_CFLAGS=-O0",
    )
    named.of_text("p", PROFILE)
    assert run(host / "bin/crossprof", "p").stdout == crossprof("p").stdout
    for words, package in ((["--focus=a", "p"], "libpcre2-dev"), (["127.0.0.1:8080"], "libcurl4")):
        assert package in run(host / "bin/crossprof", *words, check=False).stderr
