"""What a copy of the stack gives, and what it must not give away."""
import struct
from pathlib import Path

import pytest

from support import build, formats

from .recordings import Journal, has_seconds, read, under
from .scripts import shell

pytestmark = [pytest.mark.kernel_only, pytest.mark.on_desktop]

SECRET = "5ec7e700"


def test_no_data_of_the_program_reaches_the_file(board):
    binary = build.program("watched.c")
    script = f"PASSWORD=swordfish ./crossprof-agent --outside -F 500 ./watched secrets {SECRET} 0.5"
    pointer = int(shell(board, script, binary).stdout, 16)
    stacks = read(board, binary, "watched.prof")
    assert has_seconds(stacks.count("main", "secrets", "hold_secrets"), 0.5, rate=500)

    data = Path("watched.prof").read_bytes()
    assert SECRET.encode() not in data and b"swordfish" not in data
    text = SECRET.encode() * 2
    planted = {int(SECRET, 16) + i for i in range(16)} | {471123, pointer}
    planted |= {struct.unpack_from(code, text, at)[0] for code in "IQ" for at in range(8)}
    values = set(formats.saved_values(Journal("watched.prof").data))
    assert len(values) > 3 and not planted & values


@pytest.mark.parametrize("flags", [(), ("-O0",)], ids=["optimized", "frame pointer"])
def test_a_stack_of_50_kilobytes_is_whole(board, flags):
    binary = build.program("watched.c", *flags)
    script = "./crossprof-agent --outside -F 250 ./watched deep 210 0.3"
    shell(board, script, build.stripped(binary, "board/watched"))
    stacks = under(read(board, binary, "watched.prof"), "at_the_bottom")
    assert has_seconds(stacks.total, 0.3)
    assert stacks.share("main", "deep", *["descend"] * 210, "at_the_bottom") > 0.97


def test_a_stack_beyond_the_kernels_limit_is_cut_and_says_so(board):
    binary = build.program("watched.c")
    shell(board, "./crossprof-agent --outside -F 250 ./watched deep 2000 0.3", binary)
    stacks = under(read(board, binary, "watched.prof"), "at_the_bottom")
    assert has_seconds(stacks.count(*["descend"] * 200, "at_the_bottom"), 0.3)
    for stack in stacks.stacks:
        assert stack[0] == "[incomplete]" or stack.count("descend") == 2000
    assert stacks.whole == 1 or "64" in stacks.messages
