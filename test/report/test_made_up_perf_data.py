"""perf.data files that no recording gives on demand."""
import gzip
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import build
from support import perf_data as perf
from support.paths import run
from support.perf_data import KERNEL, KERNEL_PART, USER_PART, Event, PerfData
from support.report import Stacks, crossprof

BASE, SP, KERNEL_PC = 0x40000000, 0x7E000000, 0xC0100010
CHAINS = Event(fields=perf.PLAIN | perf.CHAIN)
EVERYTHING = CHAINS.fields | perf.CPU | perf.RAW | perf.BRANCHES | perf.IDENTIFIER
COPIES = Event(fields=EVERYTHING | perf.REGISTERS | perf.STACK, mask=perf.ARM_MASK)


class Program:
    """shares.c, with the addresses that objdump gives."""

    def __init__(self, *flags, triplet="arm-linux-gnueabihf", base=BASE):
        name, self.base = f"shares-{base:x}", base
        self.path = build.program("shares.c", *flags, cc=(f"{triplet}-gcc",), name=name)
        self.id = bytes.fromhex(build.build_id(self.path))
        text = build.binutil("objdump", "-d", "--no-show-raw-insn", self.path, triplet=triplet)
        self.code = dict(re.findall(r"^\w+ <(\w+)>:\n((?:.+\n)+)", text, re.M))

    def after(self, function, pattern):
        return self.base + int(re.search(rf"{pattern}.*\n *(\w+):", self.code[function])[1], 16)

    def start(self, function):
        return self.base + int(self.code[function].split(":")[0], 16)

    def callers(self):
        """The return addresses above `heavy`."""
        calls = (("stage", "heavy"), ("pipeline", "stage"), ("main", "pipeline"))
        return [self.after(caller, f"<{callee}>") for caller, callee in calls]

    def run_in(self, file, pid=7, **options):
        file.exec(pid, "shares")
        file.map(pid, self.base, 0x10000, self.path, build_id=self.id, **options)


@pytest.fixture(scope="module")
def arm():
    return Program("-marm", "-mapcs-frame", "-fno-omit-frame-pointer")


def read(file, *programs):
    name = file if isinstance(file, str) else file.write()
    return perf.by_crossprof(name, programs=[each.path for each in programs])


def leaves(file, *programs):
    return [each.frames[0] for each in read(file, *programs)[0]]


def copy_of_stack(arm):
    """APCS frames, as at a call in `heavy`. Each is the caller's fp and sp, then lr and pc."""
    stack = bytearray(1024)
    for level, address in enumerate(arm.callers(), 1):
        fp = SP + 256 * level
        struct.pack_into("<3I", stack, 256 * level - 12, fp + 256, fp + 4, address)
    pc = arm.after("heavy", "<clock_gettime")
    return pc, dict(registers={11: SP + 256, 13: SP, 15: pc}, stack=bytes(stack[:800]))


def test_every_container_gives_the_same(arm):
    file = PerfData(COPIES)
    file.build_ids.append((str(arm.path), arm.id))
    file.exec(7, "shares")
    file.map(7, BASE, 0x3000, arm.path)
    pc, parts = copy_of_stack(arm)
    for _ in range(5):
        file.sample(7, pc, **parts)
        file.end_round()
    expected, messages = read(file, arm)
    assert [s.frames[:4] for s in expected] == [["heavy", "stage", "pipeline", "main"]] * 5
    assert "unverified" not in messages and "perf.data:" not in messages
    for data in (file.pipe(), file.file(81), file.pipe(83), gzip.compress(file.file(83))):
        Path("perf.data").write_bytes(data)
        assert read("perf.data", arm) == (expected, messages)
    Path("folder").mkdir()
    for name in ("perf.data", "perf.data.old"):
        file.write(f"folder/{name}")
    assert read("folder", arm)[0] == expected


def test_a_copy_that_ends_with_the_address_space_is_not_called_full(arm):
    """Its size need not be a multiple of 8 then, and the records after it are not aligned."""
    for room, sp, is_full in ((1024, SP, True), (20, SP - 20, False)):
        file = PerfData(COPIES)
        arm.run_in(file)
        pc = arm.after("heavy", "<clock_gettime")
        for _ in range(2):
            file.sample(
                7, pc, registers={11: sp + 2000, 13: sp, 15: pc}, stack=bytes(room), room=room
            )
        found, messages = read(file, arm)
        assert len(found) == 2 and ("--call-graph dwarf,65528" in messages) == is_full


