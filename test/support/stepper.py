"""Single-steps a program through qemu's gdb stub, and keeps a shadow call stack.

The shadow stack knows nothing of frames or tables. A call is a jump that leaves the address of
the next instruction in the link register, and a return is arriving at that address."""
import copy
import re
import socket
import struct
import subprocess
import time
from collections import defaultdict
from pathlib import Path

from . import formats
from .board import Emulator
from .paths import ENVIRONMENT, run
from .report import crossprof, parse_samples

MAX_STEPS = 60000
AT_ENTRY = 9
VECTOR_BYTES = 5  # The part of a sample that has it.
THUMB, NO_STATUS, IN_USER_CODE = 1, 64, 128
VECTORS = 0xFFFF0000
AARCH64_ROOT = "/usr/aarch64-linux-gnu"


def without_status(payload):
    """A sample's record with no Thumb bit, no condition flags and no vector length."""
    sample = formats.parse_sample(payload)
    flags, _, *rest = sample.snapshot
    snapshot = flags & ~THUMB | NO_STATUS | IN_USER_CODE, 0, *rest
    return formats.record(formats.SAMPLE, formats.varints(*sample[:5], 0, *snapshot))


class Stub:
    def __init__(self, emulator, command):
        words = emulator.command(*command)
        words[1:1] = ["-g", "stub"]
        self.process = subprocess.Popen(words, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True)
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        self.received = b""
        for _ in range(3000):
            if self.socket.connect_ex("stub") == 0:
                return
            time.sleep(0.01)
        raise AssertionError("qemu's gdb stub did not start")

    def close(self):
        self.process.kill()
        self.process.communicate()
        self.socket.close()
        Path("stub").unlink(missing_ok=True)

    def ask(self, text):
        self.socket.sendall(b"+$%s#%02x" % (text.encode(), sum(text.encode()) % 256))
        while b"#" not in self.received[:-2]:
            more = self.socket.recv(65536)
            assert more, "qemu has ended"
            self.received += more
        reply, self.received = self.received.split(b"#", 1)
        self.received = self.received[2:]
        return reply.split(b"$", 1)[1].decode("latin-1")

    def memory(self, address, size):
        parts = (
            self.ask(f"m{at:x},{min(2048, address + size - at):x}")
            for at in range(address, address + size, 2048)
        )
        return bytes.fromhex("".join(parts))


