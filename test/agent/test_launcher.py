"""crossprof-agent. qemu-arm cannot exec an ARM program, so most of this needs the real kernel."""
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from support import build, heap
from support.board import VirtualBoard
from support.paths import AGENT, PRELOAD, run
from support.report import Stacks

LAUNCHER = AGENT / "board/crossprof-agent"
SOFT, HARD = 0x200, 0x400
kernel_only = pytest.mark.kernel_only
# The board's init is slow to reap orphans, and a zombie has no executable.
KEEPERS_END = "while ls -l /proc/[0-9]*/exe 2>&1 | grep -q {}; do busybox usleep 100000; done"


def own_launcher(board):
    """Where tests run side by side it is a copy, so that its keepers can be told from theirs."""
    return (
        LAUNCHER if isinstance(board, VirtualBoard) else Path(shutil.copy(LAUNCHER, ".")).resolve()
    )


def scene(*cases):
    """Cases of launched.c. Those that need no privilege run on the desktop too."""
    privileged = {"pid_one", "real_time"} & set(cases)
    return pytest.param(
        cases, marks=() if privileged else pytest.mark.on_desktop, id="-".join(cases)
    )


def life():
    return build.program("life.c")


def launched(*cases):
    """A command that runs these cases of launched.c, each of which execs the next."""
    return [word for case in cases for word in (build.program("launched.c"), case)]


def shell_script(text):
    """The board's shell is static, so the launcher takes it only as a script's interpreter."""
    Path("script").write_text(f"#!/bin/sh\n{text}\n")
    Path("script").chmod(0o755)
    return "./script"


@pytest.mark.on_desktop
def test_it_is_one_static_file_with_the_libraries_inside():
    assert "INTERP" not in run("readelf", "-l", LAUNCHER).stdout
    for library in (PRELOAD, heap.LIBRARY):
        packed = run("gzip", "-9", "-n", input=library.read_bytes(), text=False).stdout
        assert packed in LAUNCHER.read_bytes() or library.read_bytes() in LAUNCHER.read_bytes()
    assert LAUNCHER.stat().st_size <= 300 * 1024


@pytest.mark.on_kernel
@pytest.mark.parametrize(
    "words, status, message",
    [
        ([], 2, "no program to run"),
        (["--rate", "fast", "--", "x"], 2, "--rate takes HZ, not 'fast'"),
        (["--clock=wall", "x"], 2, "--clock takes cpu|user, not 'wall'"),
        (["--clock=user", "--realtime", "x"], 2, "give only one"),
        (["--realtime", "--clock=cpu", "x"], 2, "give only one"),
        (["--max-size", "1000000000", "--heap-sample", "1G", "x"], 127, "no such program"),
        (["--", "no-such-program"], 127, "no such program"),
        (["--out=a", "--freq", "5", "-wLd1", "-m16K", "x"], 127, "x: no such program"),
        (["--r", "5", "x"], 2, "'--r' is ambiguous"),
        (["--colour", "x"], 2, "unrecognized option '--colour'"),
        (["-Z", "x"], 2, "invalid option -- 'Z'"),
        (["--leaks=yes", "x"], 2, "--leaks takes no argument"),
        (["-o"], 2, "--output requires an argument"),
        (["--pid", "1,,2"], 2, "--pid takes PID[,PID], not '1,,2'"),
        (["--pid", "99999999999"], 2, "--pid takes PID[,PID]"),
        (["--pid", "1", "x"], 2, "give no PROGRAM"),
        (["--pid", "1", "--all"], 2, "give no --all"),
        (["--pid", "2147483646", "2147483647"], 125, "no running process 2147483646"),
        (["--outside"], 2, "no program to run"),
        (["--outside", "--leaks", "x"], 2, "--leaks needs a library inside the program"),
        (["--event", "r", "x"], 2, "there is no event 'r'. The events are cpu-clock, cycles"),
        (["--period", "9", "x"], 2, "--period is for an --event"),
        (["--backtrace"], 2, "--backtrace needs --pid"),
        (["--backtrace", "-p1", "-d1"], 2, "--duration cannot be used with --backtrace"),
        (["--catch-crashes", "/dev/null/d", "x"], 2, "--catch-crashes runs no program"),
        (["--catch-crashes", "/dev/null/d", "-m1K"], 2, "--max-size takes from 16384 to"),
        (["--guard", "0", "x"], 2, "--guard takes N, not '0'"),
        (["--guard-slots", "9", "x"], 2, "--guard-slots needs --guard"),
    ],
)
def test_wrong_usage(board, words, status, message):
    result = board.run(LAUNCHER, *words, check=False)
    assert result.returncode == status and message in result.stderr


