"""The heap profiler on the board: exact figures, stacks, dumps, and a program left unharmed."""
import re
import shutil
import signal
from pathlib import Path

import pytest

from support import build, heap
from support.board import Emulator
from support.build import AARCH64, ARMEL, CLANG
from support.heap import ALLOCATORS, GPERFTOOLS, LIBRARY, Text, cases, dumps, record, stacks
from support.paths import AGENT, DATA, DEBUG, PRELOAD, ROOT, run
from support.report import Stacks, crossprof

on_kernel, heavy = pytest.mark.on_kernel, pytest.mark.heavy

# For each function of heap.c and heap_new.cc: live objects and bytes, then all objects and bytes.
FAMILY = {
    "by_malloc": (1, 1001, 1, 1001),
    "by_calloc": (1, 1002, 1, 1002),
    "by_reallocarray": (1, 1003, 1, 1003),
    "by_memalign": (1, 1004, 1, 1004),
    "by_aligned_alloc": (1, 1024, 1, 1024),
    "by_posix_memalign": (1, 1005, 1, 1005),
    "by_valloc": (1, 1006, 1, 1006),
    "by_strdup": (1, 13, 1, 13),
    "by_realloc": (1, 300000, 2, 300010),
    "by_failures": (1, 33, 2, 33),
    "churn": (0, 0, 200, 819200),
}
SIZES = {"single": 52, "array": 201, "nothrow_single": 52, "nothrow_array": 203}
SIZES.update({"wide": 128, "wide_array": 384, "nothrow_wide": 128})
FORMS = {name: (1, size, 2, 2 * size) for name, size in SIZES.items()}
VALUES = ("inuse_objects", "inuse_space", "alloc_objects", "alloc_space")
API = "HeapProfilerStart HeapProfilerStop HeapProfilerDump IsHeapProfilerRunning GetHeapProfile"


def check_figures(binary, callers, expected, path="h.0001.heap", **options):
    found = [stacks(binary, path, value, **options) for value in VALUES]
    assert {
        name: tuple(each.count(*callers, name) for each in found) for name in expected
    } == expected
    assert tuple(each.total for each in found) == Text(path).total
    return found


def check_family(board, binary, preload=LIBRARY, env=None):
    """Runs a stripped copy, as a board would."""
    record(
        board,
        build.stripped(binary, "board/heap"),
        "family",
        preload=preload,
        env={"EARLY": 1, **(env or {})},
    )
    found = check_figures(binary, ("main", "family"), FAMILY, dumps()[-1], root=board.root)
    assert found[1].count("construct", "before_main") == 77
    return found


def with_allocator(name):
    return {"LD_PRELOAD": f"{LIBRARY}:{ALLOCATORS[name]}", "LD_LIBRARY_PATH": GPERFTOOLS}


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
@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-flto", "-no-pie"])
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
    record(board, cases(), "main_leaves_first", env={"HEAP_PROFILE_TIME_INTERVAL": 0.1})
    assert len(dumps()) > 1 and stacks(cases(), dumps()[-1]).count("outlive", "by_malloc") == 1001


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
    agent = build.other_agent("clang", f"CC={' '.join(CLANG)}")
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


def test_a_program_with_its_own_malloc_does_not_link_silently():
    Path("own.c").write_text("void *calloc(unsigned a, unsigned b) { return 0; } int main(void) {}")
    result = run(*build.GCC, "own.c", *heap.linked(), check=False)
    assert "multiple definition of `calloc'" in result.stderr


@pytest.mark.parametrize(
    "cc, flags",
    [(None, "-O2"), (None, "-O0"), pytest.param(CLANG, "-O2 -mthumb", marks=heavy)]
    + [
        pytest.param(cc, flags, marks=heavy)
        for cc in (None, CLANG)
        for flags in (
            "-O0 -marm",
            "-O2 -marm",
            "-Os -mthumb",
            "-O2 -mcpu=cortex-a15",
            "-O2 -funwind-tables",
            "-O2 -fno-omit-frame-pointer",
        )
    ],
)
def test_stale_words_and_alloca_make_no_new_stacks(board, cc, flags):
    binary = cases(*flags.split(), cc=cc)
    record(board, binary, "stale", 2000)
    found = stacks(binary, value="alloc_objects")
    assert found.count("main", "stale", "roomy", "churn") == 2000
    assert found.count("main", "stale", "with_varargs", "with_alloca", "roomy", "churn") == 2000
    assert found.whole == 1 and len(Text().rows) <= 3


