#include "heap/guard_signal.h"

#include "core/lock.h"
#include "core/signals.h"
#include "heap/allocator.h"
#include "heap/guard.h"

#define HAS_RESTORER 0x04000000

/* Only the shared library has the last one, since a static libc has no second name for it. */
/* clang-format off */
#define COMMON_SETTERS(X) \
	X(SIGACTION, sigaction) \
	X(SIGNAL, signal) \
	X(BSD_SIGNAL, bsd_signal) \
	X(SYSV_SIGNAL, sysv_signal) \
	X(STRICT_SIGNAL, __sysv_signal)
/* clang-format on */
#ifdef HEAP_SHARED
#define SETTERS(X) COMMON_SETTERS(X) X(SIGSET, sigset)
#else
#define SETTERS(X) COMMON_SETTERS(X)
#endif

#define SETTER_ID(id, symbol) SETTER_##id,
#define SETTER_NAME(id, symbol) #symbol,

enum setter {
	SETTERS(SETTER_ID) SETTER_IDS
};

static struct {
	_Atomic(call_function *) next[SETTER_IDS];
	atomic_long pid; /* The process whose handler is ours, or 0. */
	atomic_int lock;
	struct kernel_sigaction ours; /* As libc installs it, with its way back from a handler. */
	struct kernel_sigaction program; /* Under the lock. Its handler is the next member. */
	_Atomic(signal_handler *) handler;
	atomic_bool runs_once;
} segv;

#ifdef HEAP_SHARED

static call_function *static_setter(enum setter id)
{
	(void)id;
	return NULL;
}

#else

call_function libc_sigaction __asm__("__sigaction");

/* musl's forms of signal are all the same. glibc's usual one has a second name. */
#ifdef __GLIBC__
call_function libc_signal __asm__("ssignal");
#define PLAIN_FLAGS (SA_RESETHAND | SA_NODEFER | SA_INTERRUPT)
#else
#define libc_signal plain_signal
#define PLAIN_FLAGS SA_RESTART
#endif

static uintptr_t plain_signal(uintptr_t signal, uintptr_t handler, uintptr_t unused)
{
	struct sigaction action = { .sa_handler = (void (*)(int))handler,
				    .sa_flags = (int)PLAIN_FLAGS },
			 old;

	(void)unused;
	return (int)libc_sigaction(signal, (uintptr_t)&action, (uintptr_t)&old)
		       ? (uintptr_t)SIG_ERR
		       : (uintptr_t)old.sa_handler;
}

static call_function *static_setter(enum setter id)
{
	if (id == SETTER_SIGACTION)
		return libc_sigaction;
	return id < SETTER_SYSV_SIGNAL ? libc_signal : plain_signal;
}

#endif

static call_function *next_setter(enum setter id)
{
	static const char names[][16] = { SETTERS(SETTER_NAME) };

	if (!segv.next[id]) {
#ifndef __GLIBC__
		/* A failed look-up would allocate. */
		call_function *found =
			allocator_next(names[id == SETTER_SYSV_SIGNAL ? SETTER_SIGNAL : id]);
#else
		call_function *found = allocator_next(names[id]);
#endif

		segv.next[id] = found ? found : static_setter(id);
	}
	return segv.next[id];
}

/* Early, since handlers call these functions, and must not enter the loader. */
void guard_signal_find_functions(void)
{
	for (enum setter id = 0; id < SETTER_IDS; id++)
		next_setter(id);
}

static bool is_function(signal_handler *handler)
{
	return (uintptr_t)handler > (uintptr_t)SIG_IGN;
}

static struct kernel_sigaction exchange(const struct kernel_sigaction *action)
{
	struct kernel_sigaction old = { 0 };

	sys(rt_sigaction, SIGSEGV, action, &old, SYS_SIGSET_SIZE);
	return old;
}

/* After the return from our handler, a faulting instruction runs again, and the kernel then ends
 * the program just as it would have. Any other cause has to be sent again. */
static void take_default(const siginfo_t *info)
{
	sys_block_signals();
	exchange(&(struct kernel_sigaction){ 0 });
	if (info->si_code > 0 && info->si_code != SI_KERNEL)
		return;

	const long pid = sys(getpid), tid = sys(gettid);

	if (sys(rt_tgsigqueueinfo, pid, tid, SIGSEGV, info))
		sys(tgkill, pid, tid, SIGSEGV);
}

