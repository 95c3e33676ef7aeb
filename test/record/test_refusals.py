"""Wrong flags, awkward boards, and the choice of an agent."""
import re
import shutil
from pathlib import Path

import pytest

from support import build
from support.paths import run

from .remote import RECORD, SANITIZED

WRONG = {
    "--all": "no board was given",
    "b": "nothing to record",
    "b ./app": "nothing to record",
    "b --flamgraph -- app": "did you mean --flamegraph?",
    "b -flamegrpah -- app": "did you mean --flamegraph?",
    "b --freq 5 -- app": "did you mean --frequency?",
    "b -d soon -- app": "--duration takes SECONDS, not 'soon'",
    "b -d 1.2.3 -- app": "--duration takes SECONDS",
    "b -d -- app": "needs a value",
    "b --pid 1 -- app": "give no PROGRAM",
    "b -ap1": "give no --all",
    "b --pid 1 2 --leaks": "needs a library inside the program",
    "b --pid 1 --peak": "needs a library inside the program",
    "b --backtrace -- app": "--backtrace needs --pid",
    "b --catch-crashes /data": "records nothing",
    "b --all --text --html": "exclude each other",
    "b --all --focus (": "--focus",
    "b --all -o report.xyz": "names no format",
    "b --all -o no/such/report.html": "cannot write to no/such/report.html",
    "b --all --base absent.prof": "absent.prof: No such file",
    "b --all --fail-above=5": "--base",
    "b --all --symbols": "reads addresses",
    "b --all --env 1=2": "NAME=VALUE",
    "b --all --timeout 0": "--timeout takes",
    "b --all --ssh=": "--ssh needs",
    "b absent -- app": "absent: No such file",
    "b -o a/x.prof --heap b/x -- app": "one directory",
    "- --all": "not the name of a board",
    "-oProxyCommand=x --all": "no board was given",
}


@pytest.mark.parametrize("words, message", WRONG.items())
def test_wrong_usage_is_found_before_the_login(words, message):
    result = run(SANITIZED, "--ssh=touch login", *words.split(), check=False)
    assert result.returncode == 2 and message in result.stderr, result.stderr
    assert result.stderr.endswith("Try 'crossprof-record --help'\n") and not list(Path().iterdir())


def test_what_only_the_agent_can_refuse(remote):
    result = remote.record("--event=cycle", "--", "sh", "-c", "echo >ran", status=2)
    assert "there is no event 'cycle'" in result.stderr and not Path("board/ran").exists()
    assert not list(remote.tmp.iterdir())


def test_it_knows_every_flag_of_the_agent_and_of_crossprof():
    def flags(*command):
        return set(re.findall(r"^ +(?:-., )?(--[\w-]+)", run(*command, "--help").stdout, re.M))

    agent = flags(build.X86_AGENT / "board/crossprof-agent")
    theirs = agent | flags(RECORD.with_name("crossprof"))
    # The first two are other names for -o and -d, and the rest are refused with a reason.
    unlisted = {"--output", "--seconds", "--catch-crashes", "--symbols"}
    assert len(agent) > 25 and theirs - flags(RECORD) == unlisted


@pytest.mark.parametrize(
    "ssh, message",
    [
        ("false", "the connection failed"),
        ("no-such-ssh", "cannot run 'no-such-ssh'"),
        ("""sh -c 'echo "<$0|$1>" >&2' "a  b" """, "<a  b|b>"),
        ("ssh -o 'open", "not a simple command"),
        ("ssh $(touch ran)", "not a simple command"),
    ],
)
def test_ssh_fails(ssh, message):
    result = run(SANITIZED, "b", "--ssh", ssh, "--all", check=False)
    assert result.returncode == 1 and message in result.stderr and not list(Path().iterdir())


@pytest.mark.parametrize(
    "program, advice", [("bin/ssh", "is not copied there"), ("app --flag", "No shell reads")]
)
def test_a_program_that_the_board_lacks(remote, program, advice):
    assert advice in remote.record("--", program, status=127).stderr


def test_a_forced_terminal(remote):
    remote.script("bin/ssh", f'exec {shutil.which("script")} -qc "$2" /dev/null')
    assert "the session has a terminal" in remote.record("--", "app", status=1).stderr


@pytest.mark.parametrize("name", ["crossprof-source", "crossprof-0123abcd"])
def test_fetch_removes_only_its_own_files(remote, name):
    (remote.home / name / "files").mkdir(parents=True)
    (remote.home / name / ".notes").touch()
    remote.record("--fetch", name, status=1)
    assert (remote.home / name / ".notes").exists()


