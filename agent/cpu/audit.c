#include "cpu/audit.h"

#include "core/emulation.h"
#include "core/recorder.h"
#include "core/service.h"
#include "core/tasks.h"

/* A thread that ran for this long beyond two periods has missed its signal. */
#define SILENCE MS(30)
/* A thread that ran for more than an eighth of the time is not dormant. */
#define BUSY_RATIO 8
/* qemu-user gives the program's real-time signals to the host under higher numbers. */
#define FIRST_REALTIME 32
#define EMULATED_SHIFT 2

static struct {
	const struct settings *settings;
	enum cpu_clock clock;
	uint64_t time, process_time, kernel_time;
	/* In microseconds. A sum is negative where a thread's clock was ahead of the process's. */
	int64_t lost[LOSS_REASONS];
	int lost_by[LOSS_REASONS];
	bool agent_ended; /* The other agent's thread has ended since the last audit. */
} audit;

static uint64_t time_of(const struct sampled_thread *thread)
{
	return sys_clock(sys_thread_clock(thread->tid, audit.clock));
}

/* The kernel time that sampling leaves out, which is 0 unless only user time is sampled. A `tid` of
 * 0 means the whole process. */
static uint64_t kernel_time_of(int tid)
{
	if (audit.settings->clock != SAMPLING_USER)
		return 0;

	int clock =
		tid ? sys_thread_clock(tid, CPU_CLOCK_TICKS) : sys_process_clock(CPU_CLOCK_TICKS);
	uint64_t user = sys_clock(clock | CPU_CLOCK_USER_TICKS), all = sys_clock(clock);

	return all > user ? all - user : 0;
}

/* Moves `*last` to `now`, and returns how far. The clock of a thread that has ended reads 0. */
static int64_t advance(uint64_t *last, uint64_t now)
{
	int64_t step = now > *last ? (int64_t)(now - *last) : 0;

	*last += (uint64_t)step;
	return step;
}

static void lose(enum loss_reason reason, int tid, int64_t microseconds)
{
	audit.lost[reason] += microseconds;
	audit.lost_by[reason] = tid;
}

/* Accounts for time that a live thread has used. Whatever remains of the process's time was used by
 * threads that have ended. */
static void trace(int64_t microseconds)
{
	audit.lost[LOSS_ENDED_THREAD] -= microseconds;
}

void audit_open(const struct settings *settings)
{
	__builtin_memset(&audit, 0, sizeof(audit));
	audit.settings = settings;
	audit.clock = settings_cpu_clock(settings);
}

void audit_start(void)
{
	audit.time = sys_now();
	audit.process_time = sys_clock(sys_process_clock(audit.clock));
	audit.kernel_time = kernel_time_of(0);
}

void audit_found(struct sampled_thread *thread, bool in_first_scan)
{
	thread->is_dormant = !in_first_scan;
	if (thread->is_agent && !in_first_scan)
		return;
	thread->audited_time = time_of(thread);
	thread->audited_kernel_time = kernel_time_of(thread->tid);
	if (in_first_scan)
		return;
	trace((int64_t)thread->audited_time);
	lose(service_was_starved() ? LOSS_STARVED : LOSS_NEW_THREAD, 0,
	     (int64_t)thread->audited_time);
}

void audit_ended(struct sampled_thread *thread)
{
	trace((int64_t)thread->periods * audit.settings->period);
	audit.agent_ended |= thread->is_agent;
}

static void explain_silence(struct sampled_thread *thread, int signal, bool was_taken)
{
	struct task task;

	tasks_describe(thread->tid, &task);

	/* In a thread that is exiting or calling the agent, /proc shows the agent's own mask. */
	bool is_saved_mask = service_caller_mask(thread->tid, &task.blocked);

	/* Only a mask from /proc has the host's signal numbers. */
	if (!is_saved_mask && emulation_is_active() && signal >= FIRST_REALTIME)
		signal += EMULATED_SHIFT;
	/* The other profiler's thread may have been found before it had its name. */
	thread->is_agent = task.is_agent;
	/* libc blocks all signals for a moment, as in pthread_create, and a thread can be preempted
	 * there. So the mask is the reason only if a signal waits behind it. */
	const bool is_blocked = signal > 0 && task.blocked & SYS_SIGNAL_BIT(signal) &&
				(is_saved_mask || task.pending & SYS_SIGNAL_BIT(signal));

	if (task.is_agent) {
		recorder_add_agent_time(thread->silent_time);
	} else if (is_blocked) {
		/* Rounded up, so that no period is counted twice. */
		thread->blocked_periods += thread->silent_time / audit.settings->period + 1;
		lose(LOSS_SIGNAL_BLOCKED, thread->tid, thread->silent_time);
	} else if (was_taken) {
		lose(LOSS_SIGNAL_TAKEN, 0, thread->silent_time);
	}
	thread->silent_time = 0;
}

