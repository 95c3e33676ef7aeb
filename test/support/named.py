"""Profiles with made-up names and known counts, written as profile.proto from its schema."""
import gzip
import random
from pathlib import Path

from .formats import string, varints

# Each of these would end a string, a line, a tag or a stack in some format, or run something.
AWKWARD = [
    b'quote"back\\slash',
    b"semi;colon space",
    b"new\nline\rreturn\ttab",
    b"</script><script>window.ran=1</script>",
    b"<img src=x onerror=window.ran=1>]]>&amp;<!--",
    b"\x1b[31mred\x1b]0;title\x07\xc2\x9b",
    b"bad\xff\xfeutf8\xc3\xa9\xef\xbf\xbf",
    b"(1) $(touch ran) `touch ran` %s%n",
    b"operator--",
    b"\\N\\G\\l{a|b}",
]


def number(field, value):
    return varints(field << 3, value % 2**64)


def nested(field, data):
    return varints(field << 3 | 2) + string(data)


def write(path, stacks, types=(("samples", "count"), ("cpu", "nanoseconds")), period=10**7):
    """`stacks` holds (frames from the root down, count) and maybe a thread as (tid, name). A frame
    is a name, or (name, file, line). A count may be a tuple with a value for each type."""
    strings, locations, functions, body = {b"": 0}, {}, {}, []

    def text(value):
        value = value if isinstance(value, bytes) else str(value).encode()
        return strings.setdefault(value, len(strings))

    def location(frame):
        if frame not in locations:
            name, file, line = frame if isinstance(frame, tuple) else (frame, "", 0)
            if (name, file) not in functions:
                functions[name, file] = len(functions) + 1
                fields = (len(functions), text(name), 0, text(file))
                body.append(nested(5, b"".join(map(number, range(1, 5), fields))))
            locations[frame] = len(locations) + 1
            place = nested(4, number(1, functions[name, file]) + number(2, line))
            address = number(3, 0x1000 + 4 * len(locations))
            body.append(nested(4, number(1, len(locations)) + address + place))
        return locations[frame]

    for frames, count, *thread in stacks:
        values = count if isinstance(count, tuple) else (count, count * period)
        sample = nested(1, varints(*map(location, reversed(frames))))
        sample += b"".join(number(2, value) for value in values)
        for tid, name in thread:
            sample += nested(3, number(1, text("thread")) + number(2, text(name)))
            sample += nested(3, number(1, text("tid")) + number(3, tid))
        body.append(nested(2, sample))
    kinds = [number(1, text(name)) + number(2, text(unit)) for name, unit in types]
    body += [*(nested(1, kind) for kind in kinds), nested(11, kinds[-1]), number(12, period)]
    body += [nested(6, value) for value in strings]
    Path(path).write_bytes(gzip.compress(b"".join(body), 1))
    return path


def of_text(path, text, **options):
    """From collapsed stacks, such as "main;work 3, main 1"."""
    pairs = (each.strip().rsplit(" ", 1) for each in text.split(","))
    return write(path, [(stack.split(";"), int(count)) for stack, count in pairs], **options)


def awkward(path):
    """Each awkward text is a function, a file and a thread, with 2**its place samples."""
    return write(
        path,
        [(["main", (text, text, 7)], 1 << at, (at + 1, text)) for at, text in enumerate(AWKWARD)],
    )


def heap_dump(path, rows, maps="", kind="heapprofile"):
    """`rows` holds (live objects, live bytes, all objects, all bytes, addresses)."""
    shape = "{:6}: {:8} [{:6}: {:8}] @"
    totals = [sum(row[at] for row in rows) for at in range(4)]
    lines = [f"heap profile: {shape.format(*totals)} {kind}"]
    lines += [shape.format(*row[:4]) + "".join(f" {pc:#010x}" for pc in row[4]) for row in rows]
    Path(path).write_text("\n".join(lines) + f"\n\nMAPPED_LIBRARIES:\n{maps}")
    return path


def many(path, count):
    """So many distinct stacks of one sample each, 25 deep, over 5,000 functions."""
    chance, stacks, known = random.Random(1), {}, [("main",)]
    while len(stacks) < count:
        stack = chance.choice(known)[: chance.randint(12, 24)]
        stack += tuple(f"function_{chance.randrange(5000)}" for _ in range(25 - len(stack)))
        stacks[stack] = 1
        known.append(stack)
    return write(path, stacks.items())
