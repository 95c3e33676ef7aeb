#include "heap/pause.h"

#include <fcntl.h>
#include <pthread.h>

#include "core/process.h"
#include "core/service.h"
#include "core/signals.h"
#include "core/sys.h"

/* libc's own signal for reaching every thread, which a program can neither block nor wait for. */
#ifdef __GLIBC__
#define PAUSE_SIGNAL 33
#else
#define PAUSE_SIGNAL 34
#endif
#define LAST_SIGNAL 64
#define MOST_THREADS 2048
#define PATIENCE SECONDS(1)
/* A thread that blocks everything may be unknown to libc, and then never answers. */
#define PATIENCE_IF_DEAF MS(100)
/* The process is usually gone by then, so that no interrupted call is seen to fail. */
#define LINGER MS(250)

static struct {
	struct paused_thread threads[MOST_THREADS];
	atomic_size_t count;
	atomic_int held;
	uint64_t waited;
	bool waiting;
} pausing;

static struct paused_thread *find(int tid)
{
	for (size_t i = 0; i < pausing.count; i++)
		if (pausing.threads[i].tid == tid)
			return &pausing.threads[i];
	return NULL;
}

static void hold(int signal, siginfo_t *info, void *context)
{
	struct paused_thread *thread = find((int)sys(gettid));

	(void)signal, (void)info;
	if (!thread)
		return;
	thread->descriptor = (uintptr_t)pthread_self();
	thread->sp = (uintptr_t)context;
	while (pausing.held)
		sys_wait(&pausing.held, 1, SECONDS(1));
	sys_wait(&pausing.held, 0, LINGER);
}

static void call_on(int tid, void *arg)
{
	struct paused_thread *thread = find(tid);
	long pid = sys(getpid);

	(void)arg;
	if (tid == service_tid() || (!thread && pausing.count == MOST_THREADS))
		return;
	if (!thread) {
		pausing.threads[pausing.count].tid = tid;
		pausing.count++;
		sys(tgkill, pid, tid, PAUSE_SIGNAL);
		pausing.waiting = true;
	} else if (!thread->sp) {
		pausing.waiting |= pausing.waited < PATIENCE_IF_DEAF ||
				   !process_thread_blocks(tid, LAST_SIGNAL);
	}
}

const struct paused_thread *pause_threads(const struct paused_thread *exiting, size_t *count)
{
	const struct kernel_sigaction action = signals_action(hold);
	int tasks = sys_open(SYS_CWD, "/proc/self/task", O_RDONLY);
	uint64_t start = sys_now();

	*pausing.threads = *exiting;
	pausing.count = 1;
	pausing.held = 1;
	pausing.waiting =
		tasks >= 0 && !sys(rt_sigaction, PAUSE_SIGNAL, &action, NULL, SYS_SIGSET_SIZE);
	for (; pausing.waiting && pausing.waited < PATIENCE; pausing.waited = sys_now() - start) {
		pausing.waiting = false;
		sys_list_numbers(tasks, call_on, NULL);
		if (pausing.waiting)
			sys_wait(&pausing.held, 1, MS(2));
	}
	if (tasks >= 0)
		sys(close, tasks);
	*count = pausing.count;
	return pausing.threads;
}

void pause_end(void)
{
	pausing.held = 0;
	sys_wake(&pausing.held);
}
