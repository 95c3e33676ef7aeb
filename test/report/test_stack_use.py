"""--stack-use, on files whose stacks the tests choose."""
import json
import re

from support import named
from support.crashes import TOP, Crash, add_stack, any_calls
from support.formats import Journal
from support.report import crossprof

BIAS, OTHER_STACK = 0x400000, 16
GROWS, TOUCHED, AT_MOST, AT_LEAST = 1, 2, 4, 8


def profile():
    journal = Journal()
    journal.module(any_calls(), BIAS, program=True)
    return journal


def sample(journal, calls, flags=0, **options):
    add_stack(journal, any_calls(), BIAS, calls, flags=flags, **options)


def stack_use(*arguments):
    """The result, and the table as {tid: (size, touched, deepest)}."""
    result = crossprof("--stack-use", "--show_bytes", *arguments)
    cell = r"(\S+ B|\?) +(?:\S+% +)?"
    rows = re.findall(rf"^ *{cell * 3}\d+ +(\d+) ", result.stdout, re.M)
    return result, {int(row[3]): row[:3] for row in rows}


def several_threads():
    journal = profile()
    journal.thread(78, "deep")
    journal.stack(78, TOP + 16, 1000, 100)
    for depth in (5, 100, 50):
        sample(journal, "_start main " + "walk " * depth, tid=78)
    sample(journal, "_start main parse", top=TOP + 0x100000)
    journal.stack(77, TOP + 0x100000, 0, 4096, GROWS | TOUCHED)
    journal.stack(78, TOP + 16, 1000, 900)
    journal.stack(79, 0x1000000, 8192, 8192, TOUCHED | AT_MOST)
    journal.stack(80, 0x2000000, 8192, 4096, TOUCHED | AT_LEAST)
    journal.stack(81, 0x3000000, 8192, flags=0)
    sample(journal, "_start even odd", tid=82)
    return journal.write("p")


def test_each_thread_has_what_is_known_of_it():
    result, rows = stack_use(several_threads())
    assert rows == {
        78: ("1000 B", "900 B", "832 B"),
        80: ("8192 B", ">=4096 B", "?"),
        77: ("?", "4096 B", "24 B"),
        82: ("?", "?", ">=16 B"),
        79: ("8192 B", "<=8192 B", "?"),
        81: ("8192 B", "?", "?"),
    }
    assert list(rows)[:2] == [78, 80]
    assert re.findall("Warning: (.*)", result.stdout) == [
        'Thread 78 "deep" is near its limit: it has used 90% of its stack of 1000 B, counted in '
        "whole pages."
    ]
    chain = result.stdout.split("\n\n")[2].splitlines()[1:]
    assert sum(int(line.split()[0].replace(".", "0")) for line in chain) == 832
    assert "784  ... frame #1 repeats 98 more times" in chain[2]
    assert "of 1 of 6 stacks are unknown" in result.stderr and "<= marks" in result.stderr
    assert list(stack_use("--thread=deep", "p")[1]) == [78]
    assert list(stack_use("--thread=80", "p")[1]) == [80]


def test_json_has_the_same():
    first = json.loads(crossprof("--json", several_threads()).stdout)["stack_use"][0]
    assert [first[key] for key in ("tid", "size", "touched", "deepest")] == [78, 1000, 900, 832]
    assert first["frames"][-1]["name"] == "_start" and "near its limit" in first["warning"]


def test_a_lower_sp_on_another_stack_is_not_deeper():
    journal = profile()
    sample(journal, "_start even", top=0x1000)
    sample(journal, "_start odd", top=0x2000, flags=OTHER_STACK)
    sample(journal, "_start main parse store")
    sample(journal, [0, "on_a"], top=0x3000)
    assert stack_use(journal.write("p"))[1] == {77: ("?", "?", ">=24 B")}
    journal.stack(77, TOP, 65536, 16)
    result, rows = stack_use(journal.write("p"))
    assert rows == {77: ("65536 B", ">=32 B", "32 B")} and " store " in result.stdout


def test_the_files_of_one_run_give_one_row():
    for name, depth, touched in (("a", 9, 4096), ("b", 3, 8192)):
        journal = profile()
        sample(journal, "_start " + "walk " * depth)
        journal.stack(77, TOP, 65536, touched)
        journal.write(name)
    result, rows = stack_use("a", "b")
    assert rows == {77: ("65536 B", "8192 B", "80 B")} and result.stdout.count("65536") == 1


def test_a_crash_shows_its_overflow():
    crash = Crash()
    crash.stop(flags=crash.AT_STACK_END)
    crash.calls("_start " + "walk " * 128).stack(77, TOP, 1024, 1024)
    result, rows = stack_use(crash.write("c"))
    assert rows[77][2] == "1032 B" and "Warning: Thread 77 has overflowed" in result.stdout


def test_a_file_with_no_stack_pointers_is_refused():
    result = crossprof("--stack-use", named.of_text("p", "main;lex 3"), status=1)
    assert "p: it records no stack's size and no stack pointer" in result.stderr
