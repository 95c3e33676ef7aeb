"""Asks crossprof and llvm-symbolizer about the same addresses."""
import json
import re
from collections import defaultdict
from pathlib import Path

from . import formats
from .paths import run
from .report import crossprof, table

BIAS = 0x40000000


def functions(binary):
    """{name: (start, size)} from readelf, with no Thumb bits or versions."""
    rows = re.findall(
        r": (\w+) +(\w+) I?FUNC +\w+ +\w+ +\d+ ([^@\s]+)", run("readelf", "-sW", binary).stdout
    )
    return {name: (int(value, 16) & ~1, int(size, 0)) for value, size, name in rows}


def original(name):
    """The function that the compiler made this copy of."""
    return re.sub(r"\.(isra|constprop|part|cold|localalias|lto_priv|llvm)\b.*", "", name)


def profile_of(binary, addresses, board_path="/usr/bin/app", to="points.prof"):
    """A profile with one sample at each link-time address."""
    wide = Path(binary).read_bytes()[4] == 2
    journal = formats.Journal(183 if wide else 40, 8 if wide else 4)
    journal.module(binary, BIAS, board_path, program=True)
    for address in addresses:
        journal.sample(BIAS + address, thumb=not wide)
    return journal.write(to)


def names_at(binary, addresses, *arguments):
    """The name of the function that holds each address."""
    profile = profile_of(binary, addresses)
    rows = table(crossprof("--addresses", "--noinlines", *arguments, profile).stdout)
    found = {
        int(label[:8], 16) - BIAS: label[9:].rsplit(" ", 1)[0]
        for label in rows
        if label != "[incomplete]"
    }
    return [found[address] for address in addresses]


def our_frames(binary, addresses, *arguments):
    """{address: [(function, file, line)]}, innermost first, and the messages."""
    result = crossprof(
        "--collapsed", "--addresses", "--no_strip_temp", *arguments, profile_of(binary, addresses)
    )
    frames = defaultdict(list)
    for line in result.stdout.splitlines():
        for label in reversed(line.rsplit(" ", 1)[0].removeprefix("[incomplete];").split(";")):
            address, name, file, number = re.fullmatch(r"(\w+) (.*) (\S+):(\d+)", label).groups()
            frames[int(address, 16) - BIAS].append(
                (name, Path(file).name if int(number) else "??", int(number))
            )
    return dict(frames), result.stderr


def llvm_frames(binary, addresses):
    asked = "".join(f"{address:#x}\n" for address in addresses)
    lines = run(
        "llvm-symbolizer", "--output-style=JSON", "--no-demangle", "-e", binary, input=asked
    ).stdout
    return {
        int(answer["Address"], 16): [
            (
                each["FunctionName"].split("@")[0],
                Path(each["FileName"]).name if each["Line"] else "??",
                each["Line"],
            )
            for each in answer["Symbol"]
        ]
        for answer in map(json.loads, lines.splitlines())
    }


def differences(ours, theirs, aliases):
    """Files and lines must be equal. A name may be an alias, or have more detail after it. Where
    DWARF has no mangled name, LLVM gives no scopes."""
    mangled = sorted({name for frames in theirs.values() for name, *_ in frames} | set(aliases))
    plain = [name.split(".")[0] if name.startswith("_Z") else original(name) for name in mangled]
    readable = dict(
        zip(mangled, run("c++filt", "-p", "-i", input="\n".join(plain)).stdout.split("\n"))
    )

    def same(our, their):
        names = [name for name in aliases if aliases[name][0] == aliases.get(their[0], [None])[0]]
        accepted = (readable[name].split("@")[0] for name in (their[0], *names))
        return our[1:] == their[1:] and any(
            our[0] == name
            or our[0].startswith((f"{name}(", f"{name}@"))
            or (name == their[0] and our[0].endswith(f"::{name}"))
            for name in accepted
        )

    return [
        (hex(address), ours[address], frames)
        for address, frames in theirs.items()
        if not frames[-1][0].startswith(".")  # LLVM takes a label inside a function for one.
        if len(ours[address]) != len(frames) or not all(map(same, ours[address], frames))
    ]