def test_a_frame_that_the_agent_cannot_read_is_scanned_within_a_bound(board):
    record(board, cases(), "unreadable", 200)
    whole = ("main", "unreadable", "odd_frame", "roomy", "churn")
    assert stacks(cases(), value="alloc_objects").count(*whole) == 200
    record(board, cases(), "unreadable", 20000)
    found = stacks(cases(), value="alloc_objects")
    cut = found.count("[incomplete]", "odd_frame", "roomy", "churn")
    assert cut > 0 and found.count(*whole) + cut == 20000 and len(Text().rows) < 2048


@on_kernel
def test_recursion_a_signal_handler_and_a_coroutine(board):
    record(board, cases(), "odd_stacks")
    found = stacks(cases(), sanitized=True)
    assert found.count("main", "odd_stacks", *["recurse"] * 301, "by_malloc") == 1001
    assert found.count("in_coroutine", "by_calloc") == 1002
    handled = [stack for stack in found.stacks if stack[-2:] == ("in_handler", "other_site")]
    assert len(handled) == 1 and "odd_stacks" in handled[0]
    record(board, cases(), "odd_stacks", env={"HEAP_PROFILE_STACK_WORDS": 50})
    assert stacks(cases()).count("[incomplete]", "recurse", "recurse") == 1001


