"""Checks of --waits that several boards share."""
import re

from support import build
from support.report import crossprof

from .scripts import LAUNCHER, shell
from .waits import ESTIMATED, recorded

WAITS = "./crossprof-agent --waits"
# The desktop's kernel decides which route the first takes there.
ROUTES = {"perf": WAITS, "proc": f"./deny enosys perf_event_open {WAITS}"}

MUTEXES = ("mutex", "recursive", "errorcheck", "adaptive", "robust", "inherit", "shared")
MUTEXES += ("timedlock",)
KINDS = {
    **dict.fromkeys((*MUTEXES, "rwlock"), "lock"),
    **dict.fromkeys(("condition", "semaphore", "eventfd"), "condition"),
    **dict.fromkeys(("join", "child"), "thread or child"),
    **dict.fromkeys(("pipe", "full_pipe", "socket", "epoll", "poll"), "network or pipe"),
    **dict.fromkeys(("sleep", "empty_poll", "empty_select"), "sleep"),
    "signal": "signal",
}
# They wait only if the disk is slower than the kernel is to put them to sleep.
DISK_KINDS = {"fsync": "disk", "file_read": "disk", "page_fault": "page fault"}
FOR_A_CPU = "waiting for a CPU"
# The waits are long enough for any look through /proc to find them.
EVERY_KIND_ONCE = f"1 1500 {' '.join(KINDS)}"


def with_libc(source, libc):
    if libc == "musl":
        return build.program(source, "-static", "-Wl,--build-id", cc=(build.musl() / "gcc",))
    return build.program(source, *["-static"] * (libc == "static glibc"))


def undisturbed(name="run", folder="."):
    journal, account = recorded(name, folder)
    assert account.disturbances == (0, 0, 0), "EINTR, short counts and signals"
    return journal, account


def record(board, binary, arguments, recorder=WAITS, deny=None, agent=LAUNCHER):
    """Runs a program under the recorder. Returns the journal and the program's account."""
    script = f"DISK=$results {recorder} -o run.prof -- ./{binary.name} {arguments} >run.out"
    shell(board, script, binary, deny or build.deny(), agent=agent, timeout=600)
    return undisturbed()


def is_estimate(journal):
    found = bool(journal.totals.notes & ESTIMATED)
    assert found or not journal.unended
    return found


def main_kind(rows):
    """That of the longest row, leaving aside the wait for a CPU that ends any wait."""
    return max((each["time_us"], each["kind"]) for each in rows if each["kind"] != FOR_A_CPU)[1]


def check_threads(journal, account):
    """A thread lives on for a while after it has last read its clocks."""
    for life in account.lives:
        watched, parts = journal.watched(life.tid), journal.parts(life.tid)
        elapsed = life.end - life.start
        # An estimate can count the last waits for a CPU as blocked time too.
        twice = parts.runnable if is_estimate(journal) else 0
        assert sum(parts) <= 1.001 * watched + 100 + twice, life
        if not is_estimate(journal):
            assert sum(parts) >= 0.98 * watched >= 0.95 * (elapsed - life.cpu) - 1000, (life, parts)


def check_kinds(journal, account, report, names=KINDS):
    """For a run of wait_kinds.c."""
    assert report.waits["is_estimate"] or not is_estimate(journal)
    for name in names:
        life, rows = account.life(name), report.rows("waiter", f"in_{name}")
        assert rows and main_kind(rows) == KINDS[name], (name, rows)
        assert {thread["tid"] for each in rows for thread in each["threads"]} == {life.tid}
        found, truth = sum(each["time_us"] for each in rows), account.time_at(name)
        if not is_estimate(journal):
            assert 0.8 * (truth - life.cpu) <= found <= 1.05 * truth + life.runnable, name
    check_threads(journal, account)


def check_owners(account, report, names=MUTEXES):
    """In wait_kinds.c, the thread X waits for a lock that only X+ can have."""
    for name in names:
        tid = account.life(name).tid
        (lock,) = (
            each
            for each in report.json["locks"]
            if any(
                tid in site["tids"] and f"in_{name}" == site["function"] for site in each["waiters"]
            )
        )
        holders = {each["tid"] for each in lock["holders"]} - {None}
        assert holders == {account.life(f"{name}+").tid}, (name, lock)


def check_latency(board, *arguments, sees_running):
    """Without `sees_running`, the writer has a place only if its disk was slow enough to block."""
    text = " ".join(crossprof("--locks", "--sysroot", board.root, *arguments).stdout.split())
    doing = " is in flush_journal"
    if not sees_running:
        doing = f"({doing}|(, which locks it in flush_journal,)? holds it)"
    assert re.search(f"lookup waits for db while writer{doing}", text), text
    assert re.search("read_config waits for cfg while retry sleeps in backoff", text), text
    assert "deadlock" not in text.lower()


def check_deadlock(report):
    """For the case `deadlock` of wait_loads.c."""
    (deadlock,) = report.json["deadlocks"]
    threads = {each["name"]: each for each in deadlock["threads"]}
    assert set(threads) == {"transfer", "audit"}
    for name, lock, holder in (("transfer", "ledger", "audit"), ("audit", "accounts", "transfer")):
        thread = threads[name]
        assert (thread["lock"]["name"], thread["holder"]) == (lock, threads[holder]["tid"])
        assert name in (each["name"] for each in thread["frames"])
    assert [each["name"] for each in deadlock["behind"]] == ["bystander"]
