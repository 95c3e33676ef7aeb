"""Debian's stripped nginx, and a site for it to serve."""
import random
import re
from pathlib import Path

from .paths import CACHE, TRIPLET

PACKAGES = CACHE / "nginx"
NGINX = PACKAGES / "usr/sbin/nginx"
LIBRARIES = f"{PACKAGES}/lib/{TRIPLET}:{PACKAGES}/usr/lib/{TRIPLET}"
PORT = 8080
PAGES = {"small.html": 600, "medium.html": 8000, "large.html": 60000}

CONFIGURATION = f"""
daemon off;
worker_processes 2;
pid nginx.pid;
error_log error.log notice;
events {{}}
http {{
    access_log access.log;
    client_body_temp_path temporary;
    fastcgi_temp_path temporary;
    proxy_temp_path temporary;
    scgi_temp_path temporary;
    uwsgi_temp_path temporary;
    sendfile on;
    gzip on;
    gzip_comp_level 6;
    server {{
        listen 127.0.0.1:{PORT} reuseport;
        root pages;
    }}
}}
"""


def make_site(plain=False):
    """A plain site has neither gzip nor sendfile, so each answer leaves through writev."""
    chance = random.Random(1)
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(900)]
    Path("site/pages").mkdir(parents=True)
    Path("site/nginx.conf").write_text(CONFIGURATION.replace(" on;", " off;" if plain else " on;"))
    for name, size in PAGES.items():
        Path("site/pages", name).write_text(" ".join(chance.choices(words, k=size))[:size])


def check_logs(folder, requests):
    """Checks that nginx served each request and ended in order. Returns the pids of its workers."""
    assert len((folder / "access.log").read_text().splitlines()) == requests > 30
    log = (folder / "error.log").read_text()
    assert set(re.findall(r"^\S+ \S+ \[(\w+)\]", log, re.M)) == {"notice"}, log
    workers = re.findall(r"start worker process (\d+)", log)
    ended = re.findall(r"worker process (\d+) exited with code 0", log)
    assert len(workers) == 2 and sorted(ended) == sorted(workers), log
    return workers
