"""--all: the kernel, its threads and modules, idle time, and the time of each process."""
import re

import pytest

from support import accounting, build
from support.report import crossprof

from .recordings import Journal, has_seconds, of_process, part, read, under
from .scripts import shell

pytestmark = pytest.mark.kernel_only

NAMES = ("computer", "reader", "walker")
# The walker looks up a file in the shared folder, whose file system is a kernel module.
BUSY = """
for name in computer reader walker; do ln watched $name; done
start taskset 1 ./computer deep 3 99
start taskset 2 ./reader in_kernel 99
start taskset 2 ./walker look_up 99 "$results"
renice 5 $!
./crossprof-agent --all -F 200 -- sh -c "$window" sh sleep 5
cp /proc/kallsyms .
rm computer reader walker
"""

# A kernel thread takes each network namespace down, and lookups are answered by interrupt.
QUIET = """
./crossprof-agent --all -F 500 -o quiet.prof -- sh -c "$window" sh sleep 2
start ./watched look_up 99 "$results"
start sh -c 'while :; do unshare -n true; done'
./crossprof-agent --all -F 500 -o threads.prof -d 2
"""


@pytest.fixture(scope="module")
def busy(board, own_folder):
    binary = build.program("watched.c")
    with own_folder("busy") as folder:
        shell(board, BUSY, binary, window=accounting.WINDOW)
        return folder, read(board, binary, "board.prof")


@pytest.fixture(scope="module")
def quiet(board, own_folder):
    with own_folder("quiet") as folder:
        shell(board, QUIET, build.program("watched.c"), window=accounting.WINDOW)
        return folder


def test_the_time_of_each_process_is_that_in_proc(busy):
    folder, stacks = busy
    ticks = accounting.Accounts(folder).processes
    ticks = {name: ticks[name] for name in NAMES}
    counts = {name: of_process(stacks, name).total for name in NAMES}
    for name in NAMES:
        assert abs(counts[name] / sum(counts.values()) - ticks[name] / sum(ticks.values())) < 0.06
    assert 0.7 < (sum(counts.values()) / 200) / (sum(ticks.values()) / 100) < 1.3


def test_the_kernels_share_is_that_in_proc(board, busy):
    folder, stacks = busy
    lines = crossprof("--samples", "--sysroot", board.root, folder / "board.prof").stdout
    rows = [line.split("\t") for line in lines.splitlines()]
    in_kernel = sum(int(row[4]) for row in rows if row[5].startswith("[kernel]"))
    assert abs(in_kernel / stacks.total - accounting.Accounts(folder).kernel_share) < 0.08


def test_the_table_of_processes(board, busy):
    text = crossprof("--processes", "--sysroot", board.root, busy[0] / "board.prof").stdout
    order = re.findall("|".join(NAMES), text)
    assert order == list(NAMES), text
    only = read(board, "--process=^reader$", busy[0] / "board.prof")
    assert only.total == of_process(busy[1], "reader").total


def test_kernel_frames_continue_the_user_stack(busy):
    reader = of_process(busy[1], "reader")
    zeros = under(reader, "read_zero")
    assert zeros.total > 0.7 * reader.total and zeros.whole > 0.99
    for stack in (each for each in zeros.stacks if "[incomplete]" not in each):
        places = [stack.index(name) for name in ("main", "read_zeros", "vfs_read", "read_zero")]
        assert places == sorted(places)


def test_a_module_has_its_names(busy):
    walker = of_process(busy[1], "walker")
    in_module = part(walker, lambda stack: "look_up" in stack and "p9_client_rpc" in stack)
    assert in_module.total > 0.1 * walker.total, walker.stacks.most_common(5)


def test_the_file_has_just_the_symbols_that_it_needs(busy):
    folder, stacks = busy
    truth = set()
    for line in (folder / "kallsyms").read_text().splitlines():
        address, _, name, *module = line.split()
        truth.add((int(address, 16), name, "".join(module).strip("[]")))
    symbols = set(Journal(folder / "board.prof").kernel_symbols)
    assert symbols <= truth and "9pnet" in {module for _, _, module in symbols}
    assert len(symbols) < 1.2 * len(stacks.names) + 10


def test_idle_time_is_stated_and_kept_out_of_the_percentages(board, quiet):
    stacks, totals = read(board, quiet / "quiet.prof"), Journal(quiet / "quiet.prof").totals
    stated = float(re.search(r"([\d.]+)%\) of idle time", stacks.messages)[1]) / 100
    assert abs(stated - accounting.Accounts(quiet).idle_share) < 0.2
    assert stacks.total == Journal(quiet / "quiet.prof").weight < totals.idle
    assert not {"arch_cpu_idle", "cpu_v7_do_idle", "default_idle_call"} & set(stacks.leaves)


def test_kernel_threads_and_interrupts_appear(board, quiet):
    stacks = read(board, quiet / "threads.prof")
    threads = part(stacks, lambda stack: stack[0].lstrip("[").startswith("kworker"))
    assert threads.count("kthread", "worker_thread") > 5 and threads.whole == 1
    softirqs = part(stacks, lambda stack: {"__do_softirq", "handle_softirqs"} & set(stack))
    assert softirqs.total > 0, stacks.stacks.most_common(10)


def test_a_core_that_comes_back_is_sampled_again(board):
    script = """
        online=/sys/devices/system/cpu/cpu1/online
        at_end "echo 1 >$online"
        ./crossprof-agent --all -F 250 sh -c "
            echo 0 >$online
            echo 1 >$online
            sleep 1.2
            taskset 1 ./watched deep 1 0.3 &
            taskset 2 ./watched print_user 0.3
            wait"
    """
    binary = build.program("watched.c")
    shell(board, script, binary)
    stacks = read(board, binary, "board.prof")
    assert has_seconds(stacks.count("at_the_bottom"), 0.3)
    assert has_seconds(stacks.count("in_main_thread"), 0.3)


def test_a_stack_at_the_very_top_of_the_address_space(board):
    """The kernel then copies up to that top, and so writes records that are not aligned."""
    script = """
        setting randomize_va_space 0
        ./crossprof-agent --outside -F 1000 lua5.4 -e \\
            'for i = 1, 20000 do ("%d %g"):format(i, i / 7):rep(9) end'
    """
    shell(board, script)
    stacks = read(board, "lua5.4.prof")
    assert stacks.count("__libc_start_main") > 50
    assert stacks.whole > 0.95 and stacks.share("[unknown]") == 0, stacks.messages
