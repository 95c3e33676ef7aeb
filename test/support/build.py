"""Builds test programs, other agents and the oracles, each once."""
import fcntl
import functools
import hashlib
import os
import re
import shutil
from pathlib import Path

from .paths import AGENT, BUILD, CACHE, DESKTOP, PROGRAMS, TOP, TRIPLET, VERSIONS, run

GCC = (f"{TRIPLET}-gcc",)
GXX = (f"{TRIPLET}-g++",)
CLANG = ("clang", f"--target={TRIPLET}")
CLANGXX = ("clang++", f"--target={TRIPLET}")
AARCH64 = ("aarch64-linux-gnu-gcc",)
AARCH64_CLANG = ("clang", "--target=aarch64-linux-gnu")
ARMEL = ("arm-linux-gnueabi-gcc",)
X86_GCC, X86_GXX = (f"{DESKTOP}-gcc",), (f"{DESKTOP}-g++",)
X86_CLANG, X86_CLANGXX = ("clang", f"--target={DESKTOP}"), ("clang++", f"--target={DESKTOP}")
X86_AGENT = BUILD / DESKTOP
LARGE_PAGES = "-Wl,-z,max-page-size=65536"
MADE = BUILD / "test"


def once(name, make):
    """Returns the folder `name`, which `make` has filled, in this process or another."""
    MADE.mkdir(parents=True, exist_ok=True)
    folder = MADE / name
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            make(folder)
            (folder / ".done").touch()
    return folder


def digest(*parts):
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def program(source, *flags, cc=None, name=None):
    """Compiles a file of test/programs at -O2 -g, unless the flags say otherwise."""
    path = PROGRAMS / source
    cc = cc or (GXX if path.suffix == ".cc" else GCC)
    name = name or path.stem
    flags = [str(flag) for flag in flags]
    inputs = [path, *PROGRAMS.glob("*.h"), AGENT / "include/gperftools/profiler.h"]
    inputs += [Path(flag) for flag in flags if flag.startswith(str(PROGRAMS))]
    for folder in (Path(flag[2:]) for flag in flags if flag.startswith("-L")):
        inputs += sorted(folder.glob("lib*prof*.a"))
    stamps = [file.stat().st_mtime_ns for file in inputs if file.exists()]

    def make(folder):
        common = ["-O2", "-g", "-pthread", "-D_GNU_SOURCE", f"-I{AGENT}/include"]
        run(*cc, *common, path, *flags, "-o", folder / name)

    return once(f"{path.stem}-{digest(cc, flags, name, stamps)}", make) / name


def deny(cc=None):
    """It is static, so that an agent which is preloaded starts only under the filter."""
    return program("deny.c", "-static", LARGE_PAGES, cc=cc)


def linked(agent=AGENT):
    return (f"-L{agent}/lib", "-lprofiler")


def binutil(name, *arguments, triplet=TRIPLET):
    return run(f"{triplet}-{name}", *arguments).stdout


def stripped(binary, to):
    Path(to).parent.mkdir(parents=True, exist_ok=True)
    machine = Path(binary).read_bytes()[18]
    triplet = {62: DESKTOP, 183: "aarch64-linux-gnu"}.get(machine, TRIPLET)
    binutil("strip", binary, "-o", to, triplet=triplet)
    return Path(to).resolve()


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def debug_file_of(binary, root):
    found = build_id(binary)
    return root / f"usr/lib/debug/.build-id/{found[:2]}/{found[2:]}.debug"


