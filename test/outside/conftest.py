import contextlib

import pytest


@pytest.fixture(scope="session")
def own_folder(tmp_path_factory):
    """For a fixture that records once for many tests: `with own_folder(name) as folder`."""

    @contextlib.contextmanager
    def enter(name):
        folder = tmp_path_factory.mktemp(name)
        with contextlib.chdir(folder):
            yield folder

    return enter
