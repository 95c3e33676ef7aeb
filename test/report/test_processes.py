"""Reports on recordings from outside: several processes, counters, and what the summary says."""
import json
import re
import shutil
from pathlib import Path

import pytest

from support import build, formats
from support.formats import Journal, OutsideJournal
from support.paths import DATA
from support.report import crossprof, table
from support.symbols import functions

from .test_journal import leaf_sample

KERNEL = 0xC0100000
KERNEL_THREAD, OWN_MOUNTS, UNREAD_PROGRAM, REPEATS_IMAGE = 1, 4, 9, 16
COPY_FULL, COPY_SHORT = 256, 512
CLOCK_PER_THREAD = 512


def spawn(journal, pid, name, bias=0x10000, **more):
    journal.spawn(pid, name, **more)
    journal.module(build.program("shares.c"), bias, path="/bin/shares", program=True)


def work(journal, bias=0x10000, **more):
    leaf_sample(journal, build.program("shares.c"), bias, **more)


def busy_board(path="p", event="cpu-clock", unit=1, first_pid=100):
    """60 in `server`, of which 20 in the kernel; 10 and 20 before and after an exec; 10 in a
    kernel thread. All but the last run `light`, each at another address."""
    journal = OutsideJournal(event, period=10000 if event == "cpu-clock" else 1)
    spawn(journal, first_pid, "server")
    journal.thread(first_pid + 1, "worker")
    work(journal, weight=40 * unit, tid=first_pid + 1)
    work(journal, weight=20 * unit, kernel=[KERNEL + 4, KERNEL + 0x104], time=2_000_000)
    for name, bias, weight in (("sh", 0x20000, 10), ("cc1", 0x30000, 20)):
        spawn(journal, first_pid + 21, name, bias)
        work(journal, bias, weight=weight * unit)
    journal.spawn(1, "kworker/0:1", flags=KERNEL_THREAD)
    journal.sample(None, kernel=[KERNEL + 4], weight=10 * unit)
    journal.totals(0, 5_000_000, idle=890 * unit, own=10 * unit)
    return build.program("shares.c"), journal.write(path)


def processes(*arguments):
    lines = crossprof("--processes", *arguments).stdout.splitlines()
    columns = lines[1].split()
    return [line.split(maxsplit=len(columns) - 1) for line in lines[2:]]


def test_the_table_keeps_programs_apart_and_splits_user_from_kernel():
    assert processes(*busy_board()) == [
        ["60", "60.0%", "40", "20", "0.60", "100", "server"],
        ["20", "20.0%", "20", "0", "0.20", "121", "cc1"],
        ["10", "10.0%", "0", "10", "0.10", "1", "kworker/0:1"],
        ["10", "10.0%", "10", "0", "0.10", "121", "sh"],
    ]


def test_processes_are_chosen_by_name_or_whole_pid():
    board = busy_board()
    for pattern, names in {
        "serv": ["server"],
        "121": ["cc1", "sh"],
        "1": ["kworker/0:1"],
        "1,100": ["server", "kworker/0:1"],
        "^sh$|100": ["server", "sh"],
    }.items():
        assert [row[-1] for row in processes("--process", pattern, *board)] == names
    assert "no process matches 'zz'" in crossprof("--process=zz", *board).stderr
    assert "--process=(" in crossprof("--process=(", *board, status=2).stderr
    typed = crossprof("--interactive", *board, input="process cc1\ntop\nprocess\nprocesses\n")
    assert re.findall(r"Total: (\d+)", typed.stdout) == ["20", "100"]


def test_a_thousand_short_processes_share_a_row():
    journal = OutsideJournal()
    for pid in range(1000, 2001):
        journal.spawn(pid, "sh")
        journal.sample(0x1234, weight=500 if pid == 2000 else 1)
    rows = processes(journal.write("p"))
    assert [row[-2:] for row in rows] == [["-", "sh (1000 processes)"], ["2000", "sh"]]
    assert len(processes("--nodecount=0", "p")) == len(processes("--process=sh", "p")) == 1001
    assert len(crossprof("p").stderr.splitlines()) < 5


