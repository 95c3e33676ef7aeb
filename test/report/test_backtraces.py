"""--backtrace, on crash files whose stacks and causes the tests choose."""
import json
import os
from pathlib import Path

import pytest

from support import build, formats
from support.crashes import (
    TOP,
    Crash,
    any_calls,
    crash_file,
    names,
    return_address,
    stacks_in,
    starts,
)
from support.formats import ALL_OF_STACK, AT_ALLOCATOR, Journal
from support.report import Stacks, crossprof, tool
from support.terminal import Terminal

CRASHED = "Thread 77 (crashed)"
CUT_WORDS, UNREADABLE = 8, 4096
USE_AFTER_FREE, OVERFLOW, UNDERFLOW, DOUBLE_FREE, INVALID_FREE, UNKNOWN = range(1, 7)
EITHER, READ, WRITE, BY_CALL, AT_FREE, AT_EXIT = range(6)


def report(*arguments):
    return crossprof(*arguments).stdout


def three_threads():
    crash = Crash(time=1700000000)
    crash.stop(tid=79, threads=4)
    for tid, name in ((77, "app"), (78, "a"), (79, "b"), (80, "c")):
        crash.thread(tid, name)
    crash.calls("_start main walk", parts=crash.labels({"state": "sleeping"}))
    crash.calls("_start even", tid=78).calls("_start main parse' store", tid=79)
    return crash.calls("_start main walk", tid=80).write("app.77.crash")


def test_a_crash_is_reported_with_its_thread_first():
    result = crossprof(three_threads())
    assert result.stdout.splitlines()[:4] == [
        "Crash of app (pid 77) at 2023-11-14 22:13:20 UTC",
        "File: app.77.crash",
        "Signal: SIGSEGV (segmentation fault), SEGV_MAPERR: nothing is mapped at the address",
        "Fault address: 0x00000008, which is near null",
    ]
    stacks = stacks_in(result.stdout)
    assert list(stacks) == [
        'Thread 79 "b" (crashed)',
        'Thread 77 "app" (sleeping)',
        'Thread 78 "a"',
    ]
    assert 'Thread 80 "c": the same stack as thread 77\n' in result.stdout
    leaf, caller, *_ = stacks['Thread 79 "b" (crashed)']
    offset = return_address(any_calls(), "parse'")
    assert (leaf.number, leaf.name, leaf.line) == ("0", "store", "41")
    assert caller[:3] == ("1", f"{0x400000 + offset:#010x}", "parse") and caller.line == "32"
    assert caller.place == f"any_calls+{offset:#x}"
    assert result.stderr == "crossprof: 100.0% of stacks are whole (4 of 4)\n"


def test_other_formats_count_each_thread_once():
    path = three_threads()
    assert Stacks(path).leaves == {"walk": 2, "even": 1, "store": 1}
    assert report("--text", path).startswith("Total: 4 threads\n")
    crossprof(path, "-o", "p.pb.gz")
    assert Stacks("p.pb.gz").stacks == Stacks(path).stacks
    assert len(report("--samples", path).splitlines()) == 4


def test_filters_choose_threads_and_frames():
    path = three_threads()
    assert list(stacks_in(report("--thread=78", path))) == ['Thread 78 "a"']
    (stack,) = stacks_in(report("--focus=^store$", "--hide=^main$", path)).values()
    assert names(stack) == ["store", "parse", "_start"]
    assert len(stacks_in(report("--stacks", path))) == 4


def test_it_is_the_default_wherever_the_report_goes():
    path = three_threads()
    crossprof(path, "-o", "out.txt")
    assert Path("out.txt").read_text() == report("--backtrace", path)
    assert report("--interactive", path) == ""
    with Terminal(tool("crossprof"), path) as terminal:
        terminal.until("the same stack as thread 77")
        assert terminal.finish()[0] == 0
    profile = Journal().write("cpu.prof")
    assert "needs a core, a crash file" in crossprof("--backtrace", profile, status=1).stderr


