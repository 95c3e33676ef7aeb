"""The ways to have an agent on, for tests that must hold in each."""
from . import heap
from .paths import PRELOAD

CPU = {"LD_PRELOAD": PRELOAD, "CPUPROFILE": "cpu.prof"}
HEAP = {"LD_PRELOAD": heap.LIBRARY, "HEAPPROFILE": "h"}
LEAK = {"LD_PRELOAD": heap.LIBRARY, "HEAPCHECK": "normal", "HEAP_CHECK_DUMP_DIRECTORY": "."}
MODES = {
    "cpu": CPU,
    "user": {**CPU, "CPUPROFILE_CLOCK": "user"},
    "wall": {**CPU, "CPUPROFILE_REALTIME": 1},
    "heap": HEAP,
    "leak": LEAK,
    "both": {**CPU, **HEAP, "LD_PRELOAD": f"{heap.LIBRARY}:{PRELOAD}"},
}


def with_mode(env, *command):
    """The words that run only this command with the agent, and not what starts it."""
    return ["/bin/busybox", "env", *(f"{name}={value}" for name, value in env.items()), *command]


def exit_delay(board, *command, **options):
    """For a program that prints the time since boot as it returns from main."""
    result = board.run("sh", "-c", '"$@"; cat /proc/uptime', "sh", *command, **options)
    returned, ended = result.stdout.split()[:2]
    return float(ended) - float(returned), result
