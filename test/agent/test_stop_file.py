"""CROSSPROF_STOP ends a recording, and the program goes on."""
from pathlib import Path

import pytest

from support import build
from support.paths import AGENT, PRELOAD
from support.report import Stacks


@pytest.mark.on_kernel
def test_both_libraries_stop(board):
    binary = build.program("remote_job.c")
    env = {"CROSSPROF_STOP": Path("stop").resolve(), "HEAPPROFILE": "app"}
    both = f"{AGENT}/board/libheapprofiler.so:{PRELOAD}"
    result = board.profile(binary, "stop_itself", preload=both, env=env)
    assert "went on" in result.stdout
    stacks = Stacks(binary, "cpu.prof")
    assert stacks.count("job_work") > 3 and not stacks.count("child_work")
    assert "has no end" not in stacks.messages
    assert [path.name for path in Path().glob("*.heap")] == ["app.0001.heap"]
    assert Stacks("--alloc_objects", binary, "app.0001.heap").count("job_allocate") == 1
