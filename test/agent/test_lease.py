"""The end of crossprof-record's lease ends a recording, and the program goes on."""
from pathlib import Path

import pytest

from support import build
from support.paths import AGENT, PRELOAD
from support.report import Stacks


def run_with_lease(board, *arguments):
    env = {"CROSSPROF_LEASE": Path("recording").resolve(), "HEAPPROFILE": "files/app"}
    both = f"{AGENT}/board/libheapprofiler.so:{PRELOAD}"
    binary = build.program("remote_job.c")
    return board.profile(binary, *arguments, to="files/cpu.prof", preload=both, env=env)


@pytest.mark.parametrize(
    "root", [(), pytest.param(("jail",), marks=pytest.mark.kernel_only)], ids=["plain", "chroot"]
)
def test_both_libraries_stop(board, root):
    binary = build.program("remote_job.c")
    Path("files").mkdir()
    Path("jail").mkdir()
    Path("recording").touch()
    assert "went on" in run_with_lease(board, "stop_itself", *root).stdout
    stacks = Stacks(binary, "files/cpu.prof")
    assert stacks.count("job_work") > 3 and not stacks.count("child_work")
    assert "has no end" not in stacks.messages
    assert [path.name for path in Path("files").glob("*.heap")] == ["app.0001.heap"]
    assert Stacks("--alloc_objects", binary, "files/app.0001.heap").count("job_allocate") == 1


def test_a_program_that_starts_after_the_clean_up_is_left_alone(board):
    result = run_with_lease(board, "show", "a")
    assert (result.stdout, result.stderr) == ("argument 61.\n", "")
