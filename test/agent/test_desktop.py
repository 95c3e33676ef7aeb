"""A quick look at the x86-64 agent. `make test-desktop` runs the other tests on it too."""
import re

import pytest

from support import build, heap
from support.board import Desktop
from support.paths import BUILD, TOP
from support.report import Stacks

LAUNCHER = BUILD / "host/bin/crossprof-agent"
WORK = TOP / "test/bench/work"


def launch(*words, **options):
    return Desktop().run(LAUNCHER, *words, **options)


def test_both_profilers_with_no_sysroot():
    binary = build.program("shares.c", cc=build.X86_GCC)
    launch("-o", "cpu.prof", "--rate", 250, "--heap", "h", build.stripped(binary, "app"), 0.4)
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=None)
    assert stacks.count("main", "pipeline", "stage") > 70 and stacks.count("[incomplete]") <= 1
    found = heap.stacks(binary, root=None)
    assert found.share("main") == 1 == found.whole


def test_the_leak_check():
    binary, env = build.program("leaks.c", cc=build.X86_GCC), {"HEAP_CHECK_DUMP_DIRECTORY": "."}
    assert "No leaks found" in launch("--leaks", binary, "clean", env=env, check=False).stderr
    assert launch("--leaks", binary, "leaky", env=env, check=False).returncode == 1
    assert heap.stacks(binary, *heap.dumps(), root=None).count("leaky", "lose_plain") >= 98000


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["python3", "sqlite3"])
def test_debians_stripped_programs_get_99_percent_whole_stacks(name):
    if name == "python3":
        script = re.sub(
            r"process_time\(\) < \d+", "process_time() < 4", (WORK / "python.py").read_text()
        )
        arguments, inner = ("-c", script), "_PyEval_EvalFrameDefault"
    else:
        script = f".read {WORK / 'sqlite.sql'}"
        arguments, inner = (":memory:", *[".open :memory:", script] * 8), "sqlite3_step"
    launch("-o", "cpu.prof", "--rate", 1000, f"/usr/bin/{name}", *arguments)
    stacks = Stacks("--noinlines", "cpu.prof", root=None)
    assert stacks.total > 300 and stacks.whole >= 0.99 and stacks.share(inner) > 0.8
    launch("--heap", "h", "--heap-sample", "4K", f"/usr/bin/{name}", *arguments)
    found = Stacks("--noinlines", "--alloc_space", heap.dumps()[-1], root=None)
    assert found.whole >= 0.99 and found.share(inner) > 0.8
