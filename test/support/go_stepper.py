"""Single-steps Go code on ARM and aarch64, through its switches of stacks.

Each sample holds both of the thread's stacks, as docs/file-format.md describes. The runtime's
records are read at the offsets that DWARF gives, and not in the way that the agent finds them."""
import re
import struct
from pathlib import Path

from . import formats
from .paths import run
from .stepper import IN_USER_CODE, MAX_STEPS, NO_STATUS, VECTORS, Stub, Trace
from .symbols import functions

PARKED_SPACE = 0xE000
SYSTEM, GOROUTINE, FOR_VDSO = 1, 3, 4
SWITCHES = ("systemstack", "asmcgocall", "cgocallback", "morestack", "morestack_noctxt", "mcall")
SWITCHES += ("nanotime1", "walltime")
PREEMPTED = ("main.leafWithFrame", "main.(*square).area", "main.recurse")


def member_offsets(binary, structure):
    listing = run("llvm-dwarfdump", f"--name={structure}", "--show-children", binary).stdout
    pairs = re.findall(r'name\t\("(\w+)"\)\s+DW_AT_data_member_location\t\((\w+)\)', listing)
    return {name: int(offset, 0) for name, offset in pairs}


class GoTrace(Trace):
    """Steps through main.traced. At each new instruction of the functions in PREEMPTED, it does
    what Go's signal handler does to preempt a goroutine."""

    def __init__(self, emulator, binary, wide, preempts=True):
        self.wide, self.word, self.size = wide, "Q" if wide else "I", 8 if wide else 4
        self.journal = formats.Journal(183 if wide else 40, self.size)
        self.outside = formats.Journal(183 if wide else 40, self.size)
        self.modules, self.truth, self.has_switched = [], [], []
        self.functions = functions(binary)
        self.preempted = [self.span(name) for name in PREEMPTED if preempts]
        self.switches = [self.span(f"runtime.{name}") for name in SWITCHES]
        self.g, self.m, self.gobuf = (
            member_offsets(binary, f"runtime.{name}") for name in ("g", "m", "gobuf")
        )
        self.add_module(binary, *formats.code_mapping(binary, 0)[:2], True)
        self.stub = Stub(emulator, [self.undisturbed(binary)])
        try:
            self.run_to(self.span("main.traced")[0])
            self.step_through()
        finally:
            self.stub.close()

    def span(self, name):
        start, size = (self.functions.get(f"{name}.abi0") or self.functions[name])[:2]
        return range(start, start + size)

    def undisturbed(self, binary):
        """A copy in which nothing takes a slow goroutine off its thread."""
        data = bytearray(binary.read_bytes())
        start, _, offset = formats.code_mapping(binary, 0)
        for name in ("runtime.retake", "runtime.asyncPreempt2"):
            returns = 0xD65F03C0 if self.wide else 0xE12FFF1E
            struct.pack_into("<I", data, self.functions[name][0] - start + offset, returns)
        copy = Path("undisturbed").resolve()
        copy.write_bytes(data)
        copy.chmod(0o755)
        return copy

    def word_at(self, address):
        return self.words(address, address + self.size)[0]

    def saved(self, g, name):
        return self.word_at(g + self.g["sched"] + self.gobuf[name])

    def addresses_in(self, pairs, low, top, shift=0):
        """Keeps what the agent would: addresses of code, and of this stack."""
        inside = range(low, top + 1)
        return {
            key: value + shift * (value in inside)
            for key, value in pairs
            if value in inside or self.place(value)
        }

    def stack(self, low, top, shift=0):
        pairs = zip(range(low + shift, top + shift, self.size), self.words(low, top))
        return self.addresses_in(pairs, low, top, shift)

    def take_sample(self, registers, pc, sp, status):
        low, top = self.words(self.goroutine, self.goroutine + 2 * self.size)
        base = self.saved(self.system, "sp")
        if low <= sp < top:
            header, parked = [SYSTEM, base, 0, 0], (base, self.system_top)
        else:
            at = self.thread + self.m["vdsoSP"]
            clock_sp, clock_pc = self.words(at, at + 2 * self.size)
            if low <= clock_sp < top:
                header, parked = [FOR_VDSO, base, clock_pc, 0], (clock_sp, top)
            else:
                saved = [self.saved(self.goroutine, name) for name in ("pc", "lr", "sp")]
                header = [GOROUTINE, base, *saved[:2]]
                parked = (saved[2] if low <= saved[2] < top else top, top)
            top = self.system_top
        start = (1 << 8 * self.size) - PARKED_SPACE
        own = self.stack(sp, top)
        words = own | self.stack(*parked, start + 4 * self.size - parked[0])
        words |= {start + i * self.size: value for i, value in enumerate(header)}
        kept = self.addresses_in(enumerate(registers), sp, top)
        self.journal.sample(pc, sp, kept, words, not self.wide and bool(status & 32), status >> 28)
        self.outside.sample(pc, sp, kept, own, sample_flags=NO_STATUS | IN_USER_CODE)

    def from_outside(self):
        """Such a sample has only the stack that sp is on."""
        found = formats.records(self.outside.data)
        return [
            formats.record(each.type, each.payload) for each in found if each.type == formats.SAMPLE
        ]

    def may_be_lost(self, index):
        return self.has_switched[index]

    def preempt(self, pc, sp, link):
        sp -= 16 if self.wide else 4
        self.stub.ask(f"M{sp:x},{self.size:x}:{link.to_bytes(self.size, 'little').hex()}")
        data = bytearray.fromhex(self.stub.ask("g"))
        places = (31, 30, 32) if self.wide else (13, 14, 15)
        for place, value in zip(places, (sp, pc, self.span("runtime.asyncPreempt")[0])):
            struct.pack_into(f"<{self.word}", data, place * self.size, value)
        assert self.stub.ask(f"G{data.hex()}") == "OK"

    def step_through(self):
        registers, pc, sp, status = self.registers()
        self.goroutine = registers[28 if self.wide else 10]
        self.thread = self.word_at(self.goroutine + self.g["m"])
        self.system = self.word_at(self.thread)
        self.system_top = self.saved(self.system, "sp") + 256
        shadow, seen = [registers[-1]], set()
        gogo, callback = self.span("gogo"), self.span("runtime.cgocallback")
        decoder = self.span("runtime.pcvalue")[0]
        for _ in range(MAX_STEPS):
            key = pc, any(at in callback for at in shadow)
            if self.place(pc) and key not in seen:
                seen.add(key)
                self.take_sample(registers, pc, sp, status)
                self.truth.append([self.place(at) for at in (pc, *reversed(shadow))])
                self.has_switched.append(
                    any(at in span for at in (pc, *shadow) for span in self.switches)
                )
                if any(pc in span for span in self.preempted) and pc not in seen:
                    seen.add(pc)
                    self.preempt(pc, sp, registers[-1])
                    shadow.append(pc)
                    registers, pc, sp, status = self.registers()
                    continue
            before = pc
            # qemu does not stop after a kernel helper. Copying a stack decodes many long tables.
            if (not self.wide and pc >= VECTORS) or pc == decoder:
                self.run_to(registers[-1] & ~1)
            else:
                assert self.stub.ask("s").startswith(("T05", "S05"))
            registers, pc, sp, status = self.registers()
            link = registers[-1] & ~1
            if before in gogo and pc not in gogo and pc in shadow:
                del shadow[len(shadow) - 1 - shadow[::-1].index(pc) :]
            elif pc == shadow[-1] and pc - before != 4 and not self.is_branch(before):
                shadow.pop()
                if not shadow:
                    return
            elif link - before in (2, 4) and pc != link and self.is_call(before, registers[-1]):
                shadow.append(link)
        raise AssertionError(f"main.traced is still at {list(map(self.place, shadow))}")

    def is_branch(self, address):
        """Tells a return from a recursive function's jump to the same place."""
        if address not in self.span("main.recurse"):
            return False
        word = struct.unpack("<I", self.stub.memory(address, 4))[0]
        return word >> 26 & 7 == 5 and word >> 25 != 0x6B if self.wide else word >> 24 & 15 == 10

    def compare(self, found):
        """The leaf that names a system call is no caller, so it is not compared."""
        wrong, incomplete = super().compare(found)
        return [
            (frames, truth)
            for frames, truth in wrong
            if not frames[0].startswith("[syscall") or frames[1 : len(truth) + 1] != truth
        ], incomplete
