"""Builds the tests' Go programs, and says how to run them."""
from collections import namedtuple
from pathlib import Path

from . import build
from .board import Desktop, Emulator
from .paths import AGENT, DESKTOP, IS_DESKTOP, PROGRAMS, VERSIONS, run

TRIPLETS = {"arm": "arm-linux-gnueabihf", "arm64": "aarch64-linux-gnu", "amd64": DESKTOP}
NATIVE = "amd64" if IS_DESKTOP else "arm"  # What the `board` fixture runs.
WORK = ("go_work.go", "go_work_cgo.go")
PURE_WORK = ("go_work.go", "go_work_pure.go")

Target = namedtuple("Target", "board preload")


def command(version=None):
    """Debian's Go, or a release that test/fetch-versions has fetched, with its environment."""
    root = VERSIONS / f"go-{version}/go"
    return (root / "bin/go", {"GOROOT": root}) if version else ("go", {})


def program(sources, arch, *flags, version=None):
    paths = [PROGRAMS / source for source in sources]
    texts = [path.read_text() for path in paths]
    tool, env = command(version)
    env |= {"GOARCH": arch, "GOARM": 7, "GOFLAGS": "", "CC": f"{TRIPLETS[arch]}-gcc"}
    env["CGO_ENABLED"] = int(any('import "C"' in text for text in texts))

    def make(folder):
        run(tool, "build", *flags, "-o", folder / paths[0].stem, *sources, env=env, cwd=PROGRAMS)

    return build.once(f"go-{build.digest(texts, arch, flags, version)}", make) / paths[0].stem


def stripped(binary):
    return build.stripped(binary, Path("stripped") / binary.name)


def target(arch):
    """Where a program for `arch` runs without a virtual board, and the agent for it."""
    if arch == "arm64":
        # It has atomic instructions. A loop of exclusive loads and stores cannot be single-stepped.
        board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64", "-cpu", "neoverse-n1"))
        return Target(board, build.aarch64_agent() / "board/libprofiler.so")
    if arch == "amd64":
        return Target(Desktop(), build.X86_AGENT / "board/libprofiler.so")
    return Target(Emulator(), AGENT / "board/libprofiler.so")