class Trace:
    """Steps from the call of `traced` to its return, and makes a sample of each instruction.

    The program must print its /proc/self/maps before that call."""

    by_caller = False  # An instruction is sampled again when it has another caller.
    may_lose = 0.002  # The share of whole stacks that withholding the status may cost.
    frames_beyond = 1  # The least that a whole stack has beyond the shadow stack.

    def __init__(self, emulator, binary, wide=False, arguments=(), vector_bytes=0):
        self.parts = {VECTOR_BYTES: [vector_bytes]} if vector_bytes else None
        self.wide = wide
        self.word = "Q" if wide else "I"
        self.journal = formats.Journal(183 if wide else 40, 8 if wide else 4)
        self.modules = []
        self.truth = []
        # By the pc: for each call then in progress, innermost first, the addresses that it had run.
        self.history = defaultdict(list)
        self.stub = Stub(emulator, [binary, *arguments])
        try:
            self.run_to_start(binary)
            self.step_through()
        finally:
            self.stub.close()

    def registers(self):
        """The general registers, pc, sp and the status register."""
        data = bytes.fromhex(self.stub.ask("g"))
        if self.wide:
            values = struct.unpack_from("<33QI", data)
            return values[:31], values[32], values[31], values[33]
        values = struct.unpack_from("<16I", data)
        return values[:15], values[15], values[13], struct.unpack("<I", data[-4:])[0]

    def words(self, start, end):
        data = self.stub.memory(start, end - start)
        return struct.unpack(f"<{len(data) // struct.calcsize(self.word)}{self.word}", data)

    def run_to(self, address):
        self.stub.ask(f"Z0,{address:x},2")
        self.stub.ask("c")
        self.stub.ask(f"z0,{address:x},2")

    def run_to_start(self, binary):
        self.top = self.registers()[2]
        count = self.words(self.top, self.top + 8)[0]
        start = self.words(self.top, self.top + 80 * struct.calcsize(self.word))
        vector = start[start.index(0, count + 2) + 1 :]
        entry = dict(reversed(list(zip(vector[::2], vector[1::2]))))[AT_ENTRY]
        listing = run("readelf", "-hsW", binary).stdout
        bias = entry - int(re.search(r"Entry point address: +(\w+)", listing)[1], 16)
        traced = bias + int(re.search(r": (\w+) .* traced\n", listing)[1], 16) & ~1
        # Thumb-1's helpers for a switch return to the case, and not to their return address.
        helpers = re.findall(r": (\w+) +(\d+) FUNC .* __gnu_thumb1_case_", listing)
        self.switch_returns = {bias + int(start, 16) + int(size) - 3 for start, size in helpers}
        self.run_to(traced)
        for line in iter(self.stub.process.stdout.readline, "\n"):
            span, permissions, _, _, _, *path = line.split()
            start, end = (int(part, 16) for part in span.split("-"))
            if "x" in permissions and path and path[0].startswith("/"):
                self.add_module(path[0], start, end, Path(path[0]) == Path(binary).resolve())
            elif "x" in permissions and start == VECTORS:
                self.journal.mapping(start, end, 0, "")
                self.modules.append((start, end, start, "[vectors]"))
            elif "x" in permissions and end - start == 4096:
                self.journal.mapping(start, end, 0, "", image=self.stub.memory(start, 128))
                self.modules.append((start, end, start, "[sigpage]"))

    def add_module(self, path, start, end, program):
        bias = start - formats.code_mapping(path, 0)[0]
        self.journal.module(path, bias, f"/board/{Path(path).name}", program)
        self.modules.append((start, end, bias, Path(path).name))

    def place(self, address):
        for start, end, bias, name in self.modules:
            if start <= address < end:
                return f"{name}+{address - bias:#x}"
        return None

    def sparse(self, pairs, sp):
        """Keeps what the agent would: addresses of code, less any signature, and of this stack."""
        plain = ((key, value & (1 << 48) - 1) for key, value in pairs if value > 0xFFF)
        return {
            key: value
            for key, value in plain
            if sp <= value <= self.top or value >> 12 in self.pages
        }

    def code_pages(self):
        return {page for start, end, *_ in self.modules for page in range(start >> 12, end >> 12)}

    def step_through(self):
        self.pages = self.code_pages()
        registers, pc, sp, status = self.registers()
        shadow = [(registers[-1] & ~1, sp)]
        seen, ran = set(), [[pc]]
        for _ in range(MAX_STEPS):
            if (situation := (pc, status >> 28, self.by_caller and shadow[-1][0])) not in seen:
                seen.add(situation)
                words = self.words(sp, self.top)
                addresses = range(sp, self.top, struct.calcsize(self.word))
                thumb = not self.wide and bool(status & 0x20)
                kept = self.sparse(enumerate(registers), sp), self.sparse(zip(addresses, words), sp)
                self.journal.sample(pc, sp, *kept, thumb, status >> 28, parts=self.parts)
                self.truth.append([self.place(pc)] + [self.place(at) for at, _ in reversed(shadow)])
                self.history[pc].append([(each, len(each)) for each in reversed(ran)])
            before = pc
            if not self.wide and pc >= VECTORS:
                self.run_to(registers[-1] & ~1)  # qemu does not stop after a kernel helper.
            else:
                assert self.stub.ask("s").startswith(("T05", "S05"))
            registers, pc, sp, status = self.registers()
            if sp >= shadow[-1][1] and (pc == shadow[-1][0] or before in self.switch_returns):
                shadow.pop()
                ran.pop()
                if not shadow:
                    return
            elif (
                (registers[-1] & ~1) - before in (2, 4)
                and pc != registers[-1] & ~1
                and self.is_call(before, registers[-1])
            ):
                shadow.append((registers[-1] & ~1, sp))
                ran.append([])
            elif not 0 < pc - before <= 4:
                ran[-1] += [before + 2, before + 4]  # Either may be the address after the jump.
            ran[-1].append(pc)
        raise AssertionError("the traced function did not return")

    def is_call(self, address, link):
        """Tells a call from a branch that finds the link register as an earlier call left it."""
        if self.wide:
            word = struct.unpack("<I", self.stub.memory(address, 4))[0]
            return word >> 26 == 0x25 or word & 0xFEFFF000 == 0xD63F0000
        first, second = struct.unpack("<HH", self.stub.memory(address, 4))
        if link & 1:
            return first & 0xFF87 == 0x4780 or (first >> 11 == 0x1E and second >> 14 == 3)
        return (
            second >> 8 & 15 == 11
            or second >> 9 == 0x7D
            or (second & 0xFFF, first >> 4) == (0x12F, 0xFF3)
        )

    def explains(self, addresses, history):
        """Whether each address is where the innermost call returns to, or one that it has run."""
        if not addresses or len(history) == 1:
            return True
        (own, count), (caller, calls_at) = history[:2]
        returns = addresses[0] - caller[calls_at - 1] in (2, 4)
        return (returns and self.explains(addresses[1:], history[1:])) or (
            addresses[0] in own[:count] and self.explains(addresses[1:], history)
        )

    def invented(self, *arguments):
        """The stacks with a restored tail call that was not made."""
        text = crossprof(
            "--collapsed", "--addresses", "--noinlines", *arguments, "steps.prof"
        ).stdout
        stacks = (re.findall(r"(?:^|;)([0-9a-f]{8,}) ", line) for line in text.splitlines())
        stacks = [[int(address, 16) for address in reversed(each)] for each in stacks]
        assert all(each[0] in self.history for each in stacks)
        return [
            " ".join(str(self.place(address)) for address in each)
            for each in stacks
            if not any(self.explains(each[1:], history) for history in self.history[each[0]])
        ]

    def from_outside(self):
        """The record of each sample as perf events would have given it."""
        found = formats.records(self.journal.data)
        return [without_status(each.payload) for each in found if each.type == formats.SAMPLE]

    def may_be_lost(self, index):
        """Whether a sample from outside cannot have all that its stack needs."""
        return False

    def write(self):
        """Each sample twice: as it was taken, and then as if from outside."""
        journal = copy.copy(self.journal)
        journal.data = journal.data + b"".join(self.from_outside())
        return journal.write("steps.prof")

    def check(self, *arguments):
        """Returns the instructions with a wrong caller, and those with an incomplete stack.

        With the status withheld no caller may be wrong either, and few more stacks incomplete."""
        result = crossprof("--samples", *arguments, self.write())
        found = [sample.frames for sample in parse_samples(result.stdout)]
        count = len(self.truth)
        assert len(found) == 2 * count
        wrong, incomplete = self.compare(found[:count])
        also_wrong, _ = self.compare(found[count:])
        self.lost = [
            frames
            for index, frames in enumerate(found[count:])
            if frames[-1] == "[incomplete]" != found[index][-1] and not self.may_be_lost(index)
        ]
        assert len(self.lost) <= self.may_lose * count, self.lost[:4]
        return wrong + [each for each in also_wrong if each not in wrong], incomplete

    def compare(self, found):
        wrong, incomplete = [], []
        for frames, truth in zip(found, self.truth):
            named = [frame for frame in frames if frame != "[incomplete]"]
            if named[: len(truth)] != truth[: len(named)] or (
                named == frames and len(named) < len(truth) + self.frames_beyond
            ):
                wrong.append((frames, truth))
            elif named != frames:
                incomplete.append(frames)
        return wrong, incomplete


def trace_aarch64(binary, root=AARCH64_ROOT, vector_bytes=64, saves_length=True):
    cpu = f"max,pauth-impdef=on,sve-default-vector-length={vector_bytes}"
    emulator = Emulator(root, ("qemu-aarch64", "-cpu", cpu))
    return Trace(emulator, binary, wide=True, vector_bytes=vector_bytes if saves_length else 0)
