"""Both file formats, written from docs/file-format.md and not from the product's code."""
import io
import re
import struct
import zlib
from collections import namedtuple
from pathlib import Path

from .paths import run

MAGIC = b"\x89XPROF\r\n\x02"
TAG = b"#[crossprof] "
PROCESS, MODULE, UNLOAD, THREAD, SAMPLE, LOSS, CLOCK, END, HEAP = range(1, 10)
NOTE, EVENT, TEXT, SCOPE, TOTALS, PROCESS_NAME, KERNEL_SYMBOL = range(11, 18)
STOP, INVALID_ACCESS, STACK = range(18, 21)
ALL_OF_STACK, AT_ALLOCATOR, NEW_HISTORY = 2048, 1024, 16384
VALUES, LABELS, KERNEL_CHAIN, SYSTEM_CALL, VECTOR_BYTES = range(1, 6)

Record = namedtuple("Record", "type payload start end")
Sample = namedtuple("Sample", "process event tid time weight parts snapshot")
Segment = namedtuple("Segment", "offset vaddr size executable")


def varints(*numbers):
    out = bytearray()
    for number in numbers:
        while number >= 0x80:
            out.append(number & 0x7F | 0x80)
            number >>= 7
        out.append(number)
    return bytes(out)


def read_varint(data, at):
    number = shift = 0
    while True:
        number |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return number, at


def fields(payload, count):
    found, at = [], 0
    for _ in range(count):
        number, at = read_varint(payload, at)
        found.append(number)
    return found


def numbers(data):
    return fields(data, sum(byte < 0x80 for byte in data))


def string(data):
    return varints(len(data)) + data


def zigzag(difference):
    difference = (difference + 2**63) % 2**64 - 2**63
    return 2 * difference if difference >= 0 else -2 * difference - 1


def record(kind, payload):
    body = bytes([kind]) + string(payload)
    return body + struct.pack("<I", zlib.crc32(body))


def journal_of(path):
    """The journal in a file, whether or not that was finished."""
    data = Path(path).read_bytes()
    if data.startswith(MAGIC[:-1]):
        return data
    lines = b"".join(line[len(TAG) :] for line in data.split(b"\n") if line.startswith(TAG))
    return re.sub(rb"\\(.)", lambda match: bytes([match[1][0] ^ 0x40]), lines, flags=re.S)


def records(journal):
    assert journal.startswith(MAGIC[:-1])
    at = len(MAGIC)
    while at < len(journal):
        size, start = read_varint(journal, at + 1)
        end = start + size
        assert journal[end : end + 4] == struct.pack("<I", zlib.crc32(journal[at:end]))
        yield Record(journal[at], journal[start:end], at, end + 4)
        at = end + 4


def first(journal, kind):
    return next(each for each in records(journal) if each.type == kind)


def parse_head(payload):
    """A sample's five numbers, its parts, and where its snapshot begins."""
    head, parts, at = [], {}, 0
    for _ in range(5):
        number, at = read_varint(payload, at)
        head.append(number)
    while payload[at]:
        size, start = read_varint(payload, at + 1)
        parts[payload[at]], at = numbers(payload[start : start + size]), start + size
    return head, parts, at + 1


def parse_sample(payload):
    """With a history, the snapshot's numbers are right only up to its stack words."""
    head, parts, at = parse_head(payload)
    return Sample(*head, parts, numbers(payload[at:]))


def samples(journal):
    return [parse_sample(each.payload) for each in records(journal) if each.type == SAMPLE]


def texts(journal):
    """By their numbers, which the agents keep below 128."""
    return {each.payload[0]: each.payload[2:] for each in records(journal) if each.type == TEXT}


def weight(sample):
    """It is the fifth number in both versions."""
    return fields(sample.payload, 5)[4]


def periods(path):
    return sum(weight(each) for each in records(journal_of(path)) if each.type == SAMPLE)


def segments(binary):
    listing = run("readelf", "-lW", binary).stdout
    rows = re.findall(r"LOAD +(\S+) (\S+) \S+ (\S+) \S+ (...)", listing)
    return [Segment(int(a, 16), int(b, 16), int(c, 16), "E" in flags) for a, b, c, flags in rows]


def code_mapping(binary, bias):
    """The start, end and file offset of the mapping that a loader would make of the code."""
    code = next(segment for segment in segments(binary) if segment.executable)
    end = (code.vaddr + code.size + 0xFFF) & ~0xFFF
    return bias + (code.vaddr & ~0xFFF), bias + end, code.offset & ~0xFFF


