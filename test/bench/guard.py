"""What HEAP_GUARD finds beside memcheck, and what it costs."""
import re
import statistics
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from support import build, heap_guard
from support.board import Desktop, Emulator, VirtualBoard
from support.heap_guard import ERRORS, crash_files, guarded
from support.paths import ROOT, TRIPLET, run

from .common import row
from .heap import DEBIAN, OURS, added_per_pair
from .stacks import PROGRAMS, WORK

PRODUCTION = {**OURS, "HEAP_GUARD": 5000}
TOOLS = PROGRAMS / "usr/bin"
# The second task of jq does little but allocate.
TASKS = {
    "jq": ("jq", "-nRr", DEBIAN["jq"][1]),
    "jq, making objects": ("jq", "-nRr", "[range(10000) | {a: [.]} | tojson | fromjson] | length"),
    "sqlite3": ("sqlite3", *DEBIAN["sqlite3"]),
}
REAL = {
    **{name: (TOOLS / name, *arguments) for name, arguments in DEBIAN.items()},
    "gawk": (TOOLS / "gawk", "{ for (i = 1; i <= NF; i++) n[$i]++ } END { print length(n) }", "in"),
    "bc": (TOOLS / "bc", "-l", "pi.bc"),
    "xz": (TOOLS / "xz", "-T2", "--block-size=20000", "-1c", "in"),
    "zstd": (TOOLS / "zstd", "-T2", "-9c", "in"),
    "busybox": (ROOT / "bin/busybox", "sort", "in"),
}
MORE_ERRORS = [
    "read_live 13 13",
    "read_live 64 -1",
    "write_kept 13 14",
    "free_local 0 0",
    "free_global 0 0",
    "measure_freed 12345 0",
    "fill_live 64 4000",
    "write_dropped_by_thread 8 0",
    "write_after_hoard 16 0 100000",
    "write_after_churn 16 0 50000 5000",
    "write_with_handler 8 0",
]
CXX_ERRORS = ["read_deleted", "write_past_array", "read_stale_element", "delete_twice"]


def resident(board, command, env):
    """The resident KiB while the task's result is in memory: all, and without the file pages of
    the program and its libraries, which were in the page cache anyway."""
    name, *arguments = command
    if name == "jq":
        arguments[-1:] = [
            f"({arguments[-1].removesuffix('| length')}) as $all | inputs",
            "/proc/self/smaps",
        ]
    else:
        arguments.append(".shell cat /proc/$PPID/smaps")
    folders = (PROGRAMS / "usr/lib" / TRIPLET, PROGRAMS / "lib" / TRIPLET)
    env = {"LD_LIBRARY_PATH": ":".join(map(str, folders)), **env}
    text = board.run(TOOLS / name, *arguments, env=env).stdout
    sizes = Counter()
    for line in text.splitlines():
        if re.match(r"\w+-\w+ ", line):
            is_ours = bool(re.search(r"libheapprofiler|libdl", line))
        elif line.startswith(("Rss:", "Anonymous:")):
            sizes[line[0], is_ours] += int(line.split()[1])
    return sizes["R", False] + sizes["R", True], sizes["A", False] + sizes["R", True]


def cost(runs=10):
    """HEAP_GUARD=5000. The memory is a mean, since libc's resident pages vary from run to run"""
    plugin = build.program("count_instructions.c", "-shared", "-fPIC", cc=("cc",))
    counter = Emulator(PROGRAMS, ("qemu-arm", "-plugin", plugin))
    row("", "instructions", "resident KiB", "own KiB")
    with VirtualBoard(Path.cwd()) as board:
        for label, command in TASKS.items():
            counts, sizes = [], []
            for env in ({}, PRODUCTION):
                text = counter.run(TOOLS / command[0], *command[1:], env=env, timeout=600).stderr
                counts.append(int(re.search(r"instructions (\d+)", text)[1]))
                each = [resident(board, command, env) for _ in range(runs)]
                sizes.append([statistics.mean(column) for column in zip(*each)])
            added = (f"{on - off:+.0f}" for off, on in zip(*sizes))
            row(label, f"{counts[1] / counts[0] - 1:+.2%}", *added)
    row("instructions a malloc and free", added_per_pair({}, PRODUCTION, pairs=1000000))


def own_lines(frames, source):
    return [line for file, line in frames if file and Path(file).name == source]


def memchecks_lines(binary, source, words):
    """The program's lines in the access, the allocation and the free of the first error."""
    run("valgrind", "--xml=yes", "--xml-file=memcheck.xml", binary, *words, check=False)
    error = ElementTree.parse("memcheck.xml").find("error")
    access, *others = (
        own_lines([(at.findtext("file"), int(at.findtext("line", 0))) for at in stack], source)
        for stack in error.findall("stack")
    )
    return [access, *others[::-1]]


def our_lines(binary, source, words, side):
    library = build.X86_AGENT / "board/libheapprofiler.so"
    guarded(Desktop(), binary, *words, preload=library, env={"HEAP_GUARD_SIDE": side})
    if not crash_files():
        return None
    return [
        own_lines([(frame["file"], frame["line"]) for frame in frames], source)
        for frames in heap_guard.finding(binary, "/").stacks
        if frames
    ]


def verdict(ours, truth):
    if ours is None:
        return "missed"
    return "same" if ours == truth else "found later" if ours[1:] == truth[1:] else "DIFFERENT"


def seeded():
    """the lines of all stacks at HEAP_GUARD=1 against memcheck's, on x86-64, by HEAP_GUARD_SIDE"""
    row("", "end", "start")
    for source, cc, commands in (
        ("invalid.c", build.X86_GCC, [*ERRORS, *MORE_ERRORS]),
        ("invalid_new.cc", build.X86_GXX, CXX_ERRORS),
    ):
        binary = build.program(source, "-fno-builtin", "-w", cc=cc)
        for words in map(str.split, commands):
            truth = memchecks_lines(binary, source, words)
            found = (our_lines(binary, source, words, side) for side in ("end", "start"))
            row(" ".join(words), *(verdict(each, truth) for each in found))


def real_programs():
    """Debian's armhf programs at HEAP_GUARD=1, which must print the same and report nothing"""
    row("", "end", "start")
    Path("in").write_text((WORK / "python.py").read_text() * 100)
    Path("pi.bc").write_text("scale = 200\n4 * a(1)\nquit\n")
    env = {"PYTHONHOME": PROGRAMS / "usr"}
    for name, command in REAL.items():
        board = Emulator(ROOT if name == "busybox" else PROGRAMS)
        options = {"text": False, "timeout": 1200}
        plain, cells = board.run(*command, env=env, **options).stdout, []
        for side in ("end", "start"):
            result = guarded(board, *command, env={**env, "HEAP_GUARD_SIDE": side}, **options)
            same = (result.returncode, result.stdout) == (0, plain)
            cells.append("REPORT" if crash_files() else "same" if same else "DIFFERENT")
        row(name, *cells)
