"""How true a recording of waits is, against the programs' own clocks, and what it costs."""
import statistics
from collections import defaultdict

from outside.scripts import shell
from outside.wait_checks import DISK_KINDS, KINDS, ROUTES, record, with_libc
from outside.waits import Report, judge_holders
from support import build, nginx
from support.paths import TOP

from . import waits_cost
from .common import row
from .outside import make_root, percent
from .waits_cost import counted_board

LOADS = {
    "latency": ("latency", "3000"),
    "every kind": ("wait_kinds", f"25 80 {' '.join(KINDS)}"),
    "changing hands": ("wait_loads", "hands 3000 plain"),
    "two hogs": ("wait_loads", "hogs 1000"),
    "behind real time": ("wait_loads", "behind 1500"),
}

# The servers are first idle since before the recording, and then busy.
SERVERS = """
ip link set lo up
cp -r "$results/site" /tmp/site
start nginx -p /tmp/site -c nginx.conf -e error.log
at_end "kill $!; wait $!; rm -r /tmp/site"
await test -s /tmp/site/nginx.pid
sleep 0.5
pids=$(pidof nginx | tr ' ' ,)
start redis-server --bind 127.0.0.1 --save '' --appendonly yes --logfile redis.log
pids=$pids,$!
start python3.11 "$threads"
pids=$pids,$!
await grep Ready redis.log
await test -e ready
sleep 0.5
$recorder -o idle.prof -d 0.5 --pid $pids
start_recorder $recorder -o busy.prof --pid $pids
recorder=$!
touch go
start redis-benchmark -q -l -n 1000 -c 4 -P 8 -t set,get >/dev/null
load $port 3 small.html medium.html >/dev/null
kill $recorder
wait $recorder
"""


def worst(errors):
    return f"{100 * max(errors, key=abs):+.2f}%"


def thread_errors(report, account):
    """Of the sum and of each part, as shares of each thread's life by its own clock."""
    for life in account.lives:
        elapsed, thread = life.end - life.start, report.threads.get(life.tid, {})
        found = [thread.get(f"{part}_us", 0) for part in ("running", "runnable", "blocked")]
        truth = (elapsed, life.cpu, life.runnable, elapsed - life.running - life.runnable)
        yield [(ours - true) / elapsed for ours, true in zip((sum(found), *found), truth)]


def single_errors(journal, account):
    """Of each of the program's waits over 5 ms. A call to the disk uses much CPU time too."""
    for span in account.waits:
        if span.length > 5000 and span.name not in DISK_KINDS:
            yield sum(each.length for each in journal.during(span)) / span.length - 1


def report_times(board):
    for route, recorder in ROUTES.items():
        row(f"{route}: the worst thread (target: 2%)", "sum", "running", "runnable", "blocked")
        singles = []
        for title, (source, arguments) in LOADS.items():
            binary = build.program(f"{source}.c")
            journal, account = record(board, binary, arguments, recorder)
            report = Report(board, binary, "run.prof")
            row(title, *map(worst, zip(*thread_errors(report, account))))
            singles += single_errors(journal, account)
            if source == "wait_kinds":
                totals = [report.time(f"in_{name}") / account.time_at(name) - 1 for name in KINDS]
                counts = [
                    sum(each["count"] for each in report.rows(f"in_{name}") if each["kind"] == kind)
                    / len(account.at(name))
                    - 1
                    for name, kind in KINDS.items()
                    if name != "full_pipe"  # It blocks several times in a call.
                ]
        print()
        row(f"{route}: waits (target: 5%)", "compared", "within 5%", "median", "worst")
        tables = {"totals by function": totals, "counts by function": counts}
        for title, errors in {**tables, "single waits over 5 ms": singles}.items():
            good = percent(sum(abs(each) <= 0.05 for each in errors), len(errors))
            row(title, len(errors), good, worst([statistics.median(errors)]), worst(errors))
        print()


def whole(report):
    """By count, and by time. A thread that has not run yet has no stack."""
    rows = [each for each in report.rows() if "[thread start]" not in each["frames"]]
    rows = [each for each in rows if not each["follows_wake_up"]]
    return [
        percent(
            sum(each[key] for each in rows if each["is_whole"]), sum(each[key] for each in rows)
        )
        for key in ("count", "time_us")
    ]


def report_stacks(board):
    titles = (f"{route}, {by}" for route in ROUTES for by in ("by count", "by time"))
    row("whole stacks, stripped (target: 99%)", *titles)
    for libc in ("glibc", "static glibc", "musl"):
        binary, cells = build.stripped(with_libc("wait_kinds.c", libc), "bare/wait_kinds"), []
        for recorder in ROUTES.values():
            record(board, binary, "10 80", recorder)
            cells += whole(Report(board, binary, "run.prof"))
        row(f"every kind of wait, {libc}", *cells)
    nginx.make_site()
    table = defaultdict(list)
    for recorder in ROUTES.values():
        variables = {"port": nginx.PORT, "threads": TOP / "test/bench/work/waits.py"}
        shell(board, SERVERS, build.deny(), recorder=recorder, timeout=900, **variables)
        for name in ("nginx", "redis-server", "python3.11"):
            for title, path in {
                name: "busy.prof",
                f"  {name}, blocked before": "idle.prof",
            }.items():
                table[title] += whole(Report(board, f"--process={name}", path))
    for title, cells in table.items():
        row(title, *cells)


def report_holders(board):
    row(
        "lock waits over 5 ms (target: 95%, 0 wrong)",
        "waits",
        "right",
        "unknown",
        "wrong",
        "misplaced time",
    )

    def measure(title, recorder, binary, arguments):
        account = record(board, binary, arguments, recorder)[1]
        verdicts, misplaced = judge_holders(Report(board, binary, "run.prof"), account)
        right, unknown, wrong = (len(verdicts[each]) for each in ("right", "unknown", "wrong"))
        total = right + unknown + wrong
        row(
            title,
            total,
            percent(right, total),
            percent(unknown, total),
            wrong,
            percent(misplaced, 1),
        )

    perf = ROUTES["perf"]
    measure("latency", perf, build.program("latency.c"), "3000")
    for libc in ("glibc", "musl"):
        for kind in ("plain", "recursive", "inherit"):
            binary = with_libc("wait_loads.c", libc)
            measure(f"changing hands, {libc}, {kind}", perf, binary, f"hands 2500 {kind}")
    binary = build.program("wait_loads.c")
    shell(board, "cp watched /tmp/watched", build.program("watched.c"))
    board.run("sh", "-c", "echo 1 >/proc/sys/kernel/perf_event_paranoid")
    for title, recorder in {
        "not root": f"DISK=. /tmp/watched as_nobody {perf}",
        "/proc": ROUTES["proc"],
    }.items():
        measure(f"{title}: latency", recorder, build.program("latency.c"), "3000")
        measure(f"{title}: changing hands, glibc, plain", recorder, binary, "hands 2500 plain")


def times():
    """each thread's time, and each wait, against the program's clocks and schedstat"""
    with counted_board() as board:
        report_times(board)


def stacks():
    """whole stacks of waits, with no symbols"""
    with counted_board(make_root()) as board:
        report_stacks(board)


def holders():
    """who held each lock, against the program's own log"""
    with counted_board() as board:
        report_holders(board)


def reach():
    """--waits on Debian's armhf kernel, on one core with -icount shift=1"""
    with counted_board(make_root()) as board:
        for report in (report_times, report_stacks, report_holders, waits_cost.report_all):
            report(board)
            print()
