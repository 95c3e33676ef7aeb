"""Profiles over HTTP, from a server of the test's own on loopback."""
import http.server
import threading
from pathlib import Path

import pytest

from support import named
from support.paths import run
from support.report import crossprof, tool


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if "silent" in self.path:
            self.server.done.wait()
            return
        self.send_response({"/absent": 404, "/moved": 302}.get(self.path, 200))
        self.send_header("Location", "/pprof/profile")
        self.end_headers()
        try:
            self.wfile.write(self.server.profile)
            while "endless" in self.path:
                self.wfile.write(bytes(1 << 20))
        except OSError:
            pass

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.done = [], threading.Event()
        server.profile = Path(named.of_text("served", "main;work 7")).read_bytes()
        server.place = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.done.set()
        server.shutdown()


def fetch(*arguments):
    return run(tool("crossprof"), *arguments, env={"PPROF_TMPDIR": "kept"}, check=False)


@pytest.mark.parametrize(
    "operand, flags, asked",
    [
        ("{}", [], "/pprof/profile?seconds=30"),
        ("http://{}/", ["--seconds=2"], "/pprof/profile?seconds=2"),
        ("{}/debug/pprof/profile?x=1", ["-seconds", "5"], "/debug/pprof/profile?x=1&seconds=5"),
        ("http://{}/pprof/profile?seconds=1", [], "/pprof/profile?seconds=1"),
        ("{}/debug/pprof/", [], "/debug/pprof/profile?seconds=30"),
        ("http://{}/app/", [], "/app/pprof/profile?seconds=30"),
        ("{}/pprof/heap", [], "/pprof/heap"),
    ],
)
def test_fetching(server, operand, flags, asked):
    result = fetch("--collapsed", *flags, operand.format(server.place))
    assert (result.stdout, server.asked) == ("main;work 7\n", [asked])
    (kept,) = Path("kept").iterdir()
    assert kept.read_bytes() == server.profile and str(kept) in result.stderr


@pytest.mark.parametrize(
    "path, message",
    [
        ("absent", "error: 404"),
        ("moved", "redirects are not followed"),
        ("silent", "--timeout sets how long to wait"),
        ("endless", "larger than the limit of 256 MiB"),
    ],
)
def test_failures_and_limits(server, path, message):
    url = f"http://{server.place}/{path}"
    result = fetch(f"--timeout={1 if path == 'silent' else 100}", url)
    assert result.returncode == 1 and url in result.stderr and message in result.stderr
    assert server.asked == [f"/{path}"] and not Path("kept").exists()


def test_a_file_is_never_taken_for_a_host(server):
    named.of_text(server.place, "local 1")
    assert fetch("--collapsed", server.place).stdout == "local 1\n"
    Path(server.place).rename("127.0.0.1:80")
    assert f"{server.place}: No such file" in crossprof(server.place, status=1).stderr
    assert server.asked == []


@pytest.mark.parametrize(
    "name", ["cpu.porf", "localhost", "run-12:30", "cpu.prof:8080", "./a:8080", "a:8080/cpu.prof"]
)
def test_a_mistyped_name_opens_no_socket(name):
    # Were one asked for, it would be refused.
    guard = ("strace", "-f", "-e", "trace=socket", "-e", "inject=socket:error=EACCES")
    result = run(*guard, tool("crossprof"), name, check=False)
    assert f"{name}: No such file" in result.stderr and "socket(" not in result.stderr
