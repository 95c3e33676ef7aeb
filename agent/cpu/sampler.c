#include "cpu/sampler.h"

#include <errno.h>

#include "core/emulation.h"
#include "core/log.h"
#include "core/rings.h"
#include "core/service.h"
#include "cpu/alarm.h"
#include "cpu/timers.h"

/* The longest tick of any kernel, within which timers expire together. */
#define TICK MS(10)
/* After a sample, the program runs undisturbed for this many times as long as the sample took. The
 * rest is capped, since a sample also seems slow if the thread is preempted in it. */
#define REST_RATIO 3
#define LONGEST_REST MS(30)
#define QUICK_STACK_BYTES 8192

static struct {
	atomic_bool enabled, wakes_service;
	struct ProfilerOptions options;
	uint32_t period;
	size_t quick_bytes; /* A sample of a larger stack may take a good part of a period. */
	bool wall_clock;
	atomic_uint gathered, overflowed, filtered;
} sampler;

static bool passes_filter(void)
{
	if (!sampler.options.filter_in_thread)
		return true;

	int saved = errno;
	bool passes = sampler.options.filter_in_thread(sampler.options.filter_in_thread_arg);

	errno = saved;
	return passes;
}

static void fill(struct capture *capture, struct sampled_thread *thread, uint32_t weight,
		 const void *context)
{
	/* The time that passed with the signal blocked was not spent where it is unblocked. */
	bool held = weight > 1 && (uint64_t)weight * sampler.period > TICK + thread->interval &&
		    machine_just_unblocked(context);
	struct snapshot *snapshot = &capture->snapshot;

	capture_take(capture, context, &thread->stacks);
	capture->unblocked_periods = 0;
	if (held && weight > thread->blocked_periods) {
		const bool in_agent =
			sys_is_own_restore(snapshot->pc, machine_fifth_argument(context));

		capture->unblocked_periods = weight - thread->blocked_periods - 1;
		capture->unblocked_reason = in_agent ? LOSS_IN_AGENT : LOSS_SIGNAL_BLOCKED;
	}
	thread->blocked_periods = 0;
	capture->thread_slot = thread->slot;
	snapshot->weight = held ? 1 : weight;
	snapshot->tid = (uint32_t)thread->tid;
	atomic_fetch_add_explicit(&sampler.gathered, snapshot->weight, memory_order_relaxed);
	if (thread->position && thread->position != (snapshot->pc ^ snapshot->sp))
		atomic_store_explicit(&thread->has_moved, true, memory_order_relaxed);
	thread->position = snapshot->pc ^ snapshot->sp;
}

/* Whether the next samples will lack callers until the service thread has seen this one. */
static bool needs_service(const struct capture *capture)
{
	return capture->unfiltered || capture->has_new_code ||
	       (capture->is_exposed && !regions_end(capture->snapshot.sp - 1));
}

/* Whether the sample cannot have taken a good part of a period, even on a slow board. It then needs
 * no second reading of the clock, which is a system call on many boards. */
static bool was_quick(const struct capture *capture)
{
	return capture->stack_top - capture->snapshot.sp < sampler.quick_bytes &&
	       !capture->is_exposed;
}

/* Returns how many periods a signal stands for, or 0 to skip it.
 *
 * A timer can fire faster than a slow board takes samples, which would stop the program for good.
 * So the signals that follow a slow sample are skipped, and the next sample counts their
 * periods. */
static uint32_t weigh(struct sampled_thread *thread, const siginfo_t *info, uint32_t now)
{
	const bool rests = now - thread->rest_start < thread->rest;

	/* The kernel checks CPU timers once a tick, and counts the periods that it merged. */
	if (!sampler.wall_clock) {
		uint32_t weight = thread->passed + 1 + (uint32_t)info->si_overrun;

		thread->passed = rests ? weight : 0;
		return rests ? 0 : weight;
	}

	/* Periods are counted by the clock, since a kernel with no high-resolution timers counts
	 * its overruns in ticks. */
	uint32_t since = now - thread->counted_until;

	if (rests || since > INT32_MAX)
		return 0;
	thread->counted_until += since - since % sampler.period;
	return since / sampler.period;
}

void sampler_handle(int signal, siginfo_t *info, void *context)
{
	struct capture *capture;
	const bool is_timers = info->si_code == SI_TIMER;
	struct sampled_thread *thread = is_timers ? timers_thread(info->si_value.sival_int) : NULL;

	if (!thread && !alarm_takes(info, context) && !is_timers)
		signals_pass_on(signal, info, context);
	if (!thread || !atomic_load_explicit(&sampler.enabled, memory_order_acquire))
		return;

	uint64_t began = sys_now();
	uint32_t weight = weigh(thread, info, (uint32_t)began);

	if (!weight)
		return;
	atomic_fetch_add_explicit(&thread->periods, weight, memory_order_relaxed);
	log_flush();

	struct ring *ring = rings_claim(&capture);

	if (!ring) {
		sampler.overflowed += weight;
		return;
	}
	/* Checked again with a ring held, since the rings are what sampler_disable waits for. */
	if (!sampler.enabled) {
		capture = NULL;
	} else if (!passes_filter()) {
		sampler.filtered += weight;
		capture = NULL;
	} else {
		fill(capture, thread, weight, context);
		capture->snapshot.time_us = began;
	}

	const bool urgent = capture && needs_service(capture);
	const bool is_quick = capture && !urgent && was_quick(capture);

	if (rings_release(ring, capture) || urgent || sampler.wakes_service)
		service_wake();
	else
		emulation_poll();
	thread->rest = 0;
	if (is_quick)
		return;
	thread->rest_start = (uint32_t)sys_now();
	thread->rest = REST_RATIO * (thread->rest_start - (uint32_t)began);
	if (thread->rest > LONGEST_REST)
		thread->rest = LONGEST_REST;
}

void sampler_init(void)
{
	/* Binds the call behind errno now, so that no handler enters the loader for it. */
	(void)*(volatile int *)&errno;
}

__attribute__((cold)) void sampler_enable(const struct ProfilerOptions *options, uint32_t period,
					  bool wall_clock)
{
	sampler.period = period;
	sampler.wall_clock = wall_clock;
	sampler.options = *options;
	sampler.quick_bytes = period >= TICK && !options->filter_in_thread ? QUICK_STACK_BYTES : 0;
	sampler.gathered = sampler.overflowed = sampler.filtered = 0;
	sampler.enabled = true;
}

void sampler_wake_service(bool always)
{
	sampler.wakes_service = always;
}

void sampler_disable(void)
{
	sampler.enabled = false;
	rings_settle();
}

void sampler_after_fork(void)
{
	sampler.enabled = false;
	rings_after_fork();
}

uint32_t sampler_gathered(void)
{
	return sampler.gathered;
}

__attribute__((cold)) void sampler_report_losses(void (*lost)(enum loss_reason reason, int tid,
							      uint32_t periods))
{
	if (!(atomic_load_explicit(&sampler.overflowed, memory_order_relaxed) |
	      atomic_load_explicit(&sampler.filtered, memory_order_relaxed)))
		return;
	lost(service_was_starved() ? LOSS_STARVED : LOSS_BUFFER_FULL, 0,
	     atomic_exchange(&sampler.overflowed, 0));
	lost(LOSS_FILTERED, 0, atomic_exchange(&sampler.filtered, 0));
}