def test_ordinary_profiles_have_processes_but_no_roots():
    binary = build.program("shares.c")
    for path, pid in (("a", 5), ("b", 6)):
        journal = Journal()
        journal.start_process(1, pid)
        journal.module(binary, 0x10000, path=f"/bin/{path}", program=True)
        leaf_sample(journal, binary, 0x10000, weight=pid)
        journal.write(path)
    assert [row[-2:] for row in processes(binary, "a", "b")] == [["6", "b"], ["5", "a"]]
    collapsed = crossprof("--collapsed", "--process=a", binary, "a", "b").stdout
    assert re.fullmatch(r"\[incomplete\];\S+ 5\n", collapsed)
    assert "processes" not in json.loads(crossprof("--json", binary, "a", "b").stdout)


def roots(*arguments):
    found = {}
    for line in crossprof("--collapsed", *arguments).stdout.splitlines():
        root = line.split(";")[0]
        found[root] = found.get(root, 0) + int(line.split()[-1])
    return found


def test_pictures_are_rooted_at_the_process_and_tables_are_not():
    board = busy_board()
    expected = {"server": 60, "cc1": 20, "sh": 10, "kworker/0:1": 10}
    assert roots(*board) == roots("--hide=server", "--fold-unnamed", *board) == expected
    for picture in ("--dot", "--flamegraph"):
        assert "kworker/0:1" in crossprof(picture, *board).stdout
    rows = table(crossprof(*board).stdout)
    assert rows["light"] == (70, 90) and "server" not in rows
    by_address = table(crossprof("--addresses", *board).stdout)
    start = functions(board[0])["light"][0]
    assert [own for label, (own, _) in by_address.items() if label.startswith(f"{start:08x}")] == [
        70
    ]


def test_namesakes_have_a_suffix_only_where_they_meet():
    binaries = [build.program("shares.c"), build.program("shares.c", "-O1")]
    journal = OutsideJournal()
    for pid, (name, binary) in enumerate(zip("ab", binaries), 1):
        journal.spawn(pid, name)
        journal.module(binary, 0x10000, path=f"/bin/{name}", program=True)
        journal.sample(0x10000 + functions(binary)["light"][0], thumb=True)
    board = (*binaries, journal.write("p"))
    assert {"light@a", "light@b"} < set(table(crossprof(*board).stdout))
    assert "light@b" in crossprof("--dot", *board).stdout
    assert table(crossprof("--process=b", *board).stdout)["light"] == (1, 1)
    assert crossprof("--collapsed", *board).stdout.count(";light 1\n") == 2


def test_one_process_has_no_root():
    journal = OutsideJournal(whole_board=False)
    journal.spawn(5, "alone")
    journal.sample(0x1234)
    assert roots(journal.write("p")) == {"[incomplete]": 1}


def test_a_process_is_not_the_function_of_its_name():
    journal = OutsideJournal()
    spawn(journal, 5, "light")
    work(journal)
    graph = crossprof("--dot", build.program("shares.c"), journal.write("p")).stdout
    assert graph.count('[label="light\\n') == 2


def test_names_and_pids_in_every_listing():
    board = busy_board()
    assert re.search(r" 100 +101 worker +server\n", crossprof("--threads", *board).stdout)
    first = crossprof("--samples", *board).stdout.splitlines()[0].split("\t")
    assert (first[1:4], first[-1]) == (["100", "101", "worker"], "server")
    data = json.loads(crossprof("--json", *board).stdout)
    assert data["processes"][0] == dict(pid=100, parent=1, count=60, kernel=20, name="server")
    assert (data["threads"][0]["process"], data["idle"], data["recorder"]) == ("server", 890, 10)


