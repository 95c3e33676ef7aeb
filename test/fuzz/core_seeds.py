"""First inputs for the reader of cores, and the crash files that it makes of them."""
import gzip
import lzma
import tarfile

from support import build, cores
from support.board import Emulator
from support.paths import run
from support.report import tool


def crash_file_of(core):
    run(tool("crossprof-sysroot"), "bundle", core, "-o", "core.tar.gz", check=False)
    with tarfile.open("core.tar.gz") as bundle:
        return bundle.extractfile(next(m for m in bundle if m.name.endswith(".crash"))).read()


def crashes():
    arm, aarch64 = Emulator(), Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",))
    found = {"core": [], "journal": []}
    for board, binary, case in (
        (arm, build.program("dies.c"), "thread-overflow"),
        (arm, build.program("dies.c"), "call 0 info"),
        (aarch64, build.program("dies.c", cc=build.AARCH64), "handler info-heap"),
        (None, build.program("dies.c", cc=build.X86_GCC), "threads"),
    ):
        core = cores.core_of(board, binary, *case.split()) if board else cores.by_gdb(binary, case)
        # This machine's own libraries would be read again for each input.
        core.write_bytes(core.read_bytes().replace(b"/usr/lib/", b"/not/lib/"))
        found["journal"].append(crash_file_of(core))
        found["core"].append(cores.shrunk(core.read_bytes(), most=4096 if board else 1024))
        core.unlink()
    found["core"] += [gzip.compress(found["core"][0]), lzma.compress(found["core"][1])]
    return found
