"""Deadlocks in cores."""
import json
import re
from pathlib import Path

import pytest

from support import build, cores, knots
from support.board import Emulator
from support.paths import DEBUG, ROOT, run
from support.report import crossprof

# For each thread that is inside pthread_mutex_lock, the mutex and its owner.
GDB_OWNERS = """
import json
owners = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frame = gdb.newest_frame()
    while frame is not None and frame.name() != "run":
        frame = frame.older()
    if frame is not None:
        count = int(gdb.parse_and_eval("count"))
        strands = (gdb.parse_and_eval(f"strands[{i}]") for i in range(count))
        wanted = next(each for each in strands if each["tid"] == thread.ptid[1])["wanted"]
        if wanted:
            owners[thread.ptid[1]] = int(wanted), int(wanted["__data"]["__owner"])
print("OWNERS", json.dumps(owners))
"""


def core_of(board, binary, scenarios=knots.SCENARIOS):
    core = cores.core_of(board, binary, "abort", *scenarios.split(), before="exec >ids; ")
    return core, knots.names_in("ids")


def check_against_gdb(found, binary, core, root):
    Path("owners.py").write_text(GDB_OWNERS)
    settings = f"sysroot {root}", "auto-load off", f"debug-file-directory {DEBUG}/usr/lib/debug"
    options = [word for setting in settings for word in ("-iex", f"set {setting}")]
    text = run("gdb-multiarch", "-nx", "-batch", *options, "-x", "owners.py", binary, core).stdout
    truth = json.loads(text.split("OWNERS")[1])
    ours = {
        str(thread["tid"]): [int(thread["lock"]["address"], 16), thread["lock"]["holder"]]
        for thread in found["backtraces"][0]["threads"]
        if thread["lock"] and thread["lock"]["kind"] == "mutex"
    }
    assert len(ours) == 16 and ours.items() <= truth.items()


@pytest.mark.on_kernel
@pytest.mark.on_desktop
def test_every_kind_of_knot(board):
    binary = build.program("knots.c")
    core, names = core_of(board, binary)
    found = knots.report("--sysroot", board.root, binary, core)
    knots.check(found, names)
    if not isinstance(board, Emulator):
        check_against_gdb(found, binary, core, board.root)

    text = crossprof("--sysroot", board.root, binary, core).stdout
    tids = {name: tid for tid, name in names.items()}
    left = f"Thread {tids['left']} waits for the mutex berry, held by thread {tids['right']}:"
    assert re.search(rf"2 threads wait for each other\n\n{left}\n(  #.*\n)+  #.* in take at", text)
    assert text.index("== Deadlock") < text.index("(crashed)")
    assert f"  It waits for the rwlock table, held by thread {tids['scribe']}.\n" in text
    table = crossprof("--locks", "--sysroot", board.root, binary, core).stdout
    assert re.search(r"\n +2 +[\d.]+%  apple \(mutex in knots\)\n", table)
    assert f"take waits for plain while thread {tids['owner']} is in rest." in table


def test_musl():
    binary = build.program("knots.c", cc=(build.musl() / "gcc",))
    core, names = core_of(Emulator(build.musl()), binary)
    arguments = "--sysroot", build.musl(), binary, core
    # Under qemu, musl has no robust mutex, which is the only sort that it lets a thread relock.
    knots.check(knots.report(*arguments), names, is_musl=True, lacks="selfish")
    text = crossprof(*arguments).stdout
    assert "the mutex plain, whose holder is unknown, since musl's default mutex does not" in text
    assert "PTHREAD_MUTEX_ERRORCHECK" in text


def test_a_static_program_with_no_symbols():
    binary = build.stripped(build.program("knots.c", "-static"), "bare/knots")
    core, names = core_of(Emulator(), binary)
    found = knots.report("--sysroot", ROOT, binary, core)
    knots.check(found, names, has_symbols=False, lacks="late")
    assert re.fullmatch(r"knots\+0x\w+", knots.holders(found, names)["left"][0])


@pytest.mark.heavy
def test_a_core_from_gdb_of_x86_64():
    binary = build.program("knots.c", cc=build.X86_GCC)
    core = cores.by_gdb("sh", "-c", f"exec {binary} abort {knots.SCENARIOS} >ids")
    found = knots.report(binary, core)
    knots.check(found, knots.names_in("ids"))
    check_against_gdb(found, binary, core, "/")
