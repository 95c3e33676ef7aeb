"""The places where the programs under test run. All see the tests' folders at the host's paths."""
import itertools
import lzma
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from .paths import BUILD, CACHE, PRELOAD, ROOT, TOP, TRIXIE_ROOT, run

# The board's clock counts instructions, so the host cannot delay its timers. With this clock, qemu
# 7.2 does not boot a second core.
COUNTED_TIME = {"cores": 1, "timing": "shift=1,sleep=off"}


class Board:
    root = ROOT
    scratch = Path("/tmp")  # A folder on a file system of the board's own.

    def profile(self, *command, to="cpu.prof", preload=PRELOAD, env=None, **options):
        """Runs the command with the agent on. `preload` is None where it is linked in."""
        env = {"CPUPROFILE": to, **({"LD_PRELOAD": preload} if preload else {}), **(env or {})}
        return self.run(*command, env=env, **options)


def finish(result, check):
    """A death by signal N gives the status 128 + N, as in a shell."""
    if result.returncode < 0:
        result.returncode = 128 - result.returncode
    assert not check or result.returncode == 0, f"{result.args}\n{result.stdout}\n{result.stderr}"
    return result


class HostBoard(Board):
    @property
    def scratch(self):
        folder = Path(f"{Path.cwd()}-scratch")
        folder.mkdir(exist_ok=True)
        return folder


class Desktop(HostBoard):
    """This machine, for x86-64 programs."""

    is_kernel = True
    root = Path("/")

    def command(self, *command, env=None):
        settings = (f"{name}={value}" for name, value in (env or {}).items())
        # The caller may ignore some signals, and a crash must leave no core file.
        plain = ("prlimit", "--core=0", "env", "-i", "--default-signal", "PATH=/usr/bin:/bin")
        return [*plain, *settings, *command]

    def run(self, *command, env=None, timeout=120, check=True, **options):
        words = self.command(*command, env=env)
        options.update(timeout=timeout, check=False, start_new_session=True)
        return finish(run(*words, **options), check)


class Emulator(HostBoard):
    is_kernel = False

    def __init__(self, root=ROOT, qemu=("qemu-arm",)):
        self.root = Path(root)
        self.qemu = qemu

    def command(self, *command, env=None):
        assert not any("," in str(value) for value in (env or {}).values()), "qemu splits at commas"
        settings = [
            word for name, value in (env or {}).items() for word in ("-E", f"{name}={value}")
        ]
        return [*self.qemu, "-L", self.root, *settings, *command]

    def run(self, *command, env=None, timeout=120, **options):
        check = options.pop("check", True)
        # With glib's own allocator, qemu's forked children can hang on a lock.
        host = {"G_SLICE": "always-malloc"}
        result = run(
            *self.command(*command, env=env), env=host, timeout=timeout, check=False, **options
        )
        return finish(result, check)


