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

TRIPLET = "arm-linux-gnueabihf"
AGENT = BUILD / TRIPLET
PRELOAD = AGENT / "board/libprofiler.so"
ROOT = CACHE / "root"
TRIXIE_ROOT = CACHE / "trixie-root"
DEBUG = CACHE / "debug"
LIBC = ROOT / "lib" / TRIPLET / "libc.so.6"

# The settings of whoever runs the tests must not reach the programs under test.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "HOME": os.environ.get("HOME", "/"),
    "LC_ALL": "C",
    "DEBUGINFOD_URLS": "",
}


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
