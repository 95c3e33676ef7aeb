"""Single-steps an x86-64 program with ptrace, and keeps a shadow call stack.

The shadow stack knows nothing of frames or tables. A call adds its return address, and that lasts
until sp has risen above the word that holds it, whether by a return, a longjmp or an exception."""
import ctypes
import os
import re
import signal
import struct
import subprocess
from collections import namedtuple
from pathlib import Path

from . import formats
from .paths import ENVIRONMENT, run
from .stepper import Trace

MAX_STEPS = 400000
TRACEME, CONT, SINGLESTEP, GETREGS, SETREGS = 0, 7, 9, 12, 13
SETOPTIONS, GETEVENTMSG, O_TRACECLONE, O_EXITKILL, WALL = 0x4200, 0x4201, 8, 1 << 20, 1 << 30
# Where ptrace has the pc and sp, and each register in DWARF's order.
PC, SP = 16, 19
BY_DWARF_NUMBER = (10, 12, 11, 5, 13, 14, 4, SP, 9, 8, 7, 6, 3, 2, 1, 0)
CALL = re.compile(rb"[\x3e\x66\x67\xf2\x40-\x4f]*(\xe8|\xff[\x10-\x17\x50-\x57\x90-\x97\xd0-\xd7])")

Entry = namedtuple("Entry", "address slot is_interrupted")
libc = ctypes.CDLL(None, use_errno=True)


def ptrace(request, pid=0, address=0, data=0):
    words = (ctypes.c_ulong(word) for word in (request, pid, address, data))
    assert libc.ptrace(*words) == 0, os.strerror(ctypes.get_errno())


class X86Trace(Trace):
    """Steps from the call of `traced` to its return, or with `thread` through the first thread that
    the program starts. Each new instruction is a sample, and so is each entry to a handler.

    `interrupt` is asked before each of those, with the pc and the number of handlers that are
    running. It returns a signal to deliver there, or 0."""

    def __init__(self, binary, *arguments, thread=False, interrupt=lambda trace, pc, depth: 0):
        self.journal = formats.Journal(62, 8)
        self.modules, self.truth, self.interrupt = [], [], interrupt
        self.frames_beyond = 0 if thread else 1
        # A step is several times quicker if it wakes nothing on another core.
        cores = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {libc.sched_getcpu()})
        self.buffer = (ctypes.c_ulong * 27)()
        process = subprocess.Popen(
            [binary, *arguments],
            env=ENVIRONMENT,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: ptrace(TRACEME),
        )
        self.tid = self.pid = process.pid
        try:
            os.waitpid(self.pid, 0)
            ptrace(SETOPTIONS, self.pid, 0, O_EXITKILL | O_TRACECLONE)
            with open(f"/proc/{self.pid}/mem", "r+b", buffering=0) as self.memory:
                shadow = self.run_to_thread() if thread else self.run_to_traced(binary)
                self.read_maps(binary)
                self.step_through(shadow)
        finally:
            os.kill(self.pid, signal.SIGKILL)
            if self.tid not in (self.pid, None):
                os.waitpid(self.tid, WALL)
            process.wait()
            os.sched_setaffinity(0, cores)

    def read(self, address, size):
        return os.pread(self.memory.fileno(), size, address)

    def word_at(self, address):
        return int.from_bytes(self.read(address, 8), "little")

    def registers(self):
        ptrace(GETREGS, self.tid, 0, ctypes.addressof(self.buffer))
        return self.buffer[PC], self.buffer[SP]

    def resume(self, how, number=0):
        """Returns the signal that stops it, or None if the thread has ended."""
        ptrace(how, self.tid, 0, number)
        status = os.waitpid(self.tid, WALL)[1]
        if os.WIFSTOPPED(status):
            return os.WSTOPSIG(status)
        self.tid = None
        return None

    def maps(self):
        for line in Path(f"/proc/{self.pid}/maps").read_text().splitlines():
            span, permissions, _, _, _, *path = line.split()
            yield *(int(part, 16) for part in span.split("-")), permissions, "".join(path)

    def run_to_traced(self, binary):
        first = next(start for start, *_, path in self.maps() if Path(path) == binary.resolve())
        bias = first - formats.segments(binary)[0].vaddr
        traced = bias + int(re.search(r"(\w+) T traced\n", run("nm", binary).stdout)[1], 16)
        self.top, kept = self.registers()[1], self.read(traced, 1)
        os.pwrite(self.memory.fileno(), b"\xcc", traced)
        number = 0
        while (number := self.resume(CONT, number)) != signal.SIGTRAP:
            assert number, "the program has ended"
        os.pwrite(self.memory.fileno(), kept, traced)
        sp = self.registers()[1]
        self.buffer[PC] = traced
        ptrace(SETREGS, self.tid, 0, ctypes.addressof(self.buffer))
        return [Entry(self.word_at(sp), sp, False)]

    def run_to_thread(self):
        assert self.resume(CONT) == signal.SIGTRAP
        ptrace(GETEVENTMSG, self.pid, 0, ctypes.addressof(self.buffer))
        self.tid = self.buffer[0]
        os.waitpid(self.tid, WALL)
        ptrace(CONT, self.pid)
        self.top = self.registers()[1] + 64
        return []

    def read_maps(self, binary):
        for start, end, permissions, path in self.maps():
            if "x" in permissions and path.startswith("/"):
                self.add_module(path, start, end, Path(path) == binary.resolve())
            elif path == "[vdso]":
                image = self.read(start, end - start).rstrip(b"\0")
                self.journal.mapping(start, end, 0, path, image=image)
                self.modules.append((start, end, start, path))

    def take_sample(self, pc, sp, shadow):
        def kept(pairs):
            return {key: v for key, v in pairs if sp <= v <= self.top or v >> 12 in self.pages}

        words = struct.unpack(f"<{(self.top - sp) // 8}Q", self.read(sp, self.top - sp & ~7))
        registers = kept(enumerate(self.buffer[place] for place in BY_DWARF_NUMBER))
        self.journal.sample(pc, sp, registers, kept(zip(range(sp, self.top, 8), words)))
        self.truth.append([self.place(at) for at in (pc, *(e.address for e in reversed(shadow)))])

    def step_through(self, shadow):
        self.pages = self.code_pages()
        bottom, seen, number, delivered = shadow[:1], set(), 0, 0
        pc, sp = self.registers()
        for _ in range(MAX_STEPS):
            depth = sum(each.is_interrupted for each in shadow)
            situation = (pc, depth, self.by_caller and shadow[-1].address)
            if situation not in seen or delivered:
                seen.add(situation)
                self.take_sample(pc, sp, shadow)
                number = number or self.interrupt(self, pc, depth)
            old_pc, old_sp, delivered = pc, sp, number
            number = self.resume(SINGLESTEP, delivered)
            if number is None:
                assert not bottom, "the program has ended"
                return
            number = 0 if number == signal.SIGTRAP else number
            pc, sp = self.registers()
            if delivered and sp < old_sp - 128:
                shadow += [Entry(old_pc, sp + 8, True), Entry(self.word_at(sp), sp, False)]
            elif sp == old_sp - 8 and CALL.match(self.read(old_pc, 8)):
                shadow.append(Entry(self.word_at(sp), sp, False))
            while shadow and shadow[-1].slot < sp:
                shadow.pop()
            if bottom and not shadow:
                return
        raise AssertionError("the traced function did not return")
