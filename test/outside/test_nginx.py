"""Debian's stripped nginx is already running under load: attach, find the hot path, and detach."""
from pathlib import Path

import pytest

from support import build, nginx
from support.report import Stacks

from .recordings import part, under
from .scripts import shell

pytestmark = pytest.mark.kernel_only

SCRIPT = """
ip link set lo up
cp -r "$results"/site/* .
start env LD_LIBRARY_PATH=$libraries $nginx -p $PWD -c nginx.conf -e error.log
master=$!
at_end "kill $master; wait $master"
await test -s nginx.pid
ask() { ./load $port $1 large.html medium.html >>requests; }
keep_asking() { until [ -e detached ]; do ask 1 || exit; done; }
start keep_asking
load=$!
await test -s access.log
./crossprof-agent --pid $(pidof nginx | tr ' ' ,) -F 250 -d 4
touch detached
wait $load
ask 0.2
kill -QUIT $master
wait $master
"""


def test_attach_under_load_and_detach(board):
    nginx.make_site(plain=True)
    variables = {"libraries": nginx.LIBRARIES, "nginx": nginx.NGINX, "port": nginx.PORT}
    shell(board, SCRIPT, build.program("load.c"), **variables)

    requests = sum(map(int, Path("requests").read_text().split()))
    nginx.check_logs(Path(), requests)
    assert Path("large.html.identity").read_bytes() == Path("site/pages/large.html").read_bytes()

    stacks = Stacks("--lib-prefix", nginx.PACKAGES, nginx.NGINX, "nginx.prof")
    assert stacks.total > 100 and stacks.whole > 0.98, stacks.messages
    writing = under(stacks, "ngx_writev")
    sending = part(writing, lambda stack: "tcp_sendmsg" in stack)
    assert sending.total > 0.6 * writing.total > 0.12 * stacks.total
    for stack in (each for each in sending.stacks if "[incomplete]" not in each):
        names = ("main", "ngx_http_write_filter", "ngx_writev", "vfs_writev", "tcp_sendmsg")
        places = [stack.index(name) for name in names]
        assert places == sorted(places)
