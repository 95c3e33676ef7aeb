"""Reads what the recorder and a script have left."""
import subprocess
from collections import Counter, namedtuple
from copy import copy
from pathlib import Path

from support import formats
from support.report import Stacks

Totals = namedtuple("Totals", "start end idle own lost unsampled notes")


def kept(name, folder="."):
    """The result of a script's `keep NAME`."""
    status, out, err = (
        Path(folder, f"{name}.{part}").read_text() for part in ("status", "out", "err")
    )
    return subprocess.CompletedProcess(name, int(status), out, err)


class Journal:
    """The file itself, read as docs/file-format.md describes it and with no help from crossprof."""

    def __init__(self, path):
        self.data = formats.journal_of(path)
        self.records = list(formats.records(self.data))
        self.samples = formats.samples(self.data)
        self.weight = sum(each.weight for each in self.samples)
        self.has_ended = self.records[-1].type == formats.END

    def payloads(self, kind):
        return [each.payload for each in self.records if each.type == kind]

    @property
    def totals(self):
        return Totals(*formats.fields(self.payloads(formats.TOTALS)[-1], len(Totals._fields)))

    @property
    def pids(self):
        """By the processes' numbers."""
        rows = (formats.fields(each, 4) for each in self.payloads(formats.PROCESS))
        return {row[0]: row[3] for row in rows}

    @property
    def kernel_symbols(self):
        """Each one's start, name and module."""
        for payload in self.payloads(formats.KERNEL_SYMBOL):
            start, at = formats.read_varint(payload, 0)
            size, at = formats.read_varint(payload, formats.read_varint(payload, at)[1])
            length, last = formats.read_varint(payload, at + size)
            yield start, payload[at : at + size].decode(), payload[last : last + length].decode()


def part(stacks, is_wanted):
    """The same report with only some of its stacks."""
    found = copy(stacks)
    found.stacks = Counter({stack: n for stack, n in stacks.stacks.items() if is_wanted(stack)})
    found.total = sum(found.stacks.values())
    found.names = {name for stack in found.stacks for name in stack}
    return found


def of_process(stacks, name):
    """The stacks of a recording of several processes begin with the process's name."""
    return part(stacks, lambda stack: stack[0] == name)


def under(stacks, name):
    return part(stacks, lambda stack: name in stack)


def read(board, *arguments):
    return Stacks("--noinlines", *arguments, root=board.root)


def has_seconds(count, seconds, rate=250):
    """Whether that many samples suit that much CPU time. While a busy host keeps qemu waiting,
    the board's clock runs on and its timer cannot fire. test_counters.py has the exact check."""
    return 0.2 * seconds * rate <= count <= 1.5 * seconds * rate + 5
