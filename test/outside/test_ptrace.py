"""Without perf events, the recorder samples by /proc and ptrace."""
import re
from pathlib import Path

import pytest

from support import build, formats
from support.paths import IS_DESKTOP
from support.report import near

from .recordings import Journal, kept, of_process, read, under
from .scripts import LAUNCHER, shell

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop

PTRACE, NOT_FOLLOWED = 2, 32
PREAMBLE = """
recorder="./deny enosys perf_event_open ./crossprof-agent"
record() { $recorder -o cpu.prof "$@"; }
"""


def trace(board, script, *files):
    files = (build.deny(), build.program("traced.c"), *files)
    return shell(board, PREAMBLE + script, *files)


def stacks_of(board, *binaries, profile="cpu.prof"):
    binaries = (build.program("traced.c"), *binaries)
    return read(board, *(word for each in binaries for word in ("--add_lib", each)), profile)


def stands_for(weight, seconds, rate):
    """A starved board has few samples, and the time after a thread's last one is unsampled."""
    return 0.5 * seconds <= weight / rate <= 1.4 * seconds + 0.06


@on_desktop
def test_static_stripped_program_that_is_running(board):
    program = build.program("shares.c", "-static")
    script = """
        start ./shares 99
        pid=$!
        used() { cut -d' ' -f14,15 /proc/$pid/stat; }
        used
        record -F 500 -d 1.5 --pid $pid
        used
        grep -E '^(State|TracerPid)' /proc/$pid/status
    """
    result = trace(board, script, build.stripped(program, "stripped/shares"))
    assert "sampling by ptrace" in result.stderr and "EINTR" in result.stderr
    before, after, state, tracer = result.stdout.splitlines()
    assert "running" in state and tracer == "TracerPid:\t0"
    journal, stacks = Journal("cpu.prof"), stacks_of(board, program)
    assert journal.has_ended and journal.payloads(formats.SCOPE)[0][0] == PTRACE
    assert stacks.whole > 0.99 and stacks.share("main", "pipeline", "stage", "heavy") > 0.98
    # The program also runs while the recorder starts and ends.
    used = (sum(map(int, after.split())) - sum(map(int, before.split()))) / 100
    assert 0.2 * used < stacks.total / 500 < used + 0.05


@on_desktop
def test_weights_follow_cpu_time(board):
    """All four are runnable nearly all the time. One mostly stands in the call that it slept in."""
    trace(board, "record -F 250 --outside ./traced compete 2")
    stacks = stacks_of(board)
    assert stacks.whole > 0.98, stacks.messages
    assert stands_for(stacks.count("run_hog", "hog"), 1, 250)
    assert stands_for(of_process(stacks, "child").count("compete", "in_child"), 0.5, 250)
    assert (stacks.total + Journal("cpu.prof").totals.unsampled) / 250 == pytest.approx(2, rel=0.2)
    # On a slow board it is seldom found at work, and its time after the last sample is unsampled.
    sleeper = under(stacks, "between_sleeps")
    unsampled = Journal("cpu.prof").totals.unsampled
    assert sleeper.total / 250 < 0.6 and (sleeper.total + unsampled) / 250 > 0.35
    assert not IS_DESKTOP or sleeper.share("usleep") < 0.3


@on_desktop
def test_time_of_short_lives_is_counted(board):
    used = float(trace(board, "record --outside ./traced short_lives 0.6").stdout)
    journal = Journal("cpu.prof")
    assert (journal.weight + journal.totals.unsampled) / 100 == pytest.approx(used, rel=0.2)
    assert journal.totals.unsampled > 10


@on_desktop
def test_exec_and_daemons_are_followed(board):
    shares = build.program("shares.c")
    script = """
        record -F 500 --outside ./traced then 0.3 \\
            /bin/sh -c './traced daemonize 0.3; exec ./shares 0.6'
    """
    trace(board, script, shares)
    stacks = stacks_of(board, shares)
    assert stacks.whole > 0.97, stacks.messages
    assert stands_for(of_process(stacks, "traced").count("then", "hog"), 0.3, 500)
    assert stands_for(stacks.count("in_orphan"), 0.3, 500)
    work = under(of_process(stacks, "shares"), "stage")
    assert stands_for(work.total, 0.6, 500)
    # The error follows the number of stops, of which about half are its, and not their weights.
    assert near(work.share("heavy"), 0.6, len(Journal("cpu.prof").samples) / 3)