/* Returns the program's handler, if that is to run. */
static __attribute__((noinline)) signal_handler *judge(const siginfo_t *info, const void *context)
{
	signal_handler *handler = guard_take_fault(info, context) ? NULL : segv.handler;

	if (is_function(handler) && segv.runs_once)
		handler = atomic_exchange(&segv.handler, NULL);
	if (is_function(handler))
		return handler;
	/* A fault cannot be ignored. */
	if (!handler || info->si_code > 0)
		take_default(info);
	return NULL;
}

/* It ends in a tail call, so that a backtrace from the program's handler meets no frame of ours. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
	signal_handler *handler = judge(info, context);

	if (handler)
		handler(signal, info, context);
}

/* Ours gets the flags and the mask of the program's handler, so that the kernel chooses the stack
 * and blocks signals for that one. */
static void stand_before(struct kernel_sigaction program)
{
	struct kernel_sigaction ours = segv.ours;

	/* A program can have learned of our handler from the kernel, and may now put it back. */
	if (program.handler == on_fault)
		program = segv.program;
	segv.program = program;
	segv.runs_once = program.flags & SA_RESETHAND;
	segv.handler = program.handler;
	if (is_function(program.handler)) {
		ours.flags = (ours.flags & (HAS_RESTORER | SA_SIGINFO)) |
			     (program.flags & ~(unsigned long)(HAS_RESTORER | SA_RESETHAND));
		ours.mask[0] = program.mask[0];
		ours.mask[1] = program.mask[1];
	}
	exchange(&ours);
}

void guard_signal_install(void)
{
	const struct kernel_sigaction program = exchange(NULL);
	struct sigaction action = { .sa_sigaction = on_fault,
				    .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK };

	next_setter(SETTER_SIGACTION)(SIGSEGV, (uintptr_t)&action, 0);
	segv.ours = exchange(NULL);
	stand_before(program);
	segv.pid = sys(getpid);
}

void guard_signal_after_fork(void)
{
	segv.lock = 0;
	if (segv.pid)
		segv.pid = sys(getpid);
}

/* The program's own action is put back for the moment of the call, so that libc reads and sets it
 * by its own rules. A child of vfork shares our memory but not our handler, and keeps its own. */
static uintptr_t set_for_program(call_function *next, uintptr_t second, uintptr_t third)
{
	const uint64_t own_bit = SYS_SIGNAL_BIT(SIGSEGV), others = ~own_bit;
	const bool is_owner = segv.pid == sys(getpid);
	const int self = (int)sys(gettid);
	uint64_t mask = 0;

	/* sigset reads and changes whether this signal is blocked. */
	sys(rt_sigprocmask, SIG_BLOCK, &others, &mask, SYS_SIGSET_SIZE);

	/* A bad argument can bring the program's handler here with the lock held. */
	const bool locks = is_owner && lock_holder(&segv.lock) != self;

	while (locks && !lock_wait(&segv.lock, self, MS(100)))
		continue;
	if (exchange(NULL).handler == on_fault) {
		struct kernel_sigaction program = segv.program;

		program.handler = segv.handler;
		exchange(&program);
	}

	const uintptr_t result = next(SIGSEGV, second, third);

	if (is_owner)
		stand_before(exchange(NULL));
	if (locks)
		lock_release(&segv.lock, self);
	mask = ~mask & others;
	sys(rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, SYS_SIGSET_SIZE);
	return result;
}

static uintptr_t set(uintptr_t signal, uintptr_t second, uintptr_t third, enum setter id)
{
	call_function *next = next_setter(id);

	if ((int)signal != SIGSEGV || !segv.pid)
		return next(signal, second, third);
	return set_for_program(next, second, third);
}

#define DEFINE_SETTER(id, symbol)                                                                  \
	__attribute__((weak, visibility("default"))) call_function own_##symbol __asm__(#symbol);  \
	uintptr_t own_##symbol(uintptr_t signal, uintptr_t second, uintptr_t third)                \
	{                                                                                          \
		return set(signal, second, third, SETTER_##id);                                    \
	}

SETTERS(DEFINE_SETTER)
