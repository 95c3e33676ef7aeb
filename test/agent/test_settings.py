"""The CPUPROFILE variables."""
import re
import signal
from pathlib import Path

import pytest

from support import build, formats
from support.paths import TOP, run
from support.report import Stacks

pytestmark = pytest.mark.on_kernel


def life():
    return build.program("life.c", "-fno-optimize-sibling-calls", *build.linked())


def record(board, *arguments, **env):
    return board.profile(life(), *arguments, preload=None, env=env)


def files():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize(
    "env, name",
    [
        ({"CPUPROFILE_USE_PID": "yes"}, "cpu.prof_PID"),
        ({"CPUPROFILE_USE_PID": ""}, "cpu.prof_PID"),
        ({"CPUPROFILE_USE_PID": "false"}, "cpu.prof"),
        ({"PMIX_RANK": 3, "SLURM_JOB_ID": 9, "PMI_RANK": 4}, "cpu.prof.rank-3"),
        ({"SLURM_JOB_ID": 9, "SLURM_PROCID": 5, "OMPI_HOME": "/x"}, "cpu.prof.slurmid-5"),
        ({"SLURM_JOB_ID": 9}, "cpu.prof_PID"),
        ({"OMPI_HOME": "/x", "PMI_RANK": 4}, "cpu.prof_PID"),
        ({"PMI_RANK": 4, "PMIX_RANK": "", "CPUPROFILE_USE_PID": 1}, "cpu.prof.rank-4_PID"),
        ({"CPUPROFILE_PER_THREAD_TIMERS": 1, "TCMALLOC_STACKTRACE_METHOD": "libgcc"}, "cpu.prof"),
    ],
)
def test_file_names(board, env, name):
    pid = record(board, "work", 0, **env).stdout.strip()
    assert files() == [name.replace("PID", pid)]


@pytest.mark.parametrize(
    "name, value",
    [
        ("CPUPROFILE_FREQUENCY", "100Hz"),
        ("CPUPROFILE_FREQUENCY", "0"),
        ("CPUPROFILE_FREQUENCY", "-5"),
        ("CPUPROFILE_TIMER_SIGNAL", "99"),
        ("CPUPROFILE_TIMER_SIGNAL", "9"),
        ("CPUPROFILE_DURATION", "soon"),
        ("CPUPROFILE_MAX_SIZE", "12"),
        ("CPUPROFILE_STACK_WORDS", "99999999999999999999"),
    ],
)
def test_a_bad_setting_costs_one_line(board, name, value):
    complaint, summary = record(board, "work", 0.3, **{name: value}).stderr.splitlines()
    assert complaint.startswith(f"crossprof: {name}={value} is ignored") and summary.startswith(
        "PROFILE:"
    )
    assert 22 < Stacks(life(), "cpu.prof").count("other_work") < 38


@pytest.mark.parametrize("value", ["USR1", "9"])
def test_a_bad_toggle_records_nothing(board, value):
    assert len(record(board, "work", 0.1, CPUPROFILESIGNAL=value).stderr.splitlines()) == 1
    assert files() == []


def test_toggle(board):
    record(board, "toggle", CPUPROFILESIGNAL=int(signal.SIGUSR2))
    assert files() == ["cpu.prof.0", "cpu.prof.1"]
    for name, own in zip(files(), ["child_work", "other_work"]):
        stacks = Stacks("--noinlines", life(), name)
        assert {each for each in stacks.names if each.endswith("_work")} == {own} and stacks.count(
            own
        ) > 20


@pytest.mark.parametrize("value, number", [("27", 27), ("0x28", 40)])
def test_timer_signal(board, value, number):
    seen = record(board, "look_around", CPUPROFILE_TIMER_SIGNAL=value).stdout
    assert re.findall(r"handler (\d+)", seen) == [str(number)]
    record(board, "work", 0.3, CPUPROFILE_TIMER_SIGNAL=value)
    assert Stacks(life(), "cpu.prof").count("other_work") > 20


def test_delay_and_duration(board):
    record(
        board, "phases", CPUPROFILE_DELAY=1.3, CPUPROFILE_DURATION=".4", CPUPROFILE_FREQUENCY=250
    )
    stacks = Stacks("--noinlines", life(), "cpu.prof")
    assert stacks.share("child_work") > 0.5 and 10 < stacks.total < 200
    assert "no end" not in stacks.messages


def test_rotation(board):
    env = {"CPUPROFILE_MAX_SIZE": "16K", "CPUPROFILE_MAX_FILES": 3, "CPUPROFILE_REALTIME": 1}
    record(board, "work", 3, CPUPROFILE_FREQUENCY=1000, **env)
    assert files() == ["cpu.prof", "cpu.prof.1", "cpu.prof.2"]
    assert all(Path(name).stat().st_size <= 16384 for name in files())
    starts = [
        formats.fields(formats.first(formats.journal_of(name), formats.PROCESS).payload, 6)[5]
        for name in files()
    ]
    assert starts == sorted(starts, reverse=True)
    for name in files()[1:]:
        stacks = Stacks("--noinlines", life(), name)
        assert stacks.share("main", "work", "other_work") > 0.8 and "no end" not in stacks.messages


def test_what_the_agent_asks_of_the_kernel():
    """No socket, and a sync only when one was asked for."""

    def calls(**env):
        settings = [word for name, value in env.items() for word in ("-E", f"{name}={value}")]
        command = [
            "strace",
            "-f",
            "qemu-arm",
            "-L",
            "/usr/arm-linux-gnueabihf",
            "-E",
            "CPUPROFILE=cpu.prof",
        ]
        return run(*command, *settings, life(), "work", 0.6).stderr

    plain = calls()
    assert "timer_create(" in plain and "socket(" not in plain and "fdatasync(" not in plain
    assert calls(CPUPROFILE_SYNC=0.1).count("fdatasync(") >= 4


def test_the_manual_lists_every_system_call():
    paths = (
        path
        for part in ("core", "cpu", "heap", "arch")
        for path in (TOP / "agent" / part).rglob("*")
        if path.parent.name not in ("recorder", "runtime")  # These never run inside a program.
    )
    text = "".join(path.read_text() for path in paths if path.is_file())
    made = set(re.findall(r"(?:\b(?:sys|sys_id|FORMS)\(|__NR_)([a-z_0-9]+)", text))
    section = (TOP / "docs/safety.md").read_text().split("## System calls")[1].split("\n## ")[0]
    # A macro's parameter, aarch64's name for fstatat, and a call that the agent only recognizes.
    assert made - set(re.findall(r"`(\w+)`", section)) == {"name", "newfstatat", "sigreturn"}
