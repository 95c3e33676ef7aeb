"""The profiled program comes to no harm, and its profile survives it."""
import os
import re
import signal
from pathlib import Path

import pytest

from support import build, formats
from support.board import Emulator
from support.paths import PRELOAD, ROOT
from support.report import Stacks, crossprof

pytestmark = pytest.mark.on_kernel


def life():
    return build.program("life.c", "-fno-optimize-sibling-calls", *build.linked())


def record(board, *arguments, **options):
    return board.profile(life(), *arguments, preload=None, **options)


def stacks_of(path="cpu.prof"):
    return Stacks("--noinlines", life(), path)


def profiles():
    return sorted(path.name for path in Path().iterdir() if "prof" in path.name)


def executable(board, *command):
    """The words with which a program on the board can exec another ARM program."""
    return command if board.is_kernel else ("/usr/bin/env", *board.command(*command))


@pytest.mark.parametrize(
    "number", [0, signal.SIGTERM, signal.SIGKILL, signal.SIGABRT, signal.SIGSEGV]
)
def test_a_sudden_end_after_idling(board, number):
    result = record(board, "die", int(number), check=False)
    assert result.returncode == (128 + number if number else 7)
    stacks = stacks_of()
    assert 32 < stacks.count("die", "parent_work") < 48
    assert "the profile has no end" in stacks.messages


def test_a_live_copy(board):
    record(board, "copy_live", "cpu.prof", "copy.prof")
    assert stacks_of("copy.prof").count("parent_work") == stacks_of().count("parent_work") > 30


def test_exec_of_a_program_with_no_agent(board):
    command = executable(board, build.program("shares.c"), 0.3)
    assert record(board, "then_exec", *command).stdout == "done\n"
    assert stacks_of().count("then_exec", "parent_work") > 20
    assert profiles() == ["cpu.prof"]


def test_exec_of_a_program_with_the_agent(board):
    pid = int(record(board, "then_exec", *executable(board, life(), "work", 0.3)).stdout)
    assert profiles() == ["cpu.prof", f"cpu.prof_{pid}"]
    assert (
        stacks_of().count("parent_work") > 20
        and stacks_of(f"cpu.prof_{pid}").count("other_work") > 20
    )


def test_a_child_keeps_one_file_across_its_exec(board):
    pid = int(record(board, "fork_then_exec", *executable(board, life(), "work", 0.3)).stdout)
    assert profiles() == ["cpu.prof", f"cpu.prof_{pid}"]
    stacks = stacks_of(f"cpu.prof_{pid}")
    assert stacks.count("parent_work") > 20 and stacks.count("other_work") > 20


def test_damage_at_an_exec_gives_no_program_the_names_of_the_last(board):
    pid = int(record(board, "fork_then_exec", *executable(board, life(), "work", 0.3)).stdout)
    journal = bytearray(formats.journal_of(f"cpu.prof_{pid}"))
    _, second = (each for each in formats.records(journal) if each.type == formats.PROCESS)
    journal[second.end - 4 : second.end + 4] = bytes(8)
    Path("damaged").write_bytes(journal)
    before = formats.records(journal[: second.start])
    stacks = stacks_of("damaged")
    assert stacks.total == sum(
        formats.weight(each) for each in before if each.type == formats.SAMPLE
    )
    assert "damaged bytes were skipped" in stacks.messages


def test_a_file_that_was_finished_before_the_exec_is_kept(board):
    command = executable(board, life(), "work", 0.3)
    pid = int(record(board, "fork_stop_then_exec", *command).stdout)
    assert profiles() == ["cpu.prof", f"cpu.prof_{pid}", f"cpu.prof_{pid}.1"]
    assert stacks_of(f"cpu.prof_{pid}.1").count("parent_work") > 20
    assert stacks_of(f"cpu.prof_{pid}").count("other_work") > 10


def test_a_daemon_with_two_workers(board):
    workers = dict(
        line.split() for line in record(board, "daemon_with_workers").stdout.splitlines()
    )
    assert len(workers) == 2
    for path, own in {
        "cpu.prof": "parent_work",
        **{f"cpu.prof_{k}": v for k, v in workers.items()},
    }.items():
        stacks = stacks_of(path)
        assert {name for name in stacks.names if name.endswith("_work")} == {own}
        assert stacks.count(own) > 12