@pytest.mark.parametrize(
    "stop, calls, lines",
    [
        (dict(address=0), "store", ["Fault address: 0x00000000, which is null"]),
        (dict(address=0x41414141, code=2), "store", ["SEGV_ACCERR", "address: 0x41414141\n\n"]),
        (dict(signal=8, address=0x10), "store", ["SIGFPE", "FPE_INTDIV", "0x00000010\n\n"]),
        (dict(flags=11, address=TOP), "store", ["This is a stack overflow"]),
        (dict(flags=5, signal=3, code=0, sender=9), "store", ["SIGQUIT", "Sender: pid 9\n\n"]),
        (dict(flags=1, signal=40, code=99), "store", ["Signal: 40, code 99\n\n"]),
        (dict(flags=5, signal=6, code=-6, sender=77), "abort", ["itself\nThe thread called abort"]),
        (dict(flags=0, signal=6), "__assert_fail abort", ["(aborted)\nAn assertion failed.\n\n"]),
        (dict(flags=0, signal=6), "__stack_chk_fail abort", ["canary overwritten"]),
        (dict(flags=0, signal=6), "__cxa_throw _ZSt9terminatev abort", ["was not caught"]),
        (dict(flags=0, signal=6), "_ZSt9terminatev abort", [")\nstd::terminate was called"]),
        (dict(flags=0, signal=6), "__cxa_throw store", ["(aborted)\n\n"]),
    ],
)
def test_only_what_is_known_is_said(stop, calls, lines):
    text = report(crash_file("c", f"_start main {calls}", **stop))
    assert [line for line in lines if line not in text] == []


@pytest.mark.parametrize(
    "flags, stop_flags, reason",
    [
        (0, 3, "holds no valid one. The stack may have been overwritten"),
        (CUT_WORDS, 3, "beyond the file's size limit"),
        (UNREADABLE, 3, "could not be read"),
        (UNREADABLE, 3 | 16 | 32, "The core is cut short"),
    ],
)
def test_each_thread_has_its_own_reason(flags, stop_flags, reason):
    crash = Crash()
    crash.stop(flags=stop_flags)
    crash.calls([0x41414141, "parse", "store"], flags=ALL_OF_STACK | flags)
    crash.calls("_start main", tid=78)
    crash.sample(None, tid=79, parts=crash.labels({"no-stack": "it was exiting"}))
    result = crossprof(crash.write("c"))
    crashed, whole, absent = map(names, stacks_in(result.stdout).values())
    assert crashed[:2] == ["store", "parse"] and crashed[2].startswith("[incomplete] ")
    assert reason in crashed[2] and ("overwritten" in result.stdout) == (not flags)
    assert whole == ["main", "_start"] and absent == [
        "[incomplete] No stack, since it was exiting."
    ]
    assert result.stderr == "crossprof: 33.3% of stacks are whole (1 of 3)\n"


@pytest.mark.parametrize("state", ["not found", "refused as a mismatch"])
def test_a_module_that_is_not_there_is_not_blamed_on_the_stack(state):
    crash = Crash(path="/opt/app")
    crash.stop()
    if state != "not found":
        build.stripped(any_calls(padding=8), "root/opt/app")
    result = crossprof(
        *["--sysroot=root"] * (state != "not found"), crash.calls("_start main store").write("c")
    )
    leaf, reason = stacks_in(result.stdout)[CRASHED]
    assert leaf.name.startswith("app+0x") and f"/opt/app was {state}" in reason
    assert "overwritten" not in reason and "--sysroot" in reason and state in result.stderr


def test_a_pc_in_no_code_is_a_fact_only_in_an_intact_file():
    crash = Crash()
    crash.stop(address=0x12345678)
    crash.sample(0x12345678, TOP, sample_flags=ALL_OF_STACK)
    text = report(crash.write("c"))
    assert "The pc is in no code" in text
    assert stacks_in(text)[CRASHED][0][1:3] == ("0x12345678", "[no code]")
    module = formats.first(Path("c").read_bytes(), formats.MODULE)
    crash.data[module.end - 1] ^= 1
    text = report(crash.write("c"))
    assert "damaged" in text and "The pc is in no code" not in text and "overwritten" not in text


