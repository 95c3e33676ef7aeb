"""A real dropbear on loopback, whose sessions have a few of busybox's applets and nothing else."""
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

from .paths import DEFAULT_SIGNALS, run

CLIENT_OPTIONS = (
    "-q -F /dev/null -oStrictHostKeyChecking=no -oUserKnownHostsFile=/dev/null -oBatchMode=yes"
)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def make_keys(home):
    """Makes the client's key `user`, which may log in to `home`, and the server's key `host`."""
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", home / "user")
    run("dropbearkey", "-t", "ed25519", "-f", home / "host")
    (home / ".ssh").mkdir(0o700)
    shutil.copy(home / "user.pub", home / ".ssh/authorized_keys")
    (home / ".ssh/authorized_keys").chmod(0o600)


class Dropbear:
    """Its user is `tester`. Each login prints a greeting, and then reads the file `login`."""

    def __init__(self, home, applets):
        self.home, self.port = Path(home), free_port()
        self.applets = self.home / "applets"
        self.ssh = f"ssh {CLIENT_OPTIONS} -i {self.home}/user -p {self.port}"
        make_keys(self.home)
        (self.home / "passwd").write_text(f"tester:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh\n")
        (self.home / "group").write_text(f"tester:x:{os.getgid()}:\n")
        (self.home / "login").touch()
        self.applets.mkdir()
        for applet in applets:
            (self.applets / applet).symlink_to(shutil.which("busybox"))

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def __enter__(self):
        session = (
            f"echo Welcome; PATH={self.applets}; . {self.home}/login; "
            'exec sh -c "$SSH_ORIGINAL_COMMAND"'
        )
        users = {
            "LD_PRELOAD": "libnss_wrapper.so",
            "NSS_WRAPPER_PASSWD": self.home / "passwd",
            "NSS_WRAPPER_GROUP": self.home / "group",
        }
        command = ["/usr/sbin/dropbear", "-FEs", "-r", "host", "-P", "pid", "-c", session]
        command += ["-p", f"127.0.0.1:{self.port}"]
        self.server = subprocess.Popen([*DEFAULT_SIGNALS, *command], env=users, cwd=self.home)
        wait_until(self.is_listening)
        return self

    def __exit__(self, *_):
        self.server.terminate()
        self.server.wait()