@pytest.mark.parametrize("event", ["cpu-clock", "cycles"])
def test_profile_proto_keeps_the_processes(event):
    board = busy_board(event=event)
    crossprof("-o", "p.pb.gz", *board)
    assert processes("p.pb.gz") == processes(*board) and roots("p.pb.gz") == roots(*board)
    result = crossprof("p.pb.gz", *board)
    assert result.stdout.startswith("Total: 200 ") and " 0.0% of user stacks" in result.stderr


def test_a_hostile_name_stays_text():
    journal = OutsideJournal()
    journal.spawn(5, '<a>";\n\x1b[2J')
    journal.sample(0x1234)
    journal.write("p")
    for report in ("processes", "threads", "collapsed", "samples", "dot", "flamegraph", "json"):
        text = crossprof(f"--{report}", "p").stdout
        assert "\x1b" not in text and '";\n[' not in text
    assert "<a>" not in crossprof("--flamegraph", "p").stdout


def test_rotated_files_a_base_and_an_excerpt():
    Path("all").mkdir()
    binary, _ = busy_board("all/p.0")
    busy_board("all/p.1")
    assert processes(binary, "all")[0] == ["120", "60.0%", "80", "40", "1.20", "100", "server"]
    busy_board("other", unit=2, first_pid=300)
    rows = processes("--base=all/p.0", binary, "other")
    assert [(row[0], row[-1]) for row in rows[:2]] == [("60", "server"), ("20", "cc1")]
    assert processes("--time=1,3", binary, "all/p.0") == [
        ["20", "100.0%", "0", "20", "0.20", "100", "server"]
    ]


def test_a_counter_is_reported_in_counts():
    board = busy_board(event="cache-misses", unit=10**9)
    result = crossprof(*board)
    assert result.stdout.startswith("Total: 100000000000 cache-misses\n")
    assert len({line.index("%") for line in result.stdout.splitlines()[1:]}) == 1
    assert "sampled 100000000000 cache-misses with 5 samples, in 3 processes" in result.stderr
    for listing in ("--list=^light$", "--disasm=^light$"):
        assert re.search(
            r"70000000000 +90000000000 .*cache-misses", crossprof(listing, *board).stdout
        )
    assert "events: cachemisses\n" in crossprof("--callgrind", *board).stdout
    assert crossprof("--sample_index=samples", *board).stdout.startswith("Total: 5 samples")
    assert "cannot measure" in crossprof("--unit=s", *board).stderr
    assert "does not add up" in crossprof(*board, busy_board("clock")[1]).stderr


def test_the_event_can_be_chosen():
    journal = Journal(event="cycles", period=1)
    journal.data[len(formats.MAGIC) : len(formats.MAGIC)] = formats.record(
        formats.EVENT, formats.varints(1, 1) + formats.string(b"r1b")
    )
    journal.sample(0x1234, weight=3)
    journal.sample(0x1234, weight=5, event=1)
    journal.write("p")
    for event, total in (("cycles", 3), ("r1b", 5)):
        result = crossprof("--event", event, "p")
        assert result.stdout.startswith(f"Total: {total} {event}") and "event" not in result.stderr
    assert "no event 'page-faults'" in crossprof("--event=page-faults", "p", status=1).stderr


def test_the_summary():
    messages = crossprof(*busy_board()).stderr
    assert (
        "sampled 1.00 s of CPU time in 3 processes, over 5.00 s on the whole board (2 cores), at "
        "100 Hz; 30.0% is in the kernel\n" in messages
    )
    assert "8.90 s (89.0%) of idle time, and 0.10 s (1.0%) in crossprof-agent itself" in messages
    assert "user stacks are whole (0 of 90 samples)" in messages and "CPUPROFILE" not in messages
    collapsed = crossprof("--collapsed", "--process=kworker", "p").stdout
    assert "[incomplete]" not in collapsed


def test_time_that_no_figure_holds():
    assert "no figure" not in crossprof(*busy_board()).stderr
    journal = OutsideJournal()
    journal.totals(0, 1_000_000, idle=100, own=10, lost=10)
    assert "0.80 s (40%) of the cores' time is in no figure" in crossprof(journal.write("p")).stderr


