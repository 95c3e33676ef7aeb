"""Our own files after a copy in text mode: the same result, or a refusal that names the cause."""
import re
from pathlib import Path

import pytest

from support import formats
from support.paths import TOP
from support.report import crossprof

DATA = TOP / "test/data"
CHANGES = {
    "to CRLF": lambda data: re.sub(rb"\r?\n", b"\r\n", data),
    "blindly to CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "to CRLF twice": lambda data: data.replace(b"\n", b"\r\r\n"),
    "to LF": lambda data: data.replace(b"\r\n", b"\n"),
}
CAUSE = "line ends were changed; copy it again in binary mode"


def finished():
    """The records for pprof, and the journal, have both kinds of line end in their numbers."""
    journal = formats.Journal()
    journal.sample(0x0A0D, weight=10)
    journal.sample(0x1234, weight=13)
    lines = Path(formats.finished("empty", Path(journal.write("bare")).read_bytes()))
    head = formats.gperftools_profile("head", [(10, [0x0A0D]), (13, [0x1234])], [(1, 2, 0, "/x")])
    data = lines.read_bytes()
    return Path(head).read_bytes() + data[data.index(formats.TAG) :]


def report(data, *flags, status=0):
    Path("copy").write_bytes(data)
    result = crossprof(*flags or ["--collapsed"], "copy", status=status)
    return result.stdout, result.stderr


@pytest.mark.parametrize("change", CHANGES)
def test_a_finished_profile(change):
    assert "0xa0c 10" in report(finished())[0]  # The lowest bit is no part of an ARM pc.
    for data in (finished(), (DATA / "version-1.prof").read_bytes()):
        assert report(CHANGES[change](data)) == report(data)


@pytest.mark.parametrize("name", ["version-1-leaks.heap", "version-2-leaks.heap"])
def test_a_leak_file(name):
    data, flags = (DATA / name).read_bytes(), (
        "--leaks",
        "--add_lib",
        DATA / "version-1-libleaks.so",
    )
    assert report(CHANGES["to CRLF"](data), *flags) == report(data, *flags)


def test_a_finished_profile_that_was_also_cut():
    assert CAUSE in report(CHANGES["to CRLF"](finished())[:-9], status=1)[1]


@pytest.mark.parametrize("change", CHANGES)
def test_a_bare_journal(change):
    assert CAUSE in report(CHANGES[change]((DATA / "version-2.journal").read_bytes()), status=1)[1]


def test_a_journal_whose_own_bytes_are_cr_and_lf():
    journal = formats.Journal()
    journal.data = bytearray(formats.MAGIC) + formats.record(30, b"\r\n") + journal.data[9:]
    journal.sample(0x1234)
    assert "0x1234 1" in report(bytes(journal.data) + b"\5\77")[0]
