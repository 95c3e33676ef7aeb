"""How much slower Debian's programs run while every allocation is recorded."""
import json
import resource
from pathlib import Path

from support.board import Emulator
from support.heap import LIBRARY, Text, dumps

from . import released
from .agent import instructions
from .common import row
from .stacks import PROGRAMS, WORK

ROUNDS = 3
JQ = """select(.tags | length > 1)
    | {id, name: (.name | ascii_upcase), tags: (.tags | join("+")), host: .from.host}"""
PERL = """my %seen;
    for my $i (1 .. 50000) {
        my @fields = split /,/, sprintf "%d,item %d,%.2f", $i, $i * 7919 % 1000, $i / 7;
        push @{$seen{$fields[1]}}, {id => $fields[0], text => join ":", map { uc } @fields};
    }
    print join(" ", map { scalar @{$seen{$_}} } sort keys %seen), "\\n";"""
BASH = """sum=0
    for ((i = 0; i < 24000; i++)); do
        name="item $i"
        if [[ $name == *7* ]]; then sum=$((sum + ${#name})); fi
    done
    echo $sum"""
COMMANDS = {
    "jq": (PROGRAMS / "usr/bin/jq", "-c", JQ, "records.json"),
    "sqlite3": (PROGRAMS / "usr/bin/sqlite3", ":memory:", f".read {WORK / 'sqlite.sql'}"),
    "perl": (PROGRAMS / "usr/bin/perl", "-e", PERL),
    "bash": (PROGRAMS / "bin/bash", "-c", BASH),
}
# With this, perl makes the same allocations in every run.
REPEATABLE = {"PERL_HASH_SEED": 1}


def write_records():
    records = (
        {
            "id": i,
            "name": f"item {i * 7919 % 1000}",
            "tags": [f"tag{tag}" for tag in range(i % 4)],
            "from": {"host": f"board-{i % 50}", "port": 1024 + i % 999},
        }
        for i in range(10000)
    )
    Path("records.json").write_text("".join(json.dumps(each) + "\n" for each in records))


def children_time():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def best_times(command, settings):
    """Seconds of CPU time under each environment. All must give the same answers."""
    times, outputs, totals = [[] for _ in settings], set(), []
    for _ in range(ROUNDS):
        for env, found in zip(settings, times):
            began = children_time()
            outputs.add(Emulator(PROGRAMS).run(*command, env=env, timeout=300).stdout)
            found.append(children_time() - began)
            totals += [Text(dumps()[-1]).total] if "HEAPPROFILE" in env else []
    assert len(outputs) == 1 and outputs != {""}, outputs
    # bash copies its environment, in which the agents' paths differ in length.
    assert len({each.objects for each in totals}) == 1, totals
    assert max(each.bytes for each in totals) - min(each.bytes for each in totals) < 4096, totals
    return [min(each) for each in times]


def compare(label, plain, before, now):
    slowdowns = (f"{each / plain:.2f}x" for each in (before, now))
    row(label, f"{plain:.2f}", *slowdowns, f"{(now - plain) / (before - plain):.2f}", "0.50")


def slowdown():
    """exact heap profiling of Debian's armhf programs under qemu-arm, beside the last release"""
    libraries = (released.board_file("libheapprofiler.so"), LIBRARY)
    settings = [REPEATABLE]
    settings += [{**REPEATABLE, "LD_PRELOAD": each, "HEAPPROFILE": "h"} for each in libraries]
    write_records()
    row("", "no agent", released.COMMIT, "crossprof", "ratio of added", "at most")
    for name, command in COMMANDS.items():
        compare(f"{name}, seconds of CPU time", *best_times(command, settings))
        counts = (instructions(*command, env=env, root=PROGRAMS)[0] for env in settings)
        compare(f"{name}, billions of instructions", *(each / 1e9 for each in counts))
