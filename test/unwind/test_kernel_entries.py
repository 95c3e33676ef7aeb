"""Samples taken in the kernel, which carry the registers that a thread had on its way in.

The program is stepped up to each system call, and its registers are then changed as the kernel
would change them. test/outside/test_stacks.py samples the same program on a real kernel."""
import struct

import pytest

from support import build, formats
from support.board import Emulator
from support.paths import ROOT
from support.report import crossprof, parse_samples
from support.stepper import AARCH64_ROOT, NO_STATUS, Trace
from support.symbols import functions

COPY_SHORT = 512
VDSO = 0x7000_0000
VPUSH = b"\x2d\xed"
CALLERS = {"parent": "clones", "clock": "like_clock_gettime"}
SYSTEM_CALLS = {b"\x00\xdf": 2, b"\x00\x00\x00\xef": 4, b"\x01\x00\x00\xd4": 4}


class Entries(Trace):
    """`situations` says what each sample is of."""

    def __init__(self, emulator, binary, wide):
        self.functions, self.situations = functions(binary), []
        super().__init__(emulator, binary, wide)

    def note(self, situation, past=0, copied=True, sp=None, in_vdso=False):
        registers, pc, actual_sp, _ = self.registers()
        pc, sp = VDSO + 0x100 if in_vdso else pc, sp or actual_sp
        words = zip(range(sp, self.top, struct.calcsize(self.word)), self.words(sp, self.top))
        kept = self.sparse(enumerate(registers), sp), self.sparse(words if copied else (), sp)
        self.journal.sample(
            pc + past, sp, *kept, sample_flags=NO_STATUS | COPY_SHORT * (not copied)
        )
        self.situations.append(situation)

    def continue_to(self, name):
        """Passes signals on to the program."""
        address = self.functions[name][0]
        self.stub.ask(f"Z0,{address:x},2")
        stop = self.stub.ask("c")
        while stop[1:3] != "05":
            stop = self.stub.ask(f"C{stop[1:3]}")
        self.stub.ask(f"z0,{address:x},2")

    def step_to_system_call(self):
        """Returns the size of that instruction."""
        while True:
            code = self.stub.memory(self.registers()[1], 4)
            for start, size in SYSTEM_CALLS.items():
                if code.startswith(start):
                    return size
            self.stub.ask("s")

    def become_child(self, size):
        registers, pc, _, _ = self.registers()
        data = bytearray.fromhex(self.stub.ask("g"))
        places = (0, 31, 32) if self.wide else (0, 13, 15)
        for place, value in zip(places, (0, registers[1], pc + size)):
            struct.pack_into(f"<{self.word}", data, place * struct.calcsize(self.word), value)
        assert self.stub.ask(f"G{data.hex()}") == "OK"

    def step_through(self):
        self.pages = self.code_pages()
        for handler in ("on_signal", "on_signal_with_info"):
            self.continue_to(handler)
            self.note("delivery")
            size = self.step_to_system_call()
            self.note("at sigreturn")
            self.note("in sigreturn", past=size)
            self.note("torn", past=size, sp=self.registers()[2] + 16)
        self.journal.mapping(VDSO, VDSO + 0x1000, 0, "[vdso]")
        self.continue_to("keeps_a_float")
        self.note("clock", in_vdso=True)
        if not self.wide:
            while self.stub.memory(self.registers()[1], 2) != VPUSH:
                self.stub.ask("s")
            self.note("clock", past=4)  # It has trapped, and has not run yet.
            self.stub.ask("s")
            self.note("clock")
            self.note("clock", in_vdso=True)
        self.continue_to("clone")
        size = self.step_to_system_call()
        self.note("parent")
        self.note("parent", past=size)
        self.note("no copy", past=size, copied=False)
        self.become_child(size)
        while self.registers()[1] != self.functions["in_clone"][0]:
            self.note("child")
            self.stub.ask("s")


def armhf():
    return Emulator(), build.GCC, ROOT


def musl():
    return Emulator(build.musl()), (build.musl() / "gcc",), build.musl()


def aarch64():
    return Emulator(AARCH64_ROOT, ("qemu-aarch64",)), build.AARCH64, AARCH64_ROOT


@pytest.mark.parametrize("target", [armhf, musl, aarch64])
def test_signals_traps_and_new_threads(target):
    emulator, cc, root = target()
    binary = build.program("kernel_entries.c", "-static", "-no-pie", "-Wl,--build-id", cc=cc)
    trace = Entries(emulator, binary, wide=target is aarch64)
    profile = trace.journal.write("entries.prof")

    def passes(stack, name):
        start, size = trace.functions[name]
        places = (frame.split("+") for frame in stack if frame.startswith(f"{binary.name}+"))
        return any(start < int(address, 16) <= start + size for _, address in places)

    for each in (binary, build.stripped(binary, "stripped")):
        found = parse_samples(crossprof("--samples", "--sysroot", root, each, profile).stdout)
        stacks = [[f for f in sample.frames if not f.startswith("[syscall")] for sample in found]
        assert len(stacks) == len(trace.situations)
        for situation, stack, before in zip(trace.situations, stacks, [None, *stacks]):
            # Only its symbol shows that a function is one that calls the vdso.
            if situation in ("torn", "no copy") or (each != binary and "[vdso]" in stack[0]):
                assert stack[1:] == ["[incomplete]"], situation
                continue
            assert "[incomplete]" not in stack, (situation, stack)
            if situation == "child":
                assert not passes(stack, "clones") and len(stack) <= 2, stack
            else:
                assert passes(stack, CALLERS.get(situation, "signals"))
                assert passes(stack, "main")
            if situation == "in sigreturn":
                assert stack == before


def test_a_programs_first_instruction_is_a_whole_stack():
    loader = (ROOT / "lib/ld-linux-armhf.so.3").resolve()
    entry = struct.unpack_from("<I", loader.read_bytes(), 24)[0] & ~1
    journal = formats.Journal()
    journal.module(loader, 0x40000000, "/lib/ld-linux-armhf.so.3")
    journal.sample(0x40000000 + entry, 0x7F000000, sample_flags=NO_STATUS)
    result = crossprof("--samples", "--sysroot", ROOT, journal.write("first.prof"))
    assert parse_samples(result.stdout)[0].frames == [f"ld-linux-armhf.so.3+{entry:#x}"]
