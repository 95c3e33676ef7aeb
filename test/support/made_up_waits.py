"""Made-up recordings of waits, written from docs/file-format.md. Times are in microseconds."""
from . import build, formats
from .formats import varints, zigzag

WAIT_END, THREAD_TIME, HOLDER, WAIT_AGAIN = 21, 22, 23, 24
PREEMPTED, ON_FUTEX, TIMED, FIRST_IS_ZERO, SECOND_IS_ZERO = 1, 2, 4, 8, 16
BEGAN_EARLIER, OUTSIDE_CALL, STOPPED, UNINTERRUPTIBLE, NEW_THREAD = 32, 64, 128, 256, 512
NO_WAKE_UP, REPRESENTS, UNFINISHED = 1, 2, 4
FILE, SOCKET, PIPE, DEVICE = 1, 2, 3, 4
MUTEX, PRIORITY_MUTEX, OWNERLESS_MUTEX, JOIN = 1, 2, 3, 4
RELEASED, HAS_ENDED = 1, 2
ESTIMATED, THINNED, NO_WAKE_UPS, LOST_SWITCHES = 2048, 4096, 8192, 16384
CALLS = dict(read=3, write=4, ioctl=54, fsync=118, _newselect=142, nanosleep=162, poll=168)
CALLS.update(futex=240, epoll_wait=252, wait4=114, accept=285, recv=291)

BIAS, SP, FRAME = 0x400000, 0x7E000000, 8
KERNEL_START = 0xC0100000


def program(*names, objects=()):
    """An ARM program in which any function of these names can call any other. Its `_start` is the
    root of every stack. `objects` names variables of 24 bytes, such as locks."""
    lines = [".syntax unified", ".arm", ".cfi_sections .debug_frame", ".text"]
    for name in "_start", *names:
        lines += [f'.globl "{name}"', f'.type "{name}", %function', f'"{name}":', ".cfi_startproc"]
        lines += [".cfi_undefined lr"] * (name == "_start")
        lines += ["push {r4, lr}", ".cfi_def_cfa_offset 8"]
        lines += [".cfi_offset lr, -4"] * (name != "_start")
        lines += ["blx r3", "svc 0", "nop", "nop", "pop {r4, pc}", ".cfi_endproc"]
        lines += [f'.size "{name}", . - "{name}"']
    for name in objects:
        lines += [".data", f".type {name}, %object", f"{name}: .space 24", f".size {name}, 24"]

    def make(folder):
        (folder / "app.s").write_text("\n".join(lines) + "\n")
        flags = "-g", "-nostdlib", "-static-pie", "-Wl,--build-id"
        formats.run("arm-linux-gnueabihf-gcc", *flags, folder / "app.s", "-o", folder / "app")

    return build.once(f"made-up-waits-{build.digest(lines)}", make) / "app"


class WaitJournal(formats.OutsideJournal):
    """A stack is a string of `binary`'s functions from the outermost on, such as "main lookup". A
    kernel chain is one of any names, in the same order. `binary` is from program()."""

    def __init__(self, binary, whole_board=False, start=0, **options):
        super().__init__(whole_board=whole_board, **options)
        self.event(1, "wait", 1)
        self.binary, self.start, self.kernel_names, self.texts = binary, start, {}, {}
        listing = formats.run("readelf", "-sW", binary).stdout.splitlines()
        rows = (line.split() for line in listing if " FUNC " in line or " OBJECT " in line)
        self.addresses = {row[7]: BIAS + int(row[1], 16) for row in rows}

    labels = formats.CrashJournal.labels

    def start_process(self, number, pid, machine=40, word_size=4):
        super().start_process(number, pid, machine, word_size, self.start)

    def spawn(self, pid, name, threads=None, **options):
        """`threads` has the names of further threads, by their ids."""
        number = super().spawn(pid, name, **options)
        self.module(self.binary, BIAS, program=True)
        for tid, thread in (threads or {}).items():
            self.thread(tid, thread)
        return number

    def chain(self, names):
        for name in names.split():
            if name not in self.kernel_names:
                self.kernel_names[name] = KERNEL_START + 0x100 * len(self.kernel_names)
                self.kernel_symbol(self.kernel_names[name], 0x100, name)
        chain = [self.kernel_names[name] + 8 for name in reversed(names.split())]
        return [zigzag(b - a) for a, b in zip([0, *chain], chain)]

    def stack_sample(self, tid, time, stack, kernel, parts, at_call, **options):
        """With an empty stack it has no snapshot."""
        if kernel:
            parts[formats.KERNEL_CHAIN] = self.chain(kernel)
        *callers, leaf = (self.addresses[name] for name in ("_start", *stack.split()))
        words = {SP + FRAME * i + 4: start + 8 for i, start in enumerate(reversed(callers))}
        pc = leaf + (12 if at_call else 16) if stack else None
        self.sample(pc, SP, words=words, parts=parts, tid=tid, time=time, **options)

    def cpu(self, tid, time, stack, kernel="", weight=1):
        self.stack_sample(tid, time, stack, kernel, {}, False, weight=weight)

    def begin(self, tid, time, stack, call=None, kernel="", flags=0, futex=0, **more):
        """`more` may have descriptor, wchan, weight, a number for again(), and at_call=False for a
        pc that is at none."""
        call = call or (futex and "futex")
        values = [flags | ON_FUTEX * bool(futex), CALLS[call] + 1 if call else 0]
        parts = self.labels({"wchan": more["wchan"]}) if "wchan" in more else {}
        parts[formats.VALUES] = [*values, futex or more.get("descriptor", 0), more.get("number", 0)]
        at_call, weight = more.get("at_call", bool(call)), more.get("weight", 1)
        self.stack_sample(tid, time, stack, kernel, parts, at_call, event=1, weight=weight)

    def again(self, number, time):
        self.add(WAIT_AGAIN, varints(number, time))

    def end(self, tid, blocked=0, runnable=0, flags=0):
        self.add(WAIT_END, varints(tid, flags, blocked, runnable))

    def wait(self, tid, time, blocked, stack, call=None, runnable=0, end_flags=0, **options):
        self.begin(tid, time, stack, call, **options)
        self.end(tid, blocked, runnable, end_flags)

    def preempt(self, tid, time, runnable, stack, **options):
        self.wait(tid, time, 0, stack, runnable=runnable, flags=PREEMPTED, **options)

    def stretch(self, tid, start, end, running=0, blocked=(0, 0), preempted=(0, 0)):
        """Each pool is a count and a time."""
        self.add(THREAD_TIME, varints(tid, start, end, running, *blocked, *preempted))

    def holder(self, address, time, tid, type=MUTEX, flags=0, span=0):
        self.add(HOLDER, varints(address, time, span, type, flags, tid))
