"""crossprof-sysroot."""
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from support import build, formats
from support.paths import DATA, DEBUG, LIBC, ROOT, TRIPLET, run
from support.report import Stacks, crossprof, tool
from support.ssh import Dropbear
from support.symbols import functions

LUA = ROOT / "usr/bin/lua5.4"
LIBC_PATH = f"/lib/{TRIPLET}/libc.so.6"
ROOTS = ("--sysroot", ROOT, "--sysroot", DEBUG)


def sysroot(*arguments, **options):
    return crossprof(*arguments, name="crossprof-sysroot", **options)


def once(*arguments, status=0, **options):
    """For the commands that print something else the second time. It runs the sanitized build."""
    result = run(
        build.BUILD / "host-sanitized/bin/crossprof-sysroot", *arguments, check=False, **options
    )
    assert result.returncode == status, result.stderr
    return result


def record(*modules):
    """Each module is (binary, board path, function, samples)."""
    Path("profiles").mkdir(exist_ok=True)
    journal = formats.Journal()
    for number, (binary, path, name, count) in enumerate(modules, 1):
        journal.module(binary, number << 24, path)
        for offset in range(count):
            journal.sample((number << 24) + functions(binary)[name][0] + 8 * offset, thumb=True)
    return journal.write("profiles/cpu.prof")


@pytest.fixture
def profile():
    return record((LUA, "/usr/bin/lua5.4", "lua_pushvalue", 3), (LIBC, LIBC_PATH, "qsort_r", 1))


def report(*arguments):
    return crossprof("--collapsed", "--lines", *arguments).stdout


def test_check(profile):
    lines = sysroot("check", *ROOTS, profile).stdout.splitlines()
    rows = [line.split() for line in lines[1:] if not line.startswith("\t")]
    assert [row[:4] for row in rows] == [
        ["75.0%", "75.0%", "verified", "/usr/bin/lua5.4"],
        ["25.0%", "25.0%", "verified", LIBC_PATH],
    ]
    assert rows[0][4] == str(LUA) and rows[0][5].startswith("symbols,lines,debug_frame")
    assert "\tbecause:   same build id" in lines


def test_check_as_json(profile):
    result = sysroot("check", "--json", "--verbose", f"--sysroot=/usr/{TRIPLET}", profile, status=3)
    lua, libc = json.loads(result.stdout)["modules"]
    assert (lua["status"], lua["samples"], lua["file"], lua["build_id"]) == (
        "missing",
        3,
        None,
        build.build_id(LUA),
    )
    assert libc["status"] == "mismatched" and "--sysroot" in libc["next_step"]
    outcomes = {each["path"]: each["outcome"] for each in libc["tried"]}
    assert (
        outcomes[libc["refused"]].startswith("refused: its build id is")
        and "No such file or directory" in outcomes.values()
    )

    lua, _ = json.loads(sysroot("check", "--json", "--sysroot", ROOT, profile).stdout)["modules"]
    assert (lua["exports"], lua["symbols"], lua["lines"]) == (
        True,
        False,
        False,
    ) and "--debug-dir" in lua["next_step"]
    assert (
        "\ttried      /usr/bin/lua5.4: " in sysroot("check", "--verbose", profile, status=3).stdout
    )


def test_check_of_an_unverified_module():
    address = 0x1000000 + functions(LIBC)["qsort_r"][0]
    formats.gperftools_profile(
        "cpu.prof", [(1, [address])], [(*formats.code_mapping(LIBC, 0x1000000), LIBC_PATH)]
    )
    assert "unverified" in sysroot("check", *ROOTS, "cpu.prof").stdout
    sysroot("check", "--strict", *ROOTS, "cpu.prof", status=3)


@pytest.mark.parametrize(
    "words", ["", "frobnicate p", "check", "bundle p", "pull p -o d", "check p -o d"]
)
def test_wrong_usage(words):
    assert "Try 'crossprof-sysroot --help'" in sysroot(*words.split(), status=2).stderr


