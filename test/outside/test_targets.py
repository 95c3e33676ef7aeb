"""--pid and --outside, and the programs for which the launcher goes outside by itself."""
import signal
from pathlib import Path

import pytest

from support import build, formats, go
from support.paths import IS_DESKTOP
from support.report import Stacks, samples

from .recordings import Journal, has_seconds, kept, part, read
from .scripts import shell

pytestmark = pytest.mark.kernel_only
on_desktop = pytest.mark.on_desktop

ATTACH = """
start ./watched family 0.3 ./shares 0.3 >/dev/null
first=$!
start ./watched on_go 0.3
second=$!
start ./watched deep 3 0.5
await test -e ready
echo $first $second >pids
state() { grep -E '^(Sig[BIC]|TracerPid)' /proc/$first/status; grep r-xp /proc/$first/maps; }
state >before
start_recorder ./crossprof-agent -F 250 --pid $first,$second
recorder=$!
state >during
touch go
await test -e done
wait $second
kill -TERM $recorder
wait $recorder
touch end
wait $first
"""


@pytest.fixture(scope="module")
def attached(board, own_folder):
    """The script fails unless both programs end well after the recorder has left."""
    binaries = build.program("watched.c"), build.program("shares.c")
    with own_folder("attached") as folder:
        shell(board, ATTACH, *binaries)
        return folder, read(board, "--lib-prefix", binaries[1].parent, binaries[0], "watched.prof")


@on_desktop
@pytest.mark.parametrize(
    "chain, seconds",
    [
        (("main", "family", "in_main_thread"), 0.3),
        (("main", "on_go", "in_main_thread"), 0.3),
        (("early_thread", "in_early_thread"), 0.3),
        (("late_thread", "in_late_thread"), 0.3),
        (("main", "family", "in_child"), 0.3),
        (("main", "pipeline", "stage"), 0.3),
    ],
    ids=["first pid", "second pid", "running thread", "later thread", "fork", "exec"],
)
def test_pid_follows(attached, chain, seconds):
    stacks = attached[1]
    assert has_seconds(stacks.count(*chain), seconds), stacks.stacks.most_common(10)


@on_desktop
def test_pid_samples_nothing_else_and_changes_nothing(board, attached):
    folder, stacks = attached
    assert "at_the_bottom" not in stacks.names and stacks.whole > 0.85, stacks.messages
    assert (folder / "before").read_text() == (folder / "during").read_text()
    found = samples(folder / "watched.prof", root=board.root)
    assert {int(pid) for pid in (folder / "pids").read_text().split()} < {s.pid for s in found}
    # The kernel no longer knows a thread's id at the very end of its exit.
    assert {each.thread for each in found if each.tid} == {"watched", "early", "late", "shares"}
    assert "watched.prof" in (folder / "messages").read_text()


@on_desktop
def test_recording_ends_with_the_process(board):
    script = """
        start ./watched on_go 0.2
        start_recorder ./crossprof-agent -F 250 -p $! -o cpu.prof
        touch go
        wait $!
    """
    shell(board, script, build.program("watched.c"), timeout=60)
    journal = Journal("cpu.prof")
    assert journal.has_ended and has_seconds(journal.weight, 0.2)


@on_desktop
def test_the_kernel_continues_the_user_stack_and_no_read_is_cut(board):
    binary = build.program("watched.c")
    shell(board, "./crossprof-agent --outside -F 250 ./watched half_in_kernel 0.4", binary)
    stacks = read(board, binary, "watched.prof")
    assert has_seconds(stacks.count("half_in_kernel", "in_main_thread"), 0.4)
    if "permission" in stacks.messages and IS_DESKTOP:
        return
    zeros = [stack for stack in stacks.stacks if "read_zero" in stack]
    assert has_seconds(stacks.count("vfs_read", "read_zero"), 0.4)
    for stack in zeros:
        assert stack.index("main") < stack.index("read_zeros") < stack.index("vfs_read")


def launch(board, binary, *arguments):
    """With no flag that asks for it, the launcher must go outside, and say so."""
    script = f"./crossprof-agent -F 250 -o cpu.prof ./{binary.name} " + " ".join(arguments)
    result = shell(board, script, build.stripped(binary, f"board/{binary.name}"))
    assert "sampled from outside" in result.stderr and Journal("cpu.prof").payloads(formats.SCOPE)
    assert result.stdout == "done\n"


