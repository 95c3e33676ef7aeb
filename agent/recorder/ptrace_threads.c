#include "recorder/ptrace_threads.h"

#include "recorder/ptrace_status.h"
#include "runtime/allocate.h"

/* A thread's time is read in each round for this long after it last rose. */
#define ACTIVE_US MS(200)
/* A thread that is owed a sample is looked for this long. */
#define AWAITED_US SECONDS(5)

struct update {
	struct thread_meters *meters;
	const struct meter *meter;
	uint32_t pid;
	uint64_t now_us;
};

static bool read_time(const struct update *update, uint32_t tid, uint64_t *cpu_us)
{
	struct task_schedule schedule = { 0 };
	struct task_stat stat;

	if (update->meter->has_schedstat && !update->meter->user_only) {
		const bool exists = task_schedule_read(update->pid, tid, &schedule);

		*cpu_us = schedule.running_us;
		return exists;
	}
	if (!proc_read_stat(update->pid, tid, &stat))
		return false;
	*cpu_us = (stat.user_ticks + (update->meter->user_only ? 0 : stat.system_ticks)) *
		  PROC_TICK_US;
	return true;
}

static void update_thread(const struct update *update, struct metered_thread *thread)
{
	uint64_t cpu_us;

	if (!read_time(update, thread->tid, &cpu_us) || cpu_us == thread->cpu_us)
		return;

	/* When another thread runs exec, it takes over the first one's id. */
	const int64_t used_us = cpu_us > thread->cpu_us ? (int64_t)(cpu_us - thread->cpu_us) : 0;

	thread->owed_us += used_us;
	thread->cpu_us = cpu_us;
	thread->advanced_us = update->now_us;
	update->meters->unexplained_us -= used_us;
}

struct metered_thread *meters_find(struct thread_meters *meters, uint32_t tid)
{
	for (size_t i = 0; i < meters->count; i++)
		if (meters->at[i].tid == tid)
			return &meters->at[i];
	return NULL;
}

static void list_thread(int tid, void *arg)
{
	const struct update *update = arg;
	struct thread_meters *meters = update->meters;
	struct metered_thread *thread = meters_find(meters, (uint32_t)tid);

	if (!thread) {
		meters->at = reallocate(meters->at, meters->count + 1, sizeof(*meters->at));
		thread = &meters->at[meters->count++];
		*thread = (struct metered_thread){ .tid = (uint32_t)tid };
	}
	thread->is_listed = true;
	update_thread(update, thread);
}

static void update_all(struct update *update)
{
	struct thread_meters *meters = update->meters;
	size_t kept = 0;

	for (size_t i = 0; i < meters->count; i++)
		meters->at[i].is_listed = false;
	proc_visit_numbers(proc_open("/proc/%u/task", update->pid), list_thread, update);
	for (size_t i = 0; i < meters->count; i++)
		if (meters->at[i].is_listed)
			meters->at[kept++] = meters->at[i];
	meters->count = kept;
	meters->unexplained_us = 0;
}

/* Most threads of a large program sleep. They are read only if the others leave time unexplained.
 */
void meters_update(struct thread_meters *meters, const struct meter *meter, uint32_t pid,
		   uint64_t used_us, bool is_gap)
{
	struct update update = { meters, meter, pid, sys_now() };

	meters->unexplained_us += (int64_t)used_us;
	for (size_t i = 0; used_us && !is_gap && i < meters->count; i++)
		if (update.now_us - meters->at[i].advanced_us < ACTIVE_US)
			update_thread(&update, &meters->at[i]);
	if (is_gap || meters->unexplained_us >= meter->period_us / 2)
		update_all(&update);
	for (size_t i = 0; is_gap && i < meters->count; i++)
		meters->at[i].owed_us = 0;
}

bool meter_is_due(const struct meter *meter, const struct metered_thread *thread, uint64_t now_us)
{
	return 2 * thread->owed_us >= meter->period_us && now_us >= thread->spared_until_us &&
	       now_us - thread->advanced_us < AWAITED_US;
}

/* The thread may have been long in the kernel before it stopped, and that is this sample's time. */
uint64_t meter_settle(const struct meter *meter, struct thread_meters *meters, uint32_t pid,
		      struct metered_thread *thread)
{
	update_thread(&(struct update){ meters, meter, pid, sys_now() }, thread);

	const uint64_t weight =
		(uint64_t)(thread->owed_us + meter->period_us / 2) / meter->period_us;

	thread->owed_us -= (int64_t)(weight * meter->period_us);
	return weight;
}

/*
 * A runnable thread may have just been woken, and then still stands in the call that it slept in.
 * A sample would charge that call with its CPU time. So it must be on a processor now, or have
 * been on ours until we took it. The counts of its turns and of their ends tell which.
 */
enum activity meter_activity(const struct meter *meter, uint32_t pid, struct metered_thread *thread,
			     const struct task_stat *stat)
{
	const typeof(thread->seen) before = thread->seen;
	struct task_schedule schedule = { 0 };
	struct task_status status;
	unsigned core = 0;

	if (!task_status_read(thread->tid, &status) || status.state != 'R')
		return ACTIVITY_IDLE;
	if (status.tracer)
		return ACTIVITY_TRACED;
	if (meter->has_schedstat && !task_schedule_read(pid, thread->tid, &schedule))
		return ACTIVITY_IDLE;
	thread->seen = (typeof(before)){ schedule.running_us, schedule.waiting_us, status.sleeps,
					 status.preemptions };

	const int32_t open_turns = (int32_t)(schedule.turns - status.sleeps - status.preemptions);

	thread->has_wrong_turns |= !meter->has_schedstat || open_turns < 0;
	sys(getcpu, &core);
	if (stat->core != core)
		return open_turns || thread->has_wrong_turns ? ACTIVITY_AT_WORK : ACTIVITY_IDLE;
	if (status.preemptions == before.preemptions)
		return ACTIVITY_IDLE;
	if (status.sleeps == before.sleeps || thread->is_unclear)
		return ACTIVITY_AT_WORK;
	/* It has both slept and been preempted. If it seldom waits, we were the cause. */
	return 4 * (schedule.waiting_us - before.waiting_us) <=
			       schedule.running_us - before.running_us
		       ? ACTIVITY_AT_WORK
		       : ACTIVITY_UNCLEAR;
}
