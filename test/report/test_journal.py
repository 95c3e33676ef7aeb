"""What version 2 of the journal can hold, beyond what the agents write."""
import re
from collections import Counter
from pathlib import Path

import pytest

from support import build, formats
from support.board import Emulator
from support.formats import KERNEL_CHAIN, LABELS, Journal, zigzag
from support.paths import TOP, run
from support.report import Stacks, crossprof, samples, table
from support.symbols import functions

KERNEL = 0xFFFF800008000000


def calls_in(binary, caller, callee):
    """The address after the call, with its Thumb bit."""
    listing = build.binutil("objdump", f"--disassemble={caller}", binary)
    return int(re.search(rf"(\w+):.*\tbl\t\w+ <{callee}>", listing)[1], 16) + 4 | 1


def test_a_newer_version_is_refused():
    Path("new.prof").write_bytes(formats.MAGIC[:-1] + b"\3" + b"x" * 40)
    assert "new.prof: its format version is 3" in crossprof("new.prof", status=1).stderr


@pytest.mark.parametrize("finished", [False, True])
def test_an_unknown_event_is_refused_by_name(finished):
    journal = Journal(event="cosmic-rays")
    journal.sample(0x1234)
    journal.write("p")
    if finished:
        formats.finished("p", Path("p").read_bytes())
    assert (
        "p: this crossprof does not know its event 'cosmic-rays'" in crossprof("p", status=1).stderr
    )


def test_an_unknown_clock_of_version_1_is_not_taken_for_cpu_time():
    process = formats.record(formats.PROCESS, formats.varints(40, 4, 9, 1000, 7, 0, 0, 0, 0, 0))
    Path("p").write_bytes(formats.MAGIC[:-1] + b"\1" + process)
    assert "does not know its event 'clock 9'" in crossprof("p", status=1).stderr


@pytest.mark.parametrize(
    "other, message",
    [
        ("cosmic-rays", "does not know its event 'cosmic-rays'"),
        ("wall-clock", "'wall-clock' is left out"),
    ],
)
def test_the_samples_of_a_second_event_are_left_out(other, message):
    journal = Journal()
    journal.event(1, other, 5)
    journal.sample(0x1234, weight=3)
    journal.sample(0x5678, weight=100, event=1)
    journal.add(formats.LOSS, formats.varints(0, 0, 500, 1))
    result = crossprof(journal.write("p"))
    assert result.stdout.startswith("Total: 3 samples") and message in result.stderr
    assert "lost" not in result.stderr and "damaged" not in result.stderr


def test_unknown_records_parts_and_fields_are_skipped():
    journal = Journal()
    journal.add(99, b"from the future")
    journal.add(formats.THREAD, formats.varints(77) + formats.string(b"main") + b"more")
    journal.sample(0x1234, weight=3, parts={50: [1, 2, 3]})
    result = crossprof(journal.write("p"))
    assert table(result.stdout)["0x1234"] == (3, 3) and "damaged" not in result.stderr
    assert samples("p")[0].thread == "main"


def test_records_of_every_type_are_found_after_damage():
    journal = Journal()
    journal.data += b"\xff" * 5
    journal.add(formats.NOTE, formats.varints(0))
    journal.sample(0x1234)
    messages = crossprof(journal.write("p")).stderr
    assert ": 5 damaged bytes" in messages and "without calling exit" in messages


def leaf_sample(journal, binary, bias, **more):
    """At the first instruction of `light`, which `stage` has called."""
    registers = {14: bias + calls_in(binary, "stage", "light"), **more.pop("registers", {})}
    start = functions(binary)["light"][0]
    journal.sample(bias + start, 0x7000, registers, thumb=True, **more)


def test_registers_beyond_any_that_the_host_uses():
    binary, journal = build.program("shares.c"), Journal()
    journal.module(binary, 0x10000)
    leaf_sample(journal, binary, 0x10000, registers={31: 5, 40: 2**63, 200: 2**64 - 1})
    assert Stacks("--noinlines", binary, journal.write("p")).count("stage", "light") == 1


