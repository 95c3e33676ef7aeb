"""The names of kernel frames: from a journal's own records, and from --kallsyms."""
import gzip
import json
from pathlib import Path

import pytest

from support import build
from support import perf_data as perf
from support.formats import OutsideJournal
from support.report import Stacks, crossprof, table

from .test_processes import KERNEL_THREAD, spawn, work

KALLSYMS = """\
c0008000 T _stext
c0008000 T __entry_text_start
c0008020 t ret_fast_syscall
c0008100 T __se_sys_read
c0008100 T sys_read
c0008200 T vfs_read
c0008300 T __sched_text_end
c0008400 T mmiocpy
c0008400 W memcpy
c0008500 D _etext
bf000040 t v9fs_read\t[9p]
bf000000 t $a\t[9p]
bf000000 t v9fs_open\t[9p]
bf100000 t bpf_prog_0123\t[bpf]
"""
READ = [0xC0008404, 0xBF000050, 0xC0008210, 0xC0008110, 0xC0008020]
NAMED_READ = ("kworker", "ret_fast_syscall", "sys_read", "vfs_read", "v9fs_read", "memcpy")


def kernel_thread(*functions):
    """Each function has 0x100 bytes, from 0xc0000000 on."""
    journal = OutsideJournal()
    journal.spawn(2, "kworker", flags=KERNEL_THREAD)
    for index, name in enumerate(functions):
        journal.kernel_symbol(0xC0000000 + 0x100 * index, 0x100, name)
    return journal


def stacks_of(*arguments):
    """Without the name of the process."""
    return {";".join(stack[1:]): count for stack, count in Stacks(*arguments).stacks.items()}


def unnamed(*chains):
    journal = kernel_thread()
    for chain in chains:
        journal.sample(None, kernel=chain)
    return journal.write("p")


def test_a_caller_is_the_function_that_holds_its_call():
    journal = kernel_thread("dies", "ret_fast_syscall", "__irq_svc", "next", "leaf")
    leaf, entry = 0xC0000400, 0xC0000210
    journal.sample(None, kernel=[leaf, 0xC0000100, 0], weight=1)
    journal.sample(None, kernel=[leaf, 0xC0000300], weight=2)
    journal.sample(None, kernel=[leaf, 0xC0000301], weight=4)
    journal.sample(None, kernel=[leaf, entry, 0xC0000300], weight=8)
    assert stacks_of(journal.write("p")) == {
        "ret_fast_syscall;leaf": 1,
        "__irq_svc;leaf": 6,
        "next;__irq_svc;leaf": 8,
    }


def test_the_word_at_which_the_kernels_unwinder_gave_up_is_no_caller():
    journal = kernel_thread("leaf")
    journal.sample(None, kernel=[0xC0000010, 0xBED31CB8], weight=1)
    journal.sample(None, kernel=[0xC0000010, 0xBF000010, 0xC0000020], weight=2)
    assert stacks_of(journal.write("p")) == {"leaf": 1, "leaf;[kernel]+0xbf000010;leaf": 2}


def test_an_address_has_the_name_that_it_had_then():
    journal = kernel_thread("core")
    chain = [0xBF000110, 0xC0000010]
    for weight, symbol in (
        (1, (0xBF000000, 0x100, "neighbour", "one")),
        (2, (0xBF000100, 0x100, "old", "one")),
        (4, (0xBF0000F0, 0x30, "new", "two")),
        (8, (0xBF000000, 0x1000, "")),
    ):
        journal.kernel_symbol(*symbol)
        journal.sample(None, kernel=chain, weight=weight)
    stacks = stacks_of(journal.write("p"))
    assert stacks == {"core;[kernel]+0xbf000110": 9, "core;old": 2, "core;new": 4}


def test_two_kernels_keep_their_own_names_and_add_up_by_name():
    for path, functions in (("a", ("read", "write")), ("b", ("write", "open"))):
        journal = kernel_thread(*functions)
        journal.sample(None, kernel=[0xC0000010], weight=1)
        journal.sample(None, kernel=[0xC0000110], weight=10)
        journal.write(path)
    assert stacks_of("a", "b", unnamed([0xC0000010])) == {
        "read": 1,
        "write": 11,
        "open": 10,
        "[kernel]": 1,
    }


