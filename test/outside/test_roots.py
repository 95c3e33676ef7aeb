"""Programs whose path leads to another file, or to none, when the recorder follows it."""
import shutil
from pathlib import Path

import pytest

from support import build

from .recordings import has_seconds, of_process, read
from .scripts import shell

pytestmark = pytest.mark.kernel_only

CASES = ("jailed", "hidden", "deleted", "replaced", "no_id")
# An old process was there before the recorder, and a new one starts in front of it.
AGES = ("old", "new")

# `shares` is the decoy that stands at a program's path in the board's own root.
SCRIPT = """
launch() {
    age=$1 jail=$PWD/jail_$1 pids=
    run() { start "$@" on_go 0.25; pids="$pids $!"; }

    mkdir -p $jail/lib $jail$PWD mounted_$age
    cp /lib/ld-linux-armhf.so.3 /lib/arm-linux-gnueabihf/libc.so.6 $jail/lib
    mv jailed_$age $jail$PWD
    cp shares jailed_$age
    run chroot $jail $PWD/jailed_$age

    cp shares mounted_$age/hidden_$age
    run unshare -m sh -c 'mount -t tmpfs none ${0%/*}; cp ${0#*/} $0; exec $0 "$@"' \\
        mounted_$age/hidden_$age

    for name in deleted replaced no_id; do run ./${name}_$age; done
    for pid in $pids; do await grep -q libc.so /proc/$pid/maps; done
    rm deleted_$age replaced_$age
    cp shares replaced_$age
    all="$all $pids"
}
launch old
start_recorder ./crossprof-agent --all -F 250
recorder=$!
launch new
touch go jail_old/go jail_new/go
wait $all
kill $recorder
wait $recorder
"""


def own_build(case, age):
    """No two are alike, so that one case cannot supply the identity of another's file."""
    name = f"{case}_{age}"
    identity = "none" if case == "no_id" else f"0x{name.encode().hex():0<40}"
    flags = (f"-Wl,--build-id={identity}", *["-O1"] * (name == "no_id_new"))
    return build.program("watched.c", *flags, name=name)


@pytest.fixture(scope="module")
def recording(board, own_folder):
    binaries = [own_build(case, age) for case in CASES for age in AGES]
    with own_folder("roots") as folder:
        shell(board, SCRIPT, *binaries, build.program("shares.c"))
        Path("builds").mkdir()
        for binary in (*binaries, build.program("shares.c")):
            shutil.copy(binary, "builds")
        return folder, read(board, "--lib-prefix", "builds", "board.prof")


@pytest.mark.parametrize("age", AGES)
@pytest.mark.parametrize("case", CASES)
def test_the_program_is_identified(recording, case, age):
    stacks = of_process(recording[1], f"{case}_{age}")
    found = stacks.count("main", "on_go", "in_main_thread")
    assert has_seconds(found, 0.25), (stacks.stacks.most_common(3), stacks.messages)
    assert stacks.whole > 0.9


def test_another_file_of_the_same_name_gives_no_names(board, recording):
    names = [f"{case}_{age}" for case in CASES for age in AGES]
    for name in names:
        shutil.copy(build.program("shares.c", "-Wl,--build-id=none"), name)
    stacks = read(board, "--lib-prefix", ".", recording[0] / "board.prof")
    for name in names:
        found = of_process(stacks, name)
        assert found.total > 20 and not found.names & {"main", "heavy", "medium", "light", "stage"}
