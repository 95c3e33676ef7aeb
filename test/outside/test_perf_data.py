"""perf.data files that Debian's perf has recorded on the ARM kernels, against perf's reading."""
from collections import Counter

import pytest

from support import board as boards
from support import build
from support.paths import CACHE, TRIXIE_ROOT
from support.perf_data import by_crossprof, by_perf, totals
from support.report import Stacks

pytestmark = pytest.mark.kernel_only

LEAVES = ("heavy", "medium", "light")
CALLERS = ("main", "pipeline", "stage")


def record(board, packages, triplet, *recordings):
    """Each set of packages has its own libc. The files are made on the board's own file system."""
    root = CACHE / packages
    loader = next(root.glob("lib/ld-linux-*"))
    perf = f"{loader} --library-path {root}/lib/{triplet}:{root}/usr/lib/{triplet}"
    perf += f" {root}/usr/bin/perf record -q -N --no-bpf-event -F 199 -o /tmp/perf.data"
    lines = [f"{perf} {options}; mv /tmp/perf.data {name}" for name, options in recordings]
    board.run("sh", "-ec", "\n".join([*lines, "cat /proc/kallsyms >/tmp/k; mv /tmp/k kallsyms"]))


def stacks_of(path, root, *options):
    common = ("--noinlines", "--kallsyms", path.parent / "kallsyms", "--sysroot", "/")
    return Stacks(*common, *options, path, root=root)


def assert_totals_are_perfs(path, root, weight=lambda sample: 1):
    ours, theirs = by_crossprof(path)[0], by_perf(path)
    assert totals(ours, lambda s: (s.pid, s.tid), lambda s: s.count) == totals(
        theirs, lambda s: (s.pid % 2**32, s.tid % 2**32), weight
    )
    leaves, functions = stacks_of(path, root).leaves, totals(theirs, lambda s: s.function, weight)
    for name in LEAVES:
        own = sum(count for leaf, count in leaves.items() if leaf.split("@")[0] == name)
        assert own == functions[name]
    assert functions["heavy"]


def callers_of_leaves(stacks):
    """How often each list of callers, from `main` on, leads to one of the three functions."""
    found = Counter()
    for stack, count in stacks.stacks.items():
        names = [name.split("@")[0] for name in stack]
        if names[-1] in LEAVES:
            first = names.index("main") if "main" in names else 1
            found[tuple(names[first:-1])] += count
    return found


@pytest.fixture(scope="module")
def armhf(board, own_folder):
    thumb = build.program("shares.c")
    framed = build.program("shares.c", "-marm", "-mapcs-frame", "-fno-omit-frame-pointer", name="f")
    execs = "for i in $(seq 25); do /bin/ls >/dev/null; done"
    with own_folder("perf-armhf") as folder:
        record(
            board,
            "perf",
            "arm-linux-gnueabihf",
            ("copies", f"-a -z --call-graph dwarf sh -c '{thumb} 0.6; {execs}; sleep 0.2'"),
            ("chains", f"-g sh -c '{thumb} 0.4; {framed} 0.4'"),
        )
    return folder


def test_stack_copies_of_a_whole_board(armhf, board):
    assert_totals_are_perfs(armhf / "copies", board.root)
    stacks = stacks_of(armhf / "copies", board.root)
    assert set(callers_of_leaves(stacks)) == {CALLERS}
    roots = totals(stacks.stacks.items(), lambda item: item[0][0], lambda item: item[1])
    names = totals(by_perf(armhf / "copies"), lambda sample: sample.thread)
    assert [roots[name] for name in ("swapper", "shares")] == [names["swapper"], names["shares"]]
    assert roots["swapper"] and stacks.count("do_idle")

    # No frame of the new program has called exec.
    in_exec = [stack for stack in stacks.stacks if stack[0] == "ls" and "bprm_execve" in stack]
    assert not [name for stack in in_exec for name in stack if "+0x" in name or ".so" in name]


def test_arm_call_chains_need_apcs_frames(armhf, board):
    assert_totals_are_perfs(armhf / "chains", board.root)
    thumb, framed = (
        callers_of_leaves(stacks_of(armhf / "chains", board.root, f"--process=^{name}$"))
        for name in ("shares", "f")
    )
    assert all(set(callers) <= {"[incomplete]"} for callers in thumb)
    assert framed[CALLERS] > 0.9 * framed.total()


def test_aarch64_and_32_bit_tasks_on_arm64(work, tmp_path):
    signed = build.program("shares.c", "-mbranch-protection=standard", cc=build.AARCH64, name="a64")
    both = f"sh -c '{signed} 0.4; {build.program('shares.c')} 0.4'"
    with boards.Arm64Board(work) as board:
        record(
            board,
            "perf-arm64",
            "aarch64-linux-gnu",
            ("copies", f"-e cpu-clock --call-graph dwarf {both}"),
            ("chains", f"-e cycles -g {signed} 0.4"),
        )
    assert_totals_are_perfs(tmp_path / "copies", TRIXIE_ROOT)
    assert_totals_are_perfs(tmp_path / "chains", TRIXIE_ROOT, lambda sample: sample.period)
    for path, process in (("copies", "a64"), ("copies", "shares"), ("chains", "a64")):
        found = callers_of_leaves(stacks_of(tmp_path / path, TRIXIE_ROOT, f"--process=^{process}$"))
        assert found[CALLERS] > 0.9 * found.total()
