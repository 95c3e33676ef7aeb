"""crossprof-record, from the command to the report, through a real ssh server."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support import build
from support.paths import run
from support.report import table
from support.ssh import CLIENT_OPTIONS

from .remote import RECORD, SANITIZED, heavy, is_alive, native

ARGUMENTS = [
    *("two words", "", " ", "it's", '"', "\\", "\\n", "$HOME", "`id`", "$(touch injected)", "*"),
    *("a\nb\n", "\r\t\x01", ";", "&", "!x", "%s", "~", "#", "--", "-o", "--help", "é", "$nl"),
    os.fsdecode(bytes(range(0x80, 0x100))),
    "x" * 70000,
]


def test_one_command_gives_a_report(remote):
    result = remote.record("--", remote.job, "family", 0, tool=SANITIZED)
    rows = table(result.stdout)
    assert rows["job_work"][1] > 3 and rows["child_work"][1] > 3
    (folder,) = Path().glob("remote_job-*")
    parent, child = sorted(path.name for path in folder.iterdir())
    assert parent == "remote_job.prof" and re.fullmatch(r"remote_job.prof_\d+", child)
    assert remote.run_offered(result.stderr, "for more reports: ").stdout == result.stdout
    assert len(remote.logins) == 1 and "Welcome" not in result.stderr
    assert not list(remote.tmp.iterdir())


@pytest.mark.parametrize("shell", ["busybox", heavy("dash"), heavy("bash")])
def test_arguments_arrive_as_typed(remote, shell):
    (remote.home / "bin/sh").symlink_to(shutil.which(shell))
    remote.at_login("printf 'no line feed'")
    result = remote.record("--", remote.job, "show", *ARGUMENTS)
    received = re.findall(r"^argument (\w*)\.$", result.stderr, re.M)
    assert received == [os.fsencode(word).hex() for word in ARGUMENTS]
    assert result.stderr.index("recording on") < result.stderr.index("\nargument ")
    assert result.stdout.startswith("Total: ") and not list(Path().rglob("injected"))


def test_the_surroundings_of_the_program(remote):
    (remote.home / "a b").mkdir()
    data = bytes(range(256)) * 200
    script = (
        'cat >input; echo "out $V $PWD"; echo err >&2; cat /proc/$$/status >status;'
        "echo /proc/self/fd/*; exit 7"
    )
    words = ("--cwd", "a b", "--env", "V=1 '2", "--", "sh", "-c", script)
    result = remote.record(*words, input=data, text=False, status=7)
    assert (remote.home / "a b/input").read_bytes() == data
    assert f"\nout 1 '2 {remote.home}/a b\nerr\n".encode() in result.stderr
    assert b"the program ended with status 7" in result.stderr
    assert result.stdout.startswith(b"Total: ")
    # The fourth is the folder that the shell is listing.
    assert re.findall(rb"/proc/self/fd/(\d+)", result.stderr) == [b"0", b"1", b"2", b"3"]
    ignored = re.search(r"SigIgn:\t(\w+)", (remote.home / "a b/status").read_text())[1]
    assert not int(ignored, 16) & 0x1003, "SIGHUP, SIGINT and SIGPIPE act as usual"


@pytest.mark.heavy
def test_endless_input_that_the_program_never_reads(remote):
    with open("/dev/zero") as endless:
        assert "job_work" in remote.record("--", remote.job, "family", 0, stdin=endless).stdout


def test_flags_of_both_sides(remote):
    words = ("-F250", "-o", "new.prof", "-o=r.folded", "-focus", "child_work", "--clock=user")
    assert remote.record(*words, "--", remote.job, "family", 0).stdout == ""
    stacks = Path("r.folded").read_text().splitlines()
    assert stacks and all(";child_work" in stack for stack in stacks)
    assert "250 Hz" in run(RECORD.with_name("crossprof"), "new.prof").stderr
    assert len(list(Path().glob("new.prof_*"))) == 1 and not list(Path().glob("remote_job-*"))


def test_a_status_of_the_program_does_not_pass_for_a_gate(remote):
    assert "status 4" in remote.record("--", remote.job, "family", 4, status=1).stderr


def test_a_program_that_is_not_there(remote):
    result = remote.record("--", "-app", status=127)
    assert "-app: no such program" in result.stderr and "nothing was recorded" in result.stderr
    assert not list(remote.tmp.iterdir()) and not list(Path().glob("_app-*"))


@pytest.fixture
def running(remote):
    with subprocess.Popen([remote.job, "serve", "default", "0"], cwd=remote.home) as job:
        remote.let_job_work(1)
        yield job.pid
        job.kill()


def test_a_running_process(remote, running):
    assert "job_work" in table(remote.record("-p", running, "-d.6").stdout)
    assert re.search(r"#\d+ .*serve", remote.record("--backtrace", "--pid", running).stdout)
    assert "usleep" in remote.record("--waits", "--pid", running, "--seconds=.5").stdout
    assert is_alive(running) and not list(remote.tmp.iterdir())


def test_a_duration_leaves_the_program_running(remote):
    result = remote.record("--heap", "-d", "1", "--", remote.job, "serve", "default", 1000)
    assert "job_allocate" in result.stdout
    assert f"kill {remote.number('pid')}\n" in result.stderr
    remote.let_job_work()
    remote.check_clean()


def test_heap_dumps_beside_a_cpu_profile(remote):
    words = ("--save", "a/b", "--heap", "app", "--heap-every=.05", "-F", 100, "--alloc_space")
    result = remote.record(*words, "--", remote.job, "family", 0, tool=SANITIZED)
    assert "job_allocate" in result.stdout
    # The agent cuts a message short when its queue is full.
    written = set(re.findall(r"Dumping heap profile to \S*/(\S+\.heap) ", result.stderr))
    assert len(written) > 2 and not written - set(os.listdir("a/b")), result.stderr
    assert "child_work" in remote.run_offered(result.stderr, "for the CPU profile: ").stdout


def test_leaks(remote):
    leaks = native("leaks.c")
    leaky = remote.record("--leaks", "--", leaks, "leaky", status=1)
    assert "Direct leak" in leaky.stdout and "run on the host" not in leaky.stderr
    Path("old.txt").write_text(leaky.stdout)
    clean = remote.record("--leaks", "-o", "old.txt", "--", leaks, "clean", status=5)
    assert clean.stdout == "" and "No leaks found" in clean.stderr
    assert "the leak check found no leaks" in clean.stderr
    assert "old.txt is unchanged, and is not from this run" in clean.stderr
    killed = remote.record("--leaks", "--", "sh", "-c", "kill $$", status=1)
    assert "leaks were not checked" in killed.stderr


def test_a_leak_gate_needs_a_check(remote):
    leaks = native("leaks.c")
    remote.record("--leaks", "--save=base", "--", leaks, "leaky", status=1)
    gate = ("--leaks", "--base=base", "--fail-above=5", "--")
    remote.record(*gate, remote.job, "show", status=0)
    # dash ends with _exit.
    unchecked = remote.record(*gate, shutil.which("dash"), "-c", ":", status=1)
    assert "no result from the leak check" in unchecked.stderr


def test_a_name_that_is_used_again(remote):
    remote.env["HOME"] = Path.cwd()
    Path("runs").mkdir()
    earlier = {"a.prof_7", "a.prof.1", "a.prof_7.1", "h.0009.heap", "h_7.0001.heap"}
    others = {"a.prof.txt", "b.prof_7", "hh.0001.heap"}
    for name in earlier | others:
        Path("runs", name).touch()
    remote.record("--save=~/runs", "-o", "a.prof", "--heap=h", "--", remote.job, "show")
    assert set(os.listdir("runs/.crossprof-earlier")) == earlier
    assert set(os.listdir("runs")) == others | {".crossprof-earlier", "a.prof", "h.0001.heap"}


def test_a_crash(remote):
    result = remote.record("--", "sh", "-c", "kill -SEGV $$", status=139)
    assert "status 139, as after a crash" in result.stderr


def test_a_guard(remote):
    words = ("--guard", 1, "--", native("invalid.c"), "write_freed", 64, 20)
    assert "use after free" in remote.record(*words, status=139).stdout.lower()
    assert len(list(Path().glob("invalid-*/invalid.*.crash"))) == 1


def test_generated_code_gets_its_names(remote):
    """The map must be in /tmp, so the board's /tmp is a folder of this test."""
    remote.at_login(
        f"exec {shutil.which('unshare')} -rm sh -c"
        f" '{shutil.which('mount')} --bind . /tmp && cd /tmp && PATH=/tmp/bin exec sh'"
    )
    for applet in remote.server.applets.iterdir():
        (remote.home / "bin" / applet.name).symlink_to(applet.resolve())
    shutil.copy(native("generates.c"), remote.home)
    words = ("--board-dir=/tmp", "--save=out", "--", "./generates")
    assert "counting loop" in remote.record(*words).stdout
    assert len(list(Path("out").glob("perf-*.map"))) == 1


