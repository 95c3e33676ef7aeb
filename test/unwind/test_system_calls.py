"""A sample in a system call gets a leaf in [kernel], and no other sample does."""
import json
import re
from pathlib import Path

import pytest

from support import build, formats
from support.board import Emulator
from support.paths import IS_DESKTOP, run
from support.report import Stacks, crossprof, samples, table

FAST = {"CPUPROFILE_FREQUENCY": 500}
BIAS, SP = 0x40000000, 0x7000000
Z_FLAG, RCX = 4, 2
MACHINES = {
    "arm": ("arm-linux-gnueabihf", 40, 4),
    "aarch64": ("aarch64-linux-gnu", 183, 8),
    "x86_64": ("x86_64-linux-gnu", 62, 8),
}

# Each function has a label with its own name and `_pc`, where the samples are.
THUMB = {
    "plain": "movs r7, #146; movs r0, #1; svc 0; HERE bx lr",
    "restarted": "movs r7, #3; HERE svc 0; bx lr",
    "passed_in": "mov r7, ip; svc 0; HERE bx lr",
    "overwritten": "movs r7, #3; ldr r7, [r0]; svc 0; HERE bx lr",
    "two_numbers": "movs r7, #3; cbz r0, 1f; movs r7, #4; 1: svc 0; HERE bx lr",
    "loop_after": "movs r7, #20; svc 0; 1: HERE subs r0, #1; bne 1b; bx lr",
    "skipped": "cbz r0, 1f; movs r7, #240; svc 0; 1: HERE bx lr",
    "skipped_late": "movs r7, #240; cbz r0, 1f; svc 0; 1: HERE bx lr",
    "conditional": "movs r7, #20; cmp r0, #0; it eq; svceq 0; HERE bx lr",
    "second_half": "movs r7, #20; .short 0xf000, 0xdf00; HERE bx lr",
    "exits": "movs r7, #1; svc 0; HERE",
    "elsewhere": "movs r7, #20; svc 0; nop; HERE bx lr",
}
SOURCES = {
    "thumb": THUMB,
    "arm": {name: THUMB[name] for name in ("plain", "restarted", "conditional", "loop_after")}
    | {"old_abi": "mov r7, #20; svc 0x900004; HERE bx lr"},
    "aarch64": {
        "plain": "mov x8, #66; mov x0, #1; svc 0; HERE ret",
        "restarted": "mov w8, #63; HERE svc 0; ret",
        "passed_in": "mov x8, x0; svc 0; HERE ret",
        "loop_after": "mov x8, #172; svc 0; 1: HERE subs x0, x0, #1; b.ne 1b; ret",
        "skipped": "cbz x0, 1f; mov x8, #98; svc 0; 1: HERE ret",
    },
    "x86_64": {
        "plain": "mov $20, %eax; mov %rbx, %rdi; xor %r8d, %r8d; syscall; HERE ret",
        "restarted": "xor %eax, %eax; HERE syscall; ret",
        "passed_in": "mov %rdi, %rax; syscall; HERE ret",
        "overwritten": "mov $1, %eax; mov (%rdi), %eax; syscall; HERE ret",
        "two_numbers": "mov $1, %eax; jz 1f; mov $2, %eax; 1: syscall; HERE ret",
        "loop_after": "mov $39, %eax; syscall; 1: HERE dec %edi; jnz 1b; ret",
        "skipped": "jz 1f; mov $202, %eax; syscall; 1: HERE ret",
        "second_half": "mov $0x050f0000, %eax; HERE ret",
    },
}


class MadeUp:
    """A library of those functions, and profiles with samples in it."""

    def __init__(self, kind, **options):
        triplet, self.machine, size = MACHINES["arm" if kind == "thumb" else kind]
        head = f".syntax unified; .arch armv7-a; .{kind}\n" if self.machine == 40 else ""
        Path("calls.s").write_text(
            head
            + "".join(
                f".type {name}, %function; {name}: {code.replace('HERE', name + '_pc:')}\n"
                f".size {name}, . - {name}\n"
                for name, code in SOURCES[kind].items()
            )
        )
        self.library, self.thumb = Path("calls.so").resolve(), kind == "thumb"
        run(f"{triplet}-gcc", "-shared", "-nostdlib", "calls.s", "-o", self.library)
        found = re.findall(r"(\w+) t (\w+)_pc", build.binutil("nm", self.library, triplet=triplet))
        self.pcs = {name: BIAS + int(address, 16) for address, name in found}
        self.journal = formats.Journal(self.machine, size, **options)
        self.journal.module(self.library, BIAS)

    def sample(self, name, number=None, rcx=False, **options):
        pc, parts = self.pcs[name], {} if number is None else {formats.SYSTEM_CALL: [number]}
        registers = {RCX: pc} if rcx else {}
        self.journal.sample(pc, SP, registers, thumb=self.thumb, parts=parts, **options)

    def leaves(self):
        return Stacks(self.journal.write("made.prof")).leaves


