/*
 * Samples without perf events. About once a period it reads the threads' CPU times from /proc, and
 * stops each thread that is owed a sample and is at work, one after the other.
 * docs/no-perf-events.md says what that can disturb.
 */
#include <signal.h>

#include "recorder/jitter.h"
#include "recorder/ptrace_access.h"
#include "recorder/ptrace_tracer.h"
#include "recorder/source.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/system.h"
#include "shared/records.h"

#define LAST_PATIENCE_US SECONDS(1)
/* If a round is this late, no sample can stand for the time since the last. */
#define GAP_US MS(500)
#define MOMENT_US 300 /* It lets a thread on our processor run. */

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

	const uint64_t pause_us = period_us * 3 / 4 + jitter_below(&tracer->random, period_us) / 2;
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
	tracer_sample_all(tracer, false);
	if (tracer->is_unclear) {
		tracer_wait_until(tracer, sys_now() + MOMENT_US, NULL);
		tracer_sample_all(tracer, true);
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

static bool source_step(void *state, uint32_t microseconds)
{
	struct tracer *tracer = state;
	const uint64_t end_us = sys_now() + microseconds;

	do {
		tracer_wait_until(tracer,
				  tracer->next_round_us < end_us ? tracer->next_round_us : end_us,
				  NULL);
		if (sys_now() >= tracer->next_round_us)
			run_round(tracer);
		if (!lineage_prune(&tracer->lineage, forget, &tracer->recording->processes))
			return false;
	} while (sys_now() < end_us);
	/* The file is written next, and a thread that stopped meanwhile would wait for the disk. */
	for (struct member *member = tracer->lineage.members; member; member = member->next)
		tracer_wait_until(tracer, end_us + microseconds, &member->hold);
	return true;
}

static bool source_follow(void *state, uint32_t microseconds)
{
	struct tracer *tracer = state;

	sys_poll_for(NULL, 0, microseconds);
	update_times(tracer);
	return lineage_prune(&tracer->lineage, forget, &tracer->recording->processes);
}

static enum source_verdict source_open(struct recording *recording, struct source_offer *offer)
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

static void source_start(void *state)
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
static void source_close(void *state)
{
	struct tracer *tracer = state;
	const uint64_t end_us = sys_now() + LAST_PATIENCE_US;

	if (tracer->lineage.has_started) {
		while (tracer_serve_all(tracer) &&
		       (tracer->recording->settings->child || sys_now() < end_us))
			tracer_wait_until(tracer, sys_now() + TRACER_PATIENCE_US, NULL);
		update_times(tracer);
		count_unsampled(tracer);
		guard_deinit(&tracer->guard);
	}
	capture_deinit(&tracer->capture);
	lineage_deinit(&tracer->lineage);
	release(tracer);
}

const struct source ptrace_source = { .method = OUTSIDE_PTRACE,
				      .open = source_open,
				      .follow = source_follow,
				      .start = source_start,
				      .step = source_step,
				      .close = source_close };