@pytest.mark.parametrize("build_id", ["sha1", heavy("none")])
def test_libraries_are_pulled_once_and_never_trusted_by_path(remote, build_id):
    def install(name):
        flags = ("-shared", "-fPIC", f"-DNAME={name}", f"-Wl,--build-id={build_id}")
        optimization = "-O2" if name == "alpha" else "-O1"
        library = native("plugin.c", *flags, optimization, name="libwork.so")
        shutil.copy(library, remote.home)
        return library

    Path("main.c").write_text("void plugin_run(double); int main() { plugin_run(.2); return 0; }")
    first = install("alpha")
    run(*build.X86_GCC, "main.c", "-Lboard", "-lwork", "-Wl,-rpath,$ORIGIN", "-o", "board/app")
    words = ("--collapsed", "--", "./app")

    result = remote.record(*words, hidden=True, tool=SANITIZED)
    assert "main;plugin_run;alpha" in result.stdout and "pulled 2 files" in result.stderr
    stored = [path for path in remote.cache.rglob("*") if path.is_file() and not path.is_symlink()]
    assert {path.read_bytes() for path in stored} == {
        path.read_bytes() for path in (first, remote.home / "app")
    }
    again = remote.record(*words, hidden=True)
    assert "main;plugin_run;alpha" in again.stdout and ": pulled " not in again.stderr
    install("omega")
    updated = remote.record(*words, hidden=True)
    assert "main;plugin_run;omega" in updated.stdout and "pulled 1 file " in updated.stderr