def test_a_long_pipe_is_read_whole(arm):
    file = PerfData(COPIES)
    arm.run_in(file)
    pc, parts = copy_of_stack(arm)
    for _ in range(200):
        file.sample(7, pc, room=60000, **parts)
    options = dict(input=file.pipe(), text=False)
    assert b"Total: 200 samples" in crossprof("--text", "-", **options).stdout
    refusal = crossprof("--text", "-", env={"TMPDIR": "gone"}, status=1, **options).stderr
    assert b"cannot keep a copy in gone" in refusal


def test_records_take_effect_in_order_of_time(arm):
    """A core's buffer can be read a whole round after another's later records."""
    file = PerfData()
    file.sample(7, arm.start("heavy"), time=30)
    file.sample(7, arm.start("heavy"), time=50)
    file.end_round()
    file.map(7, BASE, 0x10000, "/lib/other.so", time=40)
    arm.run_in(file, time=20)
    file.records.pop(-2)
    file.end_round()
    assert leaves(file, arm) == ["heavy", "other.so"]


def test_each_process_has_its_own_mappings(arm):
    file, heavy = PerfData(), arm.start("heavy")
    arm.run_in(file)
    file.fork(8, 7)
    file.fork(7, 7, tid=9)
    file.map(7, BASE + 0x8000, 0x1000, "//anon")
    file.exit(7)
    for pid, tid, pc in ((7, 9, heavy), (7, 9, BASE + 0x8000), (8, 8, heavy), (8, 8, 0xFFFF0FC0)):
        file.sample(pid, pc, tid=tid)
    file.exec(8, "other")
    file.sample(8, heavy)
    file.exit(7, tid=9)
    file.sample(7, heavy, tid=9)
    file.fork(7, 1)
    file.sample(7, heavy)
    file.sample(0, KERNEL_PC, mode=KERNEL)
    Path("perf-7.map").write_text(f"{BASE + 0x8000:x} 10 jitted\n")
    found = read(file, arm)[0]
    assert [s.thread for s in found] == [*["shares"] * 4, "other", "shares", ":7", "swapper"]
    names = [each.frames[0] for each in found]
    assert names[:4] == ["heavy", "[anon]", "heavy", "[vectors]"] and names[5] == "heavy"
    assert "heavy" not in (names[4], names[6])
    assert Stacks("perf.data").leaves["jitted"] == 1


def test_a_process_outlives_many_others(arm):
    """With -p, perf does not list the beginnings of the threads that are there already."""
    file = PerfData()
    arm.run_in(file)
    file.exit(7, tid=8)
    for pid in range(100, 1200):
        file.fork(pid, 7)
        file.exit(pid)
    for pid in (7, 1199):
        file.sample(pid, arm.start("heavy"))
    assert leaves(file, arm) == ["heavy", "heavy"]


@pytest.mark.parametrize("event", [COPIES, CHAINS], ids=["copies", "chains"])
def test_the_old_programs_registers_are_not_named_during_exec(arm, event):
    file = PerfData(event)
    arm.run_in(file)
    old, new = (arm.after(name, "<clock_gettime") for name in ("light", "heavy"))
    for call, pc in ((11, old), (11, old), (4, new)):
        chain = [KERNEL_PART, KERNEL_PC, *([USER_PART, pc] if event is CHAINS else [])]
        file.sample(7, KERNEL_PC, mode=KERNEL, chain=chain, registers={7: call, 13: SP, 15: pc})
    named = [set(each.frames) & {"light", "heavy"} for each in read(file, arm)[0]]
    assert named == [set(), set(), {"heavy"}]


def test_the_new_programs_entry_is_no_caller_of_exec(arm):
    file = PerfData(COPIES)
    arm.run_in(file)
    cleared = {13: SP, 15: arm.start("_start")}
    old = {7: 11, 13: SP, 15: arm.after("light", "<clock_gettime")}
    for registers in (old, cleared, {**cleared, 1: 1, 15: arm.start("_start") + 4}):
        file.sample(7, KERNEL_PC, mode=KERNEL, chain=[KERNEL_PART, KERNEL_PC], registers=registers)
    stacks = Stacks(arm.path, file.write(), root=None).stacks
    assert stacks == {("[kernel]",): 2, ("_start", "[kernel]"): 1}


