#include "cpu/session.h"

#include <errno.h>
#include <time.h>

#include "core/activity.h"
#include "core/capture_check.h"
#include "core/frame_sizes.h"
#include "core/log.h"
#include "core/process.h"
#include "core/recorder.h"
#include "core/rings.h"
#include "core/sandbox.h"
#include "core/service.h"
#include "core/text.h"
#include "cpu/alarm.h"
#include "cpu/audit.h"
#include "cpu/sampler.h"
#include "cpu/timers.h"

/* A new thread runs unsampled until it is found. Ticks come faster while threads come and go. While
 * the program runs, the service thread also glances at the list of threads between two ticks. */
#define PAUSE_CHURNING MS(2)
#define PAUSE_USUAL MS(40)
/* No tick counts as costing more, so that one such as a library's fingerprint stalls no others. */
#define MOST_COST MS(10)
#define CHURN_MEMORY MS(50)
/* When no thread has started for this long, the glances between ticks drop from three to one. */
#define STEADY_AFTER MS(500)
/* On a slow board, ticks are spaced so that they take about one part in this many of a core. */
#define COST_RATIO 100
#define COST_RATIO_CHURNING 20
#define PAUSE_LONGEST MS(200)
/* A program that has used no more than this between two ticks is resting. */
#define RESTING_TIME 100
#define AUDIT_INTERVAL MS(250)
/* With thousands of threads, scans and audits each take about one part in this many at most. */
#define COST_RATIO_CROWDED 20

static struct {
	const struct settings *settings;
	int signal;
	bool error_logged, has_scanned, signal_was_taken;
	uint64_t churning_until, next_scan, next_audit;
	bool is_idle, lacks_timers;
	uint32_t unseen_time; /* What the program has used since the last full tick. */
	uint32_t cost;        /* Of a tick, smoothed. */
	char path[SYS_PATH_MAX];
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
		.clock = settings->clock,
		.period_us = settings->period,
		.process = { .stack_bytes = settings->limits.bytes,
			     .stack_words = settings->limits.words,
			     .signal = (uint64_t)session.signal },
		.max_size = settings->max_size,
		.max_files = settings->max_files,
		.sync_interval = settings->sync_interval,
		/* The rest is for closing the file, and for the kernel to end the process. */
		.exit_patience = settings->exit_wait - settings->exit_wait / 4,
		.path = session.path,
		.resume = plan->resume,
		.deferred = plan->deferred,
	};

	return rings_open(settings->limits) ? recorder_open(&options) : -ENOMEM;
}

static void thread_found(struct sampled_thread *thread)
{
	audit_found(thread, !session.has_scanned);
}

static void thread_ended(struct sampled_thread *thread)
{
	stack_use_write(thread, false);
	audit_ended(thread);
	timers_delete(thread);
}

static void update_timers(void)
{
	session.lacks_timers = false;
	if (timers_update())
		recorder_note(NOTE_CROWDED);
}

static void scan_threads(void)
{
	static const struct thread_events events = { thread_found, thread_ended };
	bool found = threads_scan(&events);

	session.has_scanned = true;
	session.lacks_timers |= found;
	if (found)
		session.churning_until = sys_now() + CHURN_MEMORY;
}

/* libc or the program may have reset our handler, or installed its own in its place. */
static void keep_signal(void)
{
	enum signals_hold hold = signals_keep(session.signal, sampler_handle);

	if (hold == SIGNALS_HELD)
		return;
	/* A timer whose signal was discarded may never fire again, so all start anew. */
	timers_restart(0);
	session.signal = signals_choose(session.signal, sampler_handle);
	session.signal_was_taken = session.lacks_timers = true;
	timers_restart(session.signal);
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
		log_problem("cannot start: %s", process_explain(result));
		return false;
	}
	create_file(plan);
	if (has_failed() && !plan->automatic) {
		recorder_close();
		return false;
	}
	sampler_enable(&plan->options, settings->period, settings->clock == SAMPLING_WALL);
	/* After a fork, the list describes the parent's threads. */
	threads_clear();
	timers_open(settings);
	timers_restart(session.signal);
	audit_open(settings);
	session.has_scanned = session.signal_was_taken = session.is_idle = false;
	scan_threads();
	audit_start();
	update_timers();
	recorder_sampling_starts();
	session.next_audit = sys_now() + AUDIT_INTERVAL;
	return true;
}

static void learn_frame_sizes(const struct capture *capture)
{
	const struct snapshot *snapshot = &capture->snapshot;

	frame_sizes_allow();
	frame_sizes_learn(snapshot->pc);
	for (uint32_t left = snapshot->known; left; left &= left - 1)
		frame_sizes_learn(snapshot->registers[__builtin_ctz(left)]);
	for (size_t i = 0; i < capture->word_count; i++)
		frame_sizes_learn(capture->words[i].value);
}

