"""Runs the host tools, and parses what they print."""
import re
from collections import Counter, namedtuple

from .paths import BUILD, ROOT, run

BUILDS = ["host", "host-sanitized"]
ROW = re.compile(r" *(\d+) +[\d.]+% +[\d.]+% +(\d+) +[\d.]+% (.*)")

Sample = namedtuple("Sample", "time pid tid thread count frames")


def use_build(name):
    BUILDS[:] = [name]


def tool(name):
    return BUILD / BUILDS[0] / "bin" / name


def crossprof(*arguments, name="crossprof", status=0, **options):
    """Runs every build of the tool. The one under ASan and UBSan must print the same."""
    results = [
        run(BUILD / build / "bin" / name, *arguments, check=False, **options) for build in BUILDS
    ]
    for result in results:
        assert result.returncode == status, result.stderr
        assert (result.stdout, result.stderr) == (results[0].stdout, results[0].stderr)
    return results[0]


class Stacks:
    """The stacks of a profile, as lists of names from the root down."""

    def __init__(self, *arguments, root=ROOT, **options):
        result = crossprof(
            "--collapsed", *(("--sysroot", root) if root else ()), *arguments, **options
        )
        self.messages = result.stderr
        self.stacks = Counter()
        for line in result.stdout.splitlines():
            stack, count = line.rsplit(" ", 1)
            assert tuple(stack.split(";")) not in self.stacks, "equal stacks are merged"
            self.stacks[tuple(stack.split(";"))] = int(count)
        self.total = sum(self.stacks.values())
        self.names = {name for stack in self.stacks for name in stack}

    def count(self, *chain):
        """How many samples have these frames, one right after the other."""
        return sum(
            count
            for stack, count in self.stacks.items()
            if any(stack[i : i + len(chain)] == chain for i in range(len(stack)))
        )

    def share(self, *chain):
        return self.count(*chain) / self.total

    @property
    def whole(self):
        return 1 - self.share("[incomplete]")

    @property
    def leaves(self):
        leaves = Counter()
        for stack, count in self.stacks.items():
            leaves[stack[-1]] += count
        return leaves

    @property
    def seconds(self):
        """The time that was sampled, and the CPU time that the process used."""
        return tuple(
            map(float, re.search(r"sampled (\S+) s of (\S+) s CPU", self.messages).groups())
        )


def table(text):
    """A text report as {name: (own, cumulative)}, in its order."""
    lines = text.splitlines()
    rows = {match[3]: (int(match[1]), int(match[2])) for match in map(ROW.fullmatch, lines[1:])}
    assert len(rows) == len(lines) - 1, "each row has a name of its own"
    assert lines[0] == f"Total: {sum(own for own, _ in rows.values())} samples"
    return rows


def parse_samples(text):
    rows = (line.split("\t") for line in text.splitlines())
    return [Sample(float(r[0]), int(r[1]), int(r[2]), r[3], int(r[4]), r[5:]) for r in rows]


def samples(*arguments, root=ROOT):
    return parse_samples(crossprof("--samples", "--sysroot", root, *arguments).stdout)


def near(share, expected, total):
    """Whether a sampled share is within five standard deviations, and a little, of the truth."""
    return abs(share - expected) <= 5 * (expected * (1 - expected) / total) ** 0.5 + 0.03
