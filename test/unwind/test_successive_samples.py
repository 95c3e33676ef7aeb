"""A sample never inherits a caller from the one before it, however alike they are."""
import itertools
import re

import pytest
from support import build, formats
from support.paths import run
from support.report import samples

SP = 0x800000
ELASTIC = {4: "middle", 12: "elastic", 36: "third", 52: "fourth"}
# r7, the return addresses on the stack, and the callers of `inner` that follow from those.
CASES = [
    (0, {4: "middle", 12: "first"}, ["middle", "first"]),
    (0, {4: "middle", 12: "second"}, ["middle", "second"]),
    (0, {4: "middle"}, ["middle"]),
    (32, ELASTIC, ["middle", "elastic", "third"]),
    (48, ELASTIC, ["middle", "elastic", "fourth"]),
    (0, ELASTIC, ["middle", "elastic"]),
]
BIAS = 0x10000


def chains():
    binary = build.program("chains.s", "-shared", "-nostdlib")
    listing = re.findall(r"^(\w+) t (\w+)$", run("nm", binary).stdout, re.M)
    return binary, {name: BIAS + int(address, 16) for address, name in listing}


def add_sample(journal, at, r7, stack, **options):
    """Returns its words."""
    words = {SP + offset: at[f"{name}_resumes"] for offset, name in stack.items()}
    registers = {14: at["inner_resumes"], **({7: SP + r7} if r7 else {})}
    journal.sample(at["leaf"], SP, registers, words, **options)
    return words


def expected(at, callers):
    addresses = [at["leaf"], *(at[f"{name}_resumes"] for name in ("inner", *callers))]
    return [f"chains+{address - BIAS:#x}" for address in addresses] + ["[incomplete]"]


@pytest.mark.parametrize("shares_words", [False, True])
def test_each_after_each(shares_words):
    binary, at = chains()
    journal, words = formats.Journal(), None
    journal.module(binary, BIAS)
    order = list(itertools.chain(*itertools.product(CASES, repeat=2)))
    for r7, stack, _ in order:
        words = add_sample(journal, at, r7, stack, old_words=words if shares_words else None)
    found = [sample.frames for sample in samples(journal.write("cpu.prof"))]
    assert found == [expected(at, callers) for *_, callers in order]


def test_a_sample_that_shares_its_words_with_one_that_is_left_out():
    binary, at = chains()
    journal, words = formats.Journal(), None
    journal.event(1, "r1234", 1)
    journal.module(binary, BIAS)
    for case, event in ((0, 0), (1, 1), (1, 0)):
        words = add_sample(journal, at, *CASES[case][:2], old_words=words, event=event)
    found = [sample.frames for sample in samples(journal.write("cpu.prof"))]
    assert found == [expected(at, callers) for *_, callers in CASES[:2]]


def test_code_that_is_mapped_between_two_samples():
    binary, at = chains()
    journal = formats.Journal()
    journal.module(binary, BIAS)
    at["later_resumes"] = 0x40010
    for _ in range(2):
        add_sample(journal, at, 0, {4: "middle", 12: "later"})
        journal.mapping(0x40000, 0x41000, 0, "/memfd:jit (deleted)")
    before, after = (sample.frames for sample in samples(journal.write("cpu.prof")))
    assert before == expected(at, ["middle"])
    assert after == [*before[:-1], "[/memfd:jit]+0x10", "[incomplete]"]


def test_two_processes_with_different_code_at_one_address():
    binary, at = chains()
    journal = formats.Journal()
    at["later_resumes"] = 0x40010
    journal.module(binary, BIAS)
    journal.mapping(0x50000, 0x51000, 0, "/memfd:other (deleted)")
    journal.start_process(1, 78)
    journal.module(binary, BIAS)
    journal.mapping(0x40000, 0x41000, 0, "/memfd:jit (deleted)")
    for journal.process in (0, 1, 0, 1):
        add_sample(journal, at, 0, {4: "middle", 12: "later"})
    without = expected(at, ["middle"])
    with_jit = [*without[:-1], "[/memfd:jit]+0x10", "[incomplete]"]
    found = [sample.frames for sample in samples(journal.write("cpu.prof"))]
    assert found == [without, with_jit] * 2