def test_a_chain_is_cut_where_the_code_denies_it(arm):
    inside, (stage, pipeline, main) = arm.after("heavy", "<clock_gettime"), arm.callers()
    thumb = Program("-mthumb", base=0x50000000)
    chains = [
        [inside, stage, pipeline, main],
        [inside, stage, main],
        [inside, stage, pipeline - 4, main],
        [inside, stage, KERNEL_PART, KERNEL_PC],
        # These would be right, but the kernel cannot have found them in a frame.
        [arm.start("heavy"), stage, pipeline, main],
        [thumb.after("heavy", "<clock_gettime"), *(each | 1 for each in thumb.callers())],
    ]
    file = PerfData(CHAINS)
    arm.run_in(file)
    thumb.run_in(file, pid=8)
    for chain in chains:
        file.sample(7 if chain[0] < thumb.base else 8, chain[0], chain=[USER_PART, *chain])
    assert [each.frames for each in read(file, arm, thumb)[0]] == [
        ["heavy", "stage", "pipeline", "main"],
        *[["heavy", "stage", "[incomplete]"]] * 3,
        *[["heavy", "[incomplete]"]] * 2,
    ]


def test_aarch64_and_its_32_bit_tasks(arm):
    flags = ("-mbranch-protection=standard",)
    wide = Program(*flags, triplet="aarch64-linux-gnu", base=0x5500000000)
    file = PerfData(COPIES._replace(mask=perf.ARM64_MASK), machine="aarch64")
    wide.run_in(file, pid=8)
    signed = wide.callers()[0] | 0x5A3F80 << 32
    registers = {30: signed, 31: 0x7FFFFF0000, 32: wide.start("heavy")}
    file.sample(8, wide.start("heavy"), abi=2, registers=registers, stack=bytes(8))
    arm.run_in(file)
    pc, parts = copy_of_stack(arm)
    # An old kernel leaves the 32-bit pc at 0.
    parts["registers"].update({15: 0, 32: pc})
    file.sample(7, pc, **parts)
    for name in (file.write(), file.write("killed", killed=True)):
        found = [each.frames[:2] for each in read(name, arm, wide)[0]]
        assert found == [["heavy", "stage"]] * 2

    file = PerfData(Event(fields=CHAINS.fields | perf.REGISTERS, mask=1 << 30), machine="aarch64")
    wide.run_in(file)
    chain = [USER_PART, wide.start("heavy"), *wide.callers()[1:]]
    file.sample(7, chain[1], abi=2, registers={30: signed}, chain=chain)
    assert read(file, wide)[0][0].frames == ["heavy", "stage", "pipeline", "main"]


def test_a_build_id_keeps_another_build_out(arm):
    short = Program("-Wl,--build-id=md5")
    for entry, is_named in (((short.id, False), True), ((short.id,), True), ((b"x" * 20,), False)):
        file = PerfData()
        file.build_ids.append((str(short.path), *entry))
        file.map(7, BASE, 0x3000, short.path)
        file.sample(7, short.start("heavy"))
        assert (Stacks(file.write(), "--noinlines").leaves["heavy"] == 1) == is_named

    # The table has the id of the file that was there last.
    shutil.copy(arm.path, "app")
    for inodes in ((1, 1), (1, 2)):
        file = PerfData()
        file.build_ids.append((str(Path("app").resolve()), arm.id))
        for pid, inode in enumerate(inodes, 7):
            file.map(pid, BASE, 0x3000, Path("app").resolve(), inode=inode)
            file.sample(pid, arm.start("heavy"))
        messages = read(file)[1]
        assert ("was replaced while perf recorded" in messages) == (inodes == (1, 2))
        assert ("unverified: ./app (50.0%)" in messages) == (inodes == (1, 2))


def test_stacks_that_fail_in_an_unverified_file_cast_doubt_on_it(arm):
    pc, parts = copy_of_stack(arm)
    for build_id in (b"", arm.id):
        file = PerfData(COPIES)
        file.map(7, BASE, 0x3000, arm.path, build_id=build_id)
        file.sample(7, pc, **{**parts, "stack": bytes(800)})
        assert ("It may be another build" in read(file)[1]) == (not build_id)