@pytest.mark.on_kernel
def test_it_explains_what_cannot_take_the_heap_profiler(board):
    cases = {
        "is statically linked": build.program("shares.c", "-static"),
        "uses musl": build.program("shares.c", "-Wl,--dynamic-linker=/lib/ld-musl-armhf.so.1"),
        "is built for another processor": build.program("shares.c", cc=build.AARCH64),
    }
    for message, binary in cases.items():
        result = board.run(LAUNCHER, "--leaks", "--", binary, check=False)
        assert (result.returncode, result.stdout) == (125, "") and message in result.stderr


@pytest.mark.arm_only
def test_with_no_way_in_or_outside_it_does_not_run_the_program(board):
    """qemu-arm has neither perf events nor ptrace."""
    result = board.run(LAUNCHER, build.program("shares.c", "-static"), check=False)
    assert (result.returncode, result.stdout) == (125, "") and not list(Path().iterdir())
    for words in ("is statically linked", "CONFIG_PERF_EVENTS", "Link it with -lprofiler"):
        assert words in result.stderr


@kernel_only
def test_a_program_for_another_processor_is_not_taken_for_a_script(board):
    result = board.run(LAUNCHER, build.program("shares.c", cc=build.AARCH64), check=False)
    assert result.returncode == 126 and "Exec format error" in result.stderr
    assert not list(Path().iterdir())


@kernel_only
@pytest.mark.on_desktop
def test_a_file_in_no_format_is_a_shell_script(board):
    Path("script").write_text('echo "$0 $1"\n')
    Path("script").chmod(0o755)
    assert board.run(LAUNCHER, "./script", "word").stdout == "./script word\n"


def with_loader(loader, float_flags):
    """A program that names this loader, and has these float bits in its e_flags."""
    data = bytearray(build.program("shares.c", f"-Wl,--dynamic-linker={loader}").read_bytes())
    data[36:40] = (0x05000000 | float_flags).to_bytes(4, "little")
    # It is not executable, so a launcher that accepts it ends with 126 on either board.
    Path("program").write_bytes(data)
    return "./program"


@pytest.mark.on_kernel
@pytest.mark.parametrize(
    "agent, loader, float_flags, message",
    [
        ("armhf", "/lib/ld-uClibc.so.0", HARD, "uses uClibc"),
        ("armhf", "/system/bin/linker", SOFT, "uses Android's libc"),
        ("armhf", "/lib/ld-linux.so.3", SOFT, "is soft-float"),
        ("armhf", "/lib/ld-linux.so.3", 0, "is soft-float"),
        ("armhf", "/lib/ld-linux-armhf.so.3", SOFT, "is soft-float"),
        ("armhf", "/lib/ld-linux.so.3", HARD, None),
        ("armhf", "/lib/ld-linux-armhf.so.3", 0, None),
        ("armhf", "/opt/linker/ld.so", 0, None),
        ("armel", "/lib/ld-linux-armhf.so.3", HARD, "is hard-float"),
        ("armel", "/lib/ld-linux-armhf.so.3", 0, "is hard-float"),
        ("armel", "/lib/ld-linux.so.3", SOFT, None),
        ("musl", "/lib/ld-linux-armhf.so.3", HARD, "uses glibc"),
        ("musl", "/lib/ld-uClibc.so.0", HARD, "uses uClibc"),
        ("musl", "/lib/ld-musl-arm.so.1", 0, "is soft-float"),
        ("musl", "/lib/ld-musl-armhf.so.1", 0, None),
    ],
)
@pytest.mark.arm_only
def test_it_refuses_a_loader_that_cannot_take_the_library(
    board, agent, loader, float_flags, message
):
    folder = {"armhf": lambda: AGENT, "armel": build.armel_agent, "musl": build.musl_agent}[agent]()
    program = with_loader(loader, float_flags)
    result = board.run(folder / "board/crossprof-agent", "--leaks", program, check=False)
    if message:
        assert result.returncode == 125 and message in result.stderr and "Build" in result.stderr
    else:
        assert result.returncode == 126


