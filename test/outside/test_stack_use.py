"""A recording from outside says how much of its stack each thread has used."""
import pytest

from support import build, stack_records

from .scripts import shell


@pytest.mark.kernel_only
@pytest.mark.on_desktop
@pytest.mark.parametrize("prefix", ["", "./deny enosys perf_event_open"], ids=["perf", "ptrace"])
def test_threads_that_end_sleep_or_share_a_mapping(board, prefix):
    script = f"{prefix} ./crossprof-agent -o cpu.prof --outside ./stack_depths cpu.prof"
    output = shell(board, script, build.deny(), build.program("stack_depths.c")).stdout
    everyone = [line.split()[1] for line in output.splitlines()[:-1]]
    stack_records.check("cpu.prof", output, ended=everyone)


@pytest.mark.kernel_only
@pytest.mark.on_desktop
def test_a_process_that_only_sleeps(board):
    script = """
        start ./stack_depths >output
        await grep ready output
        ./crossprof-agent -o cpu.prof -d 0.1 --pid $!
        cat output
    """
    stack_records.check("cpu.prof", shell(board, script, build.program("stack_depths.c")).stdout)
