"""The kernel's own accounts of CPU time, as the truth for a recording from outside."""
from collections import Counter
from pathlib import Path

# Shell commands that save the accounts, run their arguments, and save them again.
WINDOW = """
cat /proc/stat /proc/[0-9]*/stat >before.stat 2>/dev/null
"$@"
cat /proc/[0-9]*/stat /proc/stat >after.stat 2>/dev/null
"""
TICKS_PER_SECOND = 100


def read(path):
    lines = Path(path).read_text().splitlines()
    sums = next(each for each in lines if each.startswith("cpu "))
    user, nice, system, idle, waiting, irq, softirq = map(int, sums.split()[1:8])
    board = Counter(user=user + nice, kernel=system + irq + softirq, idle=idle + waiting)
    processes = Counter()
    for line in (each for each in lines if each[0].isdigit()):
        name, rest = line.split(" (", 1)[1].rsplit(") ", 1)
        processes[name] += sum(map(int, rest.split()[11:13]))
    return board, processes


class Accounts:
    """What /proc counted in a window, in ticks. `processes` is by name."""

    def __init__(self, folder="."):
        before, after = (read(Path(folder, f"{name}.stat")) for name in ("before", "after"))
        self.board, self.processes = (new - old for new, old in zip(after, before))

    @property
    def kernel_share(self):
        return self.board["kernel"] / (self.board["kernel"] + self.board["user"])

    @property
    def idle_share(self):
        return self.board["idle"] / self.board.total()