def test_a_repeated_image_is_that_of_the_same_word_size():
    """The image is a signal trampoline, so the frame that it interrupted is found only with it."""
    binary, journal = build.program("shares.c"), OutsideJournal()
    sigreturn = bytes.fromhex("7770a0e3000000ef")
    saved_pc = 0x7000 + 32 + 15 * 4
    words = {saved_pc: 0x10000 + functions(binary)["light"][0], saved_pc - 8: 0x7400}
    journal.spawn(1, "first")
    journal.mapping(0x90000, 0x91000, 0, "[sigpage]", image=sigreturn)
    journal.spawn(2, "wide", machine=183, word_size=8)
    journal.mapping(0x90000, 0x91000, 0, "[sigpage]", image=b"other")
    for pid, flags in ((3, REPEATS_IMAGE), (4, 0)):
        spawn(journal, pid, f"p{pid}")
        journal.mapping(0x80000, 0x81000, 0, "[sigpage]", flags)
        journal.sample(0x80000, 0x7000, words=words)
    stacks = crossprof("--collapsed", binary, journal.write("p")).stdout.splitlines()
    assert ["light" in stack for stack in stacks] == [True, False]


def test_each_note_and_loss_has_its_remedy():
    remedies = (
        "paranoid kptr_restrict CONFIG_KALLSYMS lowered mappings setuid PMU watchdog mlock --all"
        " missed"
    )
    for bit, remedy in enumerate(remedies.split()):
        journal = OutsideJournal(whole_board=False)
        journal.spawn(5, "a")
        journal.sample(0x1234, weight=300)
        journal.totals(notes=1)  # The next one replaces it.
        journal.totals(notes=1 << bit, lost=100, unsampled=100)
        messages = crossprof(journal.write("p")).stderr
        assert remedy in messages and ("paranoid" in messages) == (bit == 0)
        assert "100 samples were lost because a buffer was full (25.0%)" in messages
        assert "1.00 s (25.0%) went unsampled" in messages


@pytest.mark.parametrize("event", ["cpu-clock", "cycles"])
def test_only_a_counter_has_a_period_to_change(event):
    journal = OutsideJournal(event, whole_board=False)
    journal.spawn(5, "a")
    for _ in range(30):
        journal.sample(0x1234, weight=10)
    journal.totals(notes=CLOCK_PER_THREAD, lost=100, unsampled=100)
    messages = crossprof(journal.write("p")).stderr
    for cause, remedy in ("were lost", "raise --period"), ("went unsampled", "lower --period"):
        (line,) = (line for line in messages.splitlines() if cause in line)
        assert "--frequency" in line and (remedy in line) == (event == "cycles")


def test_user_time_states_the_kernel_apart_and_a_killed_file_its_whole_duration():
    journal = OutsideJournal("user-clock", whole_board=False)
    journal.spawn(5, "a")
    journal.totals(unsampled=300)
    journal.sample(0x1234, weight=100, time=987_000_000)
    messages = crossprof(journal.write("p")).stderr
    assert "3.00 s (75.0%) went unsampled: that is the time in the kernel" in messages
    assert "over 987.00 s" in messages and "% is in the kernel" not in messages


@pytest.mark.parametrize(
    "event, totals, reason",
    [
        ("cpu-clock", dict(idle=200), "the board was idle"),
        ("cycles", dict(notes=64), "never fired"),
    ],
)
def test_a_file_with_no_process(event, totals, reason):
    journal = OutsideJournal(event)
    journal.totals(**totals)
    journal.write("p")
    for report in ("text", "processes", "flamegraph", "dot", "json", "html", "callgrind"):
        messages = crossprof(f"--{report}", "p").stderr
        assert "there are no samples" in messages and reason in messages
        assert "CPUPROFILE" not in messages


