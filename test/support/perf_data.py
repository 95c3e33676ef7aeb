"""Writes made-up perf.data files, and asks perf what a real one holds."""
import re
import struct
from collections import Counter, namedtuple
from pathlib import Path

from .paths import run
from .report import crossprof, parse_samples

IP, TID, TIME, READ, CHAIN, ID, CPU, PERIOD = 1, 2, 4, 16, 32, 64, 128, 256
RAW, BRANCHES, REGISTERS, STACK, IDENTIFIER = 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 16
PLAIN = IP | TID | TIME | ID | PERIOD
KERNEL, USER, GUEST = 1, 2, 5
KERNEL_PART, USER_PART = 2**64 - 128, 2**64 - 512
ARM_MASK, ARM64_MASK = 0xFFFF, 2**33 - 1

# `kind` is the attribute's type and config.
Event = namedtuple(
    "Event", "name kind fields mask flags", defaults=("cpu-clock", (1, 0), PLAIN, 0, 0)
)


def words(*values):
    return struct.pack(f"<{len(values)}Q", *values)


def padded(text, to=8):
    data = text.encode(errors="surrogateescape") + b"\0"
    return data + b"\0" * (-len(data) % to)


def string(text):
    return struct.pack("<I", len(padded(text, 64))) + padded(text, 64)


def record(kind, body=b"", misc=0):
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def build_id_entry(path, build_id, sized=True, kind=0):
    field = build_id.ljust(20, b"\0") + bytes([len(build_id) * sized, 0, 0, 0])
    return record(kind, struct.pack("<i", -1) + field + padded(path, 4), USER | sized << 15)


def stored(data):
    """A zstd frame that is never ended, with blocks that are not compressed."""
    blocks = (data[at : at + 1000] for at in range(0, len(data), 1000))
    return b"\x28\xb5\x2f\xfd\0\x58" + b"".join(
        (len(block) << 3).to_bytes(3, "little") + block for block in blocks
    )


