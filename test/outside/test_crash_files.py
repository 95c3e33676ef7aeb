"""crossprof-agent --catch-crashes. It changes the kernel's settings, so it never runs on the
desktop."""
import signal
from pathlib import Path

import pytest

from support import build, stack_records

from .recordings import kept
from .scripts import LAUNCHER, shell
from .stills import AT_STACK_END, Still

pytestmark = pytest.mark.kernel_only

PREAMBLE = """
settings="/proc/sys/kernel/core_pattern /proc/sys/kernel/core_pipe_limit /proc/sys/fs/suid_dumpable"
for file in $settings; do at_end "echo '$(cat $file)' >$file"; done
at_end "rm -rf /dev/.crossprof"
catch() { ./crossprof-agent --catch-crashes "$@"; }
# `crash NAME COMMAND` keeps the command's one crash file as NAME.
crash() {
    name=$1
    shift
    "$@" || true
    ls crashes >"$name.list"
    mv crashes/*.crash "$name"
}
"""


def run(board, script, *files, agent=LAUNCHER):
    return shell(board, PREAMBLE + script, build.program("crashing.c"), *files, agent=agent)


def check_threads(board, path, binary, count):
    still = Still(path)
    stacks = still.stacks(board, binary)
    assert still.has_ended and (still.stop.signal, still.stop.address) == (signal.SIGSEGV, 8)
    assert still.names[still.stop.tid] == "culprit" and still.stop.threads == count
    assert stacks.count("culprit", "doomed", "fault") == 1 and stacks.whole == 1, stacks.stacks
    assert stacks.total == count == len(stack_records.of_threads(path))
    assert b"SECRET" not in still.data and len(still.data) <= 8000
    return stacks


def check_both_word_sizes(board):
    """For an arm64 board. Each page size has an agent of one word size."""
    wide, narrow = build.toolchain("aarch64"), build.toolchain("armhf")
    binaries = [
        build.program("crashing.c", *each.flags, cc=each.cc, name=each.name)
        for each in (wide, narrow)
    ]
    script = "catch crashes; for name in aarch64 armhf; do crash $name.8 ./$name threads 8; done"
    run(board, script, *binaries, agent=(wide if board.page_size == 4096 else narrow).launcher)
    for binary in binaries:
        check_threads(board, f"{binary.name}.8", binary, 8)


@pytest.fixture(scope="module")
def crashes(board, own_folder):
    script = r"""
        catch crashes
        crash eight ./crashing threads 8
        crash alone ./static threads 8
        crash orphan ./crashing orphan
        crash odd ./crashing plain "$(printf '../a b\n\033%%p')"
        crash user ./crashing other_user
        mkdir jail
        crash contained ./crashing contained jail
        cp crashing old; cp static new
        crash deleted ./old deleted new
        rm old
        crash overflow ./crashing overflow
        crash handler ./crashing in_handler
        crash aborted sh -c 'echo $$ >pid; kill -ABRT $$'
        for i in 1 2 3 4 5 6; do ./crashing plain & done; wait
        ls -l crashes >at_once
        dmesg >log
    """
    with own_folder("crashes") as folder:
        run(board, script, build.program("crashing.c", "-static", name="static"))
    return folder


def test_every_thread_has_a_whole_stack(board, crashes):
    binary = build.program("crashing.c")
    static = build.program("crashing.c", "-static", name="static")
    assert check_threads(board, crashes / "eight", binary, 8).count("bystander") == 6
    check_threads(board, crashes / "alone", static, 8)
    check_threads(board, crashes / "orphan", binary, 2)
    check_threads(board, crashes / "contained", binary, 3)


@pytest.mark.parametrize("name", ["odd", "user", "deleted", "handler"])
def test_unusual_processes(board, crashes, name):
    stacks = Still(crashes / name).stacks(board, build.program("crashing.c"))
    assert stacks.count("doomed", "fault") == stacks.count("main") == stacks.whole == 1


def test_an_overflow_has_used_all_of_its_stack(crashes):
    still = Still(crashes / "overflow")
    (stack,) = stack_records.of_threads(still.path).values()
    assert still.stop.flags & AT_STACK_END and stack.touched == stack.size == 8 << 20
    assert len(still.data) < 8000


def test_names_modes_and_the_log(crashes):
    pid = int((crashes / "pid").read_text())
    stop = Still(crashes / "aborted").stop
    assert (stop.signal, stop.sender) == (signal.SIGABRT, pid)
    assert (crashes / "aborted.list").read_text() == f"sh.{pid}.crash\n"
    assert (crashes / "odd.list").read_text().startswith("_._a_b__%p.")
    assert (crashes / "eight.list").read_text().startswith("crashing.")
    assert (crashes / "at_once").read_text().count("-rw-------") == 6
    assert f"sh ({pid}) crashed with signal 6. Wrote /" in (crashes / "log").read_text()


