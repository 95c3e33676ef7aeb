"""Recording from outside, beside Debian's perf, on a board with five stripped programs."""
import re
import shutil
from collections import Counter, namedtuple
from pathlib import Path

from outside.scripts import LAUNCHER, shell
from support import accounting, build, formats, nginx
from support.board import COUNTED_TIME, VirtualBoard
from support.paths import CACHE, ROOT, TOP, TRIPLET, run
from support.report import tool

from .common import row
from .stacks import samples

FIVE = ("nginx", "redis-server", "gawk", "jq", "python3.11")
INSTALLED = {
    "nginx": ("nginx", "usr/sbin/nginx"),
    # This is the server's binary, and goes by its name.
    "redis-server": ("servers", "usr/bin/redis-check-rdb"),
    "redis-benchmark": ("servers", "usr/bin/redis-benchmark"),
    "perf": ("perf", "usr/bin/perf"),
    **{name: ("programs", f"usr/bin/{name}") for name in FIVE[2:]},
}
OURS = "./crossprof-agent --all -F 100"
RECORDERS = ("crossprof-agent", "perf")
KERNEL_START = 0xBF000000
PERF = "perf record -q -a -e cpu-clock -F 100 --no-buildid-cache --call-graph dwarf"

# Each function does $1 rounds of work.
JOBS = r"""
export PYTHONHASHSEED=0
awk_job() {
    exec gawk -v rounds=$1 'BEGIN { for (i = 0; i < rounds * 1000; i++) {
        $0 = sprintf("w%d %.4f", rand() * 5000, rand()); sums[$1] += $2
        gsub(/[0-9]/, "x"); size += length(toupper($0) sums[$1]) } }'
}
jq_job() {
    exec jq -n --argjson rounds $1 'reduce range($rounds) as $round (0; . +
        ([range(1000) | {a: (. * 7919 % 100 | tostring)}] | group_by(.a) | tojson | length))'
}
python_job() {
    exec python3.11 -c "import python
for _ in range($1): python.work()"
}
"""

# `record NAME SECONDS COMMAND...` runs one recorder, and keeps the kernel's accounts beside it.
BUSY_BOARD = """
ip link set lo up
cp -r "$results/site" /tmp/site
start nginx -p /tmp/site -c nginx.conf -e error.log
at_end "kill $!; wait $!"
start redis-server --bind 127.0.0.1 --save '' --logfile /tmp/redis.log
await test -s /tmp/site/nginx.pid
await grep Ready /tmp/redis.log
start load $port 9999 small.html small.html small.html medium.html
commands=set,get,incr,lpush,lpop,sadd,zadd,hset
start redis-benchmark -q -l -n 1000 -c 4 -P 8 -r 1000 -t $commands >/dev/null
for job in awk_job jq_job python_job; do start $job 999999; done

record() {
    rm -f recording
    mkdir "$results/$1"
    name=$1 seconds=$2
    shift 2
    "$@" -o recording -- sh -c "export recorder=\\$PPID; $window" sh sh -c "sleep $seconds"'
        cat /proc/$recorder/status /proc/$recorder/smaps >memory'
    mv memory before.stat after.stat "$results/$name"
    dd if=recording of="$results/$name/recording" bs=1M 2>/dev/null
}
"""
ON_TWO_CORES = """
sleep 10
record ours 40 $ours
record perf 10 $perf
record perf-z 10 $perf -z
record perf-32k 15 $perf,32768
kill $jobs_to_end
perf script -i recording --no-inline -F comm,ip,sym >unwound
rm recording
"""
ON_COUNTED_TIME = """
sleep 2
record ours-counted 15 $ours
record perf-counted 8 $perf
record odd-rate 5 $ours -F 397
rm recording
"""

# The work has the same shell, environment and addresses under each recorder. The clock is read in
# nanoseconds, and the recorder's CPU time from its start until the work begins.
FIXED_WORK = """
setting randomize_va_space 0
now() { sed -n '3{s/[^0-9]//gp;q}' /proc/timer_list; }
start $recorder
sleep 1.5
cut -d ' ' -f 1 /proc/$!/schedstat
now
(awk_job 15)
(jq_job 8 >/dev/null)
(python_job 3)
dd if=/dev/zero of=/dev/null bs=512 count=150000 2>/dev/null
now
kill $!
wait $! || true
now
[ ! -e recording ] || dd if=recording of="$results/recording" bs=1M 2>/dev/null
rm -f recording
"""