def test_functions_of_one_name_stay_apart_also_through_proto():
    journal = OutsideJournal()
    journal.kernel_symbol(0xC0000000, 0x100, "light")
    journal.kernel_symbol(0xBF000000, 0x100, "probe", "one")
    journal.kernel_symbol(0xBF001000, 0x100, "probe", "two")
    spawn(journal, 100, "app")
    for weight, chain in ((1, []), (2, [0xC0000010]), (4, [0xBF000010]), (8, [0xBF001010])):
        work(journal, weight=weight, kernel=chain)
    profile = build.program("shares.c"), journal.write("p")
    crossprof(*profile, "-o", "p.pb.gz")
    for arguments in (profile, ["p.pb.gz"]):
        rows = table(crossprof("--text", *arguments).stdout)
        assert {name: own for name, (own, _) in rows.items() if own} == {
            "light": 1,
            "light@[kernel]": 2,
            "probe@[one]": 4,
            "probe@[two]": 8,
        }
    report = json.loads(crossprof("--json", *profile).stdout)
    assert [(row["module"], row.get("kernel_module")) for row in report["rows"][:3]] == [
        ("[kernel]", "[two]"),
        ("[kernel]", "[one]"),
        ("[kernel]", None),
    ]
    assert report["processes"][0]["kernel"] == 14
    assert "is in the kernel" in crossprof("--list=probe", *profile).stderr
    assert "none of the kernel's code" in crossprof("--disasm=probe", *profile, status=1).stderr


def test_processes_share_the_kernels_locations():
    journal = kernel_thread("work")
    for pid in range(3, 300):
        journal.spawn(pid, "kworker", flags=KERNEL_THREAD)
        journal.sample(None, kernel=[0xC0000010])
    crossprof(journal.write("p"), "-o", "p.pb.gz")
    # This is a location's field for the address.
    assert gzip.decompress(Path("p.pb.gz").read_bytes()).count(b"\x18\x90\x80\x80\x80\x0c") == 1


@pytest.mark.parametrize(
    "saved",
    [
        KALLSYMS.encode(),
        gzip.compress(KALLSYMS.encode()),
        b"\xef\xbb\xbf" + KALLSYMS.replace("\n", "\r\n").replace("\t", "    ").encode(),
        f"\x1b[32m~ #\x1b[0m cat /proc/kallsyms\r\n{KALLSYMS}~ # ".encode(),
        "".join(sorted(KALLSYMS.splitlines(True), key=lambda line: line[11:])).encode(),
    ],
    ids=["plain", "gzip", "windows", "terminal", "by-name"],
)
def test_kallsyms_names_a_journal_that_has_no_names(saved):
    Path("k").write_bytes(saved)
    stacks = Stacks("--kallsyms=k", unnamed(READ, [0xC0008304], [0xBF100004]))
    assert set(stacks.stacks) == {
        NAMED_READ,
        ("kworker", "[kernel]+0xc0008304"),
        ("kworker", "[kernel]+0xbf100004"),
    }
    assert "k could not be checked" in stacks.messages


def test_a_journals_own_names_win():
    journal = kernel_thread("own")
    journal.sample(None, kernel=[0xC0008210, 0xC0000010])
    Path("k").write_text(KALLSYMS)
    assert stacks_of("--kallsyms=k", journal.write("p")) == {"own;[kernel]+0xc0008210": 1}


@pytest.mark.parametrize("cut_after", ["vfs_re", "vfs_read\n"])
def test_a_cut_kallsyms_gives_no_wrong_name(cut_after):
    Path("k").write_text(KALLSYMS[: KALLSYMS.index(cut_after) + len(cut_after)])
    stacks = Stacks("--kallsyms=k", unnamed([0xC0008210, 0xC0008110]))
    assert set(stacks.stacks) == {("kworker", "sys_read", "[kernel]+0xc0008210")}
    assert "k: it is cut short" in stacks.messages


@pytest.mark.parametrize(
    "contents, cause",
    [
        (b"00000000 T _stext\n00000000 T sys_read\n", "kernel.kptr_restrict"),
        (b"", "it is empty"),
        (b"\x7fELF\x01", "nm -n vmlinux"),
        (b"9p 65536 4 - Live 0xbf066000\n", "names no kernel function"),
        (KALLSYMS.encode("utf-16"), "UTF-16"),
        (gzip.compress(KALLSYMS.encode())[:-20], "k: "),
        (KALLSYMS.replace("c0008200", "[ 1.5] eth0: upc0008200").encode(), "k:6: this line"),
    ],
    ids=["zeros", "empty", "vmlinux", "other", "utf-16", "cut-gzip", "garbled"],
)
def test_a_useless_kallsyms_is_refused_with_its_cause(contents, cause):
    Path("k").write_bytes(contents)
    result = crossprof("--kallsyms=k", unnamed(READ), status=1)
    assert cause in result.stderr and result.stderr.startswith("crossprof: k")


