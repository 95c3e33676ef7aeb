"""crossprof-sysroot with a recording of many processes, some in containers."""
import json
import os
import shutil
import signal
import subprocess
import tarfile
from pathlib import Path

import pytest

from support import build, formats
from support.paths import LIBC
from support.perf_data import KERNEL, PerfData
from support.report import BUILDS, Stacks
from support.symbols import functions

from .test_tools import once, ssh, sysroot  # noqa: F401

OWN_MOUNTS, KERNEL_THREAD, HEADERS_UNREAD = 4, 1, 8
ROOTS = ("--sysroot", "board", "--sysroot", "container")
SHARED = "/usr/lib/libwork.so"


def plugin(name, *flags, cc=None):
    flags = ("-shared", "-fPIC", f"-DNAME={name}", *flags)
    return build.program("plugin.c", *flags, cc=cc, name="libwork.so")


def install(binary, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(binary, path)


@pytest.fixture
def leaves():
    """Writes profiles/board.prof and the two roots, and returns the samples by function."""
    journal = formats.OutsideJournal()
    journal.kernel_symbol(0xC0100000, 0x100, "do_work")
    journal.spawn(9, "kworker", flags=KERNEL_THREAD)
    journal.sample(None, kernel=[0xC0100010])
    journal.spawn(10, "jit")
    journal.mapping(0x7000, 0x8000, 0, "[sigpage]")
    journal.sample(0x7010)

    def run(pid, name, binary, path, where, unread=False, **process):
        journal.spawn(pid, name, **process)
        if unread:
            journal.mapping(*formats.code_mapping(binary, pid << 20), path, HEADERS_UNREAD)
        else:
            journal.module(binary, pid << 20, path)
        journal.sample((pid << 20) + functions(binary)[name][0], thumb="machine" not in process)
        install(binary, where + path.removesuffix(" (deleted)"))

    # The container comes first, and must not take the board's place.
    run(11, "boxed", plugin("boxed"), SHARED, "container", flags=OWN_MOUNTS)
    run(12, "plain", plugin("plain"), SHARED, "board")
    wide = plugin("wider", cc=build.AARCH64)
    run(13, "wider", wide, "/usr/lib64/libwork.so", "board", machine=183, word_size=8)
    run(14, "stale", plugin("stale"), "/opt/old.so (deleted)", "board")
    run(15, "plain", plugin("plain"), "/jail" + SHARED, "board")
    # These two have one name and one layout, and the profile has nothing else to go by.
    for pid, name in ((16, "alpha"), (17, "omega")):
        run(pid, name, plugin(name), f"/opt/{name}/libwork.so", "board", unread=True)
    install(LIBC, "board/lib/libc.so.6")
    before = len(journal.data)
    journal.module(LIBC, 0x40000000, "/lib/libc.so.6")
    module = journal.data[before:]
    payload = next(formats.records(formats.MAGIC + bytes(module))).payload[1:]
    pc = 0x40000000 + functions(LIBC)["qsort_r"][0]
    for pid in range(1000, 1300):
        journal.spawn(pid, "worker")
        journal.add(formats.MODULE, payload)
        journal.sample(pc, thumb=True)
    Path("profiles").mkdir()
    journal.write("profiles/board.prof")
    once_each = ("boxed", "wider", "stale", "alpha", "omega", "do_work")
    return {**dict.fromkeys(once_each, 1), "plain": 2, "qsort_r": 300}


def report(*arguments):
    return Stacks("--noinlines", *arguments, root=None)


def test_check(leaves):
    rows = json.loads(sysroot("check", "--json", *ROOTS, "profiles/board.prof").stdout)["modules"]
    assert sorted((row["file"], row["status"], row["samples"]) for row in rows) == [
        ("board/jail" + SHARED, "verified", 1),
        ("board/lib/libc.so.6", "verified", 300),
        ("board/opt/alpha/libwork.so", "unverified", 1),
        ("board/opt/old.so", "verified", 1),
        ("board/opt/omega/libwork.so", "unverified", 1),
        ("board" + SHARED, "verified", 1),
        ("board/usr/lib64/libwork.so", "verified", 1),
        ("container" + SHARED, "verified", 1),
    ]
    text = sysroot("check", "--sysroot=board", "profiles/board.prof", status=3).stdout
    assert f"build:     {build.build_id(plugin('boxed'))}, first in boxed (pid 11)" in text
    assert text.count("build:  ") == 2 and "give its image as a further --sysroot" in text


def test_each_collection_gives_the_same_report_alone(leaves, monkeypatch):
    expected = report(*ROOTS, "profiles/board.prof")
    assert leaves.items() <= expected.leaves.items()
    once("fake-root", *ROOTS, "profiles/board.prof", "-o", "fake")
    assert os.path.samefile(f"fake{SHARED}", f"board{SHARED}")
    assert report("--sysroot=fake", "profiles/board.prof").stacks == expected.stacks
    once("index", "board", "container", "-o", "store")
    stored = report("--sysroot=store", "profiles/board.prof").leaves
    assert all(stored[name] == leaves[name] for name in ("boxed", "plain", "wider", "stale"))
    # A store has no paths, and so nothing to choose by for the two that have no build id.
    assert not {"alpha", "omega"} & set(stored)
    text = sysroot("check", "--sysroot=store", "profiles/board.prof", status=3).stdout
    assert text.count("several different files of that name fit") == 2
    once("bundle", *ROOTS, "profiles/board.prof", "-o", "board.bundle")
    for folder in ("board", "container", "profiles", "fake", "store"):
        shutil.rmtree(folder)
    # A message names the temporary folder, which differs from run to run.
    monkeypatch.setattr("support.report.BUILDS", BUILDS[-1:])
    assert report("board.bundle").stacks == expected.stacks
    with tarfile.open("board.bundle") as archive:
        assert sum("/files/" in name for name in archive.getnames()) == 7


def test_perf_data_with_kallsyms():
    binary, data = plugin("plain"), PerfData()
    start, end, offset = formats.code_mapping(binary, 0x10000)
    data.map(2**32 - 1, 0xC0100000, 0x100000, "[kernel.kallsyms]_text", 0xC0100000, misc=KERNEL)
    data.exec(12, "plain")
    data.map(12, start, end - start, SHARED, offset, build_id=bytes.fromhex(build.build_id(binary)))
    data.sample(12, 0x10000 + functions(binary)["plain"][0] + 2)
    data.sample(12, 0xC0100110, mode=KERNEL)
    data.write("perf.data")
    install(binary, f"board{SHARED}")
    names = ("c0100000 T _text", "c0100100 T do_work", "c0100200 T rest", "c0200000 T _etext")
    Path("kallsyms").write_text("".join(f"{line}\n" for line in names))
    assert f"verified    {SHARED}" in sysroot("check", "--sysroot=board", "perf.data").stdout
    words = ("bundle", "--sysroot=board", "perf.data", "-o", "perf.bundle", "--kallsyms")
    assert "perf.data" in once(*words, "perf.data", status=1).stderr
    assert not Path("perf.bundle").exists()
    assert "no names for kernel functions" not in once(*words, "kallsyms").stderr
    shutil.rmtree("board")
    assert report("perf.bundle").leaves == {"plain": 1, "do_work": 1}


def test_pull_reaches_a_replaced_file_through_its_process(ssh):  # noqa: F811
    """A container's file is reached in the same ways. One build has the path, and one runs."""
    path = Path("board/program").resolve()
    old = build.program("shares.c", "-no-pie", cc=build.X86_GCC)
    new = build.program("shares.c", "-no-pie", "-O1", cc=build.X86_GCC)
    library = build.program("plugin.c", "-shared", "-fPIC", "-DNAME=boxed", cc=build.X86_GCC)
    install(old, path)
    install(library, "board/library.so")
    with subprocess.Popen([path, "60"]) as process:
        try:
            process.send_signal(signal.SIGSTOP)
            path.unlink()
            install(new, path)
            journal = formats.OutsideJournal()
            for pid, binary, name in ((process.pid, old, "heavy"), (1 << 23, new, "light")):
                journal.spawn(pid, name, machine=62, word_size=8)
                journal.module(binary, 0, f"/proc/self/cwd/board/{path.name}", program=True)
                journal.sample(functions(binary)[name][0] + 8)
            journal.spawn(process.pid, "boxed", machine=62, word_size=8, flags=OWN_MOUNTS)
            journal.module(library, 1 << 32, "/proc/self/cwd/board/library.so")
            journal.sample((1 << 32) + functions(library)["boxed"][0])
            Path("host side").mkdir()
            profile = journal.write("host side/board.prof").split("/")[1]
            once("pull", ssh, profile, "tester@127.0.0.1", "-o", "pulled", cwd="host side")
        finally:
            process.kill()
    assert Path("host side/pulled/proc/self/cwd/board/program").read_bytes() == new.read_bytes()
    others = {each.name for each in Path("host side/pulled/other-builds").iterdir()}
    assert others == {build.build_id(old), build.build_id(library)}
    pulled = Stacks("--noinlines", "--sysroot=pulled", profile, cwd="host side", root=None)
    assert pulled.leaves == {"heavy": 1, "light": 1, "boxed": 1}