def test_the_frozen_recording():
    path = DATA / "version-2-outside.journal"
    expected = (DATA / "version-2-outside.processes").read_text()
    assert crossprof("--processes", path).stdout == expected
    samples = formats.samples(path.read_bytes())
    in_kernel = sum(each.weight for each in samples if formats.KERNEL_CHAIN in each.parts)
    assert expected.startswith(f"Total: {formats.periods(path)} samples")
    assert sum(int(row[3]) for row in processes(path)) == in_kernel > 0
    assert re.search(
        r"^dd;.*;busybox\+0x\w+;.*;vfs_read;", crossprof("--collapsed", path).stdout, re.M
    )


def test_a_killed_recorder():
    binary, path = busy_board()
    Path(path).write_bytes(Path(path).read_bytes()[: -len(formats.record(formats.END, b""))])
    result = crossprof(binary, path)
    assert "Total: 100 " in result.stdout and "still recording, or was killed" in result.stderr


def test_cut_copies():
    journal = OutsideJournal()
    spawn(journal, 5, "deep")
    work(journal, sample_flags=COPY_FULL, weight=3)
    work(journal, sample_flags=COPY_SHORT)
    messages = crossprof(build.program("shares.c"), journal.write("p")).stderr
    assert re.search(r"75.0% of stacks were cut at the end of a copy.*64 KiB", messages)
    assert re.search(r"25.0% of stacks stop .* could not read", messages)


def test_advice_on_a_hundred_missing_programs_is_short():
    journal = OutsideJournal()
    for pid in range(1, 101):
        journal.spawn(pid, f"p{pid}", flags=OWN_MOUNTS if pid == 7 else 0)
        journal.mapping(0x10000, 0x20000, 0, f"/opt/p{pid}", 3, build_id=f"{pid:040x}")
        journal.sample(0x10100, weight=pid)
    messages = crossprof(build.program("shares.c"), journal.write("p")).stderr
    assert re.search(
        r"99 files were not found.*: /opt/p100 \(2.0%\), /opt/p99 .* 94 more", messages
    )
    assert re.search(r"/opt/p7: not found.*mount namespace.*further --sysroot", messages)
    assert "is not used" in messages and "mismatch" not in messages
    assert len(messages.splitlines()) < 7
    assert crossprof("--verbose", "p").stderr.count(": not found") == 100


def test_a_file_with_no_proof_is_unverified_and_program_is_not_taken_for_another():
    binary, journal = build.program("shares.c"), OutsideJournal()
    start = functions(binary)["light"][0]
    for pid, name in enumerate(["mine", "mine", "other"], 1):
        journal.spawn(pid, name)
        journal.mapping(*formats.code_mapping(binary, pid << 20), f"/opt/{name}", UNREAD_PROGRAM)
        journal.sample((pid << 20) + start, thumb=True)
    result = crossprof(shutil.copy(binary, "mine"), journal.write("p"))
    assert table(result.stdout)["light"][0] == 2
    assert "unverified: mine (66.7%)" in result.stderr and "/opt/other: not found" in result.stderr


def test_machines_side_by_side():
    binary, journal = build.program("shares.c"), OutsideJournal()
    wide = build.program("shares.c", cc=build.AARCH64)
    spawn(journal, 1, "arm")
    work(journal)
    journal.spawn(2, "wide", machine=183, word_size=8)
    journal.module(wide, 1 << 40, path="/bin/shares", program=True)
    journal.sample((1 << 40) + functions(wide)["heavy"][0], weight=2)
    journal.spawn(3, "old", machine=3)
    journal.mapping(0x10000, 0x20000, 0, "/opt/old", 3, build_id="ab" * 20)
    journal.sample(0x10100, 0x7000, words={0x7000: 0x10200}, weight=7)
    result = crossprof(binary, wide, journal.write("p"))
    rows = table(result.stdout)
    assert [rows[name][0] for name in ("light", "heavy", "old+0x100")] == [1, 2, 7]
    assert re.search(r"70.0% of stacks stop at once, in code for .*cannot unwind", result.stderr)
