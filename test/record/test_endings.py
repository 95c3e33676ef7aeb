"""Ctrl-C on a real terminal, and links that drop."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import build
from support.paths import run
from support.report import table
from support.ssh import wait_until

from .remote import heavy, is_alive

CONTROL_C = "\x03"


def interrupt(remote, *words):
    """Returns the report and the messages."""
    with open("report.txt", "w") as report, remote.terminal(*words, stdout=report) as terminal:
        terminal.until(r"recording, [1-9]\d* s")
        remote.let_job_work()
        terminal.press(CONTROL_C)
        status, messages = terminal.finish()
    assert status == 0, messages
    remote.check_clean()
    return Path("report.txt").read_text(), messages


@pytest.mark.parametrize("mode", ["-F100", heavy("--outside")])
def test_control_c_reaches_a_program_once(remote, mode):
    """It is the child of a script, as a terminal's signal goes to a whole group."""
    script = f"trap : INT; {remote.job} serve catch 0; true"
    report, messages = interrupt(remote, mode, "--", "sh", "-c", script)
    assert "job_work" in table(report) and "got 1 SIGINT" in messages


def test_control_c_gets_a_heap_dump_before_the_program_dies(remote):
    report, _ = interrupt(remote, "--heap", "--", remote.job, "serve", "default", 0)
    assert "job_allocate" in report and not is_alive(remote.number("pid"))


@pytest.mark.parametrize("client", ["ssh", heavy("dbclient")])
def test_control_c_leaves_a_running_process_alone(remote, client):
    if client == "dbclient":
        run("dropbearconvert", "openssh", "dropbear", remote.server.home / "user", "key")
        client = f"dbclient -y -y -i key -p {remote.server.port}"
    with subprocess.Popen([remote.job, "serve", "default", "0"], cwd=remote.home) as job:
        report, _ = interrupt(remote, "--ssh", client, "--pid", job.pid)
        remote.let_job_work(2)
        job.kill()
    assert "job_work" in table(report)


@pytest.mark.parametrize(
    "number, mode, name",
    [(signal.SIGTERM, "-F100", "job_work"), heavy(signal.SIGHUP, "--heap", "job_allocate")],
)
def test_a_signal_that_ends_ssh_too(remote, number, mode, name):
    """`timeout` and a terminal that closes both signal the whole process group."""
    words = (mode, "--", remote.job, "serve", "default", 0)
    recorder = remote.start(*words, stdout=subprocess.PIPE, text=True, start_new_session=True)
    remote.let_job_work()
    os.killpg(recorder.pid, number)
    assert name in recorder.communicate(timeout=60)[0] and recorder.returncode == 0
    assert len(remote.logins) == 2 and not is_alive(remote.number("pid"))
    remote.check_clean()


def test_typed_input_reaches_the_program(remote):
    with remote.terminal("--", "sh", "-c", 'read -r line; echo "got $line"; cat') as terminal:
        terminal.press("one\n")
        terminal.until("got one\n")
        terminal.press("\x04")
        status, rest = terminal.finish()
    assert status == 0 and "Total: " in rest


def test_control_c_at_the_login(remote):
    remote.script("bin/ssh", "echo $$ >logins; echo Password: >&2; exec sleep 60")
    with remote.terminal("--all") as terminal:
        terminal.until("Password:")
        terminal.press(CONTROL_C)
        assert terminal.finish()[0] == 130
    assert not is_alive(remote.logins[0]) and not list(Path().glob("board-*"))


def check_rescue(remote, messages, name="job_work"):
    """The recording ends, the program goes on, and the offered command finishes the work."""
    files = Path(re.search(r"on the board, in (\S+)\. To fetch", messages)[1])
    wait_until(lambda: not (files.parent / "crossprof-agent").exists())
    remote.let_job_work(20)
    before = {path.name: path.read_bytes() for path in files.iterdir()}
    remote.let_job_work(20)
    assert before and before == {path.name: path.read_bytes() for path in files.iterdir()}
    assert name in remote.run_offered(messages, "To fetch it and report: ").stdout
    remote.check_clean()


