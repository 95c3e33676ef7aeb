"""The heap profiler counts exactly, however it is linked and whatever allocator it wraps."""
import re
from pathlib import Path

import pytest

from support import build, heap
from support.board import Emulator
from support.build import AARCH64, ARMEL, CLANG
from support.heap import ALLOCATORS, LIBRARY, cases, dumps, record, stacks, with_allocator
from support.heap_figures import FAMILY, FORMS, check_family, check_figures
from support.paths import AGENT, IS_DESKTOP, run

on_kernel, heavy = pytest.mark.on_kernel, pytest.mark.heavy
API = "HeapProfilerStart HeapProfilerStop HeapProfilerDump IsHeapProfilerRunning GetHeapProfile"


@on_kernel
def test_preloaded_and_nothing_is_counted_but_the_program(board):
    found = check_family(board, cases())
    assert found[3].total == sum(row[3] for row in FAMILY.values()) + 77
    assert found[3].whole == 1 and dumps() == ["h.0001.heap"]


@on_kernel
@pytest.mark.parametrize("flags", ["-Wl,--as-needed,--gc-sections", "-static -Wl,--gc-sections"])
def test_linked_with_no_call(board, flags):
    check_family(board, cases(*flags.split(), *heap.linked()), None)


@heavy
@pytest.mark.parametrize("static", [(), ("-static",)])
@pytest.mark.parametrize(
    "flags", ["-fuse-ld=lld", "-flto", "-no-pie"] + ["-fuse-ld=gold"] * IS_DESKTOP
)
def test_other_links(board, flags, static):
    cc = CLANG if "lld" in flags else None
    check_family(board, cases(flags, *static, *heap.linked(), cc=cc), None)


def test_gold_is_refused_since_its_program_would_crash():
    Path("a.c").write_text("int main(void) { return 0; }")
    result = run(*build.GCC, "-fuse-ld=gold", "a.c", *heap.linked(), check=False)
    assert result.returncode and "Add -fuse-ld=bfd" in result.stderr


@heavy
def test_linked_and_preloaded_at_once(board):
    check_family(board, cases(*heap.linked()))
    assert dumps() == ["h.0001.heap"]
    binary = build.program("leaks.c", *heap.linked())
    messages = board.run(
        binary, "clean", env={"HEAPCHECK": "normal", "LD_PRELOAD": LIBRARY}, check=False
    )
    assert "No leaks found" in messages.stderr and "crossprof:" not in messages.stderr


@on_kernel
def test_main_leaves_first(board):
    binary = heap.concurrent()
    record(board, binary, "main_leaves_first", env={"HEAP_PROFILE_TIME_INTERVAL": 0.1})
    assert len(dumps()) > 1 and stacks(binary, dumps()[-1]).count("outlive", "by_malloc") == 1001


@pytest.mark.parametrize(
    "how", ["static", *(pytest.param(how, marks=heavy) for how in ("preloaded", "linked"))]
)
def test_musl(how):
    musl, agent = build.musl(), build.musl_agent()
    flags = {
        "preloaded": [],
        "linked": heap.linked(agent),
        "static": ["-static", *heap.linked(agent)],
    }
    preload = agent / "board/libheapprofiler.so" if how == "preloaded" else None
    check_family(Emulator(musl), cases(*flags[how], cc=(musl / "gcc",)), preload)


@heavy
@pytest.mark.parametrize("static", [False, True])
def test_aarch64(static):
    agent = build.aarch64_agent()
    flags = ["-static", *heap.linked(agent)] if static else []
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64", "-cpu", "max,pauth-impdef=on"))
    binary = cases("-mbranch-protection=standard", *flags, cc=AARCH64)
    check_family(board, binary, None if static else agent / "board/libheapprofiler.so")


@heavy
def test_armel_on_an_arm926():
    board = Emulator("/usr/arm-linux-gnueabi", ("qemu-arm", "-cpu", "arm926"))
    check_family(board, cases(cc=ARMEL), build.armel_agent() / "board/libheapprofiler.so")


@heavy
def test_agent_built_by_clang(board):
    agent = build.clang_agent()
    check_family(board, cases(), agent / "board/libheapprofiler.so")


@pytest.mark.versions
def test_glibc_2_17():
    root, flags = build.old_glibc()
    library = build.aarch64_agent() / "board/libheapprofiler.so"
    binary = build.program("leaks.c", *flags, cc=AARCH64)
    env = {"HEAPCHECK": "normal", "HEAP_CHECK_DUMP_DIRECTORY": "."}
    result = record(
        Emulator(root, ("qemu-aarch64",)), binary, "leaky", preload=library, env=env, check=False
    )
    assert result.returncode == 1
    assert stacks(binary, dumps("*end.heap")[0], root=root).count("leaky", "lose_plain") == 100000


@pytest.mark.parametrize("allocator", ["tcmalloc", pytest.param("jemalloc", marks=heavy)])
def test_other_allocators(board, allocator):
    """tcmalloc has a profiler too, which must not start, and aborts if its signal is taken."""
    check_family(board, cases(), env={**with_allocator(allocator), "HEAPPROFILESIGNAL": 12})
    assert all(heap.facts(path).number for path in dumps())


