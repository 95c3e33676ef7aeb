"""The heap dumps of jemalloc, the variants of gperftools', and what is not supported."""
import math
import re
import struct
from pathlib import Path

import pytest

from support import build, formats, named
from support.paths import DATA, run
from support.report import Stacks, crossprof

from .test_heap_reports import BIAS, Dumps

PPROF_DATA = Path("/usr/share/gocode/src/github.com/google/pprof/profile/testdata")


@pytest.fixture(scope="module")
def dumps():
    return Dumps()


def record_with_jemalloc(*flags, conf=""):
    binary = build.program("jemalloc.c", *flags, cc=build.X86_GCC)
    run(binary, env={"MALLOC_CONF": f"prof:true,lg_prof_sample:12{conf}"})
    return binary, sorted(Path().glob("jeprof.*.heap"), key=lambda p: int(p.name.split(".")[2]))


def test_real_dumps_equal_jeprofs():
    binary, files = record_with_jemalloc("-ljemalloc", conf=",prof_accum:true")

    def ours(*arguments):
        return Stacks(binary, *arguments, root=None)

    for flag, true in (("--inuse_space", 12 * 500 * 1024), ("--alloc_objects", 12 * 1000)):
        text = run("jeprof", "--text", "--show_bytes", flag, binary, files[-1]).stdout
        theirs = int(re.search(r"^ *(\d+) .* keep$", text, re.M)[1])
        assert abs(ours(flag, files[-1]).count("main", "keep") - theirs) <= 2
        assert 0.8 * true < theirs < 1.2 * true
    last = ours(files[-1])
    assert len(files) == 12 and ours(".").stacks == last.stacks
    assert ours("--thread=^helper$", files[-1]).leaves["help"] == last.leaves["help"] > 1 << 20
    growth = crossprof("--growth", "--show_bytes", binary, *reversed(files)).stdout
    assert re.search(r"steady +11/11 .* keep ", growth)


def test_a_jemalloc_in_the_program_is_hidden():
    binary, files = record_with_jemalloc("-l:libjemalloc_pic.a", "-lm", "-lstdc++")
    stacks = Stacks(binary, files[-1], root=None)
    assert stacks.leaves["keep"] == stacks.count("main", "keep") > 1 << 20
    assert "prof_accum:true" in crossprof("--alloc_space", binary, files[-1]).stderr


def jemalloc_dump(dumps, rate=1):
    heavy, light = (" ".join(map(hex, dumps.stack(leaf))) for leaf in ("heavy", "light"))
    return (
        f"heap_v2/{rate}\n  t*: 6: 5320 [0: 0]\n  t0: 3: 300 [0: 0]\n  t7: 3: 5020 [0: 0] a b\n"
        f"@ {heavy}\n  t*: 4: 5300 [0: 0]\n  t0: 3: 300 [0: 0]\n  t7: 1: 5000 [0: 0]\n"
        f"@ {light}\n  t*: 2: 20 [0: 0]\n  t7: 2: 20 [0: 0]\n\nMAPPED_LIBRARIES:\n{dumps.maps}"
    )


def test_jemallocs_threads_share_the_estimate_of_their_stack(dumps):
    Path("app.412.0.f.heap").write_text(jemalloc_dump(dumps))
    result = crossprof("--threads", "--show_bytes", dumps.binary, "app.412.0.f.heap")
    assert re.findall(r"(\d+) +\S+% +412 +(.*)", result.stdout) == [
        ("5020", "7 a b"),
        ("300", "0 t0"),
    ]
    assert "estimates" not in result.stderr and "no threads" not in result.stderr
    Path("h").write_text(jemalloc_dump(dumps, 1024))
    assert dumps.leaves("h")["heavy"] == int(5300 / (1 - math.exp(-5300 / 4 / 1024)))


def test_gperftools_is_not_blamed_for_jemallocs_short_stacks(dumps):
    text = re.sub(r"(?m)^(@ \S+) .*", r"\1", jemalloc_dump(dumps, 1024))
    Path("h").write_text(text)
    messages = crossprof(dumps.binary, "h").stderr
    assert "the allocator's own unwinder stopped" in messages and "gperftools" not in messages


def test_damage_never_gives_a_stack_anothers_figures(dumps):
    lines = jemalloc_dump(dumps).splitlines(True)
    for number, left in (
        (9, {"heavy": 5300}),
        (7, {"heavy": 5300, "light": 20}),
        (6, {"light": 20}),
    ):
        Path("h").write_text("".join([*lines[: number - 1], "?\n", *lines[number:]]))
        stacks = Stacks(dumps.binary, "h")
        assert stacks.leaves == left and f"first on line {number}" in stacks.messages


def test_jemallocs_processes_add_up_and_its_dumps_do_not(dumps):
    names = ["j.41.9.i3.heap", "j.41.10.m0.heap", "j.41.2.u7.heap", "j.42.0.f.heap"]
    for at, name in enumerate(names):
        Path(name).write_text(jemalloc_dump(dumps).replace("2: 20", f"2: {10**at}"))
    assert dumps.leaves(*names)["light"] == 1010


