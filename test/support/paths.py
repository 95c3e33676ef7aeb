"""Where things are, and how to run a command."""
import os
import subprocess
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "test/programs"
DATA = TOP / "test/data"
BUILD = Path(os.environ["CROSSPROF_BUILD"])
CACHE = Path(os.environ["CROSSPROF_CACHE"])
VERSIONS = Path(f"{CACHE}-versions")
NODE_MODULES = Path(f"{CACHE}-web/node_modules")

DESKTOP = "x86_64-linux-gnu"
# What the programs under test are built for. `make test-desktop` makes this machine the board.
TRIPLET = os.environ.get("CROSSPROF_TARGET", "arm-linux-gnueabihf")
IS_DESKTOP = TRIPLET == DESKTOP
WORD = 8 if IS_DESKTOP else 4
AGENT = BUILD / TRIPLET
PRELOAD = AGENT / "board/libprofiler.so"
ROOT = Path("/") if IS_DESKTOP else CACHE / "root"
TRIXIE_ROOT = CACHE / "trixie-root"
DEBUG = ROOT if IS_DESKTOP else CACHE / "debug"
LIBC = ROOT / "lib" / TRIPLET / "libc.so.6"
GPERFTOOLS_ROOT = ROOT if IS_DESKTOP else CACHE / "gperftools"

# The settings of whoever runs the tests must not reach the programs under test.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "HOME": os.environ.get("HOME", "/"),
    "LC_ALL": "C",
    "DEBUGINFOD_URLS": "",
}
# Before a command, this undoes what nohup or a shell's & has done to the tests' signals.
DEFAULT_SIGNALS = ("/usr/bin/env", "--default-signal")


def run(*command, env=None, check=True, timeout=300, text=True, **options):
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in command],
        env={**ENVIRONMENT, **{name: str(value) for name, value in (env or {}).items()}},
        capture_output=True,
        timeout=timeout,
        **({"encoding": "utf-8", "errors": "surrogateescape"} if text else {}),
        **options,
    )
    assert not check or result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result