static void take_capture(struct capture *capture)
{
	struct sampled_thread *thread = threads_at(capture->thread_slot);
	const int tid = (int)capture->snapshot.tid;

	if (thread && thread->tid == tid) {
		threads_update_name(thread);
		stack_use_see(thread, capture);
		if (capture->is_exposed)
			thread->stacks.copy_tid = sandbox_inspect(tid) ? 0 : tid;
	}
	if (capture->is_exposed && !regions_end(capture->snapshot.sp - 1))
		regions_refresh();
	if (capture->has_new_code)
		learn_frame_sizes(capture);
	/* The name of a thread that has ended stays in its slot until another takes that. */
	recorder_add(capture, thread && (thread->tid == tid || !thread->tid) ? thread->name
									     : (char[16]){ 0 });
}

static bool drain(void)
{
	threads_outdate_names();

	const bool took = rings_drain(take_capture);

	sampler_report_losses(recorder_add_loss);
	return took;
}

static void audit(void)
{
	audit_run(session.signal, session.signal_was_taken);
	session.signal_was_taken = false;
	if (sandbox_has_own_filter())
		recorder_note(NOTE_OWN_FILTER);
	if (service_is_real_time())
		recorder_note(NOTE_REAL_TIME);
}

/* Returns when to repeat a task so that it stays cheap. `*since` is the service's CPU time at the
 * task's start, and is set to the present one. */
static uint64_t affordable_after(uint64_t now, uint64_t *since, uint32_t least)
{
	uint64_t before = *since, pause;

	*since = service_cpu_time();
	pause = (*since - before) * COST_RATIO_CROWDED;
	return now + (pause > PAUSE_LONGEST + least ? pause : least);
}

static void follow_threads(uint64_t now, bool urgent)
{
	/* Scan before each audit, which would count an unknown thread's time as an ended one's. */
	const bool audits = now >= session.next_audit;

	if (!audits && !session.lacks_timers &&
	    !((urgent || now >= session.next_scan) && threads_have_changed()))
		return;

	uint64_t since = service_cpu_time();

	scan_threads();
	/* A thread's timer is made only once, so its cost must not put off the next scan. */
	session.next_scan = affordable_after(now, &since, 0);
	if (session.lacks_timers)
		update_timers();
	if (audits) {
		audit();
		update_timers();
		session.next_audit = affordable_after(now, &since, AUDIT_INTERVAL);
	}
}

static bool has_news(void)
{
	keep_signal();
	return session.lacks_timers || threads_have_changed();
}

static uint32_t polling_pause(bool churning, uint32_t cost)
{
	session.cost +=
		((cost < MOST_COST ? cost : (uint32_t)MOST_COST) + 15) / 16 - session.cost / 16;

	const uint32_t wanted = churning ? PAUSE_CHURNING : PAUSE_USUAL;
	const uint32_t affordable = session.cost * (churning ? COST_RATIO_CHURNING : COST_RATIO);

	return wanted > affordable          ? wanted
	       : affordable < PAUSE_LONGEST ? affordable
					    : PAUSE_LONGEST;
}

uint32_t session_tick(uint64_t now, bool urgent)
{
	const struct activity *activity = activity_last();
	/* By the wall clock, a new thread needs its timer even if it never runs. */
	const bool is_idle = activity->is_idle && session.settings->clock != SAMPLING_WALL;
	const bool has_run = activity->used > RESTING_TIME;
	const bool falls_idle = is_idle && !session.is_idle;

	/* Before the rings are drained, so that no sample is left in them for a whole sleep. */
	sampler_wake_service(is_idle);
	session.is_idle = is_idle;
	session.unseen_time += activity->used;

	/* First, while the threads that have just ended still have their slots. */
	const bool has_samples = drain();

	keep_signal();
	/* The rest costs time for each thread, so it waits until an idle program has run a little.
	 */
	if (!is_idle || falls_idle || has_samples || session.lacks_timers || urgent ||
	    session.unseen_time > ALARM_TIME / 2) {
		session.unseen_time = 0;
		follow_threads(now, urgent);
		if (has_run)
			capture_check_tick(now);
		/* If looks remain, the next tick comes soon, and falls idle again. */
		session.is_idle &= stack_use_tick(now, is_idle);
	}

	const uint32_t until_due = recorder_tick(now, false);
	const bool churning = now < session.churning_until;
	const uint32_t pause = polling_pause(churning, activity->cost);

	if (has_failed() && !log_pending())
		return SERVICE_DONE;
	if (session.is_idle && !churning && alarm_set(session.signal))
		return until_due < ACTIVITY_IDLE_PAUSE ? until_due : ACTIVITY_IDLE_PAUSE;
	if (has_run && !churning && now >= session.next_scan)
		service_glance(has_news, now < session.churning_until + STEADY_AFTER ? 2 : 1);
	return pause;
}

void session_flush(void)
{
	drain();
	recorder_tick(sys_now(), true);
	has_failed();
}

void session_stop(void)
{
	alarm_clear();
	sampler_disable();
	recorder_sampling_stops();
	drain();
	scan_threads();
	audit();
	stack_use_finish();
	timers_restart(0);
	signals_give_back(sampler_handle);
	capture_check_refresh();

	uint64_t size = recorder_close();

	/* The line that gperftools prints. Nothing is ever evicted here. */
	if (!has_failed() && size)
		log_line("PROFILE: interrupts/evictions/bytes = %u/0/%zu", sampler_gathered(),
			 (size_t)size);
}