@pytest.mark.parametrize("release, is_used", [("6.1.0", True), ("6.6.31-v7+", False)])
def test_a_system_map_must_be_of_the_recordings_release(release, is_used):
    Path(f"System.map-{release}").write_text("         U gone\n" + KALLSYMS.split("bf00")[0])
    stacks = Stacks(f"--kallsyms=System.map-{release}", unnamed([0xC0008210]))
    assert stacks.names == {"kworker", "vfs_read" if is_used else "[kernel]"}
    assert ("is of another kernel" in stacks.messages) != is_used


ARM64 = """\
ffff800080000000 T _text
ffff800080011000 t el0t_64_sync
ffff800080012000 T vfs_read
ffff800080013000 t el0_svc
ffff800080014000 T el0t_64_sync_handler
ffff800080015000 t rest_init
ffff800080020000 D _etext
ffff80007a000800 t v9fs_read\t[9p]
ffff80007a100000 t snd_usb_probe\t[snd_usb]
"""
TEXT, MODULES = 0xFFFF800080000000, 0xFFFF80007A000000
UNCHANGED = ("el0t_64_sync", "el0t_64_sync_handler", "el0_svc", "vfs_read")


def recorded_by_perf(slide=0, size=0x20000, moved=0, symbol="_text"):
    """Ten samples in each module. The second lies `moved` bytes from its place in ARM64."""
    file = perf.PerfData(perf.Event(fields=perf.PLAIN | perf.CHAIN), machine="aarch64")
    start, in_kernel = TEXT + slide, {"misc": perf.KERNEL}
    file.map(2**32 - 1, start, size, f"[kernel.kallsyms]{symbol}", offset=start, **in_kernel)
    file.map(2**32 - 1, MODULES, 0x8000, "[9p]", **in_kernel)
    file.map(2**32 - 1, MODULES + 0x100000 + moved, 0x8000, "/lib/snd-usb.ko.xz", **in_kernel)
    file.name(7, "app")
    callers = [start + offset for offset in (0x12010, 0x13010, 0x14010, 0x11010)]
    for pc in [MODULES + 0x810, MODULES + 0x100010] * 10:
        file.sample(7, pc, mode=perf.KERNEL, chain=[perf.KERNEL_PART, pc, *callers])
    return file.write()


@pytest.mark.parametrize("slide", [0, 0x2AD3850000])
def test_kallsyms_follows_a_kernel_to_its_random_address(slide):
    Path("k").write_text(ARM64)
    stacks = Stacks("--kallsyms=k", recorded_by_perf(slide))
    assert stacks.count(*UNCHANGED, "v9fs_read") == stacks.count(*UNCHANGED, "snd_usb_probe") == 10
    assert " k " not in stacks.messages


def test_a_module_that_has_moved_gets_no_names():
    Path("k").write_text(ARM64)
    stacks = Stacks("--kallsyms=k", recorded_by_perf(slide=0x200000, moved=-0x1000))
    assert stacks.leaves == {"v9fs_read": 10, "[snd_usb]+0x1010": 10}
    assert "does not have the kernel module snd_usb where it was" in stacks.messages


@pytest.mark.parametrize(
    "kallsyms, recording, cause",
    [
        (ARM64, {"symbol": "_stext"}, "it lacks _stext"),
        (KALLSYMS, {"symbol": "_stext"}, "it has _stext at 0xc0008000"),
        (ARM64, {"slide": 0x840}, "it has _text at"),
        (ARM64, {"size": 0x30000}, "its code takes 131072 bytes"),
        (ARM64.replace("14000 T", "14800 T"), {}, "calls functions that it never calls"),
    ],
    ids=["symbol", "word-size", "start", "size", "build"],
)
def test_another_kernels_kallsyms_names_nothing(kallsyms, recording, cause):
    Path("k").write_text(kallsyms)
    stacks = Stacks("--kallsyms=k", recorded_by_perf(**recording))
    assert stacks.names - {"app", "[incomplete]"} == {"[kernel]"}
    assert "k is of another kernel" in stacks.messages and cause in stacks.messages


def test_a_perf_data_alone_asks_for_kallsyms():
    assert "give that with --kallsyms" in Stacks(recorded_by_perf()).messages