def test_fake_root(profile):
    sysroot("fake-root", *ROOTS, profile, "-o", "a/fake")
    assert Path(f"a/fake{LIBC_PATH}").resolve() == LIBC.resolve()
    assert (
        report("--sysroot=a/fake", profile)
        == report(*ROOTS, profile)
        != report("--sysroot", ROOT, profile)
    )
    assert "it has no link" in sysroot("fake-root", profile, "-o", "empty", status=3).stderr


def test_perl_pprof_can_use_a_fake_root():
    library = build.program("plugin.c", "-shared", "-fPIC", "-DNAME=alpha", name="libalpha.so")
    stacks = [(5, [0x1000000 + functions(library)["plugin_run"][0] + 2])]
    formats.gperftools_profile(
        "cpu.prof", stacks, [(*formats.code_mapping(library, 0x1000000), "/opt/x/libalpha.so")]
    )
    sysroot("fake-root", "--add_lib", library, "cpu.prof", "-o", "fake")
    pprof = ["google-pprof", "--text", build.program("shares.c"), "cpu.prof"]
    assert " plugin_run" not in run(*pprof, check=False).stdout
    assert (
        " plugin_run"
        in run(*pprof[:2], f"--lib_prefix={Path('fake').resolve()}", *pprof[2:]).stdout
    )


def test_nothing_lands_outside_the_folder():
    Path("outside").mkdir()
    Path("deep/fake").mkdir(parents=True)
    Path("deep/fake/link").symlink_to("../../outside")
    profile = record(
        (LUA, "/../../escaped", "lua_pushvalue", 1), (LIBC, "/link/libc.so.6", "qsort_r", 1)
    )
    result = sysroot(
        "fake-root", "--add_lib", LUA, "--add_lib", LIBC, profile, "-o", "deep/fake", status=1
    )
    assert "a link or a file is in the place of a directory" in result.stderr
    assert (
        Path("deep/fake/escaped").is_symlink()
        and not Path("escaped").exists()
        and not list(Path("outside").iterdir())
    )


def test_index_keeps_last_years_firmware(profile):
    for name, root in (("root", ROOT), ("debug", DEBUG)):
        shutil.copytree(root, f"firmware/{name}", symlinks=True)
    first = once("index", "firmware", f"/usr/{TRIPLET}/lib/libc.so.6", "-o", "store").stdout
    assert once("index", "firmware", "-o", "store").stdout.startswith(
        "0 files added"
    ) and not first.startswith("0 ")
    shutil.rmtree("firmware")
    Path("store").rename("moved")
    assert report("--sysroot=moved", profile) == report(*ROOTS, profile)


def test_index_serves_files_with_no_build_id(board):
    binary = build.program("shares.c", "-Wl,--build-id=none")
    board.profile(build.stripped(binary, "board/shares"), 0.3)
    once(
        "index",
        "board",
        binary,
        build.program("shares.c", "-O1", "-Wl,--build-id=none"),
        "-o",
        "store",
    )
    shutil.rmtree("board")
    assert Stacks("--sysroot=store", "cpu.prof").count("stage", "heavy") > 8


def test_bundle(profile):
    expected = report(*ROOTS, profile)
    sysroot("bundle", *ROOTS, profile, "-o", "all.tgz")
    shutil.rmtree("profiles")
    Path("scratch").mkdir()
    result = run(tool("crossprof"), "--collapsed", "--lines", "all.tgz", env={"TMPDIR": "scratch"})
    assert (
        result.stdout == expected
        and "inlined" not in result.stderr
        and not list(Path("scratch").iterdir())
    )
    with tarfile.open("all.tgz") as archive:
        assert {"cpu.prof", "lua5.4", "lua5.4.debug", "libc.so.6"} < {
            Path(name).name for name in archive.getnames()
        }

    Path("cut.tgz").write_bytes(Path("all.tgz").read_bytes()[:20000])
    result = crossprof("cut.tgz")
    assert result.stdout.startswith("Total: 4 samples") and "cut short" in result.stderr


def test_a_bundle_says_what_it_lacks(profile):
    assert (
        "so it is not in the bundle" in sysroot("bundle", profile, "-o", "few.tgz", status=3).stderr
    )
    assert "No such file" in sysroot("bundle", profile, "-o", "no/such/few.tgz", status=1).stderr