def test_the_allocator_is_still_the_one_that_serves(board):
    env = {**with_allocator("jemalloc"), "MALLOC_CONF": "stats_print:true"}
    result = record(board, cases(), "two_sites", 4000, env=env)
    served = re.search(r"^ +32 +\d+ +\d+ +\d+ +\d+ +\d+ +\d+ +(\d+)", result.stderr, re.M)
    assert 4000 <= int(served[1]) < 4100


@pytest.mark.parametrize(
    "allocator, link",
    [
        ("jemalloc", "-static"),
        pytest.param("tcmalloc_minimal", "-static", marks=heavy),
        pytest.param("jemalloc", "-pie", marks=heavy),
    ],
)
def test_an_allocator_from_an_archive(board, allocator, link):
    flags = [link, *heap.linked_before(allocator)]
    check_family(board, cases(*flags), None)
    binary = build.program("heap_new.cc", *flags)
    env = {"MALLOC_CONF": "stats_print:true", "MALLOCSTATS": 1}
    statistics = record(board, binary, preload=None, env=env).stderr
    check_figures(binary, ("main", "make"), FORMS)
    assert int(re.search(r"(?:^Allocated:|^MALLOC:) +(\d+)", statistics, re.M)[1]) > 4096


def test_an_allocator_that_comes_first_is_explained(board):
    result = record(board, cases(), "family", preload=f"{ALLOCATORS['jemalloc']}:{LIBRARY}")
    assert "another malloc comes before the agent's" in result.stderr and not dumps()


@pytest.mark.parametrize(
    "how",
    ["preloaded", "jemalloc"]
    + [
        pytest.param(how, marks=heavy)
        for how in ("static", "tcmalloc_minimal", "linked with jemalloc")
    ],
)
def test_new_and_delete(board, how):
    flags = {
        "static": ["-static", *heap.linked()],
        "linked with jemalloc": [
            f"-L{AGENT}/lib",
            "-lheapprofiler_new",
            "-Wl,--no-as-needed",
            ALLOCATORS["jemalloc"],
        ],
    }.get(how, [])
    env = (
        with_allocator(how)
        if how in ALLOCATORS
        else {"LD_LIBRARY_PATH": ALLOCATORS["jemalloc"].parent}
    )
    binary = build.program("heap_new.cc", *flags)
    record(board, binary, preload=None if flags else LIBRARY, env=env)
    check_figures(binary, ("main", "make"), FORMS)


@heavy
def test_operators_that_a_link_has_missed_are_explained_and_make_no_leak(board):
    binary = build.program("leaks_streams.cc", *heap.linked(), ALLOCATORS["jemalloc"])
    env = {"HEAPCHECK": "normal", "LD_LIBRARY_PATH": ALLOCATORS["jemalloc"].parent}
    messages = board.run(binary, env=env).stderr
    assert "link it with -lheapprofiler_new" in messages and "No leaks found" in messages


def test_a_cxx_plugin_of_a_c_program(board):
    plugin = build.program("heap_new.cc", "-shared", "-fPIC", name="new.so")
    record(board, cases(), "plugins", 1, plugin)
    check_figures(cases(), ("plugins", "make"), FORMS, more=("--lib_prefix", plugin.parent))


@pytest.mark.on_desktop
def test_a_program_with_its_own_malloc_does_not_link_silently():
    Path("own.c").write_text("void *calloc(unsigned a, unsigned b) { return 0; } int main(void) {}")
    result = run(*build.GCC, "own.c", *heap.linked(), check=False)
    assert "multiple definition of `calloc'" in result.stderr


@pytest.mark.on_desktop
def test_the_library_asks_little_of_the_board():
    listing = run("readelf", "-dVW", "--dyn-syms", LIBRARY).stdout
    assert sorted(re.findall(r"NEEDED.*\[(.*)\]", listing)) == ["libc.so.6", "libdl.so.2"]
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 17
    assert LIBRARY.stat().st_size <= (104 if IS_DESKTOP else 80) * 1024


@pytest.mark.on_desktop
def test_only_the_interface_is_global_and_the_cpu_agent_has_none_of_it():
    listing = build.binutil("nm", "-g", AGENT / "lib/libcrossprof-heap.a")
    names = {
        name
        for name in re.findall(r" [A-TV-Z] (\w+)", listing)
        if not name.startswith("crossprof_heap_")
    }
    assert names == {
        *API.split(),
        *"calloc reallocarray memalign aligned_alloc posix_memalign valloc pvalloc".split(),
        *"malloc_usable_size mmap mmap64 mremap munmap".split(),
        *"sigaction signal bsd_signal sysv_signal __sysv_signal".split(),
    }
    assert b"HEAPPROFILE" not in build.program("shares.c", "-static", *build.linked()).read_bytes()


def test_pkg_config_and_the_header(board):
    Path("a.cc").write_text(
        '#include <gperftools/heap-profiler.h>\nint main() { HeapProfilerStart("a"); }'
    )
    env = {"PKG_CONFIG_PATH": AGENT / "lib/pkgconfig"}
    run(
        *build.GXX,
        "a.cc",
        *run("pkg-config", "--cflags", "--libs", "libheapprofiler", env=env).stdout.split(),
    )
    board.run("./a.out")
    assert dumps() == ["a.0001.heap"]
