/*
 * Samples without perf events. About once a period it reads the threads' CPU times from /proc, and
 * stops each thread that is owed a sample and is at work, one after the other.
 * docs/no-perf-events.md says what that can disturb.
 */
#include <asm/errno.h>
#include <signal.h>

#include "recorder/ptrace_access.h"
#include "recorder/ptrace_guard.h"
#include "recorder/ptrace_lineage.h"
#include "recorder/source.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/system.h"
#include "shared/records.h"

/* How long the other threads' samples wait for one that is slow to stop. */
#define PATIENCE_US MS(10)
#define LAST_PATIENCE_US SECONDS(1)
/* If a round is this late, no sample can stand for the time since the last. */
#define GAP_US MS(500)
#define MOMENT_US 300 /* It lets a thread on our processor run. */
#define MAX_BACKOFF 7

struct tracer {
	struct recording *recording;
	struct lineage lineage;
	struct guard guard;
	struct capture capture;
	uint64_t last_round_us, next_round_us, cost_us;
	uint64_t sampled, unsampled; /* Weights, in all files. */
	uint32_t random, cores;
	bool is_unclear; /* Some thread needs a second look. */
	bool has_complained;
};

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

/* Returns whether any thread is still held. */
static bool serve_all(struct tracer *tracer)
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