def test_the_frozen_bundle_of_version_1():
    assert (
        crossprof("--collapsed", "--lines", DATA / "version-1.bundle").stdout
        == (DATA / "version-1.collapsed").read_text()
    )


def test_the_frozen_store_of_version_1():
    run("tar", "xf", DATA / "version-1-store.tar.gz", "--one-top-level=store")
    result = crossprof("--collapsed", "--sysroot", "store", DATA / "version-1-leaks.heap")
    assert result.stdout == (DATA / "version-1-leaks.collapsed").read_text()


@pytest.fixture
def ssh():
    with Dropbear(Path.cwd(), ("sh", "cat", "wc")) as server:
        yield f"--ssh={server.ssh}"


def test_pull(ssh):
    """The board's paths are relative to a link that only the server's side can follow."""
    hostile = "lib $(touch injected);`touch injected`'\"\\ *.so"
    Path("board").mkdir()
    shutil.copy(LUA, f"board/{hostile}")
    shutil.copy(f"/usr/{TRIPLET}/lib/libc.so.6", "board/libc.so.6")
    Path("board/secret").write_text("not a library")
    library = build.program("plugin.c", "-shared", "-fPIC", "-DNAME=alpha", name="libalpha.so")
    plugin = build.program("plugin.c", "-shared", "-fPIC", "-DNAME=omega", name="libomega.so")
    board = "/proc/self/cwd/board"
    profile = record(
        (LUA, f"{board}/{hostile}", "lua_pushvalue", 2),
        (LIBC, f"{board}/libc.so.6", "qsort_r", 1),
        (library, f"{board}/secret", "alpha", 1),
        (plugin, f"{board}/libomega.so", "omega", 1),
        (build.program("shares.c"), f"{board}/gone", "heavy", 1),
    )
    Path("host side").mkdir()
    words = ["pull", ssh, "--add_lib", plugin, f"../{profile}", "tester@127.0.0.1", "-o", "pulled"]
    result = once(*words, cwd="host side", status=3)
    pulled = [path for path in Path("host side/pulled").rglob("*") if path.is_file()]
    assert (
        pulled == [Path(f"host side/pulled{board}/{hostile}")]
        and pulled[0].read_bytes() == LUA.read_bytes()
    )
    assert not list(Path().rglob("injected"))
    assert "libc.so.6: the board's file is not the one that ran: its build id" in result.stderr
    assert "secret: the board's file is not the one that ran: not an ELF file" in result.stderr
    assert (
        "gone: the board has no such readable file" in result.stderr
        and "omega" not in result.stderr
    )
    assert once(*words, cwd="host side", status=3).stdout == ""
    assert (
        Stacks(
            "--noinlines", "--sysroot=pulled", f"../{profile}", cwd="host side", root=None
        ).leaves["lua_pushvalue"]
        == 2
    )


@pytest.mark.parametrize(
    "options, words",
    [
        ("-o 'ProxyCommand=nc %h %p' -i \"my  key\"", "<-o><ProxyCommand=nc %h %p><-i><my  key>"),
        (r"-l DOMAIN\me  -oProxyCommand=nc${IFS}%h", r"<-l><DOMAIN\me><-oProxyCommand=nc${IFS}%h>"),
        ("-i bob's-key", "<-i><bob's-key>"),
        ('"$(>ran)"', '<"$(>ran)">'),
    ],
)
def test_pull_splits_the_ssh_command(profile, options, words):
    Path("ssh").write_text("#!/bin/sh\nprintf '<%s>' \"$@\" >&2\n")
    Path("ssh").chmod(0o755)
    result = once("pull", f"--ssh=./ssh {options}", profile, "board", "-o", "d", status=1)
    assert f"{words}<board>" in result.stderr and not Path("ran").exists()


def test_pull_when_ssh_fails(profile):
    assert (
        "the connection failed"
        in once("pull", "--ssh=false", profile, "board", "-o", "d", status=1).stderr
    )
    assert (
        "cannot run 'no-such-ssh'"
        in once("pull", "--ssh=no-such-ssh", profile, "board", "-o", "d", status=1).stderr
    )
    assert (
        "not the name of a board"
        in once("pull", profile, "-o", "d", "--", "-oProxyCommand=x", status=2).stderr
    )