@pytest.mark.parametrize("count", [3000, pytest.param(50000, marks=heavy)])
def test_many_distinct_stacks(board, count):
    record(board, cases(), "paths", count, env={"HEAP_PROFILE_ALLOCATION_INTERVAL": 0})
    early, late = Text("h.0001.heap"), Text("h.0002.heap")
    assert (len(early.rows), len(late.rows)) == (count // 2 + 1, count)
    assert late.rows[: len(early.rows)] == early.rows
    found = stacks(cases(), "h.0002.heap", "alloc_space")
    assert len(found.stacks) == count - 1 and found.whole == 1
    for stack, size in found.stacks.items():
        bits = [str(int(name == "left")) for name in stack if name in ("left", "right")]
        assert int("".join(bits), 2) == size


@on_kernel
def test_a_plugin_that_takes_the_address_of_another(board):
    plugins = [
        build.program("heap_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", name=f"{name}.so")
        for name in ("alpha", "omega")
    ]
    addresses = record(board, cases(), "plugins", 20, *plugins).stdout.split()
    found = stacks(
        cases(), more=[word for each in plugins for word in ("--lib_prefix", each.parent)]
    )
    assert not board.is_kernel or len(set(addresses)) == 1
    assert [
        found.count("main", "plugins", f"make@{name}.so", name) for name in ("alpha", "omega")
    ] == [2000] * 2


def test_debian_lua_has_whole_stacks(board):
    script = (
        "local t = {} for i = 1, 3000 do t[i] = ('%d'):format(i):rep(9):gsub('1', tostring) end"
    )
    record(board, ROOT / "usr/bin/lua5.4", "-e", script)
    found = Stacks("--alloc_space", "--sysroot", DEBUG, "h.0001.heap")
    assert found.whole >= 0.99 and found.share("luaV_execute") > 0.8


@pytest.mark.parametrize("interval", [0, 4096])
def test_both_pprofs_agree_with_crossprof(board, interval):
    record(board, cases("-no-pie"), "steps", env={"HEAP_PROFILE_SAMPLE_INTERVAL": interval})
    assert Text().kind == ("heap_v2/4096" if interval else "heapprofile")
    ours = stacks(cases("-no-pie"), value="alloc_space")
    assert interval or (ours.total, ours.count("churn")) == (1000000, 900000)
    perl = (
        "google-pprof",
        "--text",
        "--show_bytes",
        "--alloc_space",
        "--tools=/usr/bin/arm-linux-gnueabihf-",
    )
    go = (build.go_pprof(), "-top", "-noinlines", "-unit=B", "-sample_index=alloc_space")
    for command in (perl, go):
        lines = run(*command, cases("-no-pie"), "h.0001.heap").stdout.splitlines()
        rows = {
            words[-1]: int(words[3].rstrip("B"))
            for words in map(str.split, lines)
            if len(words) == 6 and words[1].endswith("%")
        }
        assert all(abs(rows[name] - ours.count(name)) <= 2 for name in ("churn", "main")), lines


def test_sampling_keeps_the_ratio_of_two_sites(board):
    record(board, cases(), "two_sites", 10000000, env={"HEAP_PROFILE_SAMPLE_INTERVAL": "64K"})
    found = stacks(cases(), value="alloc_space")
    assert Text().total.objects < 6000
    assert found.total == pytest.approx(320e6, rel=0.1)
    assert found.share("churn_thrice") == pytest.approx(0.75, abs=0.04)


def test_sampling_is_fair_to_a_site_of_mixed_sizes(board):
    env = {"HEAP_PROFILE_SAMPLE_INTERVAL": 524288, "HEAP_PROFILE_ALLOCATION_INTERVAL": 0}
    record(board, cases(), "mixed_sizes", 8192, env=env)
    space, objects = (stacks(cases(), value=value) for value in ("alloc_space", "alloc_objects"))
    assert space.count("churn") == pytest.approx(4 << 30, rel=0.07)
    assert space.count("churn_thrice") == pytest.approx(4 << 30, rel=0.07)
    assert objects.count("churn") == pytest.approx(65 * 8192, rel=0.1)
    assert Text().total.live_objects == 0


def test_sampling_estimates_the_peak(board):
    record(board, cases(), "hold", 40000, env={"HEAP_PROFILE_SAMPLE_INTERVAL": 4096})
    assert heap.facts().peak == pytest.approx(20e6, rel=0.1)
    assert heap.facts().peak == pytest.approx(stacks(cases()).total, rel=0.01)


@pytest.mark.parametrize(
    "variable, value, measure, expected",
    [
        ("ALLOCATION", 300000, lambda total: total.bytes, [300000, 600000, 900000]),
        ("DEALLOCATION", "352K", lambda total: total.bytes - total.live_bytes, [369000, 738000]),
        ("INUSE", 40000, lambda total: total.live_bytes, [41000, 82000]),
    ],
)
def test_dumps_by_bytes(board, variable, value, measure, expected):
    record(board, cases(), "steps", env={f"HEAP_PROFILE_{variable}_INTERVAL": value})
    assert dumps() == [f"h.{number + 1:04}.heap" for number in range(len(expected) + 1)]
    assert [measure(Text(path).total) for path in dumps()[:-1]] == expected
    facts = [heap.facts(path) for path in dumps()]
    assert [each.number for each in facts] == list(range(1, len(facts) + 1))
    assert facts[0].time < facts[-1].time and facts[-1].peak == 109000
    assert Stacks("--alloc_space", cases(), *dumps()).total == 1000000


@on_kernel
def test_dumps_by_time_and_by_signal_while_the_program_is_idle(board):
    record(board, cases(), "idle", 0, "h.0010.heap", env={"HEAP_PROFILE_TIME_INTERVAL": 0.1})
    # On a slow board the first dumps come before main.
    assert heap.facts("h.0010.heap").time >= 1000000
    assert Text("h.0010.heap").total.live_bytes == 1001
    number = int(signal.SIGUSR2)
    record(
        board,
        cases(),
        "idle",
        number,
        "h.0001.heap",
        "h.0002.heap",
        env={"HEAPPROFILESIGNAL": number},
    )
    assert dumps() == ["h.0001.heap", "h.0002.heap"], "the earlier run's are deleted"


def test_an_earlier_runs_dumps_can_be_kept(board):
    Path("h.0007.heap").touch()
    record(board, cases(), "hold", 1, env={"HEAP_PROFILE_CLEANUP": "false"})
    assert dumps() == ["h.0001.heap", "h.0007.heap"]


@pytest.mark.parametrize("env", [{}, {"HEAPCHECK": "normal"}])
def test_the_five_functions(board, env):
    binary = cases(*heap.linked())
    result = board.run(binary, "functions", env=env)
    assert dumps() == ["first.0001.heap", "second.0002.heap"] and "(my reason)" in result.stderr
    assert Text("first.0001.heap").total == (1, 1001, 1, 1001)
    assert Text("second.0002.heap").total == (1, 500, 1, 500)


def test_the_text_of_get_heap_profile_is_a_dump(board):
    Path("text").write_bytes(board.run(cases(*heap.linked()), "functions", text=False).stdout)
    found = stacks(cases(*heap.linked()), "text")
    assert found.count("main", "functions", "by_malloc") == found.total == 1001
    assert "damaged" not in found.messages and heap.facts("text").peak == 1001


def test_while_off_it_has_no_thread_and_no_handler(board):
    plain = board.run(cases(), "census").stdout
    assert board.run(cases(), "census", env={"LD_PRELOAD": LIBRARY}).stdout == plain


@pytest.mark.parametrize("env", [{}, with_allocator("tcmalloc")])
def test_programs_that_it_starts_are_told_to_add_their_pid(board, env):
    lines = record(board, cases(), "census", env=env).stdout.splitlines()
    assert lines[2:] == ["HEAPPROFILE=h", "HEAPPROFILE_USE_PID=1"]


@pytest.mark.parametrize(
    "env, message",
    [
        ({"HEAPPROFILE": "missing/h"}, "cannot write missing/h.0001.heap: No such file"),
        ({"HEAP_PROFILE_INUSE_INTERVAL": "lots"}, "HEAP_PROFILE_INUSE_INTERVAL=lots is ignored"),
        ({"HEAPPROFILESIGNAL": 11}, "HEAPPROFILESIGNAL=11 is ignored"),
        ({"HEAPCHECK": "sure"}, "HEAPCHECK=sure is ignored"),
    ],
)
def test_a_problem_costs_one_line(board, env, message):
    result = record(
        board, cases(), "steps", env={"HEAP_PROFILE_ALLOCATION_INTERVAL": "100K", **env}
    )
    assert result.stderr.count("crossprof:") == 1 and message in result.stderr


def test_a_dump_that_does_not_fit_leaves_no_file():
    command = Emulator().command(
        cases(), "paths", 500, env={"HEAPPROFILE": "h", "LD_PRELOAD": LIBRARY}
    )
    result = run("prlimit", "--fsize=30000", *command)
    assert "File too large" in result.stderr and not list(Path().iterdir())


def test_at_the_cap_it_counts_what_it_drops(board):
    result = record(board, cases(), "hold", 30000, env={"HEAP_PROFILE_MAX_MEMORY": "256K"})
    facts, total = heap.facts(), Text().total
    assert result.stderr.count("tables are full") == 1 and facts.dropped_objects > 0
    assert total.objects + facts.dropped_objects == 30000
    assert total.bytes + facts.dropped_bytes == 30000 * 500


def test_its_memory_follows_the_live_blocks_and_not_the_length_of_the_run(board):
    def added(calls, blocks):
        sizes = [
            map(int, each.stdout.split()[::2])
            for each in (
                record(board, cases(), "footprint", calls, blocks),
                board.run(cases(), "footprint", calls, blocks),
            )
        ]
        return [ours - plain for ours, plain in zip(*sizes)]

    short, long, (full, emptied) = added(10, 0), added(10000, 0), added(10, 50000)
    assert long == short
    assert 12 * 50000 < full - short[0] < 40 * 50000 and emptied - short[0] < 65536


@on_kernel
def test_threads_lose_no_count(board):
    record(board, cases(), "threads", 3000)
    check_figures(cases(), (), {"allocate_on": (0, 0, 24000, 12000 * 124)})


def test_a_dump_at_every_allocation_of_four_threads(board):
    record(board, cases(), "threads", 10, env={"HEAP_PROFILE_ALLOCATION_INTERVAL": 1})
    counts = [Text(path).total.objects for path in dumps()]
    assert counts[:-1] == list(range(1, len(counts))) and len(counts) > 80


@pytest.mark.parametrize(
    "count", [pytest.param(60, marks=on_kernel), pytest.param(1000, marks=heavy)]
)
def test_forks_against_allocating_threads(board, count):
    result = record(board, cases(), "forks", count, timeout=280)
    children = dumps("h_*.0001.heap")
    assert len(children) + result.stderr.count("is not recorded") >= (count + 49) // 50
    assert stacks(cases(), children[0]).count("fork_one", "other_site") == 500
    assert "other_site" not in stacks(cases()).names


@heavy
def test_forks_with_a_dump_at_every_allocation(board):
    record(board, cases(), "forks", 30, env={"HEAP_PROFILE_ALLOCATION_INTERVAL": 1}, timeout=280)
    assert len({path.split(".")[0] for path in dumps("h_*")}) > 20


@on_kernel
def test_fork_hooks_that_allocate_and_wait_for_an_allocating_thread(board):
    record(board, cases(), "fork_hooks", timeout=30)
    assert stacks(cases(), value="alloc_objects").count("use_library") > 0


@pytest.mark.parametrize("count", [30, pytest.param(2000, marks=heavy)])
def test_starts_and_stops_against_allocating_threads(board, count):
    board.run(cases(), "restarts", count, env={"LD_PRELOAD": LIBRARY}, timeout=280)
    assert len(dumps()) == count // 10
    assert all(Text(path).total.live_bytes <= 400 for path in dumps())


def test_exit_from_a_handler_that_interrupts_the_agent(board):
    for _ in range(3):
        env = {"HEAPCHECK": "normal"}
        result = record(board, cases(), "exit_in_handler", env=env, check=False, timeout=30)
        assert result.returncode == 7
        assert re.search("No leaks found|leaks were not checked", result.stderr)
        assert Text().rows[0] == (1, 1001, 1, 1001)


@on_kernel
@pytest.mark.parametrize("how", ["preloaded", "static"])
def test_both_profilers_in_a_daemon(board, how):
    static = how == "static"
    binary = cases(*(["-static", *build.linked(), *heap.linked()] if static else []))
    preload = None if static else f"{LIBRARY}:{PRELOAD}"
    record(board, binary, "both", preload=preload, env={"CPUPROFILE": "cpu.prof"})
    assert Stacks(binary, "cpu.prof").count("both", "compute") > 20
    parent, child = stacks(binary), stacks(binary, dumps("h_*.0002.heap")[0])
    assert (parent.count("by_malloc"), parent.count("other_site")) == (1001, 0)
    assert (child.count("by_malloc"), child.count("other_site")) == (1001, 500)


def test_the_heap_agents_thread_is_not_taken_for_the_programs(board):
    """It blocks every signal, and with this many dumps it has work to do."""
    env = {"CPUPROFILE": "cpu.prof", "HEAP_PROFILE_ALLOCATION_INTERVAL": "4K"}
    record(board, cases(), "steps", preload=f"{LIBRARY}:{PRELOAD}", env=env)
    assert len(dumps()) > 100 and "block signal" not in crossprof(cases(), "cpu.prof").stderr


def test_the_host_finds_the_heap_agent_that_a_cpu_sample_was_in(board):
    copy = Path(shutil.copy(LIBRARY, ".")).resolve()
    env = {"CPUPROFILE": "cpu.prof", "CPUPROFILE_FREQUENCY": 250}
    record(board, cases(), "pairs", 40000, preload=f"{copy}:{PRELOAD}", env=env)
    copy.unlink()
    assert (
        Stacks("--noinlines", cases(), "cpu.prof").count("pairs_at", "entry_hook", "hooks_call")
        > 10
    )


def test_the_library_asks_little_of_the_board():
    listing = run("readelf", "-dVW", "--dyn-syms", LIBRARY).stdout
    assert sorted(re.findall(r"NEEDED.*\[(.*)\]", listing)) == ["libc.so.6", "libdl.so.2"]
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 17
    assert LIBRARY.stat().st_size <= 64 * 1024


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


def test_a_dump_whose_journal_is_cut_or_damaged_falls_back_to_its_rows(board):
    record(board, cases(), "steps")
    data = Path("h.0001.heap").read_bytes()
    Path("cut").write_bytes(data[:-20])
    Path("damaged").write_bytes(data[:-30] + b"junk" + data[-26:])
    for path in ("cut", "damaged"):
        found = stacks(cases(), path, sanitized=True)
        assert found.total == 100000 and "cut short or damaged" in found.messages


@pytest.mark.parametrize("name, value", [("heap", "--alloc_space"), ("leaks", "--inuse_space")])
def test_the_frozen_dumps_of_version_1(name, value):
    library = f"--add_lib={DATA / 'version-1-libleaks.so'}"
    result = crossprof("--collapsed", value, library, DATA / f"version-1-{name}.heap")
    assert result.stdout == (DATA / f"version-1-{name}.collapsed").read_text()
    assert "main;leaky;lose_plain 100000\n" in result.stdout
