"""First inputs for the targets in runtimes.c and kallsyms.c. A real Go program is far too large for
the fuzzer, so these are made-up ones, with a table in each layout."""
import struct

from support.formats import varints, zigzag

BASE, TEXT, MODULE, TREE, TABLE = 0x10000, 0x10100, 0x10400, 0x10600, 0x10700
FUNCTION_SIZE = 32
NAMES = "main.f sigpanic mcall morestack systemstack asmcgocall cgocallback nanotime1".split()
NAMES = [name if "." in name else f"runtime.{name}" for name in NAMES]
MAGICS = {2: 0xFFFFFFFB, 16: 0xFFFFFFFA, 18: 0xFFFFFFF0, 20: 0xFFFFFFF1}
STRINGS_AT, VALUES_AT, UNITS_AT, INDEX_AT, RECORDS_AT = 0x100, 0x200, 0x280, 0x300, 0x400


def runs(*values):
    """A pc-value table with a run of eight bytes for each value."""
    changes = (new - old for old, new in zip((-1, *values), values))
    return b"".join(varints(zigzag(change), 2) for change in changes) + b"\0"


def go_program(machine, size, release):
    word, old = "Q" if size == 8 else "I", release < 18
    entry = word if old else "I"
    data = bytearray(0x1000)

    def put(address, layout, *values):
        struct.pack_into(f"<{layout}", data, address - BASE, *values)

    put(BASE, "4s3B9x", b"\x7fELF", size // 4, 1, 1)
    put(BASE + 16, f"HHI3{word}I3H", 2, machine, 1, TEXT, 64, 0, 0, 64, 6 * size + 8, 1)
    load = (0, BASE, BASE, len(data), len(data))
    put(BASE + 64, *(("II5Q", 1, 7, *load) if size == 8 else ("7I", 1, *load, 7)))

    strings = "\0".join(["", "a.s", *NAMES, ""]).encode()
    tables = [
        runs(0, 16, 32, 0),
        varints(zigzag(2), FUNCTION_SIZE // 4, 0),
        runs(3, 4, 5, 6),
        runs(-1, 0, 1, -1),
    ]
    put(TABLE + STRINGS_AT, f"{len(strings)}s", strings)
    for i, table in enumerate(tables):
        put(TABLE + VALUES_AT + 16 * (i + 1), "16s", table)
    # Before Go 1.16, each offset counts from the table's start.
    names, values, records = (STRINGS_AT, VALUES_AT, 0) if release == 2 else (0, 0, INDEX_AT)
    index = TABLE + (8 + size if release == 2 else INDEX_AT)
    put(TABLE, f"I2x2B{word}", MAGICS[release], 4, size, len(NAMES))
    put(TABLE + UNITS_AT, "2I", 2, names + 1)
    if release > 2:
        offsets = (STRINGS_AT, UNITS_AT, STRINGS_AT, VALUES_AT, INDEX_AT)
        put(TABLE + 8 + (2 if old else 3) * size, f"5{word}", *offsets)
    for at, value in ((0, TABLE), (1, TABLE + STRINGS_AT), (22, TEXT), (40, TREE)):
        put(MODULE + at * size, word, value)

    callee = names + strings.index(b"main.f")
    for i in range(2):
        node = (0, callee, 8 * i, 1) if release == 20 else (i - 1, 1, 3, callee, 8 * i)
        put(TREE + 4 * len(node) * i, f"{len(node)}i", *node)
    for i, name in enumerate([*NAMES, ""]):
        start, record = TEXT * old + FUNCTION_SIZE * i, RECORDS_AT + 128 * i
        put(index + 2 * i * struct.calcsize(entry), f"2{entry}", start, record - records)
        fields = [names + strings.index(name.encode()), 0, 0, values + 16, values + 32, values + 48]
        fields += [3, *[0] * ((release > 2) + (release == 20)), 5 << 24, 0, 0, values + 64]
        fields += [0] * (old and size == 8 and len(fields) % 2)
        put(TABLE + record, f"{entry}{len(fields)}I5{entry}", start, *fields, *[TREE * old] * 5)
    if release == 2:
        put(index + (2 * len(NAMES) + 1) * size, "I", UNITS_AT)
    return bytes(data)


def runtimes():
    processors = ((40, 4), (183, 8), (62, 8))
    return {
        "go": [go_program(*processor, release) for processor in processors for release in MAGICS],
        "kallsyms": [
            b"c0008000 T _stext\nc0008020 t __dabt_usr\nc0008101 T do_DataAbort\nc0008101 W a\n"
            b"c0008200 D _etext\nbf000040 t b\t[9p]\nbf000000 t $a\t[9p]\nbf100000 t c\t[bpf]\n",
            b"~ # cat\r\nffff800080000000 T _stext\r\nffff800080001000 t el1_irq\r\n"
            b"ffff800080002000 t __pfx_a\r\nffff800080002010 T a\r\nffff800090000000 t b",
        ],
        "perf-map": [b"0x10 0x20 JS:*a b\r\n11 8 c\n0 ff d\n12 2 e\nffffffffffffff00 ff last"],
    }
