"""make bench: every figure in the docs, beside its peers, in one run.

Arguments choose among the parts."""
import os
import sys
import tempfile

from support.report import use_build

from . import addresses, agent, cores, crash_files, desktop, footprint, gates, go, guard, heap
from . import heap_reports, heap_slowdown, hour, lanes, libraries, outside, perf_data, reach
from . import search, speed, stacks, waits, waits_cost

PARTS = {
    "own": stacks.own_programs,
    "debian": stacks.debian_programs,
    "untuned": stacks.untuned_programs,
    "hard": reach.hard_programs,
    "aarch64": reach.aarch64_steps,
    "others": reach.other_programs,
    "go": go.stacks,
    "cost": agent.cost,
    "kernel": agent.on_the_real_kernel,
    "idle": footprint.idle,
    "file-size": footprint.file_size,
    "real-time": agent.real_time,
    "outside": outside.reach,
    "waits": waits.reach,
    "stress": agent.stress,
    "heap-stacks": heap.stacks,
    "heap-cost": heap.cost,
    "heap-memory": heap.memory,
    "heap-slowdown": heap_slowdown.slowdown,
    "guard-cost": guard.cost,
    "guard-seeded": guard.seeded,
    "guard-programs": guard.real_programs,
    "crash-files": crash_files.sizes,
    "cores": cores.whole_stacks,
    "desktop": desktop.cost,
    "search": search.large_root,
    "libraries": libraries.large_libraries,
    "addresses": addresses.beside_peers,
    "fast-paths": addresses.fast_paths,
    "pprof": speed.gperftools_to_text,
    "hour": hour.distinct_samples,
    "long": hour.growth,
    "heap-million": heap_reports.million_stacks,
    "page": speed.page,
    "lanes": lanes.page,
    "perf-data": perf_data.reading,
    "gate": gates.side_by_side,
    "gate-in-turn": gates.in_turn,
    "gate-simulated": gates.simulated,
}

use_build("host")
print("Everything on the ARM side runs under emulation.")
chosen = sys.argv[1:] or list(PARTS)
PARTS["outside-cost"] = outside.cost  # The last table of `outside`, alone.
# The tables of `waits`, each alone.
PARTS["waits-times"] = waits.times
PARTS["waits-stacks"] = waits.stacks
PARTS["waits-holders"] = waits.holders
PARTS["waits-slowdown"] = waits_cost.slowdown
PARTS["waits-idle"] = waits_cost.idle
PARTS["waits-storm"] = waits_cost.storm
for name in chosen:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        print(f"\n## {name}: {PARTS[name].__doc__}\n", flush=True)
        PARTS[name]()
        os.chdir("/")
