"""Checks the descriptions of a stripped copy against objdump's listing of the unstripped file."""
import bisect
import codecs
import json
import re
from collections import defaultdict, namedtuple
from pathlib import Path

from . import build, formats
from .paths import DESKTOP, run
from .report import crossprof
from .symbols import BIAS

TRIPLETS = {40: "arm-linux-gnueabihf", 62: DESKTOP, 183: "aarch64-linux-gnu"}
FACTS = re.compile(
    r"(?:can be selected for (.*?)(?:; |$))?(?:calls (.*?)(?:; |$))?"
    r'(?:uses "(.*)"(\.\.\.)?(?:; |$))?(?:reached through .*)?'
)
INSTRUCTION = re.compile(r"^ *([0-9a-f]+):\t(\S+)[ \t]*(.*)", re.M)

Facts = namedtuple("Facts", "calls string is_cut ifuncs")


def machine_of(binary):
    with open(binary, "rb") as file:
        return file.read(19)[18]


def names_in(text):
    return text.removesuffix(" and more").split(", ") if text else []


def parse(description):
    ifuncs, calls, string, cut = FACTS.fullmatch(description or "").groups()
    return Facts(
        names_in(calls),
        string and codecs.decode(string, "unicode_escape"),
        bool(cut),
        names_in(ifuncs),
    )


def facts_at(stripped, addresses):
    """{start: Facts} of the unnamed functions that hold these addresses."""
    machine = machine_of(stripped)
    journal = formats.Journal(machine, 4 if machine == 40 else 8)
    journal.module(stripped, BIAS, "/usr/bin/app", program=True)
    for address in addresses:
        journal.sample(
            BIAS + (address & ~1 if machine == 40 else address), thumb=machine == 40 and address & 1
        )
    rows = json.loads(crossprof("--json", stripped, journal.write("points.prof")).stdout)["rows"]
    return {
        int(row["name"].split("+")[1], 16): parse(row["description"])
        for row in rows
        if row["unnamed"]
    }


class Listing:
    def __init__(self, binary):
        self.machine, self.data = machine_of(binary), Path(binary).read_bytes()
        self.segments = formats.segments(binary)
        self.entries, self.sizes, self.names = set(), {}, defaultdict(set)
        symbols = run("readelf", "-sW", binary).stdout
        for value, size, name in re.findall(r": (\w+) +(\w+) I?FUNC .* \d+ ([^@\s]+)", symbols):
            start = int(value, 16) & ~(self.machine == 40)
            self.names[start].add(name)
            if int(size, 0):
                self.entries.add(int(value, 16))
                self.sizes[start] = int(size, 0)
        self.ifuncs = set(re.findall(r" IFUNC .* \d+ ([^@\s]+)", symbols))
        self.starts = sorted(self.sizes)
        text = build.binutil(
            "objdump", "-d", "--no-show-raw-insn", binary, triplet=TRIPLETS[self.machine]
        )
        self.code = [(int(at, 16), name, rest) for at, name, rest in INSTRUCTION.findall(text)]

    def bytes_at(self, address, size):
        for offset, vaddr, length, _ in self.segments:
            if vaddr <= address < vaddr + length:
                return self.data[offset + address - vaddr : offset + address - vaddr + size]
        return b""

    def instructions(self, address):
        """Those of the function that holds `address`, by its symbol. None if it has no symbol."""
        start = self.starts[bisect.bisect(self.starts, address) - 1]
        end = start + self.sizes[start]
        if not start <= address < end:
            return None
        return self.code[bisect.bisect(self.code, (start,)) : bisect.bisect(self.code, (end,))]

    def arm_addresses(self, code):
        """A literal counts with an addition of the pc to the register that it was loaded into."""
        literals, halves, found = defaultdict(set), defaultdict(set), set()
        for _, name, rest in code:
            if load := re.match(r"(\w+), \[pc, .*@ \(?([0-9a-f]+) ", name.startswith("ldr") * rest):
                literals[load[1]].add(int.from_bytes(self.bytes_at(int(load[2], 16), 4), "little"))
            elif half := re.match(r"mov([wt])\w* (\w+), #(\d+)", f"{name} {rest}"):
                halves[half[1]].add(int(half[3]))
            elif near := re.search(r"pc, #\d+.*@ \(adr \w+, ([0-9a-f]+)", rest):
                found.add(int(near[1], 16))
        found.update(low | high << 16 for low in halves["w"] for high in halves["t"])
        found.update(*literals.values())
        for at, name, rest in code:
            if add := re.fullmatch(r"\w+, pc, (\w+)|(\w+), pc", name.startswith("add") * rest):
                pc = at + (8 if add[1] else 4)
                found.update((pc + each) % 2**32 for each in literals[add[1] or add[2]])
        return found

    def addresses(self, code):
        """Every address that the code may make, also from an anchor and an offset."""
        text = "\n".join(f"{name} {rest}" for _, name, rest in code)
        if self.machine == 62:
            pairs = re.findall(r"^lea .*\(%rip\).*# ([0-9a-f]+)|^mov \$0x(\w+),%e", text, re.M)
            return {int(relative or fixed, 16) for relative, fixed in pairs}
        adds = re.findall(r"^(add|sub)\S* (?:\w+, )+#(\w+)", text, re.M)
        offsets = {0, *(int(each, 0) * (1 if name == "add" else -1) for name, each in adds)}
        if self.machine == 40:
            bases = self.arm_addresses(code)
        else:
            pages = set(re.findall(r"^adrp (\w+), (\w+)", text, re.M))
            lows = set(re.findall(r"^add \w+, (\w+), #(\w+)", text, re.M))
            moves = {*re.findall(r"^mov (x\d+), (x\d+)", text, re.M), *((r, r) for r, _ in pages)}
            bases = {
                int(page, 16) + int(low, 0)
                for a, page in pages
                for b, low in lows
                if (b, a) in moves
            }
        return bases, offsets

    def uses(self, code, facts):
        wanted = facts.string.encode() + (b"" if facts.is_cut else b"\0")
        bases, offsets = (self.addresses(code), {0}) if self.machine == 62 else self.addresses(code)
        at = -1
        while (at := self.data.find(wanted, at + 1)) >= 0:
            for offset, vaddr, length, _ in self.segments:
                if offset <= at < offset + length:
                    if any(vaddr + at - offset - each in bases for each in offsets):
                        return True
        return False

    def callees(self, code):
        names = set()
        for _, name, rest in code:
            target = re.search(r"([0-9a-f]+) <([^>@]+)[^>]*>$", rest)
            if target and re.match(r"b|cb|tb|j|call", name):
                names |= {target[2], *self.names[int(target[1], 16)]}
                # objdump does not know which ifunc a stub leads to.
                if re.search(r"<(\*ABS\*|\.i?plt|.*@plt[+-])", rest):
                    names |= self.ifuncs
        return names