def other_agent(name, *variables):
    """Runs `make agent` with these variables, and returns the folder that it fills."""
    MADE.mkdir(parents=True, exist_ok=True)
    with open(MADE / f"agent-{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run("make", "-j2", "-C", TOP, "agent", f"BUILD={MADE}/agent-{name}", "WERROR=1", *variables)
    return next((MADE / f"agent-{name}").iterdir())


def aarch64_agent():
    return other_agent("aarch64", "CROSS_COMPILE=aarch64-linux-gnu-")


def clang_agent():
    variables = (f"CC={' '.join(CLANG)}", f"CROSS_COMPILE={TRIPLET}-")
    return other_agent(f"clang-{TRIPLET}", *variables)


def marked_runtime(static=False):
    """The flag that links aarch64 programs with Debian 13's start files and archives.
    Debian 12's have no BTI landing pads, and would take the marks away."""

    def make(folder):
        for pattern in ("*crt*.o", "libgcc*.a", "libc.a" if static else "libc_nonshared.a"):
            for path in (CACHE / "trixie-devel").rglob(pattern):
                shutil.copy(path, folder)
        script = Path(run(*AARCH64, "-print-file-name=libc.so").stdout.strip()).read_text()
        (folder / "libc.so").write_text(re.sub(r"\S*/(?=libc_nonshared)", f"{folder}/", script))

    return f"-B{once('marked-static' if static else 'marked-dynamic', make)}"


def armel_agent():
    return other_agent("armel", "CROSS_COMPILE=arm-linux-gnueabi-")


def musl(processor="armhf"):
    """A folder with `gcc`, a cross compiler for Debian's musl, and a root to run its output in."""
    packages, triplet = {
        "armhf": ("musl", "arm-linux-gnueabihf"),
        "aarch64": ("musl-arm64", "aarch64-linux-gnu"),
    }[processor]
    libraries, loader = f"usr/lib/{triplet.replace('gnu', 'musl')}", f"ld-musl-{processor}.so.1"

    def make(folder):
        unpacked = CACHE / packages
        lib = unpacked / libraries
        specs = (lib / "musl-gcc.specs").read_text().replace(f"/{libraries}", f"{folder}/lib")
        (folder / "specs").write_text(specs.replace("/usr/include/", f"{unpacked}/usr/include/"))
        shutil.copytree(lib, folder / "lib", ignore_dangling_symlinks=True)
        for name in ("libc.so", loader):
            shutil.copy(unpacked / "lib" / loader, folder / "lib" / name)
        (folder / "gcc").write_text(
            f'#!/bin/sh\nexec {triplet}-gcc -specs {folder}/specs "$@"'
            f" -idirafter /usr/{triplet}/include\n"
        )
        os.chmod(folder / "gcc", 0o755)

    return once(packages, make)


def musl_agent(processor="armhf"):
    return other_agent(f"musl-{processor}", f"CC={musl(processor)}/gcc")


class Toolchain:
    """How to build for one of the two processors that the arm64 boards run, and its agent."""

    def __init__(self, name):
        self.name = name
        if name == "aarch64":
            self.cc, self.agent = AARCH64, aarch64_agent()
            self.flags = ("-mbranch-protection=standard",)
        else:
            self.cc, self.agent = GCC, AGENT
            self.flags = (LARGE_PAGES,)
        self.cpu_library = self.agent / "board/libprofiler.so"
        self.heap_library = self.agent / "board/libheapprofiler.so"
        self.launcher = self.agent / "board/crossprof-agent"

    def program(self, source, *flags):
        return program(source, *self.flags, *flags, cc=self.cc)


@functools.cache
def toolchain(name):
    return Toolchain(name)


def old_glibc():
    """The root of glibc 2.17 for aarch64, and the flags that build against it."""
    root = next((VERSIONS / "glibc").glob("*/sysroot"))
    assert list(root.rglob("libpthread-2.17.so"))
    flags = [f"--sysroot={root}", f"-B{root}/usr/lib64", f"-L{root}/usr/lib64", f"-L{root}/lib64"]
    flags += ["-no-pie", "-nostdinc", f"-I{root}/usr/include"]
    return root, [*flags, "-I" + run(*AARCH64, "-print-file-name=include").stdout.strip()]


def go_pprof():
    def make(folder):
        env = {"GOPATH": "/usr/share/gocode", "GO111MODULE": "off", "GOFLAGS": "", "CGO_ENABLED": 0}
        run("go", "build", "-o", folder / "pprof", "github.com/google/pprof", env=env)

    return once("go-pprof", make) / "pprof"
