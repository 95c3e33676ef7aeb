"""Whole stacks in cores, beside gdb."""
import random
import shutil
from collections import Counter
from pathlib import Path

from support import cores
from support.board import VirtualBoard
from support.paths import CACHE, TOP

from .common import row

COUNT = 200
DEBUG = CACHE / "programs-debug"
PERL = (
    'my %h; while (1) { $h{$_ % 5000} = join ",", sort map { $_ * 7 % 31 } 1 .. 40 for 1 .. 999;'
    " s/(\\d+),/$1;/g for values %h; %h = () }"
)
# Debian has debug files for these, which gdb needs to tell the truth.
SCRIPTS = {"python3.11": "python.py", "lua5.4": "lua.lua", "perl": "perl.pl"}


def kill_at_random(board, root, name, chance):
    """The clock starts once the program has replaced chroot."""
    script = (
        'ulimit -c unlimited; chroot "$@" & '
        f'until [ "$(cat /proc/$!/comm)" = {name} ]; do :; done; '
        f"usleep {chance.randrange(2_000_000)}; kill -ABRT $!; wait; "
        'dd if="$1/ram/core" of=app.core bs=256k; rm "$1/ram/core"'
    )
    board.run("sh", "-c", script, "sh", root, f"/usr/bin/{name}", f"/scripts/{SCRIPTS[name]}")
    return Path("app.core")


def compare(root, name, core):
    program = root / "usr/bin" / name
    ((pcs, is_whole),) = cores.our_stacks("--sysroot", root, core).values()
    (bare,) = cores.gdb_stacks(program, core, root).values()
    (full,) = cores.gdb_stacks(program, core, root, DEBUG).values()
    truth = [pc for pc, _ in full]
    # Until the loader has listed itself, gdb finds no file for it, and can only guess.
    if full[0][1] is None and len(full) <= 2:
        return Counter(cores=1, ours=is_whole, no_truth=1)
    differing = sum(ours != theirs for ours, theirs in zip(pcs, truth))
    if differing or not is_whole:
        print(f"  {name}: ours {[hex(pc) for pc in pcs]}\n  gdb's {full}")
    return Counter(
        cores=1,
        ours=is_whole,
        bare=[pc for pc, _ in bare][: len(pcs)] == pcs and is_whole,
        full=truth[: len(pcs)] == pcs and is_whole,
        compared=min(len(pcs), len(truth)),
        differing=differing,
    )


def print_row(label, counts):
    shares = (f"{100 * counts[key] / counts['cores']:.1f}%" for key in ("ours", "bare", "full"))
    frames = f"{counts['differing']}/{counts['compared']}"
    row(f"{label} ({counts['cores']} cores)", *shares, frames, counts["no_truth"])


def whole_stacks():
    """stripped armhf programs, killed at random moments on the real kernel. Target: 99%, and no
    frame that differs from gdb's with debug files"""
    root = Path("root").resolve()
    shutil.copytree(CACHE / "programs", root, symlinks=True)
    shutil.copytree(TOP / "test/bench/work", root / "scripts")
    (root / "scripts/perl.pl").write_text(PERL)
    chance, names = random.Random(16), list(SCRIPTS)
    counts = {name: Counter() for name in names}
    with VirtualBoard(Path.cwd(), cores=1) as board:
        # The kernel writes a core page by page, which is slow in a shared folder.
        (root / "ram").mkdir()
        board.run("mount", "-t", "tmpfs", "none", root / "ram")
        board.run("sh", "-c", "echo /ram/core >/proc/sys/kernel/core_pattern")
        for name in (names[number % len(names)] for number in range(COUNT)):
            counts[name].update(compare(root, name, kill_at_random(board, root, name, chance)))
    row("", "crossprof", "gdb", "and debug files", "frames differ", "gdb has no file")
    for name in names:
        print_row(name, counts[name])
    print_row("all", sum(counts.values(), Counter()))
