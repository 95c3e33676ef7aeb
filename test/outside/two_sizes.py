"""The check of an arm64 board, for the module that boots those."""
from support import build

from .recordings import has_seconds, of_process, read, under
from .scripts import shell

# Of each size, one process is there before the recorder, and one starts in front of it.
SCRIPT = """
start ./aarch64 on_go 0.25
pids=$!
start ./armhf on_go 0.25
pids="$pids $!"
for pid in $pids; do await grep libc.so /proc/$pid/maps; done
./crossprof-agent --all -F 250 sh -c "
    touch go
    ./aarch64 half_in_kernel 0.25 & ./armhf half_in_kernel 0.25
    wait
    ./aarch64 then_exec 0 ./armhf deep 100 0.25 & ./armhf then_exec 0 ./aarch64 deep 100 0.25
    wait"
wait $pids
"""


def check_both_word_sizes(board, agent):
    toolchains = [build.toolchain(name) for name in ("aarch64", "armhf")]
    binaries = [
        build.program("watched.c", *each.flags, cc=each.cc, name=each.name) for each in toolchains
    ]
    shell(board, SCRIPT, *binaries, agent=agent)
    flags = [word for binary in binaries for word in ("--lib-prefix", binary.parent)]
    everything = read(board, *flags, "board.prof")
    for binary in binaries:
        stacks = of_process(everything, binary.name)
        assert stacks.whole > 0.95, stacks.messages
        assert has_seconds(stacks.count("main", "on_go", "in_main_thread"), 0.25)
        assert has_seconds(stacks.count("main", "half_in_kernel", "in_main_thread"), 0.25)
        assert has_seconds(stacks.count("main", "deep", *["descend"] * 100, "at_the_bottom"), 0.25)
        assert has_seconds(under(stacks, "read_zeros").count("vfs_read"), 0.25)
