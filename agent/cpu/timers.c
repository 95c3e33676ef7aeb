#include "cpu/timers.h"

#include <errno.h>
#include <time.h>

#include "core/emulation.h"
#include "core/service.h"
#include "core/tasks.h"

/* Sets our signal values apart from those of the program's own timers, and from the addresses that
 * glibc's carry. */
#define VALUE_MARK 0xfeu
#define NOTIFY_THREAD 4

/* Timers count against the user's `ulimit -i`. For each timer of an idle thread, the agent leaves
 * this many free. For a running thread's timer, it leaves one. */
#define SPARE_RATIO 8
#define ROOM_LIFETIME MS(250)
#define IDLE_AUDITS 8
/* qemu-user has 32 timers in all, and the alarm takes one more than these. */
#define EMULATED_MOST 27
#define EMULATED_MOST_IDLE 20

/* With the wall clock, these limit the total rate of signals. Each is the least mean time between
 * two signals, over all active threads and over all dormant ones. Up to FULL_RATE_THREADS threads
 * always get the rate that was asked for. */
#define ACTIVE_GAP 1000u
#define DORMANT_GAP 5000u
#define FULL_RATE_THREADS 4

struct kernel_sigevent {
	union {
		int number;
		void *pointer;
	} value;
	int signal, notify, tid;
	int unused[12];
};

static struct {
	const struct settings *settings;
	uint32_t random, count;
	int signal;
	uintptr_t room; /* With our own timers counted as free. */
	uint64_t room_expiry;
} timers;

void timers_open(const struct settings *settings)
{
	timers.settings = settings;
	timers.random = (uint32_t)sys_now();
	timers.count = 0;
	timers.room_expiry = 0;
}

static int value_of(const struct sampled_thread *thread)
{
	return (int)(VALUE_MARK << 24 | (unsigned)thread->serial << 16 | thread->slot);
}

struct sampled_thread *timers_thread(int value)
{
	struct sampled_thread *thread = threads_at((uint16_t)value);

	return thread && value_of(thread) == value ? thread : NULL;
}

void timers_delete(struct sampled_thread *thread)
{
	if (thread->timer == THREAD_NO_TIMER)
		return;
	sys(timer_delete, thread->timer);
	thread->timer = THREAD_NO_TIMER;
	thread->serial++;
	timers.count--;
	service_progress();
}

void timers_restart(int signal)
{
	EACH_THREAD (thread)
		timers_delete(thread);
	timers.signal = signal;
}

static bool may_hold(uint32_t count, bool running)
{
	struct task task;

	if (emulation_is_active())
		return count <= (running ? EMULATED_MOST : (uint32_t)EMULATED_MOST_IDLE);
	if (!timers.room_expiry) {
		if (tasks_describe(service_tid(), &task))
			timers.room = task.signal_room + timers.count < timers.count
					      ? UINTPTR_MAX
					      : task.signal_room + timers.count;
		timers.room_expiry = sys_now() + ROOM_LIFETIME;
	}
	return count * (running ? 2 : 1u + SPARE_RATIO) <= timers.room;
}

/* With a random first expiry, a thread shorter than the interval has its fair chance. */
static void start(struct sampled_thread *thread, uint32_t interval)
{
	timers.random = timers.random * 1664525 + 1013904223;

	uint32_t first = 1 + (uint32_t)((uint64_t)timers.random * interval >> 32);

	thread->interval = interval;
	thread->counted_until = (uint32_t)sys_now() + first - interval;
	sys_set_timer(thread->timer, first, interval);
	service_progress();
}

long timers_create(int clock, int tid, int value, int *timer)
{
	const struct kernel_sigevent event = {
		.value.number = value, .signal = timers.signal, .notify = NOTIFY_THREAD, .tid = tid
	};

	return sys(timer_create, clock, &event, timer);
}

static long create(struct sampled_thread *thread)
{
	int clock = timers.settings->clock == SAMPLING_WALL
			    ? CLOCK_MONOTONIC
			    : sys_thread_clock(thread->tid, settings_cpu_clock(timers.settings));

	long result = timers_create(clock, thread->tid, value_of(thread), &thread->timer);

	if (result) {
		thread->timer = THREAD_NO_TIMER;
		return result;
	}
	thread->interval = 0;
	thread->idle_audits = 0;
	timers.count++;
	return 0;
}

/* The interval grows by doubling, so that it does not change with every thread that comes or
 * goes. */
static uint32_t interval_of_at_least(uint32_t least)
{
	uint32_t interval = timers.settings->period;

	while (interval < least)
		interval *= 2;
	return interval;
}

static bool set_intervals(void)
{
	const uint32_t period = timers.settings->period;
	const uint32_t gap =
		period / FULL_RATE_THREADS < ACTIVE_GAP ? period / FULL_RATE_THREADS : ACTIVE_GAP;
	const bool crowded = timers.settings->clock == SAMPLING_WALL && timers.count * gap > period;
	uint32_t dormant = 0;

	EACH_THREAD (thread)
		dormant += thread->timer != THREAD_NO_TIMER && thread->is_dormant;
	EACH_THREAD (thread) {
		uint32_t interval =
			interval_of_at_least(!crowded             ? 0
					     : thread->is_dormant ? timers.count * DORMANT_GAP
								  : (timers.count - dormant) * gap);

		if (thread->timer != THREAD_NO_TIMER && thread->interval != interval)
			start(thread, interval);
	}
	return crowded;
}

bool timers_update(void)
{
	bool refused = false;

	if (sys_now() >= timers.room_expiry)
		timers.room_expiry = 0;
	EACH_THREAD (thread) {
		if (thread->is_agent ||
		    (thread->timer != THREAD_NO_TIMER && thread->idle_audits >= IDLE_AUDITS &&
		     !may_hold(timers.count, false)))
			timers_delete(thread);
		else if (thread->timer == THREAD_NO_TIMER && timers.signal && !refused &&
			 may_hold(timers.count + 1, thread->wants_timer))
			refused = create(thread) == -EAGAIN;
	}
	return set_intervals();
}