@kernel_only
def test_it_explains_setuid(board):
    script = f"cp {life()} /tmp/owned && chown 4711 /tmp/owned && chmod 4755 /tmp/owned"
    script += f" && {LAUNCHER} --leaks /tmp/owned"
    result = board.run("sh", "-c", script, check=False)
    assert result.returncode == 125 and "is setuid" in result.stderr


@kernel_only
@pytest.mark.on_desktop
def test_output_rate_and_duration(board):
    board.run(
        LAUNCHER, "-o", "out.prof", "--frequency=200", "--duration", "1.5", "--", life(), "phases"
    )
    stacks = Stacks(life(), "out.prof")
    assert "(200 Hz asked)" in stacks.messages and stacks.count("parent_work") > 40
    assert "other_work" not in stacks.names


@kernel_only
@pytest.mark.on_desktop
def test_the_clock_reaches_the_program(board):
    def variables(*flags, **env):
        return board.run(LAUNCHER, *flags, life(), "print_environment", env=env).stdout

    assert "CPUPROFILE_CLOCK=cpu\n" in variables("--clock=cpu")
    found = variables("--clock=user", "--heap", "h", CPUPROFILE_REALTIME=1)
    assert "CPUPROFILE_CLOCK=user\n" in found and "CPUPROFILE=" in found
    assert "CPUPROFILE_REALTIME" not in found
    assert "CPUPROFILE_CLOCK" not in variables("--realtime", CPUPROFILE_CLOCK="user")


@kernel_only
@pytest.mark.on_desktop
def test_guard_pages_come_with_no_profile(board):
    flags = ("--guard=5000", "--guard-slots=8")
    found = board.run(LAUNCHER, *flags, life(), "print_environment").stdout
    assert "HEAP_GUARD=5000\n" in found and "HEAP_GUARD_SLOTS=8\n" in found
    assert "LD_PRELOAD=" in found and "PROFILE=" not in found
    found = board.run(LAUNCHER, "--heap-mmap", life(), "print_environment").stdout
    assert "HEAP_PROFILE_MMAP=1\n" in found and "HEAPPROFILE=" in found


@kernel_only
@pytest.mark.on_desktop
def test_the_libraries_come_out_unchanged(board):
    script = shell_script('cat $(echo "$LD_PRELOAD" | tr : " ") >both')
    board.run(LAUNCHER, "--heap", "h", "-o", "cpu.prof", script)
    assert Path("both").read_bytes() == heap.LIBRARY.read_bytes() + PRELOAD.read_bytes()


def test_the_help_states_what_each_clock_interrupts(board):
    text = board.run(LAUNCHER, "--help").stdout
    assert max(map(len, text.splitlines())) <= 100
    for words in ("interrupt waits (EINTR)", "can shorten a long read or write", "--clock=user"):
        assert words in " ".join(text.split())


@kernel_only
@pytest.mark.on_desktop
def test_a_static_program_that_has_the_agent(board):
    binary = build.program("shares.c", "-static", *build.linked())
    assert "writing" in board.run(LAUNCHER, binary).stderr
    assert Stacks(binary, "shares.prof").count("heavy") > 20


@kernel_only
@pytest.mark.on_desktop
def test_exit_status_and_signals(board):
    assert board.run(LAUNCHER, life(), "die", 0, check=False).returncode == 7
    assert (
        board.run(LAUNCHER, life(), "die", int(signal.SIGABRT), check=False).returncode
        == 128 + signal.SIGABRT
    )
    script = f"{LAUNCHER} -o term.prof {life()} work 30 >pid &"
    script += " while [ ! -s pid ]; do sleep 1; done; sleep 2"
    script += "; kill $!; wait $!; echo $?; kill -0 $(cat pid)"
    result = board.run("sh", "-c", script, check=False)
    assert result.stdout == f"{128 + signal.SIGTERM}\n" and "No such process" in result.stderr
    assert Stacks(life(), "term.prof").count("other_work") > 20


@kernel_only
@pytest.mark.on_desktop
def test_the_program_inherits_no_descriptor(board):
    assert "descriptor" not in board.run(LAUNCHER, life(), "look_around").stdout


@kernel_only
@pytest.mark.parametrize("scene", [scene(), scene("subreaper"), scene("pid_one", "own_proc")])
def test_the_program_keeps_the_pid_and_the_parent(board, scene):
    result = board.run(*launched(*scene, "identify"), LAUNCHER, *launched("identify"))
    before, after = result.stdout.splitlines()
    assert before == after


