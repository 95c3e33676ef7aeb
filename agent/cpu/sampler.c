#include "cpu/sampler.h"

#include <errno.h>
#include <sys/prctl.h>

#include "core/lanes.h"
#include "core/log.h"
#include "core/service.h"
#include "cpu/timers.h"

/* The longest tick of any kernel, within which timers expire together. */
#define TICK MS(10)
/* By the wall clock, the program runs for at least this many times as long as a sample took. */
#define REST_RATIO 3

static struct {
	atomic_bool enabled;
	struct ProfilerOptions options;
	uint32_t tick_weight;
	uint32_t wall_period; /* 0 for CPU time, which signals at most once a tick. */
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

static void fill(struct capture *capture, struct timed_thread *thread, uint32_t weight,
		 const void *context)
{
	/* The time that passed with the signal blocked was not spent where it is unblocked. */
	bool held = weight > sampler.tick_weight && machine_just_unblocked(context);

	capture_take(capture, context, &thread->stack);
	capture->unblocked_periods = held && !thread->silent ? weight - 1 : 0;
	capture->snapshot.weight = held ? 1 : weight;
	capture->snapshot.tid = (uint32_t)thread->tid;
	capture->snapshot.time_us = sys_now();
	if (sys(prctl, PR_GET_NAME, capture->thread_name))
		*capture->thread_name = '\0';
	sampler.gathered += capture->snapshot.weight;
}

/* A wall-clock timer can fire faster than a slow board takes samples, which would stop the program
 * for good. So after a slow one the timer is put off, and the next stands for all the time since.
 */
static void rest_if_slow(struct timed_thread *thread, uint32_t began, uint32_t unweighed)
{
	uint32_t pause = REST_RATIO * ((uint32_t)sys_now() - began);

	thread->resting_since = pause > sampler.wall_period ? (began - unweighed) | 1 : 0;
	if (thread->resting_since)
		timers_postpone(thread, pause < TICK ? pause : (uint32_t)TICK);
}

void sampler_handle(int signal, siginfo_t *info, void *context)
{
	struct capture *capture;

	(void)signal;
	if (info->si_code != SI_TIMER || !sampler.enabled)
		return;

	struct timed_thread *thread = timers_thread(info->si_value.sival_int, (int)sys(gettid));
	/* The kernel checks CPU timers once a tick, and counts the periods that it merged. */
	uint32_t weight = 1 + (uint32_t)info->si_overrun;
	uint32_t began = sampler.wall_period ? (uint32_t)sys_now() : 0, unweighed = 0;

	if (!thread)
		return;
	if (sampler.wall_period && thread->resting_since) {
		weight = (began - thread->resting_since) / sampler.wall_period;
		unweighed = (began - thread->resting_since) % sampler.wall_period;
	}
	if (!weight)
		return;
	atomic_store_explicit(&thread->signalled, true, memory_order_relaxed);
	log_flush();

	struct lane *lane = lanes_claim(&capture);

	if (!lane) {
		sampler.overflowed += weight;
		return;
	}
	/* Checked again with a lane held, since the lanes are what sampler_disable waits for. */
	if (!sampler.enabled) {
		capture = NULL;
	} else if (!passes_filter()) {
		sampler.filtered += weight;
		capture = NULL;
	} else {
		fill(capture, thread, weight, context);
	}

	bool urgent = capture && capture->unsifted;

	if (lanes_release(lane, capture) || urgent)
		service_wake();
	else
		service_poll();
	if (sampler.wall_period)
		rest_if_slow(thread, began, unweighed);
}

void sampler_init(void)
{
	/* Binds the call behind errno now, so that no handler enters the loader for it. */
	(void)*(volatile int *)&errno;
}

void sampler_enable(const struct ProfilerOptions *options, uint32_t period, bool wall_clock)
{
	sampler.wall_period = wall_clock ? period : 0;
	sampler.options = *options;
	sampler.tick_weight = (uint32_t)TICK / period + 1;
	sampler.gathered = sampler.overflowed = sampler.filtered = 0;
	sampler.enabled = true;
}

void sampler_disable(void)
{
	sampler.enabled = false;
	lanes_settle();
}

void sampler_after_fork(void)
{
	sampler.enabled = false;
	lanes_after_fork();
}

uint32_t sampler_gathered(void)
{
	return sampler.gathered;
}

void sampler_report_losses(void (*lost)(enum loss_reason reason, int tid, uint32_t periods))
{
	lost(LOSS_BUFFER_FULL, 0, atomic_exchange(&sampler.overflowed, 0));
	lost(LOSS_FILTERED, 0, atomic_exchange(&sampler.filtered, 0));
}
