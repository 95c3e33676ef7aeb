"""The launcher on a terminal, with this machine as the board."""
import os
import signal

from support import build
from support.terminal import Terminal


def test_a_hangup_reaches_the_program_when_the_launcher_leads_the_session():
    """The kernel signals only the leader, as when ssh -t loses its connection."""
    binary = build.program("watched.c", cc=build.X86_GCC)
    launcher = build.X86_AGENT / "board/crossprof-agent"
    script = f"echo started; exec {binary} deep 1 60"
    with Terminal(launcher, "--outside", "sh", "-c", script) as terminal:
        terminal.until("started")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), terminal.fd)
        assert terminal.process.wait(timeout=30) in (-signal.SIGHUP, 128 + signal.SIGHUP)