CASES = {
    "thumb": [
        ("plain", {}, "writev"),
        ("restarted", {}, "read"),
        ("passed_in", {}, ""),
        ("passed_in", {"number": 0}, "restart_syscall"),
        ("passed_in", {"number": 0xF0002}, "cacheflush"),
        ("passed_in", {"number": 9999}, "9999"),
        ("overwritten", {}, ""),
        ("two_numbers", {}, ""),
        ("two_numbers", {"number": 3}, "read"),
        ("loop_after", {"number": 20}, None),
        ("skipped", {"number": 240}, "futex"),
        ("skipped", {"number": 5}, None),
        ("skipped", {}, None),
        ("skipped_late", {"number": 240}, None),
        ("conditional", {"number": 20, "flags": Z_FLAG}, "getpid"),
        ("conditional", {"number": 20}, None),
        ("second_half", {"number": 20}, None),
        ("exits", {"number": 1}, None),
        ("elsewhere", {}, None),
    ],
    "arm": [
        ("plain", {}, "writev"),
        ("restarted", {"number": 3}, "read"),
        ("conditional", {"flags": Z_FLAG}, "getpid"),
        ("conditional", {"number": 20}, None),
        ("loop_after", {"number": 20}, None),
        ("old_abi", {}, None),
    ],
    "aarch64": [
        ("plain", {}, "writev"),
        ("restarted", {}, "read"),
        ("passed_in", {}, ""),
        ("passed_in", {"number": 22}, "epoll_pwait"),
        ("loop_after", {"number": 172}, None),
        ("skipped", {"number": 98}, "futex"),
        ("skipped", {}, None),
    ],
    "x86_64": [
        ("plain", {"rcx": True}, "writev"),
        ("restarted", {}, "read"),
        ("passed_in", {"rcx": True}, ""),
        ("overwritten", {"rcx": True}, ""),
        ("two_numbers", {"rcx": True}, ""),
        ("loop_after", {"rcx": True}, None),
        ("skipped", {"rcx": True}, "futex"),
        ("skipped", {}, None),
        ("second_half", {}, None),
    ],
}


def leaf(call):
    return call if call is None else f"[syscall {call}]".replace(" ]", "]")


@pytest.mark.parametrize("kind", CASES)
def test_what_the_code_and_the_registers_prove(kind):
    made = MadeUp(kind)
    for bit, (name, options, _) in enumerate(CASES[kind]):
        made.sample(name, weight=1 << bit, **options)
    calls = {name: bits for name, bits in made.leaves().items() if name.startswith("[syscall")}
    for bit, (name, options, call) in enumerate(CASES[kind]):
        found = next((each for each, bits in calls.items() if bits >> bit & 1), None)
        assert found == leaf(call), (name, options)


@pytest.mark.parametrize("kind", MACHINES)
def test_every_name_in_the_kernels_headers(kind):
    """The compiler works out each macro's value, as an operand in assembly."""
    cc, include = f"{MACHINES[kind][0]}-gcc", "#include <asm/unistd.h>\n"
    macros = re.findall(
        r"define (__(?:ARM_)?NR_([a-z_]\w*)) ", run(cc, "-dM", "-E", "-", input=include).stdout
    )
    lines = "".join(f'asm("NR {name} %c0" : : "i"({macro}));' for macro, name in macros)
    text = run(cc, "-S", "-o-", "-xc", "-", input=f"{include}void f(void) {{{lines}}}").stdout
    names = {}
    for name, number in re.findall(r"NR (\w+) (\d+)", text):
        if name not in ("syscalls", "arch_specific_syscall"):
            names.setdefault(int(number), []).append(leaf(name))
    made = MadeUp("thumb" if kind == "arm" else kind)
    for number in names:
        made.sample("passed_in", number, weight=number + 1)
    found = made.leaves()
    assert len(found) == len(names) > 300
    assert [name for name, weight in found.items() if name not in names[weight - 1]] == []


def test_the_clock_of_user_time_has_no_time_in_the_kernel():
    made = MadeUp("thumb", event="user-clock")
    made.sample("plain", 146)
    assert made.leaves() == {"plain": 1}


