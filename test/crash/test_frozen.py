"""Crash files that a release has written."""
import shutil

from support.paths import DATA
from support.report import crossprof


def test_version_2_gives_the_same_report():
    shutil.copy(DATA / "version-2-crashes.bundle", "crashes")
    assert crossprof("crashes").stdout == (DATA / "version-2-crashes.txt").read_text()
