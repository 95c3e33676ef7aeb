"""First inputs for the reader of perf.data."""
import struct

from support import perf_data as perf
from support.perf_data import Event, PerfData

CODE, STACK = 0x40000000, 0x7000


def recording(machine, mask, abi):
    copies = perf.PLAIN | perf.CHAIN | perf.REGISTERS | perf.STACK | perf.RAW | perf.BRANCHES
    events = [Event("cpu_core/cycles:u/", (0, 0), copies, mask), Event(fields=copies & ~perf.STACK)]
    file = PerfData(*events, machine=machine)
    file.build_ids += [("/lib/gone.so", b"i" * 16, False), ("[vdso]", b"v" * 20)]
    file.map(2**32 - 1, 0xC0008000, 0x100000, "[kernel.kallsyms]_text", misc=perf.KERNEL)
    file.other(17, perf.words(0xBF000000, 1 << 32 | 64) + perf.padded("bpf_prog"), 0)
    file.exec(7, "shapes")
    file.map(7, CODE, 0x3000, "/shapes")
    file.map(7, CODE + 0x8000, 0x3000, "/lib/gone.so", build_id=b"j" * 20)
    file.map(7, CODE + 0x9000, 0x1000, "//anon")
    file.map(7, CODE + 0xC000, 0x1000, "[vdso]")
    file.fork(8, 7)
    file.fork(8, 8, tid=9)
    for event in (0, 1):
        pc, link = CODE + 0xA00, CODE + 0xB11
        registers = {7: STACK, 8: pc, 13: STACK, 14: link, 15: pc, 30: link, 31: STACK, 32: pc}
        parts = dict(registers=registers, abi=abi, stack=struct.pack("<I", link) * 8, room=64)
        file.sample(8, pc, event, chain=[perf.USER_PART, pc, link], **parts)
        chain = [perf.KERNEL_PART, 0xBF000010, 0xC0009000, perf.USER_PART, pc]
        file.sample(7, 0xBF000010, event, mode=perf.KERNEL, chain=chain, **parts)
        file.end_round()
    file.other(2, perf.words(1, 5), 7)
    file.exit(8)
    return file


def perf_data():
    arm, arm64 = recording("armv7l", perf.ARM_MASK, 1), recording("aarch64", perf.ARM64_MASK, 2)
    x86 = recording("x86_64", 0xFF0FFF, 2)
    files = [arm.file(), arm.file(killed=True), arm.pipe(), arm.file(81), arm64.pipe(83)]
    return {"perf-data": [*files, arm64.file(), x86.file()]}
