import pytest

from support.ssh import Dropbear

from .remote import APPLETS, Remote


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with Dropbear(tmp_path_factory.mktemp("server"), APPLETS) as dropbear:
        yield dropbear


@pytest.fixture
def remote(server):
    with Remote(server) as board:
        yield board
