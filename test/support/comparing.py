"""Made-up runs with known counts, and what --compare and a gate say of them."""
import functools
import json
import math
from pathlib import Path

from . import formats, made_up_waits
from .formats import VALUES, varints
from .made_up_waits import BIAS, FRAME, SP
from .report import crossprof
from .symbols import functions

NAMES = "main", "parse", "render", "lex"


def app():
    return made_up_waits.program(*NAMES)


@functools.cache
def starts():
    return {name: BIAS + place[0] for name, place in functions(app()).items()}


def add_sample(journal, stack, **options):
    """`stack` is a string of names, from the one that `main` calls on."""
    *callers, leaf = (starts()[name] for name in ("_start", "main", *stack.split()))
    words = {SP + FRAME * i + 4: start + 8 for i, start in enumerate(reversed(callers))}
    journal.sample(leaf + 16, SP, words=words, **options)


def journal_of(counts, weight=1, pid=77, identity=0, **options):
    """`counts` maps each stack to its number of samples."""
    journal = formats.Journal(pid=pid, **options)
    if identity:
        journal.data = journal.data[: formats.first(journal.data, formats.PROCESS).start]
        journal.add(formats.PROCESS, varints(40, 4, pid, identity, sum(counts.values()), 0, 0, 0))
    journal.module(app(), BIAS, program=True)
    for stack, count in counts.items():
        size = len(journal.data)
        add_sample(journal, stack, weight=weight)
        journal.data[size:] = journal.data[size:] * count
    return journal


def cpu(path, parse=0, render=0, **options):
    Path(path).parent.mkdir(exist_ok=True)
    return journal_of({"parse": parse, "render": render}, **options).write(path)


def heap(path, rows, number=1, pid=77, interval=0, leaks=False):
    """`rows` maps each stack to its blocks and bytes: allocated, in use, and at the peak."""
    Path(path).parent.mkdir(exist_ok=True)
    journal = journal_of({}, period=1, event="heap", pid=pid)
    journal.add(formats.HEAP, varints(number, 9, 1, interval, 0, 0, leaks, not leaks))
    for stack, (objects, *values) in rows.items():
        add_sample(journal, stack, weight=objects, parts={VALUES: values})
    return formats.finished_heap(path, journal)


def compared(*arguments):
    """The comparison in --json, with its rows by label."""
    found = json.loads(crossprof("--json", *arguments).stdout)["comparison"]
    return {**found, "rows": {row["label"]: row for row in found["rows"]}}


def figures(change):
    return change["before"], change["after"]


def gate(*arguments, status, limit=5):
    """Returns the messages."""
    return crossprof(f"--fail-above={limit}", *arguments, status=status).stderr


def binomial_tail(before, after, chance=0.5):
    """The chance that at least `after` of all the samples fall on the new side."""
    total = before + after
    logs = (
        math.log(math.comb(total, k)) + k * math.log(chance) + (total - k) * math.log1p(-chance)
        for k in range(after, total + 1)
    )
    return sum(map(math.exp, logs))


def student_tail(t, freedom, steps=20000):
    """By integrating the density, after substituting x = sqrt(freedom) * tan(angle)."""

    def area(start):
        width = (math.pi / 2 - start) / steps
        return width * sum(
            math.cos(start + (i + 0.5) * width) ** (freedom - 1) for i in range(steps)
        )

    return area(math.atan(t / math.sqrt(freedom))) / area(0) / 2
