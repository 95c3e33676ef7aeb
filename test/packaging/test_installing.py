"""make install, dist and deb. Each is built from a copy of the source, which is then deleted."""
import re
import shutil
from pathlib import Path

import pytest

from support import build, heap
from support.board import Desktop, Emulator
from support.paths import AGENT, BUILD, DESKTOP, ROOT, TOP, TRIPLET, run
from support.report import table
from support.terminal import Terminal

TOOLS = ("crossprof", "crossprof-addr2line", "crossprof-record", "crossprof-sysroot")
CMAKE_PROJECT = (
    "cmake_minimum_required(VERSION 3.18)\nproject(app C)\n"
    "find_package(crossprof 0.1 REQUIRED)\n"
    "add_executable(app shares.c header.c)\n"
    "target_link_libraries(app crossprof::profiler crossprof::heapprofiler)\n"
)


def make(folder, *words):
    return run(
        "make", "-j2", "--no-print-directory", "-C", folder, "NO_INSTALL=1", *words, timeout=900
    ).stdout


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}


def check_that_it_records_and_reports(prefix):
    board, binary = Path("board").resolve(), build.program("shares.c")
    shutil.copytree(prefix / f"lib/crossprof/{TRIPLET}/board", board, dirs_exist_ok=True)
    report = [prefix / "bin/crossprof", "--sysroot", ROOT, binary]
    Emulator().profile(binary, 0.4, preload=board / "libprofiler.so.0")
    assert table(run(*report, "cpu.prof").stdout)["pipeline"][1] > 20
    assert "class Flame" in run(*report, "--html", "cpu.prof").stdout
    env = {"LD_PRELOAD": board / "libheapprofiler.so", "HEAPPROFILE": "app"}
    Emulator().run(binary, 0.01, env=env)
    assert re.search(r";main;.* \d+$", run(*report, "--collapsed", "app.0001.heap").stdout, re.M)
    assert run(prefix / "bin/crossprof-addr2line", "-fe", binary, "stage").stdout.startswith(
        "stage"
    )
    native = build.program("shares.c", cc=build.X86_GCC)
    Desktop().run(prefix / "bin/crossprof-agent", "-o", "native.prof", native, 0.4)
    assert table(run(prefix / "bin/crossprof", native, "native.prof").stdout)["pipeline"][1] > 20
    Path("here").write_text('#!/bin/sh\nexec "$2"\n')
    Path("here").chmod(0o755)
    record = (prefix / "bin/crossprof-record", "board", "--ssh=./here", "--cache=cache")
    assert table(run(*record, "--", native, 0.2).stdout)["pipeline"][1] > 5


def unpack_dist(folder):
    archive = make(TOP, "dist", f"BUILD={folder}").split()[-1]
    run("tar", "-xf", archive, "-C", folder)
    return Path(archive.removesuffix(".tar.gz"))


@pytest.mark.heavy
def test_the_source_archive(tmp_path):
    source = unpack_dist(tmp_path)
    listed = files_in(source)
    # The clone's test has the default flags, which take three times as long to compile.
    make(source, "install", f"PREFIX={tmp_path}/my tools", "HOST_CFLAGS=-O0 -g0")
    again = make(source, "dist").split()[-1]
    assert {
        name.split("/", 1)[1] for name in run("tar", "-tf", source / again).stdout.split()
    } == listed
    shutil.rmtree(source)
    check_that_it_records_and_reports(tmp_path / "my tools")


