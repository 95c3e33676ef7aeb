"""Stripped code is analysed in parts, and only where the samples are."""
import random
import re
from pathlib import Path

import pytest

from support import build
from support.board import Emulator
from support.paths import BUILD, DEBUG, LIBC, PROGRAMS, ROOT, run
from support.report import crossprof
from support.stepper import Trace
from support.symbols import functions, names_at, profile_of


@pytest.mark.parametrize("mode", ["-marm", "-mthumb"])
def test_functions_that_reach_into_other_parts(mode):
    flags = (mode, "-Wl,-z,now", "-rdynamic", PROGRAMS / "far_apart.S")
    binary = build.program("conventions.c", *flags)
    trace, stripped = Trace(Emulator(), binary), build.stripped(binary, "stripped")
    assert len(trace.truth) > 60
    assert trace.check("--sysroot", ROOT, stripped) == ([], [])
    start = {name: start for name, (start, _) in functions(binary).items()}
    asked = ["called_from_afar", "with_a_cold_block.cold", "sixth.cold", "seventh.cold"]
    assert names_at("stripped", [start[name] for name in asked], "./stripped") == [
        f"app+{start[name.removesuffix('.cold')]:#x}" for name in asked
    ]


def test_an_answer_does_not_depend_on_what_was_asked_before():
    spans = functions(build.debug_file_of(LIBC, DEBUG)).values()
    asked = sorted({start + size // 4 * 2 for start, size in spans})
    chance = random.Random(1)

    def names(addresses):
        return dict(zip(addresses, names_at(LIBC, addresses, "--sysroot", ROOT, LIBC)))

    whole = names(asked)
    assert sum("+0x" in name for name in whole.values()) > 1000
    for count in (10, 100):
        assert names(chance.sample(asked, count)).items() <= whole.items()


def test_code_with_no_samples_is_not_analysed():
    """A map of all this code would take five bytes for every two."""
    size = 16 << 20
    # push {r4, lr}; bl to the next function; and movs r0, r0 up to pop {r4, pc}
    function = bytes.fromhex("10b500f07df8").ljust(254, b"\0") + bytes.fromhex("10bd")
    Path("code").write_bytes(function * (size // len(function)))
    Path("big.s").write_text('.text\n.balign 256\n.incbin "code"\n')
    run(build.GCC[0], "-shared", "-nostdlib", "-s", "-Wl,--build-id", "big.s", "-o", "big")
    text = int(re.search(r"\.text +PROGBITS +(\w+)", run("readelf", "-SW", "big").stdout)[1], 16)
    start = text + size // 2
    report = (BUILD / "host/bin/crossprof", "--text", "./big", profile_of("big", [start + 100]))
    assert f"app+{start:#x}" in run("prlimit", f"--data={size}", *report).stdout


@pytest.mark.parametrize("flag", ["--threads", "--processes"])
def test_a_table_with_no_frames_needs_no_stacks(flag):
    spans = functions(build.debug_file_of(LIBC, DEBUG)).values()
    arguments = (
        flag,
        "--sysroot",
        ROOT,
        LIBC,
        profile_of(LIBC, [start for start, _ in spans][:50]),
    )
    quick, filtered = crossprof(*arguments), crossprof("--ignore=^absent$", *arguments)
    assert "Total: 50 samples" in quick.stdout and quick.stdout == filtered.stdout
    assert "of stacks" in filtered.stderr and "of stacks" not in quick.stderr