def test_processes_never_share_their_modules_or_callers():
    binary, journal = build.program("shares.c"), Journal()
    journal.module(binary, 0x10000)
    journal.start_process(5, 78)
    journal.mapping(0x10000, 0x20000, 0, "/bin/other", flags=2)
    for _ in range(3):
        for journal.process, weight in ((0, 1), (5, 10)):
            leaf_sample(journal, binary, 0x10000, weight=weight)
    stacks = Stacks("--noinlines", binary, journal.write("p"))
    assert (stacks.count("stage", "light"), stacks.count("stage"), stacks.total) == (3, 3, 33)
    assert {(each.pid, each.count) for each in samples(binary, "p")} == {(77, 1), (78, 10)}


def test_a_kernel_chain_continues_the_user_stack():
    binary, journal = build.program("shares.c"), Journal()
    journal.module(binary, 0x10000)
    chain = {KERNEL_CHAIN: [zigzag(KERNEL + 0x10), zigzag(0x1000)]}
    leaf_sample(journal, binary, 0x10000, parts=chain)
    journal.sample(None, weight=5, parts=chain)
    through, alone = samples(binary, journal.write("p"))
    assert alone.frames == [f"[kernel]+{KERNEL + 0x10:#x}", f"[kernel]+{KERNEL + 0x1010:#x}"]
    assert through.frames[:2] == alone.frames and through.frames[2].startswith("shares+")
    stacks = Stacks("--noinlines", binary, "p")
    assert stacks.count("stage", "light", "[kernel]") == 1 and stacks.count("[incomplete]") == 1
    assert re.search(r"6 100.0% .*\[kernel\]", crossprof("--modules", binary, "p").stdout)


@pytest.mark.heavy
def test_labels_reach_go_pprof():
    journal = Journal()
    for number, text in enumerate(["cpu", "state", "busy", "idle"]):
        journal.text(number, text)
    journal.sample(0x1234, weight=3, parts={LABELS: [0, 2 * 5, 1, 2 * 2 + 1]})
    journal.sample(0x1234, weight=4, parts={LABELS: [0, 2 * 6, 1, 2 * 3 + 1]})
    crossprof(journal.write("p"), "-o", "p.pb.gz")
    for focus, count in (("state=busy", 3), ("cpu=6", 4)):
        top = run(build.go_pprof(), "-top", "-sample_index=0", f"-tagfocus={focus}", "p.pb.gz")
        assert f"accounting for {count}," in top.stdout


def test_a_32_bit_recorder_writes_64_bit_processes_into_two_files():
    shared = sorted((TOP / "agent/shared").glob("*.[ch]"))
    stamp = build.digest([path.read_bytes() for path in shared])
    sources = [path for path in shared if path.suffix == ".c"]
    recorder = build.program("other_recorder.c", f"-I{TOP}/agent", f"-DSTAMP={stamp}", *sources)
    Emulator().run(recorder, "several", "single")

    found = Counter(
        (each.pid, each.thread, each.count, *each.frames[:-1]) for each in samples("several")
    )
    kernel = (f"[kernel]+{KERNEL + 0x10:#x}", f"[kernel]+{KERNEL + 0x2000:#x}")
    assert found == {
        (100, "a", 1, "first+0x40"): 10,
        (101, "b", 2, *kernel, "second+0x40"): 10,
        (102, "c", 3, "third+0x40"): 10,
    }
    single = formats.journal_of("single")
    values = Counter(value % 2**64 for value in formats.saved_values(single))
    # The outer word is spelled out once, and the register each time.
    assert values.pop(KERNEL) == 11 and values.pop(0xFFFFCCCC0010) == 10
    assert values == {0xAAAABBBB0100 + round: 1 for round in range(10)}
    assert formats.samples(single)[1].parts == {LABELS: [0, 2 * (2**64 - 2), 1, 2 * 2 + 1]}