class Journal:
    """`process` says which process the next records are about."""

    def __init__(self, machine=40, word_size=4, period=10000, event="cpu-clock", pid=77):
        self.data = bytearray(MAGIC)
        self.word_sizes, self.pids = {}, {}
        self.event(0, event, period)
        self.start_process(0, pid, machine, word_size)

    def event(self, number, name, period):
        self.data += record(EVENT, varints(number, period) + string(name.encode()))

    def text(self, number, text):
        self.data += record(TEXT, varints(number) + string(text.encode()))

    def start_process(self, number, pid, machine=40, word_size=4, start=0):
        self.process, self.word_sizes[number], self.pids[number] = number, word_size, pid
        self.add(PROCESS, varints(machine, word_size, pid, 0, start, 131072, 2048, 23))

    def add(self, kind, payload):
        self.data += record(kind, varints(self.process) + payload)

    def thread(self, tid, name):
        self.add(THREAD, varints(tid) + string(name.encode()))

    def stack(self, tid, top, size, touched=0, flags=2):
        self.add(STACK, varints(tid, flags, top, size, touched))

    def mapping(self, start, end, offset, path, flags=0, vaddr=0, build_id="", image=b""):
        head = varints(start, end - start, offset, flags, vaddr, 0)
        path = path if isinstance(path, bytes) else str(path).encode()
        self.add(MODULE, head + string(path) + string(bytes.fromhex(build_id)) + string(image))

    def module(self, binary, bias, path=None, program=False):
        start, end, offset = code_mapping(binary, bias)
        found = re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)
        self.mapping(
            start, end, offset, path or binary, 2 | program, start - bias, found[1] if found else ""
        )

    def sample(
        self,
        pc,
        sp=0,
        registers=None,
        words=None,
        thumb=False,
        flags=0,
        weight=1,
        event=0,
        parts=None,
        tid=77,
        time=0,
        sample_flags=0,
        old_words=None,
    ):
        """Codes every value as a code address, which is valid for any value. With a pc of None, it
        has no snapshot. Given the words of the sample before, it takes what it can from those."""
        registers, size = registers or {}, self.word_sizes[self.process]
        out, is_fresh = varints(event, tid, time, weight), old_words is None
        for tag, contents in (parts or {}).items():
            out += varints(tag) + string(varints(*contents))
        out += varints(0)
        if pc is not None:
            out += varints(
                is_fresh << 1 | thumb | sample_flags, flags, pc, sp, sum(1 << n for n in registers)
            )
            out += varints(*(zigzag(registers[number] - pc) << 1 for number in sorted(registers)))
            # The coding of all of a stack begins with where its words start, relative to sp.
            out += varints(0) * bool(sample_flags & ALL_OF_STACK)
        at, last = sp, pc
        for address, value in sorted((words or {}).items()):
            if not is_fresh and old_words.get(address) == value:
                dropped = sum(at <= each < address for each in old_words)
                out += varints(dropped << 2 | 1) * bool(dropped) + varints(1 << 2)
            else:
                out += varints((address - at) // size << 2 | 2, zigzag(value - last))
                last = value
            at = address + size
        self.add(SAMPLE, out)

    def write(self, path):
        Path(path).write_bytes(self.data + record(END, b""))
        return path


class OutsideJournal(Journal):
    """A recording from outside. It has no process until `spawn` is called."""

    def __init__(self, event="cpu-clock", period=10000, method=1, whole_board=True, cores=2):
        self.data = bytearray(MAGIC)
        self.word_sizes, self.pids = {}, {}
        self.event(0, event, period)
        self.data += record(SCOPE, varints(method, whole_board, cores) + string(b"6.1.0"))

    def spawn(self, pid, name, machine=40, word_size=4, flags=0, parent=1):
        """Starts a process with one thread, as a fork or an exec does, and returns its number."""
        self.start_process(len(self.pids), pid, machine, word_size)
        self.name(name, flags, parent)
        self.thread(pid, name)
        return self.process

    def name(self, name, flags=0, parent=1):
        self.add(PROCESS_NAME, varints(flags, parent) + string(name.encode()))

    def totals(self, start=0, end=1000000, idle=0, own=0, lost=0, unsampled=0, notes=0):
        self.data += record(TOTALS, varints(start, end, idle, own, lost, unsampled, notes))

    def kernel_symbol(self, start, size, name, module=""):
        names = string(name.encode()) + string(module.encode())
        self.data += record(KERNEL_SYMBOL, varints(start, size) + names)

    def sample(self, pc, *arguments, kernel=(), **options):
        """`kernel` is the kernel's call chain, innermost first."""
        if kernel:
            options["parts"] = {KERNEL_CHAIN: [zigzag(b - a) for a, b in zip([0, *kernel], kernel)]}
        options.setdefault("tid", self.pids[self.process])
        super().sample(pc, *arguments, **options)


class CrashJournal(Journal):
    """A crash file or a backtrace of one process. `time` is in seconds since 1970."""

    REQUEST, SIGNAL, ACCESS = 1, 2, 3
    HAS_CODE, HAS_ADDRESS, HAS_SENDER, AT_STACK_END, FROM_CORE, CORE_IS_CUT = 1, 2, 4, 8, 16, 32

    def __init__(self, name="app", pid=77, time=0, machine=40, word_size=4):
        self.data = bytearray(MAGIC)
        self.word_sizes, self.pids, self.texts = {}, {}, {}
        self.event(0, "backtrace", 1)
        self.start_process(0, pid, machine, word_size, time * 10**6)
        self.add(PROCESS_NAME, varints(0, 1) + string(name.encode()))

    def stop(self, cause=SIGNAL, flags=3, tid=77, signal=11, code=1, address=8, sender=0, **counts):
        counts = counts.get("threads", 0), counts.get("skipped", 0)
        self.add(STOP, varints(cause, flags, tid, signal, code % 2**32, address, sender, *counts))

    def access(self, kind, way, address, block, size):
        self.add(INVALID_ACCESS, varints(kind, way, address, block, size, 1))

    def labels(self, labels):
        """Writes their texts, and returns a sample's `parts`."""
        for text in (*labels, *labels.values()):
            self.text(self.texts.setdefault(text, len(self.texts)), text)
        pairs = ((self.texts[key], 2 * self.texts[text] + 1) for key, text in labels.items())
        return {LABELS: [number for pair in pairs for number in pair]}


def gperftools_profile(path, stacks, maps, layout="<I"):
    """`stacks` holds (count, addresses), and `maps` (start, end, offset, path)."""
    words = [0, 3, 0, 10000, 0]
    for count, addresses in stacks:
        words += [count, len(addresses), *addresses]
    text = "".join(f"{a:08x}-{b:08x} r-xp {c:08x} 00:00 4711 {name}\n" for a, b, c, name in maps)
    packed = struct.pack(f"{layout[0]}{len(words) + 3}{layout[1]}", *words, 0, 1, 0)
    Path(path).write_bytes(packed + text.encode())
    return path


def finished(path, journal):
    """Writes the journal inside a gperftools file with no records, as a clean stop wraps it."""
    return append_journal(gperftools_profile(path, [], []), journal)


def finished_heap(path, journal):
    """The same for a heap dump, from a Journal."""
    Path(path).write_text("heap profile: 0: 0 [0: 0] @ heapprofile\n\nMAPPED_LIBRARIES:\n")
    return append_journal(path, journal.data + record(END, b""))


def append_journal(path, journal):
    with open(path, "ab") as out:
        for at in range(0, len(journal), 4096):
            line = journal[at : at + 4096]
            for byte in b"\\\n\r=":
                line = line.replace(bytes([byte]), bytes([ord("\\"), byte ^ 0x40]))
            out.write(TAG + line + b"\n")
    return path


def apply_difference(base, coded):
    return base + (-(coded + 1) // 2 if coded & 1 else coded // 2)


class History:
    """The words that a process's samples can recall, each as its token and its value."""

    SLOTS = 4096

    def __init__(self):
        self.slots, self.count = {}, 0

    def add(self, token, value):
        self.slots[self.count % self.SLOTS] = token % 2**16, value
        self.count += 1


def stack_words(stream, pc, sp, size, old, history):
    """Yields the address and value of each word, and whether it is an old one."""
    at, last = sp, pc
    while stream.tell() < len(stream.getbuffer()):
        token = next_number(stream)
        old = [word for word in old if word[0] >= at]
        if history and token & 3 == 1:
            first = (token >> 2 & 15) << 8 | stream.read(1)[0]
            slots = range(first, first + (token >> 6) + 1)
            recalled = (history.slots[slot % History.SLOTS] for slot in slots)
        elif token & 3 < 2:
            token = token or next_number(stream)
            taken, old = old[: token >> 2], old[token >> 2 :]
            for address, value in taken if token & 3 == 0 else ():
                yield address, value, True
                at = address + size
            continue
        else:
            base = last if token & 3 == 2 else 0
            recalled = [(token, apply_difference(base, next_number(stream)))]
        for token, value in recalled:
            if history:
                history.add(token, value)
            address = at + size * (token >> 2)
            last = value if token & 3 == 2 else last
            yield address, value if token & 3 == 2 else address + value, False
            at = address + size


def next_number(stream):
    number, end = read_varint(stream.getbuffer(), stream.tell())
    stream.seek(end)
    return number


def saved_values(journal):
    """Every register and stack word in the samples of a journal of one process, apart from the
    words that a sample shares with its thread's last."""
    process = numbers(first(journal, PROCESS).payload)
    contexts, size, history = {}, process[2], History() if process[9:] == [1] else None
    for payload in (each.payload for each in records(journal) if each.type == SAMPLE):
        stream = io.BytesIO(payload[parse_head(payload)[2] :])
        if not stream.getbuffer():
            continue
        flags, context, pc, sp, mask = (next_number(stream) for _ in range(5))
        for _ in range(bin(mask).count("1")):
            coded = next_number(stream)
            yield apply_difference(sp if coded & 1 else pc, coded >> 1)
        history = History() if history and flags & NEW_HISTORY else history
        old = [] if flags & 2 else contexts[context >> 4]
        words = list(stack_words(stream, pc, sp, size, old, history))
        yield from (value for _, value, is_old in words if not is_old)
        contexts[context >> 4] = [word[:2] for word in words]
