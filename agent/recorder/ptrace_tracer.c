#include "recorder/ptrace_tracer.h"

#include <asm/errno.h>
#include <signal.h>

#include "recorder/ptrace_access.h"
#include "runtime/system.h"

#define MAX_BACKOFF 7

/* One message is enough, where every child of a server may have the same trouble. */
static void complain(struct tracer *tracer, const struct member *member,
		     struct metered_thread *thread, long result)
{
	const bool was_refused = thread->was_refused;
	struct task_stat stat;

	/* A thread that is ending, or in an exec, gives all sorts of errors for a moment. */
	thread->was_refused = result && result != -ESRCH;
	if (!was_refused || !thread->was_refused ||
	    !proc_read_stat(member->pid, thread->tid, &stat) || stat.is_exiting)
		return;
	tracer->recording->totals.notes |= OUTSIDE_NOT_FOLLOWED;
	if (!tracer->has_complained)
		access_explain(member->pid, thread->tid, result);
	tracer->has_complained = true;
	/* If it can be sampled again later, that sample must not stand for this time. */
	thread->owed_us = 0;
}

/* The stop has found a thread that was about to sleep, or has made a long call begin again. */
static void back_off(const struct meter *meter, struct metered_thread *thread)
{
	thread->spared_until_us =
		sys_now() + (uint64_t)meter->period_us * ((1u << thread->broken_calls) - 1);
	thread->broken_calls += thread->broken_calls < MAX_BACKOFF;
}

/* The table of processes would otherwise keep each thread that ever had a sample. */
static void forget_threads(struct process *process, struct member *member)
{
	if (process->thread_count <= 2 * member->threads.count)
		return;
	for (size_t i = process->thread_count; i--;)
		if (!meters_find(&member->threads, process->threads[i].tid))
			process_remove_thread(process, process->threads[i].tid);
}

static void record(struct tracer *tracer, struct member *member, enum thread_place place)
{
	const struct meter *meter = &tracer->lineage.meter;
	struct metered_thread *thread = meters_find(&member->threads, member->target.thread.tid);

	if (!thread || place == PLACE_UNKNOWN)
		return;
	if (place == PLACE_BROKEN_CALL) {
		back_off(meter, thread);
		return;
	}
	thread->broken_calls = 0;
	if ((meter->user_only && place != PLACE_USER_CODE) ||
	    !capture_match_code(&tracer->capture, &member->target, member->pid))
		return;

	const uint64_t weight = meter_settle(meter, &member->threads, member->pid, thread);

	tracer->sampled += weight;
	if (weight)
		capture_record(&tracer->capture, &member->target, weight);
	forget_threads(tracer->capture.sample.process, member);
}

/* Releases the member's thread if it has stopped, and records its sample. */
static void serve(struct tracer *tracer, struct member *member)
{
	const bool was_held = member->hold.tid;
	const enum hold_state state = hold_poll(&member->hold);
	enum thread_place place = PLACE_UNKNOWN;

	if (state == HOLD_STOPPED)
		place = capture_take(&tracer->capture, &member->target, member->pid);
	if (place == PLACE_BROKEN_CALL)
		ptrace_machine_restart(&member->target.thread);
	if (state == HOLD_STOPPED || state == HOLD_STOPPED_OTHERWISE)
		hold_release(&member->hold);
	if (!was_held || member->hold.tid)
		return;
	capture_finish(&member->target);
	if (member->hold.has_run_exec)
		access_check_exec(member->pid);
	record(tracer, member, place);
}

bool tracer_serve_all(struct tracer *tracer)
{
	bool is_holding = false;

	for (struct member *member = tracer->lineage.members; member; member = member->next) {
		serve(tracer, member);
		is_holding |= member->hold.tid != 0;
	}
	if (is_holding)
		guard_raise(&tracer->guard);
	else
		guard_lower(&tracer->guard);
	return is_holding;
}

void tracer_wait_until(struct tracer *tracer, uint64_t end_us, const struct hold *awaited)
{
	for (uint64_t now; (!awaited || awaited->tid) && (now = sys_now()) < end_us;) {
		sys_wait_for_signal_for(SYS_SIGNAL_BIT(SIGCHLD), (uint32_t)(end_us - now));
		tracer_serve_all(tracer);
	}
}

/* The last look at the thread comes as late as it can, since the thread may block at any time. */
static long try_to_hold(struct tracer *tracer, struct member *member, struct metered_thread *thread,
			const struct task_stat *stat)
{
	const enum activity activity =
		meter_activity(&tracer->lineage.meter, member->pid, thread, stat);

	tracer->is_unclear |= thread->is_unclear = activity == ACTIVITY_UNCLEAR;
	if (activity == ACTIVITY_AT_WORK)
		return hold_begin(&member->hold, thread->tid);
	return activity == ACTIVITY_TRACED ? -EPERM : 0;
}

static void sample(struct tracer *tracer, struct member *member, struct metered_thread *thread)
{
	struct task_stat stat;

	if (!proc_read_stat(member->pid, thread->tid, &stat))
		return;
	guard_outrank(&tracer->guard, stat.real_time_priority);
	if (stat.state != 'R')
		return;

	long result = capture_prepare(&member->target, thread->tid, stat.name);

	if (!result) {
		guard_raise(&tracer->guard);
		result = try_to_hold(tracer, member, thread, &stat);
		if (!member->hold.tid)
			capture_finish(&member->target);
	}
	if (member->hold.tid)
		tracer_wait_until(tracer, sys_now() + TRACER_PATIENCE_US, &member->hold);
	else
		tracer_serve_all(tracer);
	complain(tracer, member, thread, result);
}

void tracer_sample_all(struct tracer *tracer, bool only_unclear)
{
	tracer->is_unclear = false;
	for (struct member *member = tracer->lineage.members; member; member = member->next) {
		for (size_t i = 0; i < member->threads.count && !member->hold.tid; i++) {
			struct metered_thread *thread = &member->threads.at[i];

			thread->is_unclear &= only_unclear;
			if (thread->is_unclear == only_unclear && !member->has_ended &&
			    meter_is_due(&tracer->lineage.meter, thread, sys_now()))
				sample(tracer, member, thread);
		}
	}
}