def test_a_gperftools_profile_has_only_the_code_to_go_by():
    made = MadeUp("thumb")
    stacks = [(1, [made.pcs[name]]) for name in ("plain", "passed_in", "conditional", "skipped")]
    maps = [(*formats.code_mapping(made.library, BIAS), made.library)]
    leaves = Stacks(formats.gperftools_profile("g.prof", stacks, maps)).leaves
    assert set(leaves) == {"[syscall writev]", "[syscall]", "conditional", "skipped"}


@pytest.fixture
def profile():
    made = MadeUp("thumb")
    for name in ("plain", "plain", "restarted", "elsewhere"):
        made.sample(name)
    return made.journal.write("made.prof")


def test_the_time_is_the_kernels_in_every_report(profile):
    rows = table(crossprof("--text", profile).stdout)
    assert (rows["[syscall writev]"], rows["plain"]) == ((2, 2), (0, 2))
    modules = json.loads(crossprof("--json", profile).stdout)["modules"]
    assert {Path(each["path"]).name: each["own"] for each in modules} == {
        "[kernel]": 3,
        "calls.so": 1,
    }
    assert table(crossprof("--modules", profile).stdout)["[kernel]"] == (3, 3)
    assert "[syscall writev]" in crossprof("--callgrind", profile).stdout
    assert samples(profile)[0].frames[-2].startswith("calls.so+0x")
    for listing in ("--list", "--disasm"):
        result = crossprof(listing, ".", profile)
        assert "plain" in result.stdout and "[syscall" not in result.stdout + result.stderr


@pytest.mark.parametrize("form", ["proto", "raw"])
def test_a_converted_profile_keeps_each_leaf_once(profile, form):
    crossprof(f"--{form}", "-o", "converted", profile)
    assert Stacks("converted").stacks == Stacks(profile).stacks


def test_filters_and_a_base(profile):
    assert Stacks("--focus", "syscall read", profile).leaves == {"[syscall read]": 1}
    assert Stacks("--hide", r"^\[syscall", profile).leaves["plain"] == 2
    assert Stacks("--ignore", "syscall", profile).leaves == {"elsewhere": 1}
    assert Stacks("--base", profile, profile, profile).leaves["[syscall writev]"] == 2


def record(board, case, binary=None, preload=(), **env):
    binary = binary or build.program("system_calls.c")
    board.profile(binary, case, env={**FAST, **env}, **dict(preload))
    return Stacks("--noinlines", binary, "cpu.prof", root=board.root)


def share_below(stacks, function, name):
    inside = {stack: count for stack, count in stacks.stacks.items() if function in stack}
    assert sum(inside.values()) > 20
    return sum(n for stack, n in inside.items() if stack[-1] == name) / sum(inside.values())


@pytest.mark.on_kernel
def test_real_samples(board):
    assert share_below(record(board, "write_vectors"), "write_vectors", "[syscall writev]") > 0.5
    # x86-64's result has overwritten the number.
    name = leaf("" if IS_DESKTOP else "getrandom")
    assert share_below(record(board, "by_number"), "by_number", name) > 0.3


@pytest.mark.on_kernel
def test_a_wait_by_the_wall_clock(board):
    stacks = record(board, "blocked", CPUPROFILE_REALTIME=1)
    assert share_below(stacks, "blocked", "[syscall read]") > 0.7


def test_real_samples_on_aarch64():
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64",))
    binary = build.program("system_calls.c", cc=build.AARCH64)
    stacks = record(
        board, "by_number", binary, {"preload": build.aarch64_agent() / "board/libprofiler.so"}
    )
    assert share_below(stacks, "by_number", "[syscall getrandom]") > 0.3


@pytest.mark.heavy
def test_real_samples_on_musl():
    board = Emulator(build.musl())
    binary = build.program("system_calls.c", cc=(build.musl() / "gcc",))
    stacks = record(
        board, "write_vectors", binary, {"preload": build.musl_agent() / "board/libprofiler.so"}
    )
    assert share_below(stacks, "write_vectors", "[syscall writev]") > 0.5


@pytest.mark.parametrize("cpu, length", [("max,sve256=on", 32), ("cortex-a53", None)])
def test_samples_carry_the_length_of_sves_vectors(cpu, length):
    board = Emulator("/usr/aarch64-linux-gnu", ("qemu-aarch64", "-cpu", cpu))
    binary = build.program("system_calls.c", cc=build.AARCH64)
    board.profile(binary, "by_number", preload=build.aarch64_agent() / "board/libprofiler.so")
    taken = formats.samples(formats.journal_of("cpu.prof"))
    assert {each.parts.get(formats.VECTOR_BYTES, [None])[0] for each in taken} == {length}
