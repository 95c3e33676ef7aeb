"""The messages that set a profile's samples beside the time that the program used."""
import pytest

from support.formats import CLOCK, LOSS, Journal, OutsideJournal, varints
from support.report import crossprof

IN_KERNEL, BUFFER_FULL = 4, 0


def messages(*steps, period=10000):
    """Each step is a count of periods sampled, or a record's type and numbers."""
    journal = Journal(period=period)
    for step in steps:
        if isinstance(step, int):
            journal.sample(0x1234, weight=step)
        else:
            journal.add(step[0], varints(*step[1:]))
    return crossprof(journal.write("p")).stderr


def clock(used_us):
    return CLOCK, 2 * used_us, used_us, 0


@pytest.mark.parametrize(
    "periods, used_us, expected",
    [
        (50, 1000000, "sampled 0.50 s of 1.00 s CPU time (50.0%), at"),
        (101, 1000000, "sampled 1.01 s of 1.00 s CPU time (100.0%), at"),
        (3, 21000, "sampled 0.03 s of 0.02 s CPU time, at"),
        (1, 4205, "sampled 0.01 s of 0.004 s CPU time, at"),
        (1, 0, "sampled 0.01 s of 0.00 s CPU time, at"),
    ],
)
def test_no_more_than_all_of_the_time_is_sampled(periods, used_us, expected):
    said = messages(periods, clock(used_us))
    assert expected in said and ("overstate" in said) == ("%" not in expected)


def test_a_loss_is_a_share_of_all_the_time_that_is_known():
    killed = messages(clock(10000), 40, (LOSS, IN_KERNEL, 0, 9, 0))
    assert "0.09 s (18%) of CPU time was in the kernel" in killed
    brief = messages((LOSS, IN_KERNEL, 0, 1, 0), clock(4000))
    assert "0.01 s (100%) of CPU time was in the kernel" in brief


def test_a_short_time_is_not_shown_as_none():
    said = messages(4, (LOSS, BUFFER_FULL, 0, 2, 0), clock(2000), period=250)
    assert "sampled 0.001 s of 0.002 s" in said and "0.0005 s of samples were lost" in said
    assert "used 0.001 s of CPU time in 0.002 s" in messages(clock(1000))
    outside = OutsideJournal(period=250, whole_board=False)
    outside.spawn(5, "a")
    outside.sample(0x1234, weight=4, time=3000)
    assert "sampled 0.001 s of CPU time in 1 process, over 0.003 s" in (
        crossprof(outside.write("o")).stderr
    )


def test_a_time_that_was_never_recorded_is_not_shown():
    said = messages()
    assert "no samples: the profile ends before" in said and "0.00 s" not in said