# The samples by process, those of them with whole stacks, and the number that are in the kernel.
Found = namedtuple("Found", "counts whole in_kernel")


def libraries(packages, program):
    """Those that it needs beyond libc's own, by name."""
    found, unread = {}, [packages / program]
    while unread:
        for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", unread.pop()).stdout):
            if name not in found and not re.match(r"lib(c|m|dl|pthread|rt)\.so|ld-linux", name):
                found[name] = next(packages.rglob(name))
                unread.append(found[name])
    return found


def make_root():
    root = Path("root").resolve()
    shutil.copytree(ROOT, root, symlinks=True)
    for name, (packages, program) in INSTALLED.items():
        shutil.copy(CACHE / packages / program, root / "usr/bin" / name)
        for library, path in libraries(CACHE / packages, program).items():
            shutil.copy(path, root / "lib" / TRIPLET / library)
    shutil.copy(build.program("load.c"), root / "usr/bin")
    python = "usr/lib/python3.11"
    shutil.copytree(CACHE / "programs" / python, root / python, symlinks=True)
    shutil.copy(TOP / "test/bench/work/python.py", root / python)
    return root


def board_with(root, **options):
    board = VirtualBoard(Path.cwd(), **options)
    board.root = root
    return board


def record_busy_board(root, steps, **options):
    variables = {"port": nginx.PORT, "window": accounting.WINDOW, "ours": OURS, "perf": PERF}
    with board_with(root, **options) as board:
        shell(board, JOBS + BUSY_BOARD + steps, timeout=900, **variables)


def resident_bytes(folder):
    """The peak, with each ring counted in full whether or not the recorder has touched it."""
    text = Path(folder, "memory").read_text()
    rings = re.findall(r"\[perf_event\]\nSize: +(\d+).*?Rss: +(\d+)", text, re.S)
    assert rings
    untouched = sum(int(size) - int(resident) for size, resident in rings)
    return 1024 * (int(re.search(r"VmHWM:\s+(\d+)", text)[1]) + untouched)


def read_by_us(folder, root):
    found, arguments = Found(Counter(), Counter(), 0), ("--sysroot", root, f"{folder}/recording")
    for line in run(tool("crossprof"), "--collapsed", *arguments).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        name, *frames = stack.split(";")
        found.counts[name] += int(count)
        found.whole[name] += int(count) * ("[incomplete]" not in frames)
    in_kernel = (each for each in samples(*arguments) if each.frames[0].startswith("[kernel]"))
    return found._replace(in_kernel=sum(each.count for each in in_kernel))


def read_by_perf(folder):
    """This machine's perf counts the samples. It cannot unwind ARM code."""
    text = run("perf", "script", "-i", f"{folder}/recording", "-G", "-F", "comm,ip").stdout
    rows = [line.strip().rsplit(None, 1) for line in text.splitlines()]
    in_kernel = sum(int(address, 16) >= KERNEL_START for _, address in rows)
    return Found(Counter(name for name, _ in rows), None, in_kernel)


def unwound_on_the_board():
    """A stack of perf's counts as whole if it gets as far as main."""
    found = Found(Counter(), Counter(), None)
    for sample in filter(str.strip, Path("unwound").read_text().split("\n\n")):
        name = sample.split()[0]
        found.counts[name] += 1
        found.whole[name] += bool(re.search(r" (main|__libc_start_main.*|_start)$", sample, re.M))
    return found


def percent(part, total):
    return f"{100 * part / total:.2f}%"