def test_a_child_of_a_program_with_threads(board):
    """Under qemu-arm, such a child can have no thread of the agent's."""
    pid = int(record(board, "fork_beside_thread").stdout)
    stacks = stacks_of(f"cpu.prof_{pid}")
    assert 30 < stacks.count("child_work") < 50 and "other_work" not in stacks.names
    assert "no end" not in stacks.messages and stacks_of().count("other_work") > 20


def test_a_child_that_starts_threads(board):
    pid = int(record(board, "thread_in_child").stdout)
    assert stacks_of(f"cpu.prof_{pid}").count("thread_work", "other_work") > 20
    assert stacks_of().count("parent_work") > 12


def test_fork_system_and_popen_at_the_top_rate(board):
    record(board, "many_children", env={"CPUPROFILE_FREQUENCY": 4000})
    assert stacks_of().count("parent_work") > 100


def test_closing_every_descriptor_and_changing_directory(board):
    assert record(board, "close_everything", check=False).returncode == 42
    assert [Path(f"own-{fd}").read_text() for fd in range(16)] == ["mine"] * 16
    assert not list(Path("elsewhere").iterdir())
    stacks = stacks_of()
    assert stacks.count("parent_work") > 12 and stacks.count("other_work") > 12


@pytest.mark.kernel_only
def test_chroot_and_dropping_privileges(board):
    result = record(board, "drop_privileges")
    assert sorted(result.stdout.splitlines()) == [
        f"{kind}:" + "\t4711" * 4 for kind in ("Gid", "Gid", "Uid", "Uid")
    ]
    stacks = stacks_of()
    assert stacks.count("parent_work") > 12 and stacks.count("other_work") > 20


@pytest.mark.kernel_only
def test_variables_are_ignored_in_a_setuid_program(board):
    script = f"cp {life()} /tmp/setuid && chown 4711 /tmp/setuid && chmod 4755 /tmp/setuid"
    script += " && mkdir -m 777 /tmp/open && CPUPROFILE=/tmp/open/a /tmp/setuid look_around"
    script += " && chmod 755 /tmp/setuid && CPUPROFILE=/tmp/open/b /tmp/setuid work 0 >/dev/null"
    script += " && ls /tmp/open"
    assert board.run("sh", "-c", script).stdout == "b\n"


def test_off_means_no_handler_timer_or_thread(board):
    for env in ({}, {"CPUPROFILE": ""}):
        result = board.run(life(), "look_around", env=env)
        assert (result.stdout, result.stderr) == ("", "")
    seen = record(board, "look_around").stdout
    assert "crossprof\n" in seen and "ID:" in seen
    assert "descriptor" not in seen and "handler" not in seen


@pytest.mark.parametrize("own", [{}, {"CPUPROFILE_USE_PID": "0"}])
def test_the_users_environment_is_unchanged(board, own):
    given = {"CPUPROFILE_FREQUENCY": "50", **own}
    lines = record(board, "print_environment", env=given).stdout.splitlines()
    seen = [line for line in lines if "PROF" in line]
    marker = "CROSSPROF_CPUPROFILE_USE_PID=1" if own else "CPUPROFILE_USE_PID=1"
    assert sorted(seen) == sorted(
        ["CPUPROFILE=cpu.prof", marker, *(f"{k}={v}" for k, v in given.items())]
    )


def test_the_programs_own_sigprof(board):
    assert 1 <= int(record(board, "own_sigprof").stdout) <= 16
    assert stacks_of().count("parent_work") > 35


def test_the_agent_moves_off_a_signal_that_the_program_takes(board):
    assert record(board, "own_sigurg", env={"CPUPROFILE_TIMER_SIGNAL": 23}).stdout == "1\n"
    assert stacks_of().count("other_work") > 30


def test_resetting_every_signal(board):
    record(board, "reset_signals")
    assert stacks_of().count("parent_work") > 70


@pytest.mark.parametrize(
    "path, cause",
    [
        ("/no/such/cpu.prof", "No such file"),
        ("/dev/full", "No space left"),
        ("/proc/sys", "Is a directory"),
    ],
)
def test_a_path_that_cannot_be_written(board, path, cause):
    result = record(board, "work", 0.2, to=path)
    assert re.fullmatch(f"crossprof: cannot write {path}: {cause}.*\n", result.stderr)