def test_running_it_twice_and_undoing_it(board):
    script = r"""
        echo "|/bin/earlier 'x' %p" >/proc/sys/kernel/core_pattern
        cat $settings >before
        keep first catch crashes
        long="it's 100%p/$(printf %0120d 0)"
        mkdir "a b"; cp crossprof-agent "a b"
        keep second "a b/crossprof-agent" --catch-crashes "$long" --max-files 7
        ./crashing plain || true
        grep '^    .* >/proc' second.out | sh
        cat $settings >after
        ./crashing plain || true
        tail -n 1 second.out | sh >third.out
        ./crashing plain || true
        ls -A "$long" >list
        rm -r /dev/.crossprof
        keep forgotten catch crashes
    """
    run(board, script)
    first, second = kept("first").stdout, kept("second").stdout
    assert "core_pattern was '|/bin/earlier" in first and "is in memory" in kept("first").stderr
    assert Path("after").read_text() == Path("before").read_text()
    assert second.endswith(" --max-files 7\n") and len(Path("list").read_text().split()) == 2
    assert "are not known" in kept("forgotten").stdout and "are not known" not in second


def test_refusals_change_nothing(board):
    script = """
        cat $settings >before
        keep user su nobody -c './crossprof-agent --catch-crashes crashes'
        keep file catch crashing
        mkdir -p jail/proc; cp crossprof-agent jail
        mount -t proc proc jail/proc; at_end "umount $here/jail/proc"
        keep jailed chroot jail /crossprof-agent --catch-crashes /crashes
        # The kernel meets it on a noexec mount, as it would a policy that forbids the handler.
        exec 5<jail/crossprof-agent
        mount --bind jail jail; at_end "umount $here/jail"
        mount -o remount,bind,noexec jail
        keep unrun /proc/self/fd/5 --catch-crashes crashes
        cat $settings >after
    """
    run(board, script)
    causes = {"user": "as root", "file": "Not a directory", "jailed": "chroot", "unrun": "trial"}
    for name, words in causes.items():
        assert kept(name).returncode == 125 and words in kept(name).stderr
    assert Path("after").read_text() == Path("before").read_text()


def test_a_loop_neither_fills_the_disk_nor_crowds_others_out(board):
    script = """
        catch crashes --max-files 4
        crash model ./crashing plain
        cp model crashes/mine.1.crash; echo text >crashes/notes.2.crash; mkfifo crashes/pipe.3.crash
        for i in $(seq 20); do ./crashing plain looper || true; echo crashes/looper.*; done >steps
        ./crashing plain rare || true
        ls -A crashes >list
        cp crashes/looper.* crashes/rare.* .
    """
    run(board, script)
    names, steps = Path("list").read_text().split(), Path("steps").read_text().splitlines()
    foreign = {"mine.1.crash", "notes.2.crash", "pipe.3.crash"}
    assert foreign < set(names) and steps[0].removeprefix("crashes/") in names
    ours = sorted(set(names) - foreign)
    assert [name.split(".")[0] for name in ours] == ["looper"] * 3 + ["rare"]
    assert sum(1 + Still(name).stop.skipped for name in ours) == 21
    # Each replacement doubles the pause, and the script is ended after two minutes.
    assert len(set(" ".join(steps).split())) <= 4 + 8


def test_the_size_cap_a_full_disk_and_a_reused_pid(board):
    script = """
        mkdir crashes; mount -t tmpfs -o size=64k tmp crashes; at_end "umount $here/crashes"
        catch crashes --max-size 16K
        crash crowd ./crashing threads 200
        cat /dev/zero >crashes/filler || true
        ./crashing plain || true
        ls -A crashes >full
        rm crashes/filler
        crash later ./crashing plain
        for i in 1 2; do echo 20000 >/proc/sys/kernel/ns_last_pid; ./crashing plain || true; done
        ls -A crashes >reused
    """
    run(board, script)
    crowd = Still("crowd")
    assert 8000 < len(crowd.data) <= 16384 and crowd.has_ended and crowd.stop.threads == 200
    assert crowd.stacks(board, build.program("crashing.c")).count("doomed", "fault") == 1
    assert Path("full").read_text() == "filler\n" and Still("later").stop.skipped == 1
    assert Path("reused").read_text().split() == ["crashing.20001.2.crash", "crashing.20001.crash"]
