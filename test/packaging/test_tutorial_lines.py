"""The build lines and the headers of gperftools' tutorials, with lib/compat."""
from pathlib import Path

import pytest

from support import build, heap
from support.board import Desktop, Emulator
from support.cases import combinations
from support.paths import AGENT, PROGRAMS, run
from support.report import Stacks

MACHINES = {
    "arm": (Emulator(), AGENT, {"c": build.GCC, "c++": build.GXX}),
    "x86-64": (Desktop(), build.X86_AGENT, {"c": build.X86_GCC, "c++": build.X86_GXX}),
}
SOURCE = """
#include <google/heap-profiler.h>
#include <google/profiler.h>
#include <malloc.h>
#include "common.h"
#if !defined CROSSPROF_GPERFTOOLS_PROFILER_H || !defined CROSSPROF_GPERFTOOLS_HEAP_PROFILER_H
#error These are the headers of gperftools itself.
#endif
SPINNER(work)
void *volatile kept;
int main(void)
{
#ifdef __cplusplus
    kept = new char[54321];
#else
    kept = malloc(54321);
#endif
    work(0.3);
    printf("%d\\n", mallinfo2().uordblks >= 54321); /* This counts libc's own blocks. */
    return 0;
}
"""


def link(cc, language, *words):
    Path("app.c").write_text(SOURCE)
    run(
        *cc,
        "-O2",
        "-g",
        f"-I{PROGRAMS}",
        "-x",
        language,
        "app.c",
        "-x",
        "none",
        *words,
        "-o",
        "app",
    )


@pytest.mark.parametrize(
    "machine, language, how, libraries",
    combinations(
        MACHINES,
        ["c", "c++"],
        ["-pie", "-static"],
        ["-ltcmalloc", "-ltcmalloc_and_profiler", "-ltcmalloc -lprofiler"],
        quick=[
            ("arm", "c", "-static", "-ltcmalloc"),
            ("x86-64", "c++", "-pie", "-ltcmalloc_and_profiler"),
        ],
    ),
)
def test_the_link_names(machine, language, how, libraries):
    board, agent, compilers = MACHINES[machine]
    flags = (f"-I{agent}/include", f"-L{agent}/lib/compat", how, *libraries.split())
    link(compilers[language], language, *flags)
    assert board.profile("./app", preload=None, env={"HEAPPROFILE": "h"}).stdout == "1\n"
    assert heap.facts().number == 1
    assert 54321 in heap.stacks("./app", root=board.root).stacks.values()
    assert Path("cpu.prof").exists() == ("profiler" in libraries)
    if "profiler" in libraries:
        assert Stacks("./app", "cpu.prof", root=board.root).count("main", "work") > 15


def test_with_no_compat_folder_tcmalloc_is_the_real_one():
    agent = build.X86_AGENT
    link(build.X86_GCC, "c", f"-I{agent}/include", f"-L{agent}/lib", "-ltcmalloc")
    assert "[libtcmalloc.so.4]" in run("readelf", "-d", "app").stdout
    assert b"crossprof:" not in Path("app").read_bytes()
