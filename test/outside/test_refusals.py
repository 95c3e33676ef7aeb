"""Each refusal names its remedy, and what is allowed is still recorded."""
from pathlib import Path

import pytest

from support import build

from .recordings import Journal, has_seconds, kept, read, under
from .scripts import shell

pytestmark = pytest.mark.kernel_only

# `try NAME ARGUMENTS...` runs the recorder as an ordinary user.
SCRIPT = """
try() {
    name=$1
    shift
    keep $name ./watched as_nobody ./crossprof-agent -F 250 -o $name.prof "$@"
}
work="./watched half_in_kernel 0.25"
start sleep 99
roots=$!
cp watched setuid
chmod u+s setuid

setting perf_event_paranoid 3
try 3-all --all -d 0.2
try 3-own --outside ./watched deep 3 0.1
setting perf_event_paranoid 2
try 2-all --all -d 0.2
try 2-own --outside $work
setting perf_event_paranoid 1
try 1-all --all -d 0.2
try 1-own --outside $work
try 1-other --pid $roots -d 0.2
try 1-setuid ./setuid print_user 0.1
rm setuid
setting perf_event_paranoid 0
try 0-all --all $work

setting kptr_restrict 2
keep hidden ./crossprof-agent -F 250 -o hidden.prof --outside $work
setting kptr_restrict 0
keep user ./crossprof-agent -F 250 -o user.prof --outside --clock user $work

setting panic_on_warn 1
keep panic ./crossprof-agent --all -d 0.2 -o panic.prof
setting panic_on_warn 0

ulimit -l 0
setting perf_event_mlock_kb 220
try little-memory -F 1000 --outside $work
setting perf_event_mlock_kb 0
try no-memory --outside $work
"""


@pytest.fixture(scope="module")
def tried(board, own_folder):
    with own_folder("refusals") as folder:
        shell(board, SCRIPT, build.program("watched.c"))
    return folder


def stacks_of(board, tried, name):
    return read(board, build.program("watched.c"), tried / f"{name}.prof")


def has_user_time(stacks):
    return has_seconds(stacks.count("main", "half_in_kernel", "in_main_thread"), 0.25)


@pytest.mark.parametrize("level", [3, 2, 1])
def test_the_whole_board_needs_level_0(tried, level):
    result = kept(f"{level}-all", tried)
    assert result.returncode == 125 and not (tried / f"{level}-all.prof").exists()
    assert "perf_event_paranoid" in result.stderr and "root" in result.stderr
    assert f"is {level}" in result.stderr and "echo 0 >/proc/sys/kernel/" in result.stderr


@pytest.mark.parametrize("name", ["0-all", "1-own"])
def test_the_remedy_works(board, tried, name):
    stacks = stacks_of(board, tried, name)
    assert has_user_time(stacks) and has_seconds(
        under(stacks, "read_zeros").count("vfs_read"), 0.25
    )
    assert "paranoid" not in kept(name, tried).stderr


def test_level_3_allows_no_perf_events(tried):
    result = kept("3-own", tried)
    assert "perf_event_paranoid" in result.stderr and "root" in result.stderr
    assert (result.returncode == 0) == (tried / "3-own.prof").exists()


def test_level_2_gives_user_space_and_says_what_is_missing(board, tried):
    stacks, result = stacks_of(board, tried, "2-own"), kept("2-own", tried)
    assert result.returncode == 0 and has_user_time(stacks) and "vfs_read" not in stacks.names
    for text in (result.stderr, stacks.messages):
        assert "kernel" in text and "perf_event_paranoid" in text


def test_user_time_alone_on_request(board, tried):
    stacks = stacks_of(board, tried, "user")
    assert has_user_time(stacks) and "vfs_read" not in stacks.names
    assert "paranoid" not in stacks.messages + kept("user", tried).stderr


def test_the_process_of_another_user(tried):
    result = kept("1-other", tried)
    assert result.returncode == 125 and not (tried / "1-other.prof").exists()
    assert "user" in result.stderr and "root" in result.stderr


def test_a_setuid_program_keeps_its_privilege_or_is_not_run(tried):
    result = kept("1-setuid", tried)
    assert (result.returncode, result.stdout) in ((0, "0\n"), (125, ""))
    assert "root" in result.stderr


def test_hidden_kernel_addresses(board, tried):
    stacks = stacks_of(board, tried, "hidden")
    assert has_user_time(stacks) and has_seconds(stacks.count("read_zeros"), 0.25)
    assert not list(Journal(tried / "hidden.prof").kernel_symbols)
    assert "kptr_restrict" in stacks.messages and "kptr_restrict" in kept("hidden", tried).stderr


def test_a_kernel_that_would_panic_at_a_warning(tried):
    result = kept("panic", tried)
    assert result.returncode == 125 and "echo 0 >/proc/sys/kernel/panic_on_warn" in result.stderr


def test_little_locked_memory_still_records(board, tried):
    assert stacks_of(board, tried, "little-memory").count("main", "half_in_kernel") > 10
    assert "ulimit -l" in kept("little-memory", tried).stderr


def test_no_locked_memory(tried):
    result = kept("no-memory", tried)
    assert "perf_event_mlock_kb" in result.stderr and "ulimit -l" in result.stderr
    assert (result.returncode == 0) == (tried / "no-memory.prof").exists()


@pytest.mark.on_desktop
def test_a_process_that_has_gone_and_a_folder_that_is_missing(board):
    script = """
        true &
        wait $!
        echo $! >pid
        keep gone ./crossprof-agent --pid $!
        keep folder ./crossprof-agent --outside -o missing/cpu.prof touch started
    """
    shell(board, script)
    gone, folder = kept("gone"), kept("folder")
    assert gone.returncode == 125 and Path("pid").read_text().strip() in gone.stderr
    assert folder.returncode == 125 and "missing/cpu.prof" in folder.stderr
    assert not list(Path().glob("*.prof")) and not Path("started").exists()


def test_a_full_disk_ends_the_recording_and_not_the_program(board):
    script = """
        mkdir small
        mount -t tmpfs -o size=12k none small
        at_end 'umount small'
        start ./watched deep 5 99
        await grep libc.so /proc/$!/maps
        keep full ./crossprof-agent --pid $! -F 1000 -o small/cpu.prof
        grep '^State:.R' /proc/$!/status
        cp small/cpu.prof .
    """
    shell(board, script, build.program("watched.c"))
    result = kept("full")
    assert result.returncode == 125 and "cpu.prof" in result.stderr and "space" in result.stderr
    assert read(board, build.program("watched.c"), "cpu.prof").count("main", "deep") > 20
