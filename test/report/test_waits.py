"""Time off the CPU, in made-up recordings whose every figure is known."""
from support import made_up_waits as made
from support.report import Stacks

APP = "main worker lookup pthread_mutex_lock".split()


def test_cpu_time_and_waits_are_values_of_one_profile():
    binary = made.program(*APP, objects=["db"])
    journal = made.WaitJournal(binary)
    journal.spawn(10, "app", {11: "request"})
    journal.cpu(11, 5, "worker lookup")
    kernel = "ret_fast_syscall sys_futex_time32 futex_wait schedule __schedule"
    db = journal.addresses["db"]
    journal.wait(
        11, 10, 500, "worker lookup pthread_mutex_lock", futex=db, runnable=7, kernel=kernel
    )
    journal.wait(10, 0, 900, "main", "read", descriptor=made.PIPE, wchan="pipe_read")
    journal.stretch(11, 0, 1000, 400, preempted=(3, 93))
    journal.totals(0, 1000)
    journal.write("w.prof")
    assert Stacks(binary, "w.prof").stacks == {("_start", "worker", "lookup"): 1}
    waits = Stacks("--sample_index=wait", binary, "w.prof")
    assert waits.leaves == {"[lock]": 500, "[waiting for a CPU]": 100, "[network or pipe]": 900}