@on_desktop
def test_a_static_program(board):
    binary = build.program("shares.c", "-static")
    launch(board, binary, "0.4")
    stacks = read(board, binary, "cpu.prof")
    assert has_seconds(stacks.count("main", "pipeline", "stage"), 0.4) and stacks.whole > 0.97


def test_a_musl_program(board):
    binary = build.program("shares.c", cc=(build.musl() / "gcc",))
    launch(board, binary, "0.4")
    stacks = Stacks("--noinlines", binary, "cpu.prof", root=build.musl())
    assert has_seconds(stacks.count("main", "pipeline", "stage"), 0.4) and stacks.whole > 0.97


@on_desktop
def test_a_go_program(board):
    binary = go.program(go.PURE_WORK, go.NATIVE)
    launch(board, binary, "1.5")
    stacks = read(board, "board/go_work", "cpu.prof")
    assert stacks.total > 50 and stacks.share("main.work") > 0.2, stacks.stacks.most_common(10)
    # The kernel copies only the stack that sp is on, so the goroutine behind a switch is unknown.
    switches = {"runtime.systemstack", "runtime.morestack", "runtime.mcall"}
    assert part(stacks, switches.isdisjoint).whole > 0.9, stacks.messages


def test_a_setuid_program(board):
    """The kernel removes a process's events when it runs such a program."""
    binary = build.program("watched.c")
    script = """
        chown 65534 watched
        chmod u+s watched
        ./crossprof-agent -F 250 ./watched print_user 0.4
    """
    result = shell(board, script, binary)
    assert result.stdout == "65534\n" and "sampled from outside" in result.stderr
    stacks = read(board, binary, "watched.prof")
    assert has_seconds(stacks.count("main", "print_user", "in_main_thread"), 0.4)


@on_desktop
def test_another_program_is_still_sampled_from_inside(board):
    result = shell(board, "./crossprof-agent ./shares 0.1", build.program("shares.c"))
    assert "from outside" not in result.stderr and not Journal("shares.prof").payloads(
        formats.SCOPE
    )
    assert not Path("shares.prof").read_bytes().startswith(formats.MAGIC)


@on_desktop
@pytest.mark.parametrize("flags", ["", "--outside -F 250 -d 60 -m 1M -o cpu.prof"])
def test_the_program_inherits_the_same(board, flags):
    script = """
        trap '' HUP
        umask 027
        echo 'its input' >input
        run() { env -i 'ONE=two words' EMPTY= "$@" ./watched inherited 7 '' -o <input 5<input; }
        keep plain run
        keep launched run ./crossprof-agent $flags --
    """
    shell(board, script, build.program("watched.c", "-static"), flags=flags)
    plain, launched = kept("plain"), kept("launched")
    assert "ONE=two words" in plain.stdout and "descriptor 5" in plain.stdout
    assert (launched.returncode, launched.stdout) == (7, plain.stdout)


@on_desktop
def test_signals_reach_the_program_once(board):
    script = """
        start ./crossprof-agent ./watched take_signals >taken
        await test -e ready
        for number in $numbers; do
            kill -$number $!
            await grep -x $number taken
        done
        keep launcher wait $!
    """
    numbers = [int(each) for each in (signal.SIGHUP, signal.SIGUSR1, signal.SIGINT, signal.SIGTERM)]
    binary = build.program("watched.c", "-static")
    shell(board, script, binary, numbers=" ".join(map(str, numbers)), timeout=60)
    assert list(map(int, Path("taken").read_text().split())) == numbers
    assert kept("launcher").returncode == 9 and Journal("watched.prof").has_ended


@on_desktop
def test_a_crash_is_passed_on_and_its_profile_is_kept(board):
    binary = build.program("watched.c", "-static")
    result = shell(board, "./crossprof-agent -F 250 ./watched crash", binary, check=False)
    assert result.returncode == 128 + signal.SIGSEGV
    assert has_seconds(read(board, binary, "watched.prof").count("crash", "in_main_thread"), 0.3)
