"""Debian's stripped nginx, hardened as a service would be, under load and with no debug file."""
import gzip
from collections import Counter
from pathlib import Path

import pytest

from support import build, heap
from support.nginx import LIBRARIES, NGINX, PACKAGES, PAGES, PORT, check_logs, make_site
from support.paths import PRELOAD
from support.report import Stacks

pytestmark = pytest.mark.kernel_only

# The tests' folders may be closed to other users, so the server works in one of the board's own.
SCRIPT = """
deny=$1 nginx=$2 load=$3
shift 3
ip link set lo up
home=$(mktemp -d)
cp -r site/* "$home"
chown -R nobody "$home"
(
    cd "$home"
    exec start-stop-daemon -S -c nobody -x "$deny" -- \\
        kill @privileged "$nginx" -p "$home" -c nginx.conf -e error.log
) &
master=$!
while [ ! -s "$home/nginx.pid" ] && kill -0 $master; do usleep 100000; done
env -i "$load" "$@"
kill -QUIT $master
wait $master
status=$?
cp -r "$home" served
rm -r "$home"
exit $status
"""


def serve(board, seconds, **env):
    """Checks that nginx did its job, and returns the pids of its workers."""
    make_site()
    env["LD_LIBRARY_PATH"] = LIBRARIES
    programs = (build.deny(), NGINX, build.program("load.c"))
    result = board.run("sh", "-c", SCRIPT, "sh", *programs, PORT, seconds, *PAGES, env=env)

    assert result.stdout, result.stderr
    for name in PAGES:
        page = Path("site/pages", name).read_bytes()
        assert Path(f"{name}.identity").read_bytes() == page
        assert gzip.decompress(Path(f"{name}.gzip").read_bytes()) == page
    return check_logs(Path("served"), requests=int(result.stdout))


def check_whole(workers, least):
    """Each worker must have a fair part of the load, and both together `least` of it."""
    total = sum(each.total for each in workers)
    assert total >= least and all(each.total > total / 10 for each in workers)
    broken = sum((each.stacks for each in workers), Counter())
    broken = Counter({stack: n for stack, n in broken.items() if "[incomplete]" in stack})
    print(f"{total - sum(broken.values())} of {total} are whole")
    assert sum(broken.values()) <= total / 100, broken.most_common(10)
    # A worker inherits what its master allocated at the start, however slowly it serves.
    assert sum(each.count("main", "ngx_master_process_cycle") for each in workers) >= 0.8 * total


def test_cpu_profile(board):
    pids = serve(board, 12, LD_PRELOAD=PRELOAD, CPUPROFILE="cpu", CPUPROFILE_FREQUENCY=250)
    workers = [Stacks("--lib-prefix", PACKAGES, NGINX, f"served/cpu_{pid}") for pid in pids]
    check_whole(workers, least=1000)
    assert all(each.share("deflate") > 0.1 for each in workers)


def test_heap_profile(board):
    pids = serve(board, 5, LD_PRELOAD=heap.LIBRARY, HEAPPROFILE="heap")
    workers = [
        heap.stacks(
            NGINX,
            max(Path("served").glob(f"heap_{pid}.*.heap")),
            "alloc_space",
            more=("--lib-prefix", PACKAGES),
        )
        for pid in pids
    ]
    check_whole(workers, least=2 << 20)
    assert all(each.share("ngx_http_output_filter") > 0.5 for each in workers)
