"""The Makefile, the set-up, and users' own build systems."""
import os
import re
from pathlib import Path

import pytest

from support import build
from support.paths import AGENT, BUILD, PROGRAMS, TOP, TRIPLET, run
from support.report import Stacks


def make(*words, **options):
    return run("make", "-C", TOP, *words, **options)


def script(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    os.chmod(path, 0o755)


def path_without(*hidden):
    """A PATH with every program but those whose names start so."""
    folder = Path("bin").resolve()
    folder.mkdir(exist_ok=True)
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith(hidden) and not (folder / program.name).exists():
            (folder / program.name).symlink_to(program)
    return folder


def test_demo():
    result = make("demo", f"BUILD={BUILD}", "NO_INSTALL=1", "-o", "all", "MAKE=true")
    assert (
        re.search(r"^\$ qemu-arm .*CPUPROFILE=", result.stdout, re.M) and "Total: " in result.stdout
    )
    stacks = Stacks(BUILD / "demo/app", BUILD / "demo/app.prof", root=f"/usr/{TRIPLET}")
    assert "dsp_checksum (" in (BUILD / "demo/app.flame.svg").read_text()
    assert '"name":"dsp_checksum"' in (BUILD / "demo/app.html").read_text()
    assert stacks.whole > 0.95
    assert stacks.count("main", "send_report", "dsp_checksum") and stacks.count(
        "filter_thread", "dsp_smooth", "average"
    )


@pytest.mark.heavy
def test_a_toolchain_laid_out_like_arms_and_incremental_builds():
    """Arm's own download is not used: this is Debian's compiler under Arm's names."""
    for name in ("gcc", "ar", "objcopy", "strip"):
        script(
            f"arm/bin/arm-none-linux-gnueabihf-{name}", f'PATH=/usr/bin exec {TRIPLET}-{name} "$@"'
        )
    env = {"PATH": f"{Path('arm/bin').resolve()}:{path_without(TRIPLET)}"}
    words = ["-j4", "agent", f"BUILD={Path('out').resolve()}"]
    assert "arm-none-linux-gnueabihf-gcc " in make("V=1", *words, env=env).stdout
    assert Path(f"out/{TRIPLET}/board/libprofiler.so").exists() and not Path("out/host").exists()
    assert " CC " not in make(*words, env=env).stdout
    rebuilt = re.findall(
        r" CC .*/(\w+)\.[cS]\.o", make(*words, "-W", "agent/core/signals.h", env=env).stdout
    )
    assert "signals" in rebuilt and "wire" not in rebuilt


def test_an_sdks_flags_reach_the_agent_and_not_the_host():
    sdk = {"CC": f"{TRIPLET}-gcc -mthumb --sysroot=/", "CFLAGS": "-DFROM_SDK", "LDFLAGS": "-Wl,-O1"}
    sdk.update(CROSS_COMPILE="arm-poky-linux-gnueabi-", PKG_CONFIG_SYSROOT_DIR="/no/such")
    lines = make("-n", "V=1", f"BUILD={Path('out').resolve()}", env=sdk).stdout.splitlines()
    board, host = (
        [line for line in lines if re.search(rf" -o \S*/out/{side}/", line)]
        for side in (TRIPLET, "host")
    )
    compiles = [line for line in board if " -c " in line]
    assert len(compiles) > 20 and all(
        "--sysroot=/" in line and "-DFROM_SDK" in line for line in compiles
    )
    assert len(host) > 20 and not any(
        word in line for line in host for word in ("FROM_SDK", "--sysroot", "-Wl,-O1", TRIPLET)
    )


@pytest.mark.heavy
def test_cross_compile_names_the_folder():
    assert build.aarch64_agent().name == "aarch64-linux-gnu"


def test_plain_make_names_what_is_missing_and_installs_nothing():
    script("bin/apt-get", "touch $0.ran")
    result = make(
        "agent", f"BUILD={Path('out').resolve()}", env={"PATH": path_without(TRIPLET)}, check=False
    )
    assert result.returncode != 0 and f"apt-get install gcc-{TRIPLET}" in result.stderr
    assert not Path("bin/apt-get.ran").exists()


@pytest.mark.parametrize("user", [0, 1000])
def test_setup_installs_what_is_missing(user):
    script("bin/id", f"echo {user}")
    script("bin/sudo", 'echo sudo >>log; exec "$@"')
    script(
        "bin/apt-get", 'echo "$*" >>log; case "$*" in *install*) ln -s /usr/bin/qemu-arm bin;; esac'
    )
    setup, env = [TOP / "toolchain/setup", "demo"], {"PATH": path_without("qemu-arm")}
    result = run(*setup, env={**env, "NO_INSTALL": 1}, check=False)
    assert (
        result.returncode == 1
        and "apt-get install qemu-user" in result.stderr
        and not Path("log").exists()
    )
    assert "needs these packages: qemu-user\n" in run(*setup, env=env).stderr
    log = Path("log").read_text()
    assert re.search("install .*qemu-user\n", log) and ("sudo" in log) == (user != 0)
    assert run(*setup, env=env).stderr == ""


def test_setup_on_a_system_without_apt():
    result = run(
        TOP / "toolchain/setup", "demo", env={"PATH": path_without("qemu-arm", "apt")}, check=False
    )
    assert (
        result.returncode == 1 and "qemu-user" in result.stderr and "equivalents" in result.stderr
    )


def check_users_program(board, binary):
    board.profile(binary, 0.3, preload=None)
    assert Stacks(binary, "cpu.prof").count("main", "pipeline") > 15


def test_pkg_config(board):
    flags = run(
        "pkg-config",
        "--cflags",
        "--libs",
        "libprofiler",
        env={"PKG_CONFIG_LIBDIR": AGENT / "lib/pkgconfig"},
    )
    run(*build.GCC, "-g", PROGRAMS / "shares.c", *flags.stdout.split(), "-o", "app")
    check_users_program(board, "./app")


@pytest.mark.heavy
def test_cmake(board, sources):
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(app C)\n"
        "add_executable(app shares.c header.c)\ntarget_link_libraries(app profiler)\n"
    )
    run(
        "cmake",
        "-B",
        "out",
        "--toolchain",
        TOP / f"toolchain/{TRIPLET}.cmake",
        f"-DCROSSPROF_AGENT={AGENT}",
    )
    run("cmake", "--build", "out")
    check_users_program(board, "out/app")


@pytest.mark.heavy
def test_meson(board, sources):
    Path("meson.build").write_text(
        "project('app', 'c')\n"
        "executable('app', 'shares.c', 'header.c', dependencies: dependency('libprofiler'))\n"
    )
    run(
        "meson",
        "setup",
        "out",
        "--cross-file",
        TOP / f"toolchain/{TRIPLET}.meson",
        "--pkg-config-path",
        AGENT / "lib/pkgconfig",
    )
    run("ninja", "-C", "out")
    check_users_program(board, "out/app")