static void audit_agent(struct sampled_thread *thread, uint32_t ran)
{
	int64_t in_kernel = advance(&thread->audited_kernel_time, kernel_time_of(thread->tid));

	lose(LOSS_KERNEL, 0, -in_kernel);
	if (thread->tid != service_tid())
		recorder_add_agent_time(ran + (uint32_t)in_kernel);
}

static void judge_activity(struct sampled_thread *thread, uint32_t ran, uint32_t elapsed,
			   bool was_sampled)
{
	if (atomic_exchange(&thread->has_moved, false) || ran > elapsed / BUSY_RATIO)
		thread->is_dormant = false;
	else if (was_sampled)
		thread->is_dormant = true;
	thread->wants_timer = ran;
	thread->idle_audits = ran ? 0 : thread->idle_audits + 1;
}

static void audit_thread(struct sampled_thread *thread, uint32_t elapsed, int signal,
			 bool was_taken)
{
	const bool by_wall = audit.settings->clock == SAMPLING_WALL;
	uint32_t ran = (uint32_t)advance(&thread->audited_time, time_of(thread));

	trace(ran);
	if (thread->is_agent) {
		audit_agent(thread, ran);
		return;
	}

	uint64_t sampled = (uint64_t)atomic_exchange(&thread->periods, 0) * audit.settings->period;

	judge_activity(thread, ran, elapsed, sampled);
	if (sampled) {
		thread->silent_time = 0;
		/* It may have blocked the signal after its last sample. */
		ran = ran > sampled ? ran - (uint32_t)sampled : 0;
	}
	if (!sampled && thread->timer == THREAD_NO_TIMER) {
		lose(signal ? LOSS_NO_TIMER : LOSS_SIGNAL_TAKEN, thread->tid,
		     by_wall ? elapsed : ran);
	} else if ((thread->silent_time += ran) > 2 * thread->interval + SILENCE) {
		explain_silence(thread, signal, was_taken);
	}
}

static void record_losses(void)
{
	const uint32_t period = audit.settings->period;

	/* Nothing tells that thread's last time from that of the program's threads. */
	if (audit.agent_ended)
		audit.lost[LOSS_ENDED_THREAD] = 0;
	audit.agent_ended = false;
	if (service_was_starved() && audit.lost[LOSS_ENDED_THREAD] > 0) {
		lose(LOSS_STARVED, 0, audit.lost[LOSS_ENDED_THREAD]);
		audit.lost[LOSS_ENDED_THREAD] = 0;
	}
	/* These are amounts of CPU time, which a profile of the wall clock does not count. */
	if (audit.settings->clock == SAMPLING_WALL)
		audit.lost[LOSS_NEW_THREAD] = audit.lost[LOSS_ENDED_THREAD] = 0;
	for (enum loss_reason reason = 0; reason < LOSS_REASONS; reason++) {
		int64_t *lost = &audit.lost[reason];

		if (*lost < period)
			continue;

		uint32_t periods = (*lost < UINT32_MAX ? (uint32_t)*lost : UINT32_MAX) / period;

		recorder_add_loss(reason, audit.lost_by[reason], periods);
		*lost -= (int64_t)periods * period;
	}
}

void audit_run(int signal, bool was_taken)
{
	uint32_t elapsed = (uint32_t)advance(&audit.time, sys_now());

	/* First, so that what threads use during the audit is not taken for ended ones' time. */
	trace(-advance(&audit.process_time, sys_clock(sys_process_clock(audit.clock))));
	lose(LOSS_KERNEL, 0, advance(&audit.kernel_time, kernel_time_of(0)));
	EACH_THREAD (thread) {
		audit_thread(thread, elapsed, signal, was_taken);
		service_progress();
	}
	record_losses();
}