/* Serves the threads that stop, until `end_us`, or until `awaited` holds none if it is given. */
static void wait_until(struct tracer *tracer, uint64_t end_us, const struct hold *awaited)
{
	for (uint64_t now; (!awaited || awaited->tid) && (now = sys_now()) < end_us;) {
		sys_wait_for_signal_for(SYS_SIGNAL_BIT(SIGCHLD), (uint32_t)(end_us - now));
		serve_all(tracer);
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
		wait_until(tracer, sys_now() + PATIENCE_US, &member->hold);
	else
		serve_all(tracer);
	complain(tracer, member, thread, result);
}

static void sample_all(struct tracer *tracer, bool only_unclear)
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

/* The figure of each file starts at 0, and falls when a sample takes over time that it had. */
static void count_unsampled(struct tracer *tracer)
{
	const uint64_t periods = tracer->lineage.cpu_us / tracer->lineage.meter.period_us;
	const uint64_t unsampled = periods > tracer->sampled ? periods - tracer->sampled : 0;
	uint64_t *in_file = &tracer->recording->totals.unsampled;
	const uint64_t earlier = tracer->unsampled - *in_file;

	*in_file = unsampled > earlier ? unsampled - earlier : 0;
	tracer->unsampled = earlier + *in_file;
}

static void update_times(struct tracer *tracer)
{
	tracer->last_round_us = sys_now();
	lineage_update(&tracer->lineage, tracer->last_round_us > tracer->next_round_us + GAP_US);
}

/*
 * The rounds come at uneven times, so that they cannot keep step with the program. However many
 * threads there are, rounds take at most half a processor, or a quarter of the only one. A single
 * costly round, in which files were first read, does not put off the next.
 */
static void plan_round(struct tracer *tracer, uint64_t cost_us)
{
	const uint32_t period_us = tracer->lineage.meter.period_us;
	const uint64_t least_us = (tracer->cores > 1 ? 2 : 4) *
				  (cost_us < tracer->cost_us ? cost_us : tracer->cost_us);

	tracer->cost_us = cost_us;
	tracer->random = tracer->random * 1664525 + 1013904223;

	const uint64_t pause_us = period_us * 3 / 4 + ((uint64_t)tracer->random * period_us >> 33);
	const uint64_t next_us =
		tracer->last_round_us + (pause_us > least_us ? pause_us : least_us);
	const uint64_t soonest_us = sys_now() + MOMENT_US / 2;

	tracer->next_round_us = next_us > soonest_us ? next_us : soonest_us;
}

static void run_round(struct tracer *tracer)
{
	const int own_clock = sys_process_clock(CPU_CLOCK_EXACT);
	const uint64_t before_us = sys_clock(own_clock);

	update_times(tracer);
	sample_all(tracer, false);
	if (tracer->is_unclear) {
		wait_until(tracer, sys_now() + MOMENT_US, NULL);
		sample_all(tracer, true);
	}
	count_unsampled(tracer);
	plan_round(tracer, sys_clock(own_clock) - before_us);
}

static void forget(uint32_t pid, void *arg)
{
	struct processes *table = arg;
	struct process *process = processes_find(table, pid);

	if (process)
		processes_remove(table, process);
}

static bool tracer_step(void *state, uint32_t microseconds)
{
	struct tracer *tracer = state;
	const uint64_t end_us = sys_now() + microseconds;

	do {
		wait_until(tracer, tracer->next_round_us < end_us ? tracer->next_round_us : end_us,
			   NULL);
		if (sys_now() >= tracer->next_round_us)
			run_round(tracer);
		if (!lineage_prune(&tracer->lineage, forget, &tracer->recording->processes))
			return false;
	} while (sys_now() < end_us);
	/* The file is written next, and a thread that stopped meanwhile would wait for the disk. */
	for (struct member *member = tracer->lineage.members; member; member = member->next)
		wait_until(tracer, end_us + microseconds, &member->hold);
	return true;
}

static bool tracer_follow(void *state, uint32_t microseconds)
{
	struct tracer *tracer = state;

	sys_poll_for(NULL, 0, microseconds);
	update_times(tracer);
	return lineage_prune(&tracer->lineage, forget, &tracer->recording->processes);
}

static enum source_verdict tracer_open(struct recording *recording, struct source_offer *offer)
{
	const struct recorder_settings *settings = recording->settings;

	if (!access_has_ptrace(offer))
		return SOURCE_UNAVAILABLE;
	for (size_t i = 0; i < settings->pid_count; i++)
		if (!access_check(settings->pids[i]))
			return SOURCE_REFUSED;

	struct tracer *tracer = offer->state = allocate(sizeof(*tracer));

	offer->event = event_of_clock(settings->user_only ? SAMPLING_USER : SAMPLING_CPU,
				      settings->period_us);
	tracer->recording = recording;
	tracer->random = (uint32_t)sys_now();
	tracer->cores = proc_visit_cores(NULL, NULL);
	lineage_init(&tracer->lineage, settings);
	capture_init(&tracer->capture, recording);
	return SOURCE_READY;
}

static void tracer_start(void *state)
{
	struct tracer *tracer = state;

	say("sampling by ptrace instead, which stops each running thread for a moment. A large "
	    "read or write may then return "
	    "early, a wait such as epoll_wait may rarely fail with EINTR, and a debugger may have "
	    "to "
	    "attach twice.");
	/* If it were ignored, the kernel would not tell us of stops. */
	sys_reset_signal(SIGCHLD);
	guard_init(&tracer->guard);
	update_times(tracer);
	tracer->next_round_us = tracer->last_round_us;
	tracer->lineage.has_started = true;
}

/* A thread in an uninterruptible wait cannot be released before it stops, but by our exit. With a
 * child to wait for, that exit may be far off. */
static void tracer_close(void *state)
{
	struct tracer *tracer = state;
	const uint64_t end_us = sys_now() + LAST_PATIENCE_US;

	if (tracer->lineage.has_started) {
		while (serve_all(tracer) &&
		       (tracer->recording->settings->child || sys_now() < end_us))
			wait_until(tracer, sys_now() + PATIENCE_US, NULL);
		update_times(tracer);
		count_unsampled(tracer);
		guard_deinit(&tracer->guard);
	}
	capture_deinit(&tracer->capture);
	lineage_deinit(&tracer->lineage);
	release(tracer);
}

const struct source ptrace_source = { .method = OUTSIDE_PTRACE,
				      .open = tracer_open,
				      .follow = tracer_follow,
				      .start = tracer_start,
				      .step = tracer_step,
				      .close = tracer_close };
