"""Every thread is found, and its time is true."""
import re

import pytest

from support import build
from support.paths import PRELOAD
from support.report import Stacks, near, samples

pytestmark = pytest.mark.on_kernel
WORK = ("first", "second", "third", "fourth")


def threads(*flags):
    return build.program("threads.c", "-fno-optimize-sibling-calls", *flags, *build.linked())


def record(board, case, *arguments, **env):
    result = board.profile(threads(), case, *arguments, preload=None, env=env)
    return result, Stacks("--noinlines", threads(), "cpu.prof")


@pytest.mark.parametrize(
    "how", ["linked", "static", "shared", pytest.param("musl", marks=pytest.mark.arm_only)]
)
def test_equal_threads_from_before_and_after_the_start(board, how):
    if how == "musl":
        flags = ("-static", *build.linked(build.musl_agent()))
        binary = build.program("threads.c", *flags, cc=(build.musl() / "gcc",))
    else:
        binary = (
            build.program("threads.c", PRELOAD)
            if how == "shared"
            else threads(*["-static"] * (how == "static"))
        )
    result = board.run(binary, "equal", "cpu.prof", 4, 0.5, env={"LD_LIBRARY_PATH": PRELOAD.parent})
    told = dict(line.split("\t") for line in result.stdout.splitlines())
    stacks = Stacks("--noinlines", binary, "cpu.prof")
    assert all(near(stacks.share("worker", name), 0.25, stacks.total) for name in WORK)
    assert 0.75 < stacks.total / 100 / float(told.pop("used")) < 1.1
    assert stacks.whole > 0.95

    workers = [sample for sample in samples(binary, "cpu.prof") if sample.thread in told]
    assert {(sample.thread, str(sample.tid)) for sample in workers} == set(told.items())
    times = [sample.time for sample in workers if sample.thread == "worker 0"]
    assert max(times) - min(times) > 0.35


@pytest.mark.parametrize("asked, used", [(37, 37), (500, 500), (4000, 4000), (99999, 4000)])
def test_time_is_true_at_any_rate(board, asked, used):
    board.run(threads(), "equal", "cpu.prof", 2, 0.6, env={"CPUPROFILE_FREQUENCY": asked})
    stacks = Stacks(threads(), "cpu.prof")
    assert 0.9 < stacks.count("worker") / used < 1.4
    sampled, real = stacks.seconds
    assert 0.7 < sampled / real < 1.1
    achieved, stated = map(
        int, re.search(r"at (\d+) Hz \((\d+) Hz asked", stacks.messages).groups()
    )
    assert stated == used >= achieved
    assert achieved == pytest.approx(len(samples("cpu.prof")) / (stacks.total / used), abs=1)


def test_an_idle_thread_is_not_interrupted_for_a_busy_one(board):
    """Waking up costs the idle thread a little CPU time, which can earn it a signal of its own."""
    result, stacks = record(board, "idle_beside_busy", CPUPROFILE_FREQUENCY=100)
    assert stacks.count("busy", "first") > 25 and int(result.stdout) <= 2


def test_short_threads_are_sampled_or_owned_up_to(board):
    result, stacks = record(board, "churn")
    assert 20 < stacks.count("churn", "first") < 40
    assert stacks.count("brief", "second") == stacks.count("second")
    sampled, real = stacks.seconds
    gaps = re.findall(r"([\d.]+) s (?:\S+ of CPU time )?went unsampled", stacks.messages)
    assert "in new threads before the agent found them" in stacks.messages
    assert real > 3 and sampled + sum(map(float, gaps)) == pytest.approx(real, rel=0.08)
    if board.is_kernel:
        early, late = map(int, result.stdout.split())
        # Over these 600 threads it grows by 24 to 60 KiB. A page left for each would be 2,400.
        assert early > 0 and late - early <= 128


@pytest.mark.parametrize("unblocks", [[], ["and then unblocks"]])
def test_blocked_signals_are_reported_and_charged_to_nobody(board, unblocks):
    _, stacks = record(board, "blocked", *unblocks, CPUPROFILE_TIMER_SIGNAL=23)
    assert 40 < stacks.count("first") < 60 and stacks.count("blocking") < 6
    lost = re.search(r"([\d.]+) s went unsampled in threads that block signal 23", stacks.messages)
    assert 0.4 < float(lost[1]) < 1.1


def test_a_thread_that_blocks_every_signal_is_sampled(board):
    _, stacks = record(board, "blocked")
    assert stacks.count("blocking", "second") > 70 and "block signal" not in stacks.messages


def test_the_smallest_stack(board):
    assert record(board, "small_stack")[1].count("nearly_full", "first") > 8


def test_wall_clock_sees_the_thread_that_sleeps(board):
    _, stacks = record(board, "sleep_beside_work", CPUPROFILE_REALTIME="")
    assert stacks.count("sleeper") > 70 and stacks.count("first") > 20
    assert stacks.whole > 0.95 and "wall-clock" in stacks.messages


def test_samples_that_take_longer_than_the_period_do_not_stop_the_program(board):
    binary = build.program("slow_samples.c", *build.linked())
    env = {"CPUPROFILE_REALTIME": 1, "CPUPROFILE_FREQUENCY": 4000}
    seconds = float(board.run(binary, env=env, timeout=60).stdout)
    assert 0.8 < Stacks(binary, "cpu.prof").total / 4000 / seconds < 1.5


def test_a_program_that_only_sleeps(board):
    # Its start-up has one chance in some hundreds of being sampled.
    for _ in range(4):
        _, stacks = record(board, "only_sleep", CPUPROFILE_FREQUENCY=1)
        if not stacks.total:
            break
    assert stacks.total == 0
    assert re.search(r"no samples: .* crossprof-agent --waits", stacks.messages)


def test_a_thread_that_libc_does_not_know(board):
    assert record(board, "raw_clone")[1].count("unknown_to_libc") > 15


def test_the_process_ends_when_main_has_left_first(board):
    _, stacks = record(board, "main_leaves_first")
    assert stacks.count("busy", "first") > 25 and "no end" not in stacks.messages


@pytest.mark.kernel_only
@pytest.mark.on_desktop
def test_the_agents_thread_does_not_outlive_the_program(board):
    assert record(board, "last_thread_skips_libc")[1].count("first") > 10


def test_the_handler_takes_at_most_1_kib_of_stack(board):
    binary = build.program("costs.c")
    kernels_frame = int(board.run(binary, "stack_use", "with an empty handler").stdout)
    ours = int(board.profile(binary, "stack_use", env={"CPUPROFILE_FREQUENCY": 1000}).stdout)
    assert kernels_frame > 500 and 0 < ours - kernels_frame <= 1024