@pytest.mark.heavy
def test_a_clone_and_its_package(tmp_path):
    origin = TOP if (TOP / ".git").exists() else unpack_dist(tmp_path)
    if origin != TOP:
        for words in (
            "init",
            "add .",
            "-c user.name=test -c user.email=test@localhost commit -m all",
        ):
            run("git", "-C", origin, *words.split())
    run("git", "-c", "safe.directory=*", "clone", "-q", f"file://{origin}", "clone")
    make("clone", "install", f"PREFIX={tmp_path}/prefix")
    package = shutil.copy(Path("clone", make("clone", "deb").split()[-1]), ".")
    shutil.rmtree("clone")
    check_that_it_records_and_reports(tmp_path / "prefix")

    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert all(name in depends for name in ("libdwarf", "libelf", "libcapstone", "libpcre2"))
    Path("root/var/lib/dpkg/updates").mkdir(parents=True)
    Path("root/var/lib/dpkg/status").touch()
    forced = "--force-not-root,depends,bad-path"
    dpkg = ["dpkg", f"--root={tmp_path}/root", forced, "--log=/dev/null"]
    run(*dpkg, "--install", package)
    check_that_it_records_and_reports(tmp_path / "root/usr")
    run(*dpkg, "--purge", "crossprof")
    assert not Path("root/usr").exists()


