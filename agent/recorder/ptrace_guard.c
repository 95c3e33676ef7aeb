#include "recorder/ptrace_guard.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#include "runtime/system.h"

#define TOP_PRIORITY 99
#define NOTIFY_THREAD 4
#define SHORTEST_SLICE_NS 100000
#define TERMINAL_STOPS (SYS_SIGNAL_BIT(SIGTSTP) | SYS_SIGNAL_BIT(SIGTTIN) | SYS_SIGNAL_BIT(SIGTTOU))

/* The second is for a recorder that was kept from running until the first was spent. */
static const uint32_t delays_us[GUARD_TIMERS] = { MS(20), MS(500) };

/* The kernel's struct sigevent. */
struct timer_event {
	uintptr_t value;
	int signal, notify, tid, rest[12];
};

static bool set_priority(int priority)
{
	return !sys(sched_setscheduler, 0, priority ? SCHED_FIFO : SCHED_OTHER, &priority);
}

/* From Linux 6.12 on, a thread that asks for short turns gets the processor as soon as it wakes. */
static void ask_for_short_turns(void)
{
#ifdef __NR_sched_setattr
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline, period;
	} attributes = { 0 };

	if (sys(sched_getattr, 0, &attributes, sizeof(attributes)))
		return;
	attributes.slice_ns = SHORTEST_SLICE_NS;
	sys(sched_setattr, 0, &attributes);
#endif
}

void guard_init(struct guard *guard)
{
	/* As the thread's own signal, it does not merge with a SIGCONT that someone else sends. */
	const struct timer_event event = { .signal = SIGCONT,
					   .notify = NOTIFY_THREAD,
					   .tid = (int)sys(getpid) };

	*guard = (struct guard){ 0 };
	for (size_t i = 0; i < GUARD_TIMERS; i++)
		if (sys(timer_create, CLOCK_MONOTONIC, &event, &guard->timers[i]))
			guard->timers[i] = -1;
	/* A policy that the user has chosen stays. */
	if (sys(sched_getscheduler, 0) != SCHED_OTHER)
		return;
	if (set_priority(1))
		guard->priority = 1;
	else
		ask_for_short_turns();
}

void guard_outrank(struct guard *guard, uint32_t priority)
{
	const int needed = priority < TOP_PRIORITY ? (int)priority + 1 : TOP_PRIORITY;

	if (guard->priority && needed > guard->priority && set_priority(needed))
		guard->priority = needed;
}

void guard_deinit(struct guard *guard)
{
	guard_lower(guard);
	for (size_t i = 0; i < GUARD_TIMERS; i++)
		sys(timer_delete, guard->timers[i]);
	if (guard->priority)
		set_priority(0);
}

static void signal_self(int signal)
{
	const long self = sys(getpid);

	sys(kill, self, signal);
}

static bool is_pending(uint64_t signals)
{
	uint64_t pending = 0;

	sys(rt_sigpending, &pending, SYS_SIGSET_SIZE);
	return pending & signals;
}

/* A stop signal discards each pending SIGCONT. So one that we leave pending shows that none came.
 */
static void leave_mark(void)
{
	if (!is_pending(SYS_SIGNAL_BIT(SIGCONT)))
		signal_self(SIGCONT);
}

/* Whether a timer has undone a stop that nobody else has ended since. */
static bool has_undone_stop(void)
{
	siginfo_t info = { 0 };
	bool has_mark = false;

	while (sys_take_signal(SIGCONT, &info) > 0)
		has_mark |= info.si_code != SI_TIMER;
	return !has_mark && !is_pending(TERMINAL_STOPS);
}

void guard_raise(struct guard *guard)
{
	if (!guard->is_on) {
		leave_mark();
		guard->mask = sys_block_signals();
		guard->since_us = sys_now();
		guard->is_on = true;
	}
	for (size_t i = 0; i < GUARD_TIMERS; i++)
		sys_set_timer(guard->timers[i], delays_us[i], 0);
}

void guard_lower(struct guard *guard)
{
	if (!guard->is_on)
		return;
	guard->is_on = false;
	for (size_t i = 0; i < GUARD_TIMERS; i++)
		sys_set_timer(guard->timers[i], 0, 0);
	if (sys_now() - guard->since_us >= delays_us[0] && has_undone_stop())
		signal_self(SIGSTOP);
	sys_restore_signals(guard->mask);
}