@kernel_only
@pytest.mark.on_desktop
def test_a_signal_to_the_group_arrives_once(board):
    assert board.run(*launched("leader"), LAUNCHER, *launched("count_signals")).stdout == "1\n"


@kernel_only
@pytest.mark.parametrize(
    "scene",
    [
        scene("blocking"),
        scene("blocking", "pending"),
        scene("ignoring"),
        scene("blocking", "subreaper"),
        scene("pid_one", "own_proc", "blocking"),
        scene("no_quiet_clone", "blocking"),
        scene("no_quiet_clone", "blocking", "pending"),
        scene("no_quiet_clone", "ignoring"),
    ],
)
def test_the_signal_state_is_untouched_and_there_is_no_child(board, scene):
    # With no CPU profile the agent leaves signals alone, so any change is the launcher's.
    alone = board.run(*launched(*scene, "signal_state")).stdout
    result = board.run(*launched(*scene), LAUNCHER, "--heap", "h", *launched("signal_state"))
    assert result.stdout == alone and len(alone.splitlines()) == 4


@kernel_only
@pytest.mark.parametrize(
    "scene",
    [
        scene(),
        scene("subreaper"),
        scene("real_time", "confined"),
        scene("pid_one", "own_proc"),
        scene("no_quiet_clone"),
        scene("no_memfd"),
        scene("no_memfd", "pid_one", "own_proc"),
    ],
)
def test_a_later_exec_is_profiled_and_nothing_is_left(board, scene):
    launcher, unpacked = own_launcher(board), board.scratch / "unpacked"
    place = f"{unpacked}/" if scene == ("no_memfd",) else "/proc/"
    board.run("mkdir", "-p", unpacked)
    command = [*launched(*scene), launcher, "-o", "cpu.prof", *launched("later", "work"), place]
    board.run(*command, env={"TMPDIR": unpacked})
    (last,) = Path().glob("cpu.prof_*")
    assert Stacks(build.program("launched.c"), last).count("launched_work") > 5
    assert board.run("sh", "-c", f"{KEEPERS_END.format(launcher)}; ls -A {unpacked}").stdout == ""


@kernel_only
@pytest.mark.parametrize("scene", [("real_time", "confined"), ("pid_one",)], ids="-".join)
def test_the_library_stays_under_a_deny_list_or_an_outer_proc(board, scene):
    board.run(*launched(*scene), LAUNCHER, shell_script(f"sleep 1; cmp $LD_PRELOAD {PRELOAD}"))


@kernel_only
@pytest.mark.parametrize("scene", [(), ("no_memfd",)], ids=str)
@pytest.mark.on_desktop
def test_closed_standard_streams(board, scene):
    flags = ["--heap", "h", "--rate", 100]
    board.run(
        *launched(*scene, "no_streams"), LAUNCHER, *flags, *launched("no_descriptors"), "true"
    )
    board.run(*launched(*scene, "no_streams"), LAUNCHER, *flags, *launched("work"), "/")
    assert Stacks(build.program("launched.c"), "launched.prof").count("launched_work") > 5
    assert Path("h.0001.heap").exists()


@kernel_only
def test_the_keeper_holds_nothing_of_the_program(board):
    script = """cd ${LD_PRELOAD%/fd/*}
        until [ $(cut -d ' ' -f 41 stat) = 0 ]; do usleep 100000; done
        cut -d ' ' -f 1,2,4,6 stat; echo $$; readlink cwd; grep SigBlk status
        for fd in fd/*; do readlink $fd; done"""
    command = shlex.join(map(str, [*launched("real_time"), LAUNCHER, shell_script(script)]))
    lines = board.run("sh", "-c", f"exec {command} 9>held", timeout=60).stdout.splitlines()
    (keeper, name, parent, session), program = lines[0].split(), lines[1]
    assert name == "(crossprof-keep)" and session == keeper and parent != program
    assert lines[2:4] == ["/", "SigBlk:\tfffffffffffbfeff"]
    assert sorted(lines[4:]) == ["/memfd:libprofiler.so (deleted)", f"/proc/{program}/status"]


@kernel_only
@pytest.mark.on_desktop
def test_the_keeper_ends_though_the_program_is_not_reaped(board):
    launcher = own_launcher(board)
    wait = KEEPERS_END.format(launcher)
    board.run(*launched("never_reap"), wait, launcher, shell_script(""), timeout=60)


