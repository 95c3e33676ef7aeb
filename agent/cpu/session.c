#include "cpu/session.h"

#include <errno.h>
#include <time.h>

#include "core/lanes.h"
#include "core/log.h"
#include "core/placement.h"
#include "core/recorder.h"
#include "core/service.h"
#include "core/text.h"
#include "cpu/sampler.h"
#include "cpu/timers.h"

/* A new thread runs unsampled until the next look for it. Looks come faster while threads come
 * and go, and slower while the program sleeps or has very many. */
#define PAUSE_CHURNING MS(2)
#define PAUSE_BUSY MS(10)
#define PAUSE_IDLE MS(40)
#define CHURN_MEMORY MS(50)
/* On a slow board, they are spaced so as to take about this share of one core. */
#define COST_RATIO 100
#define COST_RATIO_CHURNING 20
#define PAUSE_LONGEST MS(200)
#define AUDIT_INTERVAL MS(250)

static struct {
	const struct settings *settings;
	char path[SYS_PATH_MAX];
	int signal;
	bool error_logged;
	uint64_t churning_until, next_audit;
	uint64_t process_time, own_time;
	uint32_t cost; /* Of a tick, smoothed. */
} session;

static long create_file(const struct session_plan *plan)
{
	long result = recorder_create_file();

	if (result == -EBUSY && plan->automatic) {
		text_format(session.path, sizeof(session.path), "%s_%d", plan->path,
			    (int)sys(getpid));
		result = recorder_create_file();
	}
	return result;
}

static bool has_failed(void)
{
	if (recorder_error() && !session.error_logged)
		log_problem("cannot write %s: %s", session.path, text_error(recorder_error()));
	session.error_logged = recorder_error();
	return recorder_error();
}

static long open_parts(const struct settings *settings, const struct session_plan *plan)
{
	const struct recorder_options options = {
		.process = { .clock = settings->wall_clock ? SAMPLING_WALL : SAMPLING_CPU,
			     .period_us = settings->period,
			     .stack_bytes = settings->limits.bytes,
			     .stack_words = settings->limits.words,
			     .signal = (uint64_t)session.signal },
		.max_size = settings->max_size,
		.max_files = settings->max_files,
		.sync_interval = settings->sync_interval,
		.path = session.path,
		.resume = plan->resume,
		.deferred = plan->deferred,
	};
	long result = lanes_open(settings->limits)
			      ? timers_open(settings->period, settings->wall_clock)
			      : -ENOMEM;

	if (result)
		return result;
	result = recorder_open(&options);
	if (result)
		timers_close();
	return result;
}

bool session_start(const struct settings *settings, const struct session_plan *plan)
{
	session.settings = settings;
	session.error_logged = false;
	text_format(session.path, sizeof(session.path), "%s", plan->path);
	session.signal = signals_choose(settings->timer_signal, sampler_handle);
	if (!session.signal) {
		log_problem("no signal is free for sampling; name one in CPUPROFILE_TIMER_SIGNAL");
		return false;
	}
	if (settings->timer_signal && session.signal != settings->timer_signal)
		log_problem("CPUPROFILE_TIMER_SIGNAL=%d is ignored: that signal is taken",
			    settings->timer_signal);

	long result = open_parts(settings, plan);

	if (result) {
		log_problem("cannot start: %s",
			    result == -ENOENT ? "/proc is not mounted" : text_error(result));
		return false;
	}
	create_file(plan);
	if (has_failed() && !plan->automatic) {
		timers_close();
		recorder_close();
		return false;
	}
	sampler_enable(&plan->options, settings->period, settings->wall_clock);
	timers_scan(session.signal);
	session.own_time = service_cpu_time();
	session.churning_until = sys_now() + CHURN_MEMORY;
	return true;
}

static void scan_threads(void)
{
	/* The program may have reset our handler, or installed its own in its place. A timer whose
	 * signal was discarded may never fire again, so all start anew. */
	if (!signals_is_ours(session.signal, sampler_handle)) {
		timers_scan(0);
		session.signal = signals_choose(session.signal, sampler_handle);
	}
	if (timers_scan(session.signal))
		session.churning_until = sys_now() + CHURN_MEMORY;
}

static void audit(void)
{
	timers_audit(recorder_add_loss);
	sampler_report_losses(recorder_add_loss);
}

/* Whether the program has run since the last tick. Also keeps count of what the ticks cost. */
static bool program_ran(void)
{
	uint64_t own = service_cpu_time();
	uint64_t process = sys_clock(CLOCK_PROCESS_CPUTIME_ID);
	uint64_t cost = own - session.own_time;
	bool ran = process - session.process_time > cost + 100;

	/* One slow tick, such as a library's fingerprint, must not stall the next. */
	session.cost += ((cost < PAUSE_BUSY ? (uint32_t)cost : (uint32_t)PAUSE_BUSY) + 15) / 16 -
			session.cost / 16;
	session.own_time = own;
	session.process_time = process;
	return ran;
}

static uint32_t next_pause(bool churning, bool ran)
{
	uint32_t wanted = churning ? PAUSE_CHURNING : ran ? PAUSE_BUSY : PAUSE_IDLE;
	uint32_t affordable = session.cost * (churning ? COST_RATIO_CHURNING : COST_RATIO);

	return wanted > affordable          ? wanted
	       : affordable < PAUSE_LONGEST ? affordable
					    : PAUSE_LONGEST;
}

uint32_t session_tick(uint64_t now)
{
	bool ran = program_ran();

	scan_threads();
	lanes_drain(recorder_add);
	if (ran)
		placement_tick(now);
	if (now >= session.next_audit) {
		audit();
		session.next_audit = now + AUDIT_INTERVAL;
	}
	recorder_tick(now, false);
	if (has_failed() && !log_pending())
		return SERVICE_DONE;
	return next_pause(now < session.churning_until, ran);
}

void session_flush(void)
{
	lanes_drain(recorder_add);
	sampler_report_losses(recorder_add_loss);
	recorder_tick(sys_now(), true);
	has_failed();
}

void session_suspend(void)
{
	recorder_suspend();
	timers_suspend();
}

void session_resume(void)
{
	timers_resume();
	recorder_resume();
}

void session_stop(void)
{
	sampler_disable();
	lanes_drain(recorder_add);
	audit();
	timers_close();
	placement_look();

	uint64_t size = recorder_close();

	/* The line that gperftools prints. Nothing is ever evicted here. */
	if (!has_failed() && size)
		log_line("PROFILE: interrupts/evictions/bytes = %u/0/%zu", sampler_gathered(),
			 (size_t)size);
}
