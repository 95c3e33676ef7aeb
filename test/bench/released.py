"""The release that the speed targets refer to, built from the project's history."""
import functools
import os

from support import build
from support.paths import TOP, TRIPLET, run

COMMIT = "794d5da"


@functools.cache
def built():
    def make(folder):
        run("git", "-C", TOP, "archive", "-o", folder / "source.tar", COMMIT)
        run("tar", "-xf", "source.tar", cwd=folder)
        run("make", f"-j{os.cpu_count()}", cwd=folder, timeout=1200)

    return build.once(f"release-{COMMIT}", make) / "build"


def tool(name):
    return built() / "host/bin" / name


def board_file(name):
    return built() / TRIPLET / "board" / name