@kernel_only
@pytest.mark.on_desktop
def test_a_program_that_cannot_be_run(board):
    Path("data").write_text("")
    Path("script").write_text("#!/no/such/shell\n")
    Path("script").chmod(0o755)
    launcher, unpacked = own_launcher(board), board.scratch / "unpacked"
    board.run("mkdir", "-p", unpacked)
    for name, status in (("./data", 126), ("./script", 127)):
        env = {"TMPDIR": unpacked}
        result = board.run(*launched("no_memfd"), launcher, name, env=env, check=False)
        assert result.returncode == status and f"cannot run {name}" in result.stderr
    assert board.run("sh", "-c", f"{KEEPERS_END.format(launcher)}; ls -A {unpacked}").stdout == ""


@pytest.mark.on_kernel
def test_the_keeper_starts_on_either_board(board):
    Path("data").write_text("")
    assert board.run(LAUNCHER, "./data", check=False).returncode == 126


@kernel_only
def test_it_explains_a_missing_proc(board):
    script = f"mkdir /bare; cp {LAUNCHER} {life()} /bare; chroot /bare /crossprof-agent /life"
    result = board.run("sh", "-c", script, check=False)
    assert result.returncode == 125 and "Mount /proc" in result.stderr


@kernel_only
def test_a_read_only_root_and_a_noexec_tmp(board):
    script = f"""set -e
        mkdir /jail; mount -t tmpfs none /jail; cd /jail; mkdir proc tmp
        cp -a /lib .; cp {LAUNCHER} {life()} .
        mount -t proc proc proc; mount -t tmpfs -o noexec none tmp; mount -o remount,ro /jail
        chroot . /crossprof-agent -o /tmp/cpu.prof /life work 0.3
        ls tmp; cp tmp/cpu.prof {Path.cwd()}"""
    assert board.run("sh", "-c", script).stdout.split()[1:] == ["cpu.prof"]
    assert Stacks(life(), "cpu.prof").count("other_work") > 20


@pytest.mark.on_kernel
def test_a_static_program_needs_the_profiler_that_is_asked_for(board):
    binary = build.program("shares.c", "-static", *build.linked())
    result = board.run(LAUNCHER, "--leaks", binary, check=False)
    assert result.returncode == 125 and "Link it with -lheapprofiler" in result.stderr


@kernel_only
@pytest.mark.on_desktop
def test_the_heap_flags(board):
    board.run(
        LAUNCHER, "--heap-sample=4K", "--heap-every", 0.1, heap.cases(), "idle", 0, "heap.0002.heap"
    )
    assert heap.Text("heap.0001.heap").kind == "heap_v2/4096" and not list(Path().glob("*.prof"))
    board.run(LAUNCHER, "--heap", "h", "-o", "cpu.prof", "--", heap.concurrent(), "both")
    assert heap.stacks(heap.concurrent()).count("daemonize", "by_malloc") == 1001
    assert Stacks(heap.concurrent(), "cpu.prof").count("compute") > 20
    board.run(LAUNCHER, "--heap", "h", "-o", "in.prof", "--", heap.cases(), "pairs", heap.PAIRS)
    stacks = Stacks("--noinlines", heap.cases(), "in.prof")
    assert stacks.count("pairs_at", "malloc", "entry_hook", "hooks_call") > 5


@kernel_only
@pytest.mark.on_desktop
def test_the_leak_flag(board):
    env = {"HEAP_CHECK_DUMP_DIRECTORY": "."}
    result = board.run(LAUNCHER, "--leaks", build.program("leaks.c"), "leaky", env=env, check=False)
    assert result.returncode == 1 and "crossprof --leaks leaks" in result.stderr
    assert len(heap.dumps()) == 1


@kernel_only
@pytest.mark.on_desktop
def test_a_refusal_does_not_start_the_program_when_standard_error_is_closed(board):
    script = f"{LAUNCHER} --outside -o /no/such/folder -- touch ran 2>&-"
    assert board.run("sh", "-c", script, check=False).returncode == 125
    assert not Path("ran").exists()


@kernel_only
@pytest.mark.on_desktop
def test_from_outside_a_pipe_with_no_reader_is_refused(board):
    pipe = board.scratch / "unread"
    script = f"mkfifo {pipe}; {LAUNCHER} --outside -o {pipe} true; echo $?; rm {pipe}"
    result = board.run("sh", "-c", script, timeout=60)
    assert result.stdout == "125\n" and f"cannot write {pipe}" in result.stderr
