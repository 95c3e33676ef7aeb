import contextlib

import pytest

from support.board import COUNTED_TIME, Desktop, VirtualBoard
from support.paths import IS_DESKTOP

pytest.register_assert_rewrite("outside.wait_checks")


@pytest.fixture(scope="session")
def own_folder(tmp_path_factory):
    """For a fixture that records once for many tests: `with own_folder(name) as folder`."""

    @contextlib.contextmanager
    def enter(name):
        folder = tmp_path_factory.mktemp(name)
        with contextlib.chdir(folder):
            yield folder

    return enter


@pytest.fixture(scope="session")
def counted(work):
    """A board on which a recorder always comes in time, since its clock counts instructions. The
    desktop is fast enough as it is."""
    if IS_DESKTOP:
        yield Desktop()
        return
    with VirtualBoard(work, name="counted", **COUNTED_TIME) as machine:
        yield machine