def install(stage, target="install"):
    """What is built already, with nothing built again."""
    make(TOP, target, "-o", "all", f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/usr")
    return stage / "usr"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return install(tmp_path_factory.mktemp("staged"))


def test_it_shadows_nothing_and_uninstalls_whole(tmp_path):
    theirs = {
        "bin/pprof",
        "include/gperftools/profiler.h",
        "lib/libprofiler.a",
        "lib/pkgconfig/libprofiler.pc",
    }
    for name in theirs:
        (tmp_path / "usr" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "usr" / name).write_text("gperftools")
    prefix = install(tmp_path)
    assert all("crossprof" in name for name in files_in(prefix) - theirs)
    assert {f"bin/{name}" for name in (*TOOLS, "crossprof-agent")} < files_in(prefix)
    install(tmp_path, "uninstall")
    assert {name: (prefix / name).read_text() for name in files_in(prefix)} == dict.fromkeys(
        theirs, "gperftools"
    )


def test_a_prefix_whose_tilde_the_shell_left(tmp_path):
    """zsh and dash do not expand a ~ after the = in an argument."""
    words = ("-o", "all", f"BUILD={BUILD}", f"DESTDIR={tmp_path}/", "HOME=/me", "PREFIX=~/.local")
    make(TOP, "install", *words)
    assert "me/.local/bin/crossprof" in files_in(tmp_path)
    make(TOP, "uninstall", *words)
    assert not files_in(tmp_path)


def check_project(prefix):
    Emulator().profile("out/app", 0.3, preload=None, env={"HEAPPROFILE": "app"})
    report = [prefix / "bin/crossprof", "--sysroot", ROOT, "out/app"]
    assert table(run(*report, "cpu.prof").stdout)["pipeline"][1] > 15
    assert "main" in run(*report, "app.0001.heap").stdout


@pytest.mark.parametrize("toolchain", ["ours", "its own"])
def test_a_cmake_project(prefix, sources, toolchain):
    Path("CMakeLists.txt").write_text(CMAKE_PROJECT)
    flags = ["--toolchain", prefix / f"share/crossprof/{TRIPLET}.cmake"]
    if toolchain == "its own":
        flags = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_SYSTEM_NAME=Linux"]
        other = run(
            "cmake", "-B", "other", *flags, f"-DCMAKE_C_COMPILER={build.ARMEL[0]}", check=False
        )
        assert "has no agent for" in " ".join(other.stderr.split())
        flags.append(f"-DCMAKE_C_COMPILER={TRIPLET}-gcc")
    run("cmake", "-B", "out", *flags)
    run("cmake", "--build", "out")
    check_project(prefix)


@pytest.mark.parametrize(
    "how", ["compat", "pkg-config", pytest.param("cmake", marks=pytest.mark.heavy)]
)
def test_a_desktop_project(prefix, sources, how):
    agent = prefix / "lib/crossprof" / DESKTOP
    if how == "cmake":
        Path("CMakeLists.txt").write_text(CMAKE_PROJECT)
        run("cmake", "-B", ".", f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", ".")
    else:
        flags = [f"-I{agent}/include", f"-L{agent}/lib/compat", "-ltcmalloc_and_profiler"]
        if how == "pkg-config":
            words, env = ("libprofiler", "libheapprofiler"), {
                "PKG_CONFIG_PATH": agent / "lib/pkgconfig"
            }
            flags = run("pkg-config", "--cflags", "--libs", *words, env=env).stdout.split()
        run("cc", "shares.c", "header.c", "-include", "google/profiler.h", *flags, "-o", "app")
    Desktop().profile("./app", 0.3, preload=None, env={"HEAPPROFILE": "app"})
    assert table(run(prefix / "bin/crossprof", "./app", "cpu.prof").stdout)["pipeline"][1] > 15
    assert heap.facts("app.0001.heap").number == 1


def test_a_meson_project(prefix, sources):
    Path("meson.build").write_text(
        "project('app', 'c')\nexecutable('app', 'shares.c', 'header.c',\n"
        "  dependencies: [dependency('libprofiler'), dependency('libheapprofiler')])\n"
    )
    env = {"PKG_CONFIG_PATH": prefix / "share/pkgconfig"}
    agents, files = (
        run("pkg-config", f"--variable={name}", "crossprof", env=env).stdout.strip()
        for name in ("agentdir", "toolchaindir")
    )
    search = f"--pkg-config-path={agents}/{TRIPLET}/lib/pkgconfig"
    run("meson", "setup", "out", f"--cross-file={files}/{TRIPLET}.meson", search)
    run("ninja", "-C", "out")
    check_project(prefix)


@pytest.mark.heavy
@pytest.mark.parametrize("name", [*TOOLS, "crossprof-agent"])
def test_manual_pages_have_every_flag(prefix, name):
    launcher = ("qemu-arm", AGENT / "board" / name)
    usage = run(*((prefix / "bin" / name,) if name in TOOLS else launcher), "--help").stdout
    page = run(
        "groff",
        "-man",
        "-ww",
        "-Tascii",
        "-P-cbou",
        "-rHY=0",
        "-rLL=300n",
        prefix / f"share/man/man1/{name}.1",
    )
    text = " ".join(page.stdout.split())
    rows = [" ".join(line.split()) for line in usage.splitlines() if line.startswith("  ")]
    assert page.stderr == "" and len(rows) > 10 and [row for row in rows if row not in text] == []


CASES = [
    ("crossprof --fla", "--flamegraph"),
    ("crossprof-addr2line --pre", "--pretty-print"),
    ("crossprof-agent --wai", "--waits"),
    ("crossprof-record --heap-ev", "--heap-every"),
    ("crossprof-sysroot fa", "fake-root"),
]


@pytest.mark.parametrize("typed, expected", CASES)
def test_bash_completion(prefix, typed, expected):
    name = typed.split()[0]
    script = (
        f"source {prefix}/share/bash-completion/completions/{name}; complete -p {name} >&2;"
        f"COMP_WORDS=({typed}) COMP_CWORD=1; _crossprof {prefix}/bin/{name};"
        'echo "${COMPREPLY[@]}"'
    )
    assert run("bash", "-ec", script).stdout == f"{expected}\n"


@pytest.mark.heavy
@pytest.mark.parametrize("typed, expected", CASES)
def test_zsh_completion(prefix, typed, expected):
    with Terminal(
        "zsh", "-f", env={"PATH": f"{prefix}/bin:/usr/bin:/bin", "PS1": "ready>"}
    ) as shell:
        shell.type(
            f"fpath+={prefix}/share/zsh/site-functions;"
            "autoload compinit; compinit -u -d ./zcompdump; echo $((6*7))\n"
        )
        shell.until("42\n(?s:.*)ready>")
        shell.type(f"{typed}\t\x01echo got \n")
        assert shell.until(r"\ngot .*\n").endswith(f" {expected}\n")
