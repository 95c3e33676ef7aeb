"""The emulated ARM board, with its own dropbear, busybox and a read-only root."""
import os
import re
from pathlib import Path

import pytest

from support import build
from support.paths import CACHE, LIBC, run
from support.report import table
from support.ssh import CLIENT_OPTIONS, make_keys

from .remote import RECORD

# Only /run is writable and allows execution, and /dev/shm if an earlier test has made it.
START = """
for module in failover net_failover virtio_net; do insmod $(find {ssh} -name $module.ko); done
ifconfig eth0 10.0.2.15 up
mkdir /firmware && mount -t tmpfs -o mode=755 none /firmware && cd /firmware
mkdir bin dev etc lib proc root run sys tmp usr usr/bin
cp /bin/busybox bin && chroot . /bin/busybox --install -s /bin
cp /lib/ld-linux-armhf.so.3 /lib/arm*/libc.so.6 $(find {ssh} -name 'lib*.so.[0-9]*') lib
cp {ssh}/usr/sbin/dropbear bin && cp {here}/app usr/bin && cp {here}/host etc
cp -r {here}/.ssh root && chmod 700 root root/.ssh
echo root:x:0:0::/root:/bin/sh >etc/passwd
mount -t proc none proc && mount -t sysfs none sys && mount -t devtmpfs none dev
mount -t tmpfs -o noexec none tmp && mount -t tmpfs none run && mount -o remount,ro /firmware
chroot . /bin/dropbear -s -r /etc/host -P /tmp/dropbear.pid </dev/null >/dev/null 2>&1
"""
STOP = """
kill $(cat /firmware/tmp/dropbear.pid); ifconfig eth0 down
umount -l /firmware; rmdir /firmware; rmmod virtio_net net_failover failover
"""


@pytest.fixture
def record(board, pytestconfig):
    if not pytestconfig.getoption("--kernel"):
        pytest.skip("START mounts and configures things, so it needs the virtual board")
    here = Path.cwd()
    make_keys(here)
    build.stripped(build.program("shares.c"), "app")
    board.run("sh", "-ec", START.format(ssh=CACHE / "ssh", here=here))
    Path("app").unlink()
    ssh = f"--ssh=ssh {CLIENT_OPTIONS} -i user -p {board.ssh_port}"
    yield lambda *words: run(RECORD, "root@127.0.0.1", ssh, "--cache=cache", *words)
    board.run("sh", "-c", STOP)


@pytest.mark.kernel_only
def test_a_read_only_board(board, record):
    words = ("--collapsed", "--noinlines", build.program("shares.c"), "--", "app", 0.6)
    result = record(*words)
    assert re.search(r"^_start;.*;main;pipeline;stage;heavy \d+$", result.stdout, re.M)
    assert "\ndone\n" in result.stderr
    assert os.listdir("cache/by-name") and LIBC.read_bytes() in (
        path.read_bytes() for path in Path("cache/.build-id").glob("*/*")
    )
    whole = record("--all", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=5000")
    assert table(whole.stdout)["vfs_read"][1] > 3
    assert re.search("writing /(run|dev/shm)/crossprof-", whole.stderr)
    assert board.run("ls", "-A", "/firmware/run").stdout == ""
