"""Boards other than the usual one."""
import signal

import pytest

from support import build
from support.board import VirtualBoard

kernel_only = pytest.mark.kernel_only


@kernel_only
def test_a_further_board_takes_options(work):
    options = {"kernel_options": "highres=off", "machine": "highmem=off", "devices": ("edu",)}
    with VirtualBoard(work, name="options", cores=1, **options) as board:
        assert "highres=off" in board.run("cat", "/proc/cmdline").stdout
        assert board.run("nproc").stdout == "1\n"
        assert "0x11e8" in board.run("sh", "-c", "cat /sys/bus/pci/devices/*/device").stdout


@kernel_only
@pytest.mark.parametrize(
    "action, calls, status",
    [
        ("kill", "@privileged", 0),
        ("kill", "@privileged,@resources", 128 + signal.SIGSYS),
        ("enosys", "ptrace,setpriority", 1),
        ("enosys", "97", 1),
        ("kill", "no_such_call", 2),
    ],
)
def test_the_deny_list_binds(board, action, calls, status):
    """On armhf, setpriority is call 97."""
    result = board.run(build.deny(), action, calls, "sh", "-c", "renice 1 $$", check=False)
    assert result.returncode == status and ("not implemented" in result.stderr) == (status == 1)