def test_a_missing_applet_or_directory(remote):
    assert "has no directory /absent" in remote.record("--cwd=/absent", "--", "a", status=1).stderr
    assert "has no recording in" in remote.record("--fetch", remote.home, status=1).stderr
    (remote.home / "bin/sh").symlink_to(shutil.which("dash"))
    remote.at_login(f"PATH={remote.home}/bin")
    result = remote.record("--", "app", status=1)
    assert "lacks these commands, which busybox can provide: cat chmod mkdir" in result.stderr


def with_mounts(remote, *mounts):
    """The session gets a mount namespace, in which each of `mounts` is a tmpfs."""
    commands = "".join(f"{shutil.which('mount')} -t tmpfs -o {mount} && " for mount in mounts)
    remote.at_login(f"exec {shutil.which('unshare')} -rm sh -c '{commands}exec sh'")


@pytest.mark.parametrize(
    "option, problem", [("ro", "not writable"), ("size=300k", "full"), ("noexec", "noexec")]
)
def test_a_place_that_will_not_do(remote, option, problem):
    with_mounts(remote, f"{option} none {remote.tmp}")
    result = remote.record("--board-dir", remote.tmp, "--", remote.job, "show", status=1)
    assert f"{remote.tmp} ({problem}). Name a directory" in result.stderr
    result = remote.record("--", remote.job, "show")
    assert result.stdout.startswith("Total: ")


USERLANDS = {
    "armhf": (build.GCC, "arm-linux-gnueabihf-"),
    "armel": (build.ARMEL, "arm-linux-gnueabi-"),
    "aarch64": (build.AARCH64, "aarch64-linux-gnu-"),
    "musl": (None, "arm-linux-musleabihf-"),
}


def built_for(userland, source, *flags):
    return build.program(source, *flags, cc=USERLANDS[userland][0] or (f"{build.musl()}/gcc",))


def install(userlands):
    """An installed tree whose agents only say who they are, beside libraries of the real ABIs."""
    Path("prefix/bin").mkdir(parents=True)
    for name in ("crossprof", "crossprof-record"):
        shutil.copy(RECORD.with_name(name), "prefix/bin")
    for name in userlands:
        folder = Path(f"prefix/lib/crossprof/{name}-vendor-linux/board")
        folder.mkdir(parents=True)
        library = built_for(name, "plugin.c", "-shared", "-fPIC", "-DNAME=alpha")
        shutil.copy(library, folder / "libprofiler.so")
        (folder / "crossprof-agent").write_text(f'#!/bin/sh\necho crossprof-agent {name} "$@"\n')
    return Path("prefix/bin/crossprof-record")


def choice(remote, tool, machine, userland, *words):
    remote.script("board/bin/uname", f"echo {machine}")
    (remote.home / "bin/sh").unlink(missing_ok=True)
    (remote.home / "bin/sh").symlink_to(shutil.which("dash"))
    program = built_for(userland, "shares.c")
    return remote.record(*words, "--", program, tool=tool, status=1).stderr


def test_the_agent_suits_the_userland(remote):
    tool = install(USERLANDS)
    for machine, userland in (
        *(("armv7l", name) for name in ("armhf", "armel", "musl")),
        *(("aarch64", name) for name in ("aarch64", "armhf")),
    ):
        assert f"crossprof-agent {userland} --output" in choice(remote, tool, machine, userland)


def test_an_agent_that_is_not_built(remote):
    tool = install(["armhf"])
    for machine, userland, words in (
        ("aarch64", "aarch64", ()),
        ("armv5tel", "armel", ("--leaks",)),
        ("armv7l", "musl", ("--heap",)),
    ):
        messages = choice(remote, tool, machine, userland, *words)
        assert "which is not built" in messages
        assert f"`make agent CROSS_COMPILE={USERLANDS[userland][1]}`" in messages
    messages = choice(remote, tool, "armv7l", "musl")
    assert "crossprof-agent armhf --outside" in messages and "musleabihf" in messages
    assert "no agent for its processor (mips)" in choice(remote, tool, "mips", "armhf")
    Path("broken").write_bytes(b"\x7fELF" + bytes(100))
    messages = choice(remote, tool, "armv6l", "armhf", "--agent=broken")
    assert "broken does not run on" in messages and "(armv6l): status " in messages
    assert not list(remote.tmp.iterdir())