def test_a_signal_frame_is_marked():
    crash = Crash()
    crash.stop()
    at = {name: crash.bias + return_address(crash.binary, name) for name in ("_start", "main")}
    frame, old_sp = TOP - 1024, TOP - 16
    words = {frame - 4: crash.bias + starts(crash.binary)["restorer"], TOP - 12: at["_start"]}
    # struct ucontext has r0 at 32, and so sp at 84 and the pc at 92.
    words |= {frame + 84: old_sp, frame + 92: at["main"]}
    pc = crash.bias + return_address(crash.binary, "handler")
    crash.sample(pc, frame - 8, words=words, sample_flags=ALL_OF_STACK)
    (backtrace,) = json.loads(report("--json", crash.write("c")))["backtraces"]
    frames = backtrace["threads"][0]["frames"]
    assert [each["name"] for each in frames] == ["handler", "restorer", "main", "_start"]
    assert [each["signal_frame"] for each in frames] == [False, True, False, False]
    assert "The thread was in a signal handler." in backtrace["findings"]
    assert report("c").count("<signal handler called>") == 1


def test_recursion_is_folded_with_its_count():
    calls = ["_start", "main", *["even", "odd"] * 500, *["walk"] * 40, "parse", "parse", "store"]
    stack = stacks_in(report(crash_file("c", calls)))[CRASHED]
    assert names(stack) == [
        *("store", "parse", "parse", "walk", "... frame #3 repeats 39 more times", "odd", "even"),
        *("... frames #43 to #44 repeat 499 more times (998 frames)", "main", "_start"),
    ]
    assert stack[-1].number == str(len(calls) - 1)
    assert names(stacks_in(report("--stacks", "c"))[CRASHED]) == calls[::-1]


def test_recursion_in_no_order_is_folded_too():
    # The Thue-Morse sequence never repeats a part three times.
    calls = ["_start", "main", *("walk" + "'" * (bin(n).count("1") % 2) for n in range(3000))]
    stack = stacks_in(report(crash_file("c", calls)))[CRASHED]
    (folded,) = (int(line.split()[1]) for line in stack if isinstance(line, str))
    assert len(stack) < 40 and folded + len(stack) - 1 == len(calls)
    assert names(stack[-2:]) == ["main", "_start"] and stack[-1].number == str(len(calls) - 1)


def test_every_prefix_of_a_file_says_that_it_is_cut():
    data = Path(three_threads()).read_bytes()
    ends = [each.end for each in formats.records(data)][1:-1]
    os.mkdir("cut")
    for end in (*ends, ends[-1] - 3):
        Path(f"cut/{end}.crash").write_bytes(data[:end])
    result = crossprof("--json", "cut")
    backtraces = json.loads(result.stdout)["backtraces"]
    assert len(backtraces) == len(ends) + 1 == result.stderr.count("the file is cut short")
    assert all("The file is cut short." in each["findings"] for each in backtraces)
    assert "still" not in result.stderr
    assert "The stack of thread 79, which crashed, is not in" in report(f"cut/{ends[-3]}.crash")


def test_processes_keep_their_own_addresses():
    crash = Crash(time=1700000000)
    crash.stop(crash.REQUEST, flags=0, tid=0, signal=0)
    crash.calls("_start main")
    crash.start_process(1, 90)
    crash.bias = 0x900000
    crash.module(crash.binary, crash.bias, program=True)
    crash.stop(crash.REQUEST, flags=0, tid=0, signal=0)
    text = report(crash.calls("_start main", tid=90).write("c"))
    first, second = stacks_in(text).values()
    assert [int(b.address, 16) - int(a.address, 16) for a, b in zip(first, second)] == [
        0x500000
    ] * 2
    assert text.count("Backtrace of") == 2 and "Group" not in text
    assert "crashed" not in text and "Signal:" not in text


def test_a_time_from_the_file_system_is_called_that():
    os.utime(crash_file("c", "_start main", time=0, flags=3 | 16), (0, 86400))
    assert "at 1970-01-02 00:00:00 UTC (the file's modification time)\n" in report("c")