def test_a_second_control_c(remote):
    with remote.terminal("--", remote.job, "serve", "ignore", 0) as terminal:
        remote.let_job_work()
        terminal.press(CONTROL_C)
        terminal.until("A second Ctrl-C")
        time.sleep(0.1)
        terminal.press(CONTROL_C)
        status, messages = terminal.finish()
    assert status == 130
    check_rescue(remote, messages)


@pytest.mark.parametrize(
    "how, shell, mode",
    [
        (signal.SIGKILL, "busybox", "-F100"),
        heavy(signal.SIGSTOP, "busybox", "--outside"),
        heavy(signal.SIGKILL, "dash", "--heap-every=.1"),
        heavy(signal.SIGSTOP, "bash", "-F100"),
    ],
)
def test_a_link_that_drops(remote, how, shell, mode):
    """The program prints enough to fill every buffer of a link that hangs."""
    (remote.home / "bin/sh").symlink_to(shutil.which(shell))
    timeout = f"--timeout={6 if how == signal.SIGSTOP else 60}"
    words = (timeout, mode, "--", remote.job, "serve", "default", 200000)
    with open("messages", "w") as errors:
        recorder = remote.start(*words, stderr=errors)
    remote.let_job_work()
    os.kill(remote.logins[0], how)
    if how == signal.SIGSTOP:
        # The board gets no hint from the host's end of the connection.
        recorder.send_signal(signal.SIGSTOP)
        wait_until(lambda: "recording" not in remote.leftovers)
        remote.let_job_work(40)
        recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(60) == 1
    messages = Path("messages").read_text()[-2000:]
    assert "the connection was lost" in messages
    check_rescue(remote, messages, "job_allocate" if "heap" in mode else "job_work")


def test_the_offered_command_keeps_the_options(remote):
    words = ("--collapsed", "-o", "a b.txt", "--save=kept", "--", remote.job, "serve", "default", 0)
    recorder = remote.start(*words, stderr=subprocess.PIPE, text=True)
    remote.let_job_work()
    os.kill(remote.logins[0], signal.SIGKILL)
    messages = recorder.communicate(timeout=60)[1]
    assert f"kill {remote.number('pid')}\n" in messages
    remote.run_offered(messages, "To fetch it and report: ")
    assert ";job_work" in Path("a b.txt").read_text() and Path("kept/remote_job.prof").exists()


def test_leaks_that_are_found_after_the_recording(remote):
    """The program's name also makes the check's file a hidden one."""
    Path("late.c").write_text(
        "#include <stdlib.h>\n#include <unistd.h>\nvoid *volatile kept;\n"
        "int main(void) { for (int i = 0; i < 9; i++) kept = malloc(99);"
        ' for (int i = 0; i < 6000 && access("go", F_OK); i++) usleep(10000); }'
    )
    run(*build.X86_GCC, "late.c", "-o", "board/.late")
    messages = remote.record("--leaks", "-d", 0.2, "--", "./.late", status=1).stderr
    early = remote.run_offered(messages, "To fetch it and report: ", check=False)
    assert "still being checked" in early.stderr
    Path("board/go").touch()
    wait_until(lambda: "checked" not in remote.leftovers)
    late = remote.run_offered(messages, "To fetch it and report: ", check=False)
    assert "Direct leak" in late.stdout and late.returncode == 1
    remote.check_clean()


def test_a_profile_that_arrives_in_part_stays_on_the_board(remote):
    remote.script(
        "board/bin/cat",
        f'case $1 in *.prof) exec {shutil.which("head")} -c 100 "$1";; esac;'
        f' exec {remote.server.applets}/cat "$@"',
    )
    (remote.home / "bin/sh").symlink_to(shutil.which("dash"))
    result = remote.record("--", remote.job, "show", status=1)
    assert "remote_job.prof was not fetched whole, so it stays on the board" in result.stderr
    assert "remote_job.prof" in remote.leftovers and "To fetch it" in result.stderr
