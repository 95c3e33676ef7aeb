"""Makes up crash files with any stack, and parses the reports on them."""
import functools
import re
from collections import namedtuple

from . import build
from .formats import ALL_OF_STACK, CrashJournal
from .symbols import functions

TOP = 0x7E000000
FRAME = re.compile(r"#(\d+) +(?:(0x\w+) in )?(.*?)(?: at (\S+):(\d+))?(?: \((\S+\+0x\w+|\[.*)\))?")

Frame = namedtuple("Frame", "number address name file line place")


def any_calls(padding=0):
    flags = ("-nostdlib", "-pie", "-Wl,--build-id", f"-DPADDING={padding}")
    return build.program("any_calls.S", *flags)


@functools.cache
def starts(binary):
    return {name: place[0] for name, place in functions(binary).items()}


def return_address(binary, call):
    """`call` is a function's name, with a ' after it for its second call."""
    return starts(binary)[call.rstrip("'")] + (12 if call.endswith("'") else 8)


def add_stack(journal, binary, bias, calls, top=TOP, flags=ALL_OF_STACK, **options):
    """`calls` goes from the root down, and the thread stands at the last. A number among them is a
    word that takes the place of a return address."""
    calls = calls.split() if isinstance(calls, str) else calls
    *outer, last = (c if isinstance(c, int) else bias + return_address(binary, c) for c in calls)
    words = {top - 12 - 8 * depth: word for depth, word in enumerate(outer)}
    journal.sample(last - 4, top - 8 * len(calls), words=words, sample_flags=flags, **options)


class Crash(CrashJournal):
    def __init__(self, binary=None, bias=0x400000, path=None, **process):
        super().__init__(**process)
        self.binary, self.bias = binary or any_calls(), bias
        self.module(self.binary, bias, path, program=True)

    def calls(self, calls, **options):
        add_stack(self, self.binary, self.bias, calls, **options)
        return self


def crash_file(name, calls, binary=None, bias=0x400000, time=1700000000, **stop):
    crash = Crash(binary, bias, time=time)
    crash.stop(**stop)
    return crash.calls(calls).write(name)


def stacks_in(text):
    """A report's stacks by their headings. A line that is no frame stays a string."""
    stacks = {}
    for heading, body in re.findall(r"^(\S.*):\n((?: .*\n)+)", text, re.M):
        lines = [line.strip() for line in body.splitlines()]
        stacks[heading] = [Frame(*m.groups()) if (m := FRAME.fullmatch(a)) else a for a in lines]
    return stacks


def names(stack):
    return [line.name if isinstance(line, Frame) else line for line in stack]