def test_a_cache_that_cannot_be_written_to(remote):
    shutil.copy(remote.job, "board/job")
    Path("file").touch()
    words = ("--cache=file/cache", "--save=kept", "--", "./job", "family", 0)
    result = remote.record(*words, hidden=True)
    assert "job_work" in table(result.stdout) and "cannot write to the cache" in result.stderr
    assert "job_work" in table(remote.run_offered(result.stderr, "for more reports: ").stdout)


@pytest.mark.heavy
def test_the_cache_hides_no_unstripped_build(remote):
    build.stripped(remote.job, "board/job")
    words = ("--", "./job", "family", 0)
    assert "job_work" not in remote.record(*words, hidden=True).stdout
    Path("tree/of/the/build").mkdir(parents=True)
    shutil.copy(remote.job, "tree/of/the/build/job")
    assert "job_work" in remote.record("--lib-prefix=tree", *words, hidden=True).stdout
    assert "job_work" in remote.record(remote.job, *words, hidden=True).stdout
    shutil.copy(remote.job, "job")
    assert "job_work" in remote.record(*words, hidden=True).stdout


@pytest.mark.heavy
def test_the_statuses_of_a_gate(remote):
    shares = native("shares.c")
    remote.record("-o", "base.prof", "-F1000", "--", shares, 0.1)
    gate = ("--base", "base.prof", "--fail-above=50", "-F1000", "--")
    assert "heavy" in remote.record(*gate, shares, 0.6, status=4).stdout
    shutil.copy(shares, "board/app")
    script = "./app 0.1; rm app"
    gone = remote.record("--strict", "--", "sh", "-c", script, hidden=True, status=3)
    assert "app: the board has no such readable file" in gone.stderr


def test_only_profiles_come_from_the_board(remote):
    Path("Makefile").write_text("mine")
    script = 'cd "${CPUPROFILE%/*}"; echo >Makefile; cat a.prof >"a\n*.prof"'
    result = remote.record("-o", "a.prof", "--", "sh", "-c", script)
    assert Path("Makefile").read_text() == "mine" and Path("a\n*.prof").exists()
    assert "Makefile is not named like a profile" in result.stderr
    assert remote.leftovers == ["Makefile"]


def test_an_alias_with_a_jump_host(remote):
    options = "".join(f"{word[2:]}\n" for word in CLIENT_OPTIONS.split() if word.startswith("-o"))
    Path("config").write_text(
        f"Host target\nProxyJump gate\nHost *\nHostName 127.0.0.1\nUser tester\n{options}"
        f"Port {remote.server.port}\nIdentityFile {remote.server.home}/user\n"
    )
    words = ("target", "--ssh", "ssh -F config", "--", remote.job, "family", 0)
    assert "job_work" in run(RECORD, *words, env={"XDG_CACHE_HOME": remote.cache}).stdout
