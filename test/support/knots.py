"""What reports must say of knots.c, which ties threads into deadlocks."""
import json
from pathlib import Path

from .report import crossprof

SCENARIOS = "pair ring self join timed ended refused rwlock monitor harmless"
HEAP, JOIN = "on the heap", "the end of a thread"
# Each thread waits for this lock, which the next thread of its cycle holds.
CYCLES = [
    {"left": "berry", "right": "apple"},
    {"one": "ring_b", "two": HEAP, "three": "ring_a"},
    {"selfish": "mirror"},
    {"joined": "gate", "joiner": JOIN},
    {"patient": "slow_b", "hasty": "slow_a"},
    {"listener": "guarded", "herald": "outer"},
]
OTHERS = {
    "behind": ("apple", "left"),
    "last": ("state+0x18", "behind"),
    "heir": ("orphan", "deserter"),
    "early": ("pi_b", "late"),
    "queued": ("plain", "owner"),
    "reader": ("table", "scribe"),
    "editor": ("table", "scribe"),
}


def names_in(path):
    """{tid: name}, from what the program has printed."""
    return {int(tid): name for name, tid in map(str.split, Path(path).read_text().splitlines())}


def report(*arguments):
    return json.loads(crossprof("--json", *arguments).stdout)


def lock_name(lock):
    return lock["name"] if lock["named"] or lock["module"] or lock["kind"] == "join" else HEAP


def holders(found, names):
    """{thread: (lock, holder)} for a backtrace."""
    return {
        names[thread["tid"]]: (lock_name(thread["lock"]), names.get(thread["lock"]["holder"]))
        for backtrace in found["backtraces"]
        for thread in backtrace["threads"]
        if thread["lock"]
    }


def cycles(found, names):
    result = []
    for deadlock in (each for each in found["deadlocks"] if each["kind"] == "cycle"):
        tids = [thread["tid"] for thread in deadlock["threads"]]
        assert [thread["holder"] for thread in deadlock["threads"]] == tids[1:] + tids[:1]
        result.append({names[each["tid"]]: lock_name(each["lock"]) for each in deadlock["threads"]})
    return sorted(result, key=sorted)


def check(found, names, is_musl=False, has_symbols=True, lacks=None):
    """For all of SCENARIOS. `lacks` is a thread whose knot cannot be seen."""
    summary = {
        names[each["threads"][0]["tid"]]: (
            each["kind"],
            each["timed"],
            [names[thread["tid"]] for thread in each["behind"]],
        )
        for each in found["deadlocks"] + found["lock_hazards"]
    }
    wanted = {
        "left": ("cycle", False, ["behind", "last"]),
        "patient": ("cycle", True, []),
        **{name: ("cycle", False, []) for name in ("one", "selfish", "joined", "listener")},
        "late": ("refused", False, ["early"]),
        "heir": ("abandoned", False, []),
    }
    wanted.pop(lacks, None)
    assert summary == wanted, summary
    if has_symbols:
        assert cycles(found, names) == sorted(
            (each for each in CYCLES if lacks not in each), key=sorted
        )
    if "backtraces" not in found:
        return
    seen = holders(found, names)
    for name, (lock, holder) in OTHERS.items():
        is_stored = not is_musl or lock not in ("plain", "table", "orphan")
        assert seen[name][1] == (holder if is_stored else None), name
        assert seen[name][0] == lock or not has_symbols, name
    assert "token" not in seen and seen.get("printer", (None, None))[1] is None
