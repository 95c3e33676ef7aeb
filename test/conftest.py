import shutil
from pathlib import Path

import pytest

from support import board as boards
from support import build, report
from support.paths import IS_DESKTOP, PROGRAMS
from support.ssh import free_port


def pytest_addoption(parser):
    parser.addoption("--kernel", action="store_true", help="run on the virtual board")
    parser.addoption("--libdwarf2", action="store_true", help="test the libdwarf 2 build")


def pytest_configure(config):
    if config.getoption("--libdwarf2"):
        report.use_build("host-libdwarf2")


def suits_the_desktop(test):
    """What needs a real kernel may also need root, so it runs here only if it asks to."""
    marks = {mark.name for mark in test.iter_markers()}
    usual = "board" in test.fixturenames and not marks & {"kernel_only", "versions"}
    return "arm_only" not in marks and (usual or "on_desktop" in marks)


def suits_an_emulator(test):
    return not test.get_closest_marker("desktop_only")


def pytest_collection_modifyitems(config, items):
    suits = suits_the_desktop if IS_DESKTOP else suits_an_emulator
    config.hook.pytest_deselected(items=[each for each in items if not suits(each)])
    items[:] = filter(suits, items)


@pytest.fixture(scope="session")
def board(request, work):
    """Where programs run: qemu-arm or this machine, or with --kernel the virtual board."""
    if not request.config.getoption("--kernel"):
        yield boards.Desktop() if IS_DESKTOP else boards.Emulator()
        return
    with boards.VirtualBoard(work, ssh_port=free_port()) as machine:
        yield machine


@pytest.fixture(scope="session")
def work(tmp_path_factory):
    """The folder that a further virtual board must share, since each test's own is inside it."""
    return tmp_path_factory.getbasetemp()


@pytest.fixture(scope="module", params=[4096, 16384], ids=["4k", "16k"])
def arm64_board(request, work):
    """It lasts for one module only, since even an idle board takes time from the other tests."""
    with boards.Arm64Board(work, page_size=request.param) as machine:
        yield machine


@pytest.fixture(params=["aarch64", "armhf"])
def toolchain(request):
    """With a wider scope, pytest would group tests by it, and boot each board twice."""
    return build.toolchain(request.param)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def sanitized_once(request, monkeypatch):
    """The sanitized host is slow, so a test that runs on both boards uses it on the kernel only.
    On the desktop, only the tests of unwinding reach code that the ARM tests do not."""
    if IS_DESKTOP:
        spared = request.node.path.parent.name != "unwind"
    else:
        on_both = request.node.get_closest_marker("on_kernel")
        spared = on_both and not request.config.getoption("--kernel")
    if spared:
        monkeypatch.setattr(report, "BUILDS", report.BUILDS[:1])


@pytest.fixture
def sources():
    """A user's project, which fails to build with gperftools' own header."""
    for name in ("shares.c", "common.h"):
        shutil.copy(PROGRAMS / name, ".")
    Path("header.c").write_text(
        "#include <gperftools/profiler.h>\n"
        "#ifndef CROSSPROF_GPERFTOOLS_PROFILER_H\n#error\n#endif\n"
    )


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or hasattr(config, "workerinput"):
        return
    failed = sum(len(reporter.stats.get(kind, [])) for kind in ("failed", "error", "skipped"))
    print(f"{len(reporter.stats.get('passed', []))} passed, {failed} failed")