@pytest.mark.parametrize("name", ["cppbench.heap", "cppbench.growth", "gobench.heap"])
def test_pprofs_own_dumps_have_its_totals(name):
    theirs = run(build.go_pprof(), "-top", "-unit=B", "-symbolize=none", PPROF_DATA / name).stdout
    stacks = Stacks(PPROF_DATA / name, root=None)
    assert abs(stacks.total - int(re.search(r"of (\d+)B total", theirs)[1])) <= 2
    assert "damaged" not in stacks.messages
    assert name == "gobench.heap" or re.search(
        r"cppbench_server_main\S*: not found", stacks.messages
    )


@pytest.mark.parametrize(
    "kind", ["heap/2048", "heap", "", "heap_v2", "heapz_v2/4096", "growth", "fragmentationz"]
)
def test_each_header_is_scaled_as_perl_pprof_does(dumps, kind):
    dumps.write("h", kind, heavy=(4, 2000, 4, 2000))
    Path("h").write_text(Path("h").read_text().replace("] @ \n", "]\n"))
    theirs = run("google-pprof", "--text", "--show_bytes", dumps.binary, "h").stdout
    stacks = Stacks(dumps.binary, "h")
    assert abs(stacks.leaves["heavy"] - int(theirs.split()[1])) <= 1
    assert ("not what is in use" in stacks.messages) == kind.startswith(("growth", "frag"))


MAPS = [
    "  {start:08x}-{end:08x}: /opt/shares",
    "  {start:08x}-{end:08x}: /opt/my shares (deleted)",
    "{start:#x}-{end:#x} /opt/shares      (@0)   {id}",
    "{start:#x} {end:#x} r-xp shares {id}",
    "{start:08x}-{end:08x} --xp 00000000 fc:00 790190      /opt/shares  ",
    "W1220 15:07:15.201776    8272 logger.cc:12033]   {start:#x}-{end:#x}: /opt/shares (@0)",
    "build={folder}\n  {start:08x}-{end:08x}: $build/shares",
    " tree = {folder}\ndate: today\n2026-12-26 12 00\n"
    "{start:08x}-{end:08x} r-xp 0 0:0 1 /$tree/shares",
    "{start:08x}-{middle:08x}: /opt/shares\n{middle:08x}-{end:08x}: /opt/shares",
    "{start:08x}-{middle:08x} r-xp 0 00:0c 9 /anon_hugepage (deleted)\n"
    "{middle:08x}-{end:08x} r-xp 800 b3:02 77 /opt/shares",
]


@pytest.mark.parametrize("form", MAPS)
def test_each_form_of_the_memory_map(dumps, form):
    """A path on the host needs no PROGRAM, so a variable must have been replaced."""
    start, end, _ = formats.code_mapping(dumps.binary, BIAS)
    facts = {"id": build.build_id(dumps.binary), "folder": dumps.binary.parent}
    maps = form.format(start=start, middle=start + 0x800, end=end, **facts)
    text = Path(dumps.write("h", heavy=(2, 300, 5, 700))).read_text()
    Path("h").write_text(f"{text.split('MAPPED')[0]}--- Memory map: ---\n{maps}\n")
    stacks = Stacks(*([] if "$" in form else [dumps.binary]), "h")
    assert stacks.stacks == {("main", "pipeline", "stage", "heavy"): 300}
    assert "cut short" not in stacks.messages and "missing" not in stacks.messages


def test_a_build_id_in_the_memory_map_refuses_another_build(dumps):
    start, end, _ = formats.code_mapping(dumps.binary, BIAS)
    named.heap_dump(
        "h", [(1, 8, 1, 8, dumps.stack("heavy"))], f"{start:x}-{end:x} /a {'ab' * 20}\n"
    )
    stacks = Stacks(dumps.binary, "h")
    assert "heavy" not in stacks.names and "its build id is" in stacks.messages


def test_with_no_map_only_a_fixed_program_is_named(dumps):
    fixed = Dumps("-no-pie")
    for each, name in ((fixed, "fixed"), (dumps, "movable")):
        named.heap_dump(name, [(1, 8, 1, 8, [pc - BIAS for pc in each.stack("heavy")])])
    stacks = Stacks(fixed.binary, "fixed")
    assert stacks.leaves == {"heavy": 8} and "only the program can be named" in stacks.messages
    assert "heavy" not in Stacks(dumps.binary, "movable").names
    assert "heavy" not in Stacks(build.program("shares.c", "-no-pie"), "fixed").names