class VirtualBoard(Board):
    """Debian's ARM kernel under qemu-system-arm, with no way out. It runs one job at a time.

    It sees the folder `work`, and keeps its own files there, in one that starts with `name`.
    `kernel_options` join the kernel's command line, `machine` joins qemu's -M, and each of
    `devices` is the argument of a -device. `timing` is that of -icount, with which the board's
    clock counts instructions and not the host's time. `ssh_port` is a port on the host's loopback
    that leads to the board's port 22, through a network card for which the board has no driver yet.
    """

    is_kernel = True
    kernel = CACHE / "kernel"
    QEMU = ("qemu-system-arm", "-cpu", "cortex-a15")
    MODULES = ("virtio_mmio", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p")

    def __init__(
        self,
        work,
        name="virtual-board",
        kernel_options="",
        cores=2,
        machine="",
        devices=(),
        timing=None,
        ssh_port=None,
    ):
        self.folder = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=work))
        self.options = ["-M", f"virt,{machine}" if machine else "virt", "-smp", str(cores)]
        self.options += ["-append", f"console=ttyAMA0 quiet panic=-1 {kernel_options}"]
        self.options += [word for device in devices for word in ("-device", device)]
        self.options += ["-icount", timing] if timing else []
        self.ssh_port = ssh_port
        if ssh_port:
            network = f"user,id=net,restrict=on,hostfwd=tcp:127.0.0.1:{ssh_port}-:22"
            self.options += ["-netdev", network, "-device", "virtio-net-device,netdev=net"]
        self.counts_time = bool(timing)
        self.shared = [Path(work), BUILD, CACHE, TOP / "test"]
        self.numbers = itertools.count()

    def make_initramfs(self):
        image = self.folder / "image"
        shutil.copytree(self.root, image, symlinks=True)
        if not (image / "bin").exists():
            (image / "bin").symlink_to("usr/bin")
        shutil.copy(TOP / "test/support/board-init", image / "init")
        (image / "modules").mkdir()
        for name in self.MODULES:
            for module in self.kernel.rglob(f"{name}.ko*"):
                data = module.read_bytes()
                (image / f"modules/{name}.ko").write_bytes(
                    lzma.decompress(data) if module.suffix == ".xz" else data
                )
        shutil.copy(CACHE / "musl/lib/ld-musl-armhf.so.1", image / "lib")
        (image / "shared").write_text("".join(f"{path}\n" for path in self.shared))
        (image / "jobs").write_text(str(self.folder))
        names = "".join(f"{path.relative_to(image)}\n" for path in image.rglob("*"))
        archive = run(
            "cpio", "-o", "-H", "newc", "-R", "0:0", cwd=image, input=names.encode(), text=False
        )
        (self.folder / "initramfs").write_bytes(archive.stdout)

    def __enter__(self):
        self.make_initramfs()
        command = [*self.QEMU, *self.options, "-m", "512", "-nic", "none", "-nodefaults"]
        command += ["-display", "none", "-no-reboot", "-serial", f"file:{self.folder}/console"]
        command += [
            "-kernel",
            next(self.kernel.glob("boot/vmlinuz-*")),
            "-initrd",
            self.folder / "initramfs",
        ]
        for number, path in enumerate(self.shared):
            quoted = str(path).replace(",", ",,")
            command += [
                "-fsdev",
                f"local,id=s{number},security_model=none,multidevs=remap,path={quoted}",
            ]
            command += ["-device", f"virtio-9p-device,fsdev=s{number},mount_tag=s{number}"]
        self.qemu = subprocess.Popen(command, stdin=subprocess.DEVNULL)
        return self

    def __exit__(self, *_):
        self.qemu.kill()
        self.qemu.wait()

    def run(self, *command, env=None, timeout=120, check=True):
        job = self.folder / str(next(self.numbers))
        words = [
            "env",
            "-i",
            "PATH=/bin:/usr/bin:/sbin",
            *(f"{k}={v}" for k, v in (env or {}).items()),
            *command,
        ]
        line = shlex.join(["timeout", "-s", "KILL", str(timeout), *map(str, words)])
        Path(f"{job}.new").write_text(f"cd {shlex.quote(os.getcwd())} && exec {line}\n")
        os.rename(f"{job}.new", f"{job}.sh")
        self.qemu.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + timeout + 120
        while not os.path.exists(f"{job}.status"):
            alive = self.qemu.poll() is None and time.monotonic() < deadline
            assert alive, "the board has stopped:\n" + (self.folder / "console").read_text()
            time.sleep(0.02)
        if self.counts_time:  # Its clock skips idle time, so it would use a core between jobs.
            self.qemu.send_signal(signal.SIGSTOP)
        status, out, err = (Path(f"{job}.{part}").read_text() for part in ("status", "out", "err"))
        assert not check or int(status) == 0, f"{command}: {status}\n{out}\n{err}"
        return subprocess.CompletedProcess(command, int(status), out, err)


class Arm64Board(VirtualBoard):
    """Debian 13's arm64 kernel, with that release's libc for both aarch64 and armhf."""

    root = TRIXIE_ROOT
    # The standard cipher for pointer authentication, and SVE, are very slow to emulate.
    QEMU = ("qemu-system-aarch64", "-cpu", "max,pauth-impdef=on,sve=off")

    def __init__(self, work, page_size=4096, name="arm64-board", **options):
        super().__init__(work, name, **options)
        self.page_size = page_size
        self.kernel = CACHE / f"trixie-kernel-{page_size // 1024}k"
