"""This machine as a board behind ssh, and crossprof-record as its user runs it."""
import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support import build
from support.paths import BUILD, DEFAULT_SIGNALS, ENVIRONMENT, run
from support.ssh import wait_until
from support.terminal import Terminal

APPLETS = ("sh", "cat", "chmod", "mkdir", "rm", "sleep", "wc")
BOARD = "tester@127.0.0.1"
RECORD = BUILD / "host/bin/crossprof-record"
SANITIZED = BUILD / "host-sanitized/bin/crossprof-record"


def native(source, *flags, **options):
    return build.program(source, *flags, cc=build.X86_GCC, **options)


def heavy(*values):
    return pytest.param(*values, marks=pytest.mark.heavy)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Remote:
    """Logins start in `home`, and have `tmp` as TMPDIR. The user's ssh is a script in PATH, which
    notes each use of it."""

    def __init__(self, server):
        self.server = server
        self.home, self.tmp, self.cache = (Path(n).resolve() for n in ("board", "tmp", "cache"))
        for folder in (self.home, self.tmp, Path("bin")):
            folder.mkdir()
        self.job = native("remote_job.c")
        self.at_login("")
        client = server.ssh.replace("ssh", shutil.which("ssh"), 1)
        self.script("bin/ssh", f'echo $$ >>{Path.cwd()}/logins; exec {client} "$@"')
        self.env = {"PATH": f"{Path.cwd()}/bin:{os.environ['PATH']}", "XDG_CACHE_HOME": self.cache}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self.home / "pid").exists() and is_alive(self.number("pid")):
            os.kill(self.number("pid"), signal.SIGKILL)

    @staticmethod
    def script(path, text):
        Path(path).write_text(f"#!/bin/sh\n{text}\n")
        Path(path).chmod(0o755)

    def at_login(self, commands):
        """Programs in the board's `bin` come before the applets."""
        (self.home / "bin").mkdir(exist_ok=True)
        (self.server.home / "login").write_text(
            f"cd {self.home}; export TMPDIR={self.tmp}; PATH={self.home}/bin:$PATH\n{commands}\n"
        )

    def record(self, *words, status=0, tool=RECORD, hidden=False, **options):
        """With `hidden`, the host cannot see the board's home, and must pull its files."""
        hide = f'mount -t tmpfs none {self.home} && exec "$@"'
        prefix = ("unshare", "--map-root-user", "--mount", "sh", "-c", hide, "-") if hidden else ()
        result = run(*prefix, tool, BOARD, *words, env=self.env, check=False, **options)
        assert result.returncode == status, result.stderr
        return result

    def start(self, *words, **options):
        command = map(str, (*DEFAULT_SIGNALS, RECORD, BOARD, *words))
        env = {**ENVIRONMENT, **self.env}
        return subprocess.Popen(list(command), env=env, stdin=subprocess.DEVNULL, **options)

    def terminal(self, *words, **options):
        return Terminal(RECORD, BOARD, *words, env=self.env, **options)

    def run_offered(self, text, after, **options):
        """Runs the command that a message offers."""
        command = shlex.split(text.split(after, 1)[1].split("\n")[0])
        return run(RECORD.with_name(command[0]), *command[1:], env=self.env, **options)

    @property
    def logins(self):
        """The pids of the ssh clients."""
        return list(map(int, Path("logins").read_text().split())) if Path("logins").exists() else []

    def number(self, name):
        """What the job has written to that file, or 0."""
        return int((self.home / name).read_text()) if (self.home / name).exists() else 0

    def let_job_work(self, rounds=15):
        goal = self.number("rounds") + rounds
        wait_until(lambda: self.number("rounds") >= goal)

    @property
    def leftovers(self):
        return sorted(path.name for path in self.tmp.rglob("*") if path.is_file())

    def check_clean(self):
        wait_until(lambda: not list(self.tmp.iterdir()), 20)