def test_a_limit_on_file_size(board):
    result = record(board, "limit_file_size", env={"CPUPROFILE_FREQUENCY": 250}, check=False)
    assert result.returncode == 5
    assert re.fullmatch("crossprof: cannot write .*cpu.prof: File too large\n", result.stderr)
    assert stacks_of().count("parent_work") > 10


@pytest.mark.kernel_only
def test_a_disk_that_fills(board):
    script = "mkdir /tmp/small && mount -t tmpfs -o size=12k none /tmp/small"
    script += f" && CPUPROFILE=/tmp/small/p CPUPROFILE_FREQUENCY=250 {life()} work 3"
    script += " && cp /tmp/small/p cpu.prof"
    assert (
        board.run("sh", "-c", script).stderr
        == "crossprof: cannot write /tmp/small/p: No space left on device\n"
    )
    assert stacks_of().count("other_work") > 30


def test_a_closed_pipe_as_standard_error(board):
    command = executable(board, life(), "work", 0.1)
    assert board.profile(build.program("life.c"), "break_stderr", *command, preload=None).stdout
    assert stacks_of().count("other_work") > 3


def test_an_absolute_path_under_qemu_is_the_hosts():
    Path(f"root{Path.cwd()}").mkdir(parents=True)
    Path("root/lib").symlink_to(ROOT / "lib")
    Emulator(Path("root").resolve()).profile(
        life(), "work", 0, to=Path("cpu.prof").resolve(), preload=None
    )
    assert profiles() == ["cpu.prof"]


def test_a_link_stays_a_link(board):
    Path("real").mkdir()
    Path("cpu.prof").symlink_to("real/kept.prof")
    record(board, "work", 0.5)
    assert Path("cpu.prof").is_symlink() and [path.name for path in Path("real").iterdir()] == [
        "kept.prof"
    ]
    assert stacks_of().count("other_work") > 10


def test_stress(board):
    binary = build.program("stress.cc", *build.linked())
    plugin = build.program("plugin.c", "-shared", "-fPIC", "-DNAME=alpha", name="alpha.so")
    for _ in range(3):
        board.profile(
            binary, "everything", 1.5, plugin, preload=None, env={"CPUPROFILE_FREQUENCY": 4000}
        )
        assert Stacks(binary, "cpu.prof").total > 1000


@pytest.mark.heavy
@pytest.mark.parametrize("by", ["call", "signal"])
def test_many_starts_and_stops(board, by):
    """The full count takes minutes, so only CI runs it, and not on the slow virtual board."""
    count = 150 if board.is_kernel else 2500 if os.environ.get("CI") else 1000
    binary = build.program("stress.cc", *build.linked())
    env = {"CPUPROFILE_FREQUENCY": 4000}
    if by == "signal":
        env.update(CPUPROFILE="p", CPUPROFILESIGNAL=int(signal.SIGUSR2))
    board.run(binary, "cycles", count, *["p"] * (by == "call"), env=env, timeout=400)
    names = [f"p.{number}" for number in range(count)]
    assert sorted(path.name for path in Path().iterdir()) == sorted(names)
    assert all(
        list(formats.records(formats.journal_of(name)))[-1].type == formats.END for name in names
    )
    result = crossprof("--sysroot", ROOT, binary, *names)
    assert result.stdout.startswith(f"Total: {sum(map(formats.periods, names))} samples\n")
    assert "p." not in result.stderr.replace("crossprof: ", "")


@pytest.mark.kernel_only
@pytest.mark.on_desktop
def test_a_shell_script_leaves_the_plain_name_to_its_first_process(board):
    script = f"{life()} work 0.2; {life()} work 0.2; true"
    pids = board.profile(
        ROOT / "usr/bin/lua5.4", "-e", f"os.execute('{script}')", preload=PRELOAD
    ).stdout.split()
    assert "cpu.prof" in profiles()
    assert (
        all(stacks_of(f"cpu.prof_{pid}").count("other_work") > 10 for pid in pids)
        and len(pids) == 2
    )