def test_the_vdso_comes_only_from_its_own_build():
    Path("v.c").write_text("int __vdso_time(void) { return 1; }\n")
    run("arm-linux-gnueabihf-gcc", "-shared", "-nostdlib", "-o", "vdso", "v.c")
    for build_id, is_found in ((build.build_id("vdso"), True), ("ab" * 20, False)):
        Path(f"[vdso]/{build_id}").mkdir(parents=True)
        shutil.copy("vdso", f"[vdso]/{build_id}")
        file = PerfData()
        file.build_ids.append(("[vdso]", bytes.fromhex(build_id)))
        file.map(7, BASE, 0x1000, "[vdso]")
        file.sample(7, BASE + 0x170)
        assert ("no copy of the vdso" in read(file)[1]) != is_found


def test_events_are_chosen_by_name():
    events = [
        Event("dummy:HG", (1, 9)),
        Event("instructions", (0, 1)),
        Event("armv8_cortex_a53/cycles/u", (0, 8 << 32)),
        Event("armv8_cortex_a72/cycles/u", (0, 9 << 32)),
        Event("sched:sched_switch", (2, 300)),
    ]
    file = PerfData(*events)
    for event, period in ((4, 1), (3, 20), (2, 300), (2, 4000)):
        file.sample(7, BASE, event, period=period)
    name = file.write()

    def total(*options):
        return crossprof("--text", *options, name).stdout.splitlines()[0]

    assert total() == "Total: 4300 cycles"
    assert total("--event=armv8_cortex_a72/cycles/u") == "Total: 20 cycles"
    assert total("--event=cycles") == "Total: 4320 cycles"
    assert total("--event=sched:sched_switch") == "Total: 1 sched:sched_switch"
    refusal = crossprof("--event=sched", name, status=1).stderr
    assert "no event 'sched'. It has instructions (0 samples), armv8" in refusal
    assert "dummy" not in refusal


def test_losses_and_guests_are_told():
    file = PerfData()
    file.sample(7, BASE, mode=perf.GUEST)
    file.other(2, perf.words(1, 3), 7)
    file.other(13, perf.words(3), 7)
    stacks = Stacks(file.write())
    assert stacks.total == 1 and "3 samples were lost" in stacks.messages
    assert "1 of the samples are of a virtual machine" in stacks.messages


def test_what_is_whole_in_a_damaged_file_is_read(arm):
    file = PerfData()
    arm.run_in(file)
    for _ in range(4):
        file.sample(7, arm.start("heavy"))
    data, third = file.file(), file.file().index(file.records[-2])
    end = third + 2 * len(file.records[-1])
    last_piece = len(perf.stored(b"".join(file.records))) % 77 or 77
    in_last_piece = -(-last_piece // len(file.records[-1]))
    cases = [
        (data[: third + 20], 2, "the file is cut short, after"),
        (data[: end + 70], 4, "cut short or damaged after its last sample"),
        (data[:third] + bytes(8) + data[third + 8 :], 2, f"the record at byte {third} is damaged"),
        (file.file(killed=True) + bytes(4096), 4, "perf was killed"),
        (file.pipe()[:-20], 3, "cut short inside a record"),
        (file.pipe(81)[:-1], 4 - in_last_piece, "cut short inside a record"),
    ]
    file.records[-2] = perf.record(9, bytes(8))
    for data, count, message in (*cases, (file.file(), 3, "1 damaged record is left out")):
        Path("cut").write_bytes(data)
        found, messages = read("cut", arm)
        assert [each.frames[0] for each in found] == ["heavy"] * count and message in messages


def test_what_cannot_be_read_is_refused():
    file = PerfData()
    file.name(7, "app")
    data = file.file()
    for contents, message in (
        (b"2ELIFREP" + data[8:], "from a big-endian machine"),
        (data[:60], "cut short inside its header"),
        (data[:16] + bytes(8) + data[24:], "its list of events is damaged"),
        (data[:270], "before its first sample"),
        (file.file(killed=True), "has written no sample yet"),
        (file.pipe()[:16], "before its first event"),
    ):
        Path("bad").write_bytes(contents)
        assert re.match(f"crossprof: bad: .*{message}", crossprof("bad", status=1).stderr)