@pytest.fixture
def plugins():
    return [
        build.program("plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
        for name in ("alpha", "gamma")
    ]


@on_desktop
def test_library_that_is_overwritten_in_place(board, plugins):
    """Nothing in /proc tells the two apart."""
    script = "record -F 250 --outside ./traced overwrite 1.6 ./alpha.so ./gamma.so"
    assert len(set(trace(board, script, *plugins).stdout.split())) == 1
    stacks = stacks_of(board, *plugins)
    second = under(stacks, "run_second")
    assert stacks.count("alpha") > 0 and second.count("alpha") == 0
    assert stacks.count("gamma") == second.count("gamma") > 0


@on_desktop
def test_libraries_that_take_turns_at_one_address(board, plugins):
    loader = build.program("loader.c")
    script = "record -F 1000 --outside ./loader 40 ./alpha.so 0.01 ./gamma.so 0.01"
    assert len(set(trace(board, script, loader, *plugins).stdout.split())) == 1
    stacks = stacks_of(board, loader, *plugins)
    first, second = under(stacks, "run_first"), under(stacks, "run_second")
    assert first.share("alpha") > 0.9 and second.share("gamma") > 0.9
    assert "gamma" not in first.names and "alpha" not in second.names


@on_desktop
def test_system_calls_and_the_user_clock(board):
    program = build.program("system_calls.c")
    script = """
        record -F 500 --outside ./system_calls write_vectors
        record -F 500 --outside --clock user -o user.prof ./system_calls write_vectors
    """
    trace(board, script, program)
    stacks = stacks_of(board, program)
    assert under(stacks, "write_vectors").share("[syscall writev]") > 0.6
    user = Journal("user.prof")
    assert user.payloads(formats.EVENT)[0].endswith(b"user-clock")
    assert user.weight + user.totals.unsampled < stacks.total / 2
    assert not any(formats.SYSTEM_CALL in each.parts for each in user.samples)


@on_desktop
@pytest.mark.parametrize("case", ["waits", "interrupted", "jobs", "endings"])
def test_program_notices_nothing(board, case):
    result = trace(board, f"record -F 2000 --outside ./traced {case} 2")
    assert result.stdout == ("0\n" if case == "waits" else "")
    assert "cannot sample" not in result.stderr and len(Journal("cpu.prof").samples) >= 1


@on_desktop
def test_recorder_is_suspended_and_killed_at_random(board):
    result = trace(board, "./traced harass 4 $recorder -F 4000 -o cpu.prof --pid")
    kills, holds, signals = map(int, result.stdout.split())
    assert kills >= 3 and holds >= 1 and signals > 100


@on_desktop
def test_debuggers(board):
    script = """
        start ./traced debugger >pid
        await test -s pid
        keep traced record --pid $(cat pid)
        record -F 500 --outside ./traced late_debugger 1.5
    """
    result = trace(board, script)
    refused = kept("traced")
    assert refused.returncode == 125 and re.search(r"process \d+ is tracing it", refused.stderr)
    assert result.stderr.count("is tracing it. Detach") == 1
    journal = Journal("cpu.prof")
    assert journal.totals.notes & NOT_FOLLOWED
    assert 0.1 < journal.totals.unsampled / (journal.weight + journal.totals.unsampled) < 0.7


@on_desktop
def test_program_outlives_the_recording(board):
    script = """
        keep run record -D 0.2 -d 0.3 --outside ./traced then 1 /bin/sh -c 'exit 9'
        keep none ./deny enosys perf_event_open,ptrace ./crossprof-agent --outside touch ran
    """
    trace(board, script)
    assert kept("run").returncode == 9 and 0 < Journal("cpu.prof").weight <= 35
    assert kept("none").returncode == 125 and not Path("ran").exists()
    assert "there is no ptrace either" in kept("none").stderr


def test_real_time_thread_on_one_core_with_no_schedstat(board):
    script = """
        taskset 1 sh -c "mount --bind /dev/null /proc/\\$\\$/task/\\$\\$/schedstat
            exec $recorder -o cpu.prof --outside ./traced in_real_time 1"
    """
    trace(board, script)
    assert 70 < stacks_of(board).count("in_real_time", "hog") < 130


def test_ordinary_user(board):
    """Here it is the board's setting that denies perf events, since a filter would bar setuid."""
    script = """
        setting perf_event_paranoid 3
        cp traced setuid
        chmod u+s setuid
        user="./watched as_nobody"
        keep setuid $user ./crossprof-agent -o setuid.prof --outside ./traced then 0.1 \\
            /bin/sh -c './setuid print_user 0.3; true'
        start $user ./traced then 99 true
        await grep -qx traced /proc/$!/comm
        keep own $user ./crossprof-agent -o own.prof -d 0.5 --pid $!
        setting yama/ptrace_scope 1
        keep yama $user ./crossprof-agent -o yama.prof -d 0.5 --pid $!
        keep child $user ./crossprof-agent -o child.prof --outside ./traced daemonize 0.3
        setting yama/ptrace_scope 2
        keep strict $user ./crossprof-agent -o strict.prof --outside true
        rm setuid
    """
    trace(board, script, build.program("watched.c"))
    assert kept("setuid").stdout == "0\n" and "it is not dumpable" in kept("setuid").stderr
    assert Journal("setuid.prof").totals.unsampled >= 25
    assert stacks_of(board, profile="own.prof").share("then", "hog") > 0.9
    assert stacks_of(board, profile="child.prof").count("in_orphan") > 10
    for name, scope in (("yama", 1), ("strict", 2)):
        assert kept(name).returncode == 125 and f"ptrace_scope is {scope}" in kept(name).stderr


def check_both_word_sizes(board):
    """For the module that boots the arm64 boards."""
    wide, narrow = (build.toolchain(name) for name in ("aarch64", "armhf"))
    binaries = [
        build.program("traced.c", *each.flags, cc=each.cc, name=each.name)
        for each in (wide, narrow)
    ]
    script = """
        start ./aarch64 then 99 true
        pids=$!
        start ./armhf then 99 true
        for pid in $pids $!; do await grep -q libc /proc/$pid/maps; done
        ./deny enosys perf_event_open ./crossprof-agent -F 250 -o cpu.prof -d 2 --pid $pids,$!
    """
    shell(board, script, build.deny(wide.cc), *binaries, agent=wide.launcher)
    everything = stacks_of(board, *binaries)
    for binary in binaries:
        stacks = of_process(everything, binary.name)
        assert stacks.whole > 0.95 and stacks.share("hog") > 0.8
    script = """
        start ./aarch64 then 99 true
        await grep -q libc /proc/$!/maps
        keep run ./deny enosys perf_event_open ./crossprof-agent --pid $!
        kill $!
        ./deny enosys perf_event_open ./crossprof-agent -F 1000 --outside ./armhf waits 1 >waits
    """
    shell(board, script, build.deny(), *binaries, agent=LAUNCHER)
    assert kept("run").returncode == 125 and "Use the aarch64 build" in kept("run").stderr
    assert Path("waits").read_text() == "0\n" and Journal("armhf.prof").samples