def report_sizes():
    row("", "crossprof", "perf", "perf -z")
    files = [CACHE / "perf/usr/bin/perf", *libraries(CACHE / "perf", "usr/bin/perf").values()]
    theirs = sum(each.stat().st_size for each in files)
    row("bytes on the board beyond libc", LAUNCHER.stat().st_size, theirs, theirs)
    folders = ("ours", "perf", "perf-z")
    row("peak resident bytes, rings in full", *map(resident_bytes, folders))
    counts = [len(formats.samples(formats.journal_of("ours/recording")))]
    counts += [read_by_perf(folder).counts.total() for folder in folders[1:]]
    sizes = (Path(folder, "recording").stat().st_size for folder in folders)
    row("file bytes a sample", *(size // count for size, count in zip(sizes, counts)))
    row("samples in that file", *counts)


def report_stacks(root):
    print()
    row("whole user stacks (of so many)", "crossprof", "32 KB perf.data", "perf on that")
    columns = read_by_us("ours", root), read_by_us("perf-32k", root), unwound_on_the_board()
    pairs = [[(each.whole[name], each.counts[name]) for name in FIVE] for each in columns]
    for name, *cells in zip(FIVE, *pairs):
        row(name, *(f"{percent(whole, count)} ({count})" for whole, count in cells))
    row("all five", *(percent(*map(sum, zip(*each))) for each in pairs))


def report_time(root, title, ours, perf):
    """The shares by process leave each recorder out. Each /proc is that of the same seconds."""
    print()
    row(title, "crossprof", "/proc", "perf", "/proc")
    columns, kernel = [], []
    for folder, found in {ours: read_by_us(ours, root), perf: read_by_perf(perf)}.items():
        accounts = accounting.Accounts(folder)
        kernel += [percent(found.in_kernel, found.counts.total())]
        kernel += [percent(accounts.kernel_share, 1)]
        for counts in (found.counts, accounts.processes):
            columns.append(counts - Counter({name: counts[name] for name in RECORDERS}))
    for name in (*FIVE, "load", "redis-benchmark"):
        row(name, *(percent(each[name], each.total()) for each in columns))
    row("in the kernel", *kernel)


def cost(root=None):
    """the same work under each recorder at 100 Hz, on one core with -icount shift=1"""
    perfs = {"perf": PERF, "perf -z": f"{PERF} -z", "perf, 32 KB": f"{PERF},32768"}
    recorders = {
        name: f"{each} -o recording" for name, each in {"crossprof": OURS, **perfs}.items()
    }
    with board_with(root or make_root(), **COUNTED_TIME) as board:

        def measure(recorder):
            text = shell(board, JOBS + FIXED_WORK, recorder=recorder, timeout=900).stdout
            to_start, started, ended, stopped = (int(each) / 1e9 for each in text.split())
            return ended - started, to_start + stopped - ended

        shell(board, JOBS + "(python_job 0)")  # It compiles its modules once.
        plain = measure("sleep 999")[0]
        runs, counts = [], []
        for name, recorder in recorders.items():
            runs.append(measure(recorder))
            found = read_by_us(".", board.root) if name == "crossprof" else read_by_perf(".")
            counts.append(sum(found.counts[each] for each in (*FIVE, "dd")))
        again = measure("sleep 999")[0]
    row(f"{plain:.2f} s of work", *recorders, "no recorder")
    row("slowdown", *(percent(work - plain, plain) for work, _ in (*runs, (again, 0))))
    row("samples of the work", *counts)
    row("seconds of CPU to start and stop", *(f"{ends:.2f}" for _, ends in runs))


def reach():
    """--all at 100 Hz on Debian's armhf kernel under qemu-system-arm, with two cores"""
    root = make_root()
    nginx.make_site()
    record_busy_board(root, ON_TWO_CORES)
    report_sizes()
    report_stacks(root)
    report_time(root, "CPU time", "ours", "perf")
    record_busy_board(root, ON_COUNTED_TIME, **COUNTED_TIME)
    report_time(root, "the same, on one core with -icount shift=1", "ours-counted", "perf-counted")
    # /proc counts by ticks. A rate that cannot fall into step with them shows who is biased.
    found, accounts = read_by_us("odd-rate", root), accounting.Accounts("odd-rate")
    shares = percent(found.in_kernel, found.counts.total()), percent(accounts.kernel_share, 1)
    row("in the kernel, at 397 Hz", *shares)
    print(f"\n{cost.__doc__}")
    cost(root)