class PerfData:
    """Each record is a millisecond after the last, unless it is given a time."""

    def __init__(self, *events, machine="armv7l"):
        self.events, self.machine = events or (Event(),), machine
        self.records, self.build_ids, self.now = [], [], 10**9

    def time(self, time):
        self.now += 10**6
        return self.now if time is None else time

    def other(self, kind, body, pid, misc=0, time=None):
        """A record of the kernel that is no sample."""
        present = {TID: pid << 32 | pid, TIME: self.time(time), ID: 1, CPU: 0, IDENTIFIER: 1}
        trailer = [value for bit, value in present.items() if self.events[0].fields & bit]
        self.records.append(record(kind, body + words(*trailer), misc))

    def name(self, pid, name, tid=None, is_exec=False, time=None):
        self.other(3, struct.pack("<II", pid, tid or pid) + padded(name), pid, is_exec << 13, time)

    def exec(self, pid, name, time=None):
        self.name(pid, name, is_exec=True, time=time)

    def fork(self, pid, parent, tid=None):
        self.other(7, struct.pack("<4IQ", pid, parent, tid or pid, parent, self.now), pid)

    def exit(self, pid, tid=None):
        self.other(4, struct.pack("<4IQ", pid, 1, tid or pid, 1, self.now), pid)

    def map(self, pid, start, size, path, offset=0, inode=1, build_id=b"", misc=USER, time=None):
        file = bytes([len(build_id), 0, 0, 0]) + build_id.ljust(20, b"\0")
        body = words(pid << 32 | pid, start, size, offset)
        body += (file if build_id else words(0, inode, 0)) + words(5) + padded(str(path))
        self.other(10, body, pid, misc | bool(build_id) << 14, time)

    def end_round(self):
        self.records.append(record(68))

    def sample(self, pid, ip, event=0, tid=None, mode=USER, period=10**7, time=None, **parts):
        """The parts are `chain`, `abi`, `registers` by perf's numbers, `stack` and its `room`."""
        fields, mask = self.events[event].fields, self.events[event].mask
        chain, registers = parts.get("chain", ()), parts.get("registers")
        stack = parts.get("stack", b"")
        room = parts.get("room", 1024) if registers else 0
        values = [(registers or {}).get(n, 0) for n in range(64) if registers and mask >> n & 1]
        layout = {
            IDENTIFIER: words(event + 1),
            IP: words(ip),
            TID: struct.pack("<II", pid, tid or pid),
            TIME: words(self.time(time)),
            ID: words(event + 1),
            CPU: words(1),
            PERIOD: words(period),
            CHAIN: words(len(chain), *chain),
            RAW: struct.pack("<I", 12) + b"raw data ..\0",
            BRANCHES: words(1, 2, 3, 4),
            REGISTERS: words(parts.get("abi", 1) if registers else 0, *values),
            STACK: words(room) + (stack.ljust(room, b"\xee") + words(len(stack)) if room else b""),
        }
        body = b"".join(data for bit, data in layout.items() if fields & bit)
        self.records.append(record(9, body, mode))

    def attribute(self, event):
        head = struct.pack("<IIQ", event.kind[0], 128, event.kind[1])
        flags = event.flags | 1 << 18
        return (head + words(10**7, event.fields, 0, flags, 0, 0, 0, 0, event.mask, 1024)).ljust(
            128, b"\0"
        )

    def features(self):
        names = struct.pack("<II", len(self.events), 128) + b"".join(
            self.attribute(event) + struct.pack("<I", 1) + string(event.name) + words(number)
            for number, event in enumerate(self.events, 1)
        )
        table = b"".join(build_id_entry(*entry) for entry in self.build_ids)
        return {2: table, 3: string("board"), 6: string(self.machine), 12: names}

    def data(self, compressed):
        """`compressed` is None, or the type of the records, whose ends fall anywhere."""
        if not compressed:
            return b"".join(self.records)
        stream = stored(b"".join(self.records))
        pieces = [stream[at : at + 77] for at in range(0, len(stream), 77)]
        if compressed == 83:
            pieces = [words(len(each)) + each + b"\0" * (-len(each) % 8) for each in pieces]
        return b"".join(record(compressed, piece) for piece in pieces)

    def file(self, compressed=None, killed=False):
        data, count, features = self.data(compressed), len(self.events), self.features()
        attributes = b"".join(
            self.attribute(event) + words(104 + 8 * n, 8) for n, event in enumerate(self.events)
        )
        start = 104 + 8 * count + len(attributes)
        head = b"PERFILE2" + words(104, 144, 104 + 8 * count, len(attributes), start)
        head += words(0 if killed else len(data), 0, 0, sum(1 << n for n in features), 0, 0, 0)
        table, at = b"", start + len(data) + 16 * len(features)
        for body in features.values():
            table, at = table + words(at, len(body)), at + len(body)
        tail = b"" if killed else table + b"".join(features.values())
        return head + words(*range(1, count + 1)) + attributes + data + tail

    def pipe(self, compressed=None):
        """The build ids come last, and two records have payloads beyond their sizes."""
        head = [record(64, self.attribute(e) + words(n)) for n, e in enumerate(self.events, 1)]
        head += [record(80, words(n) + body) for n, body in self.features().items() if n != 2]
        head += [record(66, words(16)) + b"\xff" * 16, record(71, words(8, 0, 0, 0, 0)) + words(0)]
        tail = [build_id_entry(*entry, kind=67) for entry in self.build_ids]
        return b"PERFILE2" + words(16) + b"".join(head) + self.data(compressed) + b"".join(tail)

    def write(self, name="perf.data", **options):
        Path(name).write_bytes(self.file(**options))
        return name


PerfSample = namedtuple("PerfSample", "thread pid tid period event ip function file")
LINE = re.compile(r" *(.*?) +(-?\d+)/(-?\d+) +(\d+) +(\S+): +(\w+) (.*) \((.*)\)")


def by_perf(path, *options):
    """The samples as `perf script` lists them, without their callers."""
    fields = "comm,pid,tid,period,event,ip,sym,dso"
    text = run("perf", "script", "-f", "-G", "-F", fields, "-i", path, *options).stdout
    rows = (LINE.fullmatch(line).groups() for line in text.splitlines())
    return [PerfSample(r[0], *map(int, r[1:4]), r[4], int(r[5], 16), *r[6:]) for r in rows]


def totals(samples, key, weight=lambda sample: 1):
    sums = Counter()
    for sample in samples:
        sums[key(sample)] += weight(sample)
    return sums


def by_crossprof(path, *arguments, programs=(), **options):
    """The samples and the messages. nm names the frames that are in one of `programs`."""
    result = crossprof("--samples", *arguments, path, text=False, **options)
    functions = [
        (Path(program).name, int(start, 16) & ~1, int(size, 16), name)
        for program in programs
        for start, size, name in re.findall(
            r"(\w+) (\w+) [tT] (\S+)", run("nm", "-S", program).stdout
        )
    ]

    def name(frame, is_return):
        module, _, address = frame.partition("+0x")
        for file, start, size, function in functions:
            if file == module and address and 0 <= int(address, 16) - is_return - start < size:
                return function
        return module

    found = parse_samples(result.stdout.decode())
    for each in found:
        # With several processes, the last is the process's name.
        frames = [frame for frame in each.frames if "+0x" in frame or frame.startswith("[")]
        each.frames[:] = [name(frame, level > 0) for level, frame in enumerate(frames)]
    return found, result.stderr.decode()