def test_counts_that_wrapped(dumps):
    dumps.write(
        "h",
        heavy=(7, 700, 2**31 + 5 - 2**32, 2**40),
        medium=(-(2**31), 2**35, -1, 2**36),
        light=(-1, 524288, 1, 1048576),
    )
    assert dumps.leaves("--alloc_objects", "h") == {
        "heavy": 2**31 + 5,
        "medium": 2**32 - 1,
        "light": 1,
    }
    assert dumps.leaves("--inuse_objects", "h") == {"heavy": 7, "medium": 2**31}
    stacks = Stacks(dumps.binary, "h")
    assert stacks.total == 700 + 2**35 + 524288 and "2 rows had wrapped" in stacks.messages


def saved_forms(text):
    prompt = "\x1b[?2004h\x1b[1;32mroot@board\x1b[0m:~# "
    yield f"Welcome\n{prompt}cat heap_v2/a.heap\n\x1b[?2004l\r{text}{prompt}".replace("\n", "\r\n")
    yield text.replace("\n", " \t \n")
    yield text.replace("\n", "\r")
    yield "".join(
        f"Dec 26 19:27:20 board app[412]: {line}\n" for line in text.strip().split("\n") if line
    )
    yield "".join(
        f"I1226 19:27:20.1 412 a.cc:7] {line}\n" for line in text.strip().split("\n") if line
    )


@pytest.mark.parametrize("dialect", ["gperftools", "jemalloc"])
def test_a_dump_that_came_through_a_console(dumps, dialect):
    text = Path(dumps.write("h", heavy=(4, 5300, 5, 7000), light=(2, 20, 2, 20))).read_text()
    text = text if dialect == "gperftools" else jemalloc_dump(dumps)
    for at, saved in enumerate(saved_forms(text)):
        Path(f"{at}").write_bytes(saved.encode())
    stacks = Stacks(dumps.binary, *range(5))
    assert (
        stacks.leaves == {"heavy": 5 * 5300, "light": 5 * 20} and "damaged" not in stacks.messages
    )
    Path("wide").write_text(text, "utf-16-be")
    Path("wide").write_bytes(b"\xfe\xff" + Path("wide").read_bytes())
    assert "wide: this is text in UTF-16" in crossprof("wide", status=1).stderr


@pytest.mark.parametrize("line_end", [b"\n", b"  \n", b" \t\r\n"])
def test_our_own_dump_through_a_console(line_end):
    data = b"# cat h\n" + (DATA / "version-2-heap.heap").read_bytes() + b"# "
    Path("h").write_bytes(data.replace(b"\n", line_end))
    library = f"--add_lib={DATA / 'version-1-libleaks.so'}"
    result = crossprof("--collapsed", "--alloc_space", library, "h")
    assert result.stdout == (DATA / "version-2-heap.collapsed").read_text()
    assert "damaged" not in result.stderr


def test_several_dumps_in_one_capture(dumps):
    texts = [Path(dumps.write("h", heavy=(1, size, 1, size))).read_text() for size in (10, 30, 70)]
    Path("h").write_text("".join(f"# cat next\n{text}" for text in texts))
    assert dumps.leaves("h") == {"heavy": 70}
    assert "from 10 B to 70 B, over 3 dumps" in crossprof("--growth", dumps.binary, "h").stdout
    Path("h").write_text("heap_v2/1\n" * 1002)
    assert "more than 1000 dumps" in crossprof("h").stderr


def test_lines_that_a_server_puts_first(dumps):
    Path("h").write_text(
        "%warn\n%warn Sampling is\n%warn off.\nheap profile: 0: 0 [0: 0] @ heap_v2/0\n"
    )
    assert "h: the file says: Sampling is off." in crossprof("h").stderr
    words = struct.pack("<12I", 0, 4, 2, 10000, 9, 9, 5, 1, 0x1000, 0, 1, 0)
    Path("p").write_bytes(b"--- profile\n" + words)
    assert Stacks("p").total == 5


def test_a_suppression_may_have_a_comment(dumps):
    dumps.write("h", heavy=(1, 1, 1, 1), medium=(1, 2, 1, 2), light=(1, 4, 1, 4))
    Path("known").write_text("leak:^heavy$ # the cache\nleak:light\t#why\nleak:medium#1\n")
    assert dumps.leaves("--suppressions=known", "h") == {"medium": 2}


def test_a_count_is_never_taken_for_a_size():
    named.write("p", [(["main"], (5,))], [("Misses", "count")])
    result = crossprof("p")
    assert result.stdout.startswith("Total: 5 Misses\n") and "megabyte" not in result.stderr


@pytest.mark.parametrize(
    "name, what",
    [
        ("cppbench.thread", "a thread profile"),
        ("go.godoc.thread", "a thread profile in Go's text format"),
        ("cppbench.contention", "a contention profile"),
        ("java.contention", "a Java profile"),
        ("java.heap", "a Java profile"),
        ("java.cpu", "a Java CPU profile"),
    ],
)
def test_pprofs_other_profiles_are_refused_by_name(name, what):
    assert (
        f"this is {what}, which is not supported" in crossprof(PPROF_DATA / name, status=1).stderr
    )
