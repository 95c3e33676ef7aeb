#include "heap/pause.h"

#include <pthread.h>

#include "core/emulation.h"
#include "core/service.h"
#include "core/signals.h"
#include "core/tasks.h"
#include "heap/area.h"
#include "heap/doubt.h"

#define LAST_SIGNAL 64
/* For threads that start while the others are being stopped. */
#define SPARE_THREADS 256
/* How long to go on waiting after the last thread that stopped. */
#define PATIENCE MS(700)
/* A thread that blocks everything may be unknown to libc, and then never answers. */
#define PATIENCE_IF_DEAF MS(100)
/* A released thread waits this long again. The process is usually gone by then, so the program
 * never sees that its interrupted call has failed. */
#define LINGER MS(250)

static struct {
	struct area memory; /* It never moves, as the handlers write to it. */
	struct paused_thread *threads;
	atomic_size_t count;
	size_t capacity, hint;
	atomic_int held, stopped;
	long pid;
	uint64_t waited;
	bool waiting, last_round;
} pausing;

/* The search starts at `*hint`, and leaves it at what it finds. */
static struct paused_thread *find(int tid, size_t *hint)
{
	for (size_t left = pausing.count; left--;) {
		if (++*hint >= pausing.count)
			*hint = 0;
		if (pausing.threads[*hint].tid == tid)
			return &pausing.threads[*hint];
	}
	return NULL;
}

static void hold(int signal, siginfo_t *info, void *context)
{
	/* The CPU profiler's timers can send this signal too. */
	struct paused_thread *thread =
		info->si_code == SI_TKILL ? find((int)sys(gettid), &(size_t){ 0 }) : NULL;

	(void)signal;
	if (!thread)
		return;
	thread->descriptor = (uintptr_t)pthread_self();
	thread->signal_stack = (uintptr_t)((const ucontext_t *)context)->uc_stack.ss_sp;
	thread->sp = (uintptr_t)context;
	pausing.stopped++;
	while (pausing.held)
		sys_wait(&pausing.held, 1, SECONDS(1));
	sys_wait(&pausing.held, 0, LINGER);
}

static void await(const struct paused_thread *thread)
{
	struct task task = { 0 };

	if (pausing.waited >= PATIENCE_IF_DEAF)
		tasks_describe(thread->tid, &task);
	if (task.has_ended || task.is_agent || task.is_kernels)
		return;
	if (!pausing.last_round)
		pausing.waiting |= !(task.blocked & SYS_SIGNAL_BIT(LAST_SIGNAL));
	/* qemu has a thread of its own, which never answers. */
	else if (!emulation_is_active())
		doubt_note("thread %d did not stop, and its registers may point to them",
			   thread->tid);
}

static void call_on(int tid, void *arg)
{
	const struct paused_thread *thread = find(tid, &pausing.hint);

	(void)arg;
	service_progress();
	if (tid == service_tid() || (thread && thread->sp))
		return;
	if (thread) {
		await(thread);
	} else if (pausing.count == pausing.capacity || pausing.last_round) {
		doubt_note("the program kept starting threads");
	} else {
		pausing.threads[pausing.count].tid = tid;
		pausing.count++;
		sys(tgkill, pausing.pid, tid, SIGNALS_BROADCAST);
		pausing.waiting = true;
	}
}

static void count_thread(int tid, void *count)
{
	(void)tid;
	++*(size_t *)count;
}

static void stop_all(void)
{
	uint64_t since = sys_now();

	for (int seen = 0; pausing.waiting && pausing.waited < PATIENCE;) {
		pausing.waiting = false;
		tasks_list(call_on, NULL);
		if (pausing.waiting)
			sys_wait(&pausing.held, 1, MS(2));
		if (seen != pausing.stopped)
			since = sys_now();
		seen = pausing.stopped;
		pausing.waited = sys_now() - since;
	}
	pausing.waited = PATIENCE;
	pausing.last_round = true;
	tasks_list(call_on, NULL);
}

const struct paused_thread *pause_threads(const struct paused_thread *exiting, size_t *count)
{
	const struct kernel_sigaction action = signals_action(hold);

	pausing.capacity = SPARE_THREADS;
	if (!tasks_list(count_thread, &pausing.capacity) ||
	    !area_reserve(&pausing.memory, pausing.capacity * sizeof(*pausing.threads)))
		return NULL;
	pausing.threads = pausing.memory.at;
	*pausing.threads = *exiting;
	pausing.pid = sys(getpid);
	pausing.count = 1;
	pausing.held = 1;
	pausing.waiting = !sys(rt_sigaction, SIGNALS_BROADCAST, &action, NULL, SYS_SIGSET_SIZE);
	stop_all();
	*count = pausing.count;
	return pausing.threads;
}

void pause_end(void)
{
	pausing.held = 0;
	sys_wake(&pausing.held);
}
