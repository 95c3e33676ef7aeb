"""Makes cores, takes them apart, and asks gdb about them."""
import json
import os
import struct
from collections import namedtuple
from pathlib import Path

from .board import Desktop, Emulator
from .paths import run
from .report import tool

PT_LOAD, PT_NOTE = 1, 4
Segment = namedtuple("Segment", "kind flags offset vaddr size extent")

# gdb lists a frame for each inlined call and tail call too. Only the real ones are compared.
GDB_SCRIPT = """
import json
stacks = {}
for thread in gdb.selected_inferior().threads():
    thread.switch()
    frames, frame = [], gdb.newest_frame()
    try:
        while frame is not None and len(frames) < 2000:
            if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
                frames.append((frame.pc(), frame.name()))
            frame = frame.older()
    except gdb.error:
        pass
    stacks[thread.ptid[1]] = frames
print("STACKS", json.dumps(stacks))
"""


def limited(limit, *command, before=""):
    """Small stacks make small cores. `limit` is in blocks of 512 bytes."""
    return ("sh", "-c", f'ulimit -c {limit}; ulimit -s 1024; {before}exec "$@"', "sh", *command)


def by_qemu(board, command, limit, before=""):
    os.mkdir("core")  # Otherwise this machine's kernel would dump qemu itself there.
    run(*limited(limit, *board.command(*command), before=before), check=False)
    os.rmdir("core")
    return next(Path().glob("qemu_*.core"))


def by_gdb(*command, passed=()):
    """Runs an x86-64 program until a signal that is not in `passed`."""
    steps = [f"handle {name} nostop pass" for name in ("SIGUSR1", *passed)] + ["run", "gcore core"]
    options = [word for step in steps for word in ("-ex", step)]
    run(*limited(0, "gdb", "-nx", "-batch", "-readnever", *options, "--args", *command))
    return Path("core")


def this_kernel_writes_cores():
    """Its settings are not ours to change, and many machines hand their cores to some service."""
    is_plain = Path("/proc/sys/kernel/core_pattern").read_text() == "core\n"
    return is_plain and run("sh", "-c", "ulimit -H -c").stdout == "unlimited\n"


def core_of(board, *command, to="app.core", limit="unlimited", before="", passed=()):
    """Runs a program that crashes. `passed` are the signals that it handles first."""
    if isinstance(board, Emulator):
        return by_qemu(board, command, limit, before).rename(to)
    if not isinstance(board, Desktop):
        board.run(*limited(limit, *command, before=before), check=False)
    elif this_kernel_writes_cores():
        run(*limited(limit, *command, before=before), check=False)
    else:
        by_gdb(*command, passed=passed)
    return next(Path().glob("core*")).rename(to)


def segments(data):
    is_wide = data[4] == 2
    (start,) = struct.unpack_from("<Q" if is_wide else "<I", data, 32 if is_wide else 28)
    size, count = struct.unpack_from("<HH", data, 54 if is_wide else 42)
    for at in range(start, start + size * count, size):
        if is_wide:
            kind, flags, offset, vaddr, _, length, extent = struct.unpack_from("<IIQQQQQ", data, at)
        else:
            kind, offset, vaddr, _, length, extent, flags = struct.unpack_from("<7I", data, at)
        yield Segment(kind, flags, offset, vaddr, length, extent)


def gdb_stacks(program, core, root, debug=None):
    """{tid: [(pc, name)]}, innermost first."""
    Path("stacks.py").write_text(GDB_SCRIPT)
    settings = [f"sysroot {root}", "backtrace past-main on", "auto-load off"]
    settings += [f"debug-file-directory {debug or 'none'}/usr/lib/debug"]
    options = [word for setting in settings for word in ("-iex", f"set {setting}")]
    text = run("gdb-multiarch", "-nx", "-batch", *options, "-x", "stacks.py", program, core).stdout
    return {int(tid): frames for tid, frames in json.loads(text.split("STACKS")[1]).items()}


def our_stacks(*arguments):
    """{tid: (pcs, is_whole)}, with the frames that gdb_stacks has."""
    (found,) = json.loads(run(tool("crossprof"), "--json", "--stacks", *arguments).stdout)[
        "backtraces"
    ]
    return {
        thread["tid"]: (
            [
                int(frame["address"], 16)
                for frame in thread["frames"]
                if "address" in frame and not frame["inlined"] and not frame["tail_call"]
            ],
            thread["whole"],
        )
        for thread in found["threads"]
    }


def shrunk(data, most=4096, stack=8192):
    """The same core, with only the start of each mapping, and the top of each large one."""
    is_wide = data[4] == 2
    listed = list(segments(data))
    start, size = (64, 56) if is_wide else (52, 32)
    headers, body = b"", b""
    for each in listed:
        skipped = each.size - stack if each.kind == PT_LOAD and each.size >= 1 << 17 else 0
        kept = data[each.offset + skipped : each.offset + each.size]
        kept = kept if each.kind == PT_NOTE or skipped else kept[:most]
        kept = kept if kept.strip(b"\0") else b""
        place = (start + size * len(listed) + len(body), each.vaddr + skipped, 0, len(kept))
        extent = each.extent - skipped
        if is_wide:
            headers += struct.pack("<IIQQQQQQ", each.kind, each.flags, *place, extent, 1)
        else:
            headers += struct.pack("<8I", each.kind, *place, extent, each.flags, 1)
        body += kept
    return data[:start] + headers + body
