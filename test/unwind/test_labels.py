"""Hand-written assembly, whose symbols have no size or no type, and markers of size zero. In a
second build, which the tools never see, each instruction has a label that names its routine."""
import re
from pathlib import Path

import pytest

from support import build, formats
from support.build import AARCH64, GCC, X86_GCC
from support.paths import run
from support.report import crossprof
from support.symbols import BIAS

# How each processor counts down, branches if there is more, calls, and returns, saving its link.
ARM = dict(
    step="subs r0, r0, #1", again="bne", call="bl", enter="push {r4, lr}", leave="pop {r4, pc}"
)
PROCESSORS = {
    "arm": (GCC, ".syntax unified; .arm", ARM),
    "thumb": (GCC, ".syntax unified; .thumb", ARM),
    "aarch64": (
        AARCH64,
        "",
        dict(
            step="subs w0, w0, #1",
            again="b.ne",
            call="bl",
            enter="str x30, [sp, #-16]!",
            leave="ldr x30, [sp], #16\nret",
        ),
    ),
    "x86-64": (
        X86_GCC,
        "",
        dict(step="dec %edi", again="jne", call="call", enter="push %rbx", leave="pop %rbx\nret"),
    ),
}
MANY_LABELS = "".join(f".global inner{n}\ninner{n}:\n{{step}}\n" for n in range(12))
# A line that starts with @ says whose the instructions after it are.
SOURCE = f"""
.text
.global _start, typed, bare, sized, ram_begin, s, dma_start, __start_hot, _etext, typed_end
.type _start, %function
_start:
@_start
{{call}} typed
{{call}} bare
{{call}} sized
{{call}} dma_start
{{call}} first_hot
{{call}} _start
.size _start, . - _start
.type typed, %function
typed:
@typed
{{enter}}
loop:
{{step}}
{{again}} loop
{{call}} helper
{{leave}}
typed_end:
helper:
@helper
{{enter}}
helper_loop:
{{step}}
{{again}} helper_loop
{{leave}}
bare:
@bare
{{enter}}
again:
{{step}}
{{again}} again
{{leave}}
.type s, %function
.type sized, %function
ram_begin:
s:
sized:
@sized
{{enter}}
{MANY_LABELS}{{leave}}
.size sized, . - sized
dma_start:
@dma_start
{{enter}}
{{leave}}
.section hot, "ax"
.type first_hot, %function
__start_hot:
first_hot:
@first_hot
{{enter}}
{{step}}
{{leave}}
.size first_hot, . - first_hot
_etext:
"""


def assemble(processor, *flags):
    """Builds `app`, and returns {address: routine} for each instruction."""
    cc, preamble, instructions = PROCESSORS[processor]
    lines, marked, routine = [preamble], [preamble], None
    for number, line in enumerate(SOURCE.format(**instructions).split("\n")):
        if line.startswith("@"):
            routine = line[1:]
            continue
        if line and line[0] != "." and line[-1] != ":":
            marked.append(f"truth_{routine}_{number}:")
        lines.append(line)
        marked.append(line)
    for name, text in (("app", lines), ("truth", marked)):
        Path(f"{name}.s").write_text("\n".join(text) + "\n")
        run(*cc, *flags, "-shared", "-nostdlib", "-Wl,-Bsymbolic", f"{name}.s", "-o", name)
    listing = run("readelf", "-sW", "truth").stdout
    Path("truth").unlink()
    return {int(at, 16): name for at, name in re.findall(r": (\w+) .* truth_(\w+)_\d+", listing)}


def names(addresses):
    """From a report, and from crossprof-addr2line."""
    start, end, offset = formats.code_mapping("app", BIAS)
    asked = f"{start:x}-{end:x} r-xp {offset:08x} 00:00 1 /opt/app\n"
    asked += "".join(f"{BIAS + address:#x}\n" for address in addresses)
    reported = crossprof("--symbols", "./app", input=asked).stdout.splitlines()
    printed = crossprof("-fe", "app", *map(hex, addresses), name="crossprof-addr2line").stdout
    return [re.sub(r"app\+0x\w+", "??", name) for name in reported], printed.splitlines()[::2]


@pytest.mark.parametrize(
    "flag",
    ["-g0", *(pytest.param(flag, marks=pytest.mark.heavy) for flag in ("-g", "-fuse-ld=gold"))],
)
@pytest.mark.parametrize("processor", PROCESSORS)
def test_each_instruction_has_its_routines_name(processor, flag):
    truth = assemble(processor, flag)
    assert len(truth) >= 35
    assert names(truth) == (list(truth.values()),) * 2


@pytest.mark.parametrize("processor", PROCESSORS)
def test_static_code_in_a_stripped_file_takes_no_neighbours_label(processor):
    truth = assemble(processor)
    build.stripped("app", "app")
    # Nothing tells dma_start from a marker in front of a static function.
    lost = {"helper", "first_hot", "dma_start"}
    assert names(truth) == (["??" if name in lost else name for name in truth.values()],) * 2
