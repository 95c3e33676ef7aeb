"""How long it takes to find the modules."""
import shutil
import time
from pathlib import Path

from support import formats
from support.paths import ROOT, TRIPLET, run
from support.report import tool

from .common import row

LIBRARIES = ("libc.so.6", "libm.so.6", "libgcc_s.so.1", "ld-linux-armhf.so.3")


def seconds(*arguments):
    def once():
        start = time.perf_counter()
        assert "not found" not in run(tool("crossprof-sysroot"), "check", *arguments).stdout
        return time.perf_counter() - start

    return min(once() for _ in range(5))


def large_root():
    """seconds that a root of 100,000 files adds, on the host, best of five"""
    journal = formats.Journal()
    for number, name in enumerate(LIBRARIES, 1):
        journal.module(ROOT / "lib" / TRIPLET / name, number << 24, f"/lib/{TRIPLET}/{name}")
        journal.sample((number << 24) + 0x4000)
    journal.write("cpu.prof")
    for number in range(100000):
        folder = Path(f"large/usr/share/{number // 5000}/{number // 50}")
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"file{number}").touch()

    def place(folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        return [shutil.copy(ROOT / "lib" / TRIPLET / name, folder) for name in LIBRARIES]

    place(f"small/lib/{TRIPLET}")
    small = seconds("--sysroot=small", "cpu.prof")
    for label, folder in (
        ("at their board paths", f"lib/{TRIPLET}"),
        ("in /usr/lib", "usr/lib"),
        ("anywhere", "opt/a/b"),
    ):
        copies = place(f"large/{folder}")
        row(f"modules {label}", f"{seconds('--sysroot=large', 'cpu.prof') - small:.3f}")
        for copy in copies:
            Path(copy).unlink()
