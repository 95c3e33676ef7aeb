"""Runs a program on a terminal of its own, and types at it."""
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import time

from .paths import DEFAULT_SIGNALS, ENVIRONMENT


class Terminal:
    def __init__(self, *command, env=None, stdout=None):
        self.fd, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.first_settings = termios.tcgetattr(slave)
        self.process = subprocess.Popen(
            [*DEFAULT_SIGNALS, *map(str, command)],
            env={**ENVIRONMENT, "TERM": "xterm", **(env or {})},
            stdin=slave,
            stdout=stdout or slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY),
        )
        os.close(slave)
        self.unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def receive(self, deadline):
        assert select.select([self.fd], [], [], max(deadline - time.time(), 0))[0], self.unread
        try:
            data = os.read(self.fd, 65536)
        except OSError:
            data = b""
        # A read can end between the two bytes of a line's end.
        self.unread = (self.unread + data.decode(errors="replace")).replace("\r\n", "\n")
        return bool(data)

    def until(self, pattern):
        """What it prints, up to and with the pattern."""
        deadline = time.time() + 60
        while not (found := re.search(pattern, self.unread)):
            assert self.receive(deadline), self.unread
        text, self.unread = self.unread[: found.end()], self.unread[found.end() :]
        return text

    def type(self, keys):
        """A line editor may show its prompt first. Until it takes over, keys are echoed twice."""
        deadline = time.time() + 60
        while termios.tcgetattr(self.fd)[3] & termios.ECHO:
            assert time.time() < deadline, self.unread
            time.sleep(0.002)
        self.press(keys)

    def press(self, keys):
        os.write(self.fd, keys.encode())

    def finish(self):
        """Its exit status, and the rest of what it prints. It must restore the terminal."""
        deadline = time.time() + 60
        while self.receive(deadline):
            pass
        assert termios.tcgetattr(self.fd) == self.first_settings
        return self.process.wait(), self.unread