def guard_file(name, kind, way, offset, size=64, allocation="_start main parse _Znwj"):
    crash = Crash()
    crash.stop(crash.ACCESS, flags=0, signal=0)
    crash.access(kind, way, 0x5000 + offset, 0x5000 * (kind != UNKNOWN), size)
    crash.thread(78, "owner")
    crash.calls("_start main store", flags=ALL_OF_STACK | AT_ALLOCATOR * (way >= BY_CALL))
    roles = [("allocation", allocation, 78, 2500000), ("free", "_start walk _ZdlPv", 77, 1500)]
    for role, calls, tid, time in roles[: 1 + (kind in (USE_AFTER_FREE, DOUBLE_FREE))]:
        parts = crash.labels({"role": role})
        crash.calls(calls, flags=AT_ALLOCATOR, weight=0, tid=tid, time=time, parts=parts)
    return crash.write(name)


def test_a_use_after_free_has_three_stacks_and_counts_one():
    text = report(guard_file("c", USE_AFTER_FREE, WRITE, 20))
    assert text.splitlines()[2:5] == [
        "Error: use after free, by a write at 0x00005014",
        "Block: 64 bytes at 0x00005000",
        "Offset: 20, which is 20 bytes inside it",
    ]
    assert {heading: names(stack) for heading, stack in stacks_in(text).items()} == {
        "Written by thread 77": ["store", "main", "_start"],
        'Allocated by thread 78 "owner", 2.5 s earlier': ["parse", "main", "_start"],
        "Freed by thread 77, 1.5 ms earlier": ["walk", "_start"],
    }
    data = json.loads(report("--json", "c"))
    access = data["backtraces"][0]["access"]
    assert (data["kind"], data["total"], len(data["threads"])) == ("backtrace", 1, 1)
    assert [access[key] for key in ("kind", "way", "size", "offset")] == [
        *("use after free", "write", 64, 20)
    ]
    assert access["allocation"]["tid"] == 78 and access["free"]["frames"][0]["name"] == "walk"


@pytest.mark.parametrize(
    "kind, way, offset, lines",
    [
        (OVERFLOW, READ, 64, ["overflow, by a read", "64, which is 0 bytes past its end"]),
        (UNDERFLOW, EITHER, -1, ["underflow, by a read or write", "-1, which is 1 byte before"]),
        (OVERFLOW, AT_FREE, 66, ["2 bytes past its end", "that of the free, not of the write"]),
        (OVERFLOW, AT_EXIT, 66, ["that of the exit, not of the write"]),
        (DOUBLE_FREE, BY_CALL, 0, ["double free", "its start", "Freed again by", "\nFreed by"]),
        (INVALID_FREE, BY_CALL, 8, ["invalid free", "8 bytes inside it"]),
        (UNKNOWN, READ, 0, ["the guard pages", "No one block"]),
    ],
)
def test_each_kind_of_invalid_access(kind, way, offset, lines):
    text = report(guard_file("c", kind, way, offset))
    assert [line for line in lines if line not in text] == []


def test_text_from_a_file_stays_text():
    evil = "\x1b[2J\n</script>"
    crash = Crash(name=evil, path=f"/{evil}")
    crash.stop()
    crash.thread(77, evil)
    crash.calls("_start main", parts=crash.labels({"state": evil}))
    crash.sample(None, tid=78, parts=crash.labels({"no-stack": evil}))
    for flag in ("--backtrace", "--stack-use", "--json"):
        result = crossprof(flag, crash.write("c"))
        assert "\x1b" not in result.stdout + result.stderr and "\n</" not in result.stdout
    assert json.loads(result.stdout)["backtraces"][0]["process"] == evil


def test_unnamed_code_shows_its_module_and_offset():
    binary = build.stripped(any_calls(), "app")
    crash = Crash(path=binary)
    crash.stop()
    result = crossprof(crash.calls("_start main store").write("c"))
    leaf = stacks_in(result.stdout)[CRASHED][0]
    assert leaf.name.startswith("app+0x") and "frames are in unnamed functions" in result.stderr
    assert (leaf.place or leaf.name) == f"app+{return_address(any_calls(), 'store') - 4:#x}"
