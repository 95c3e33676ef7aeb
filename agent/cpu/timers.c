#include "cpu/timers.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "core/process.h"
#include "core/service.h"

#define MAX_THREADS 2048
/* Sets our signal values apart from those of the program's own timers. */
#define VALUE_BASE 0x78700000
#define NOTIFY_THREAD 4
#define NO_TIMER (-1)
/* A thread that ran for this long beyond two periods has missed its signal. */
#define SILENCE MS(30)

struct kernel_sigevent {
	union {
		int number;
		void *pointer;
	} value;
	int signal, notify, tid;
	int unused[12];
};

static struct {
	struct timed_thread *threads; /* Never freed, as a late signal may still look. */
	size_t used, hint;
	uint32_t period, scan, random;
	unsigned added;
	bool wall_clock;
	int tasks, signal;
} timers;

long timers_resume(void)
{
	timers.tasks = sys_open(SYS_CWD, "/proc/self/task", O_RDONLY);
	return timers.tasks < 0 ? timers.tasks : 0;
}

void timers_suspend(void)
{
	sys(close, timers.tasks);
}

long timers_open(uint32_t period, bool wall_clock)
{
	if (!timers.threads)
		timers.threads = sys_allocate(MAX_THREADS * sizeof(*timers.threads));
	if (!timers.threads)
		return -ENOMEM;
	/* After a fork, the slots describe the parent's threads. */
	__builtin_memset(timers.threads, 0, timers.used * sizeof(*timers.threads));
	timers.used = 0;
	timers.period = period;
	timers.wall_clock = wall_clock;
	timers.random = (uint32_t)sys_now();
	return timers_resume();
}

static void drop(struct timed_thread *thread)
{
	if (thread->tid && thread->timer != NO_TIMER)
		sys(timer_delete, thread->timer);
	thread->tid = 0;
}

static void drop_all(void)
{
	for (size_t i = 0; i < timers.used; i++)
		drop(&timers.threads[i]);
}

void timers_close(void)
{
	drop_all();
	timers_suspend();
}

void timers_postpone(const struct timed_thread *thread, uint32_t pause)
{
	struct sys_time times[] = { sys_time_of(timers.period), sys_time_of(pause) };

	sys(timer_settime, thread->timer, 0, times, NULL);
}

static void arm(struct timed_thread *thread)
{
	struct kernel_sigevent event = { .value.number =
						 VALUE_BASE + (int)(thread - timers.threads),
					 .signal = timers.signal,
					 .notify = NOTIFY_THREAD,
					 .tid = thread->tid };
	int clock = timers.wall_clock ? CLOCK_MONOTONIC : sys_thread_clock(thread->tid);

	if (sys(timer_create, clock, &event, &thread->timer)) {
		thread->timer = NO_TIMER;
		return;
	}
	/* With a random first expiry, a thread shorter than a period has its fair chance. */
	timers.random = timers.random * 1664525 + 1013904223;
	timers_postpone(thread, 1 + (uint32_t)((uint64_t)timers.random * timers.period >> 32));
}

static struct timed_thread *find(int tid)
{
	/* /proc lists threads in the same order each time. */
	for (size_t i = 0; i < timers.used; i++) {
		if (++timers.hint >= timers.used)
			timers.hint = 0;
		if (timers.threads[timers.hint].tid == tid)
			return &timers.threads[timers.hint];
	}
	return NULL;
}

static void see_thread(int tid, void *own_tid)
{
	if (tid == *(int *)own_tid)
		return;

	struct timed_thread *thread = find(tid);

	if (!thread) {
		thread = find(0);
		if (!thread && timers.used == MAX_THREADS)
			return;
		thread = thread ? thread : &timers.threads[timers.used++];
		*thread = (struct timed_thread){ .tid = tid,
						 .audited_time = sys_clock(sys_thread_clock(tid)) };
		arm(thread);
		timers.added++;
	}
	thread->scan = timers.scan;
}

unsigned timers_scan(int signal)
{
	int own_tid = service_tid();

	if (signal != timers.signal)
		drop_all();
	timers.signal = signal;
	timers.added = 0;
	timers.scan++;
	if (!signal || !sys_list_numbers(timers.tasks, see_thread, &own_tid))
		return 0;
	for (size_t i = 0; i < timers.used; i++)
		if (timers.threads[i].scan != timers.scan)
			drop(&timers.threads[i]);
	return timers.added;
}

void timers_audit(void (*lost)(enum loss_reason reason, int tid, uint32_t periods))
{
	for (struct timed_thread *at = timers.threads; at < timers.threads + timers.used; at++) {
		uint64_t now = at->tid ? sys_clock(sys_thread_clock(at->tid)) : 0;

		if (now <= at->audited_time)
			continue;

		uint32_t ran = (uint32_t)(now - at->audited_time);

		if (atomic_exchange(&at->signalled, false)) {
			at->audited_time = now;
			at->silent = false;
		} else if (ran > 2 * timers.period + SILENCE) {
			at->audited_time = now - ran % timers.period;
			if (service_is_thread(at->tid)) {
				service_add_cpu_time(ran - ran % timers.period);
			} else if (at->timer == NO_TIMER) {
				lost(LOSS_NO_TIMER, at->tid, ran / timers.period);
				arm(at);
			} else if (process_thread_blocks(at->tid, timers.signal)) {
				lost(LOSS_SIGNAL_BLOCKED, at->tid, ran / timers.period);
				at->silent = true;
			}
		}
	}
}

struct timed_thread *timers_thread(int value, int tid)
{
	unsigned slot = (unsigned)value - VALUE_BASE;

	return slot < MAX_THREADS && timers.threads[slot].tid == tid ? &timers.threads[slot] : NULL;
}
