#include "heap/control.h"

#include <errno.h>

#include "core/activity.h"
#include "core/emulation.h"
#include "core/environment.h"
#include "core/log.h"
#include "core/process.h"
#include "core/service.h"
#include "core/service_fork.h"
#include "core/signals.h"
#include "heap/accounting.h"
#include "heap/allocator.h"
#include "heap/allocator_mappings.h"
#include "heap/area.h"
#include "heap/bypass.h"
#include "heap/code_addresses.h"
#include "heap/dispatch.h"
#include "heap/dump_schedule.h"
#include "heap/findings.h"
#include "heap/guard.h"
#include "heap/guard_signal.h"
#include "heap/heap_lock.h"
#include "heap/leaks.h"
#include "heap/libraries.h"
#include "heap/mappings.h"
#include "heap/settings.h"
#include "heap/stack_capture.h"
#include "heap/worker.h"

#define FORK_WAITS 500
#define GUARD_PAUSE SECONDS(1)

atomic_bool control_recording;

static struct {
	atomic_bool profiling;
	bool checking;
	bool ended;  /* The tables must not be touched again. */
	bool opened; /* The tables are open, and recording is about to begin. */
	long pid;
	uint64_t since; /* When the guard opened, or this process was forked. */
} control;

static uint32_t tick(uint64_t now)
{
	if (control.profiling)
		return dump_schedule_tick(now);
	if (control_recording || control.opened)
		return activity_pause(WORKER_PAUSE);
	if (!guard_is_watching())
		return SERVICE_DONE;
	/* The guard may stay on for months, and most programs drop their privileges early. */
	return activity_pause(now - control.since < GUARD_PAUSE ? WORKER_PAUSE : GUARD_PAUSE);
}

static void open_tables(void *at_load)
{
	struct process_facts facts;
	long result = process_read_facts(&facts);

	if (!result)
		result = stack_capture_open(settings.stack_words, facts.stack_top)
				 ? libraries_open(*(bool *)at_load)
				 : -ENOMEM;
	control.opened = !result;
	if (result)
		log_problem("cannot record the heap: %s", process_explain(result));
}

/* Leads the allocator's calls to whatever needs them now. */
static void steer(void)
{
	/* The shortcuts do not note that a thread is inside the allocator. */
	const bool may_skip = settings.sample_interval && !guard_is_open() &&
			      !(settings.counts_mappings && allocator_is_in_program());

	if (control_recording)
		dispatch_divert(may_skip ? DISPATCH_SAMPLED : DISPATCH_ALL);
	else if (guard_is_open())
		dispatch_divert(settings.guard_interval > 1 ? DISPATCH_GUARDED : DISPATCH_ALL);
	else
		dispatch_open();
}

static void open_guard(void *argument)
{
	(void)argument;
	control.since = sys_now();
	open_tables(&(bool){ true });
	if (control.opened)
		guard_open();
	control.opened = false;
	worker_trim_stack();
}

static void start_guarding(void)
{
	if (!worker_run_plain(open_guard) || !guard_is_open())
		return;
	guard_signal_install();
	steer();
}

/* `at_load` says that the program has not begun to run. */
static void start_recording(bool at_load)
{
	if (control_recording ||
	    !(guard_is_open() || (worker_run(open_tables, &at_load) && control.opened)))
		return;
	control_recording = true;
	control.opened = false;
	steer();
	if (dispatch_miss_operators())
		log_problem("the allocator has its own operator new, which is not recorded. If the "
			    "program uses C++, link it with -lheapprofiler_new");
}

static void stop_recording(void)
{
	control.profiling = control_recording = false;
	steer();
}

/* The tables must not be touched again. */
static void end(void)
{
	control.ended = true;
	guard_end();
	stop_recording();
}

static void clear_tables(void)
{
	mappings_clear();
	accounting_clear();
	/* The stacks of guarded blocks still need the rest. */
	if (guard_is_open())
		return;
	code_addresses_clear();
	libraries_clear();
}

static void open_schedule(void *clean)
{
	dump_schedule_open(*(bool *)clean);
	control.profiling = true;
}

static void start_profile(const char *prefix, bool add_pid, bool at_load)
{
	/* Only a profile that the environment asks for deletes an earlier run's dumps. */
	bool clean = at_load && settings.cleanup;

	start_recording(at_load);
	if (!control_recording)
		return;
	mappings_clear();
	accounting_restart();
	dump_schedule_begin(prefix, add_pid);
	worker_run(open_schedule, &clean);
}

static void request_dump(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	dump_schedule_request();
	service_wake();
	log_flush();
}

static void claim_signal(void)
{
	if (settings.signal && control.profiling && !signals_claim(settings.signal, request_dump))
		log_problem("HEAPPROFILESIGNAL=%d is ignored: that signal is taken",
			    settings.signal);
}

static void start_by_environment(void)
{
	static char prefix[SYS_PATH_MAX] SELDOM_TOUCHED;
	bool add_pid, wanted = environment_output("HEAPPROFILE", prefix, sizeof(prefix), &add_pid);

	wanted &= !dump_schedule_has_ended();
	if (settings.check_leaks)
		allocator_mappings_watch();
	allocator_find_operators();
	dispatch_open();
	if (settings.check_leaks || settings.guard_interval)
		findings_init();
	if (settings.guard_interval)
		start_guarding();
	if (settings.check_leaks) {
		dump_schedule_begin("", false);
		start_recording(true);
		control.checking = control_recording;
	}
	if (wanted)
		start_profile(prefix, add_pid, true);
	claim_signal();
}

void control_open(void)
{
	control.pid = sys(getpid);
	service_init();
	heap_lock_init();
	modules_init();
	stack_capture_init();
	worker_init(tick, dump_schedule_commit);
	settings_read();
	dump_schedule_init();
	area_set_cap(settings.max_memory);
	if (heap_lock_take() == HEAP_LOCK_TAKEN) {
		start_by_environment();
		heap_lock_release();
	}
	worker_print();
}

bool control_is_profiling(void)
{
	return control.profiling;
}

static bool take_tables(void)
{
	if (heap_lock_take() != HEAP_LOCK_TAKEN)
		return false;
	if (worker_is_stuck() && !control.ended)
		end();
	if (control.ended)
		heap_lock_release();
	return !control.ended;
}

HOT bool control_enter(void)
{
	if (heap_lock_try()) {
		if (control_is_recording() && !worker_is_stuck())
			return true;
		heap_lock_release();
	}
	if (!take_tables())
		return false;
	if (control_is_recording())
		return true;
	heap_lock_release();
	return false;
}

static COLD void leave_with_news(bool may_dump)
{
	const bool dumped = may_dump && control.profiling && dump_schedule_dump_if_due();

	if (control.profiling && !control.checking && dump_schedule_has_ended())
		stop_recording();
	heap_lock_release();
	if (dumped)
		dump_schedule_finish_dump();
	worker_print();
}

HOT void control_leave(bool may_dump)
{
	if ((atomic_load_explicit(&control.profiling, memory_order_relaxed) &&
	     dump_schedule_has_news()) ||
	    log_pending())
		leave_with_news(may_dump);
	else
		heap_lock_release();
}

void control_start(const char *prefix)
{
	if (!take_tables())
		return;
	if (!control.profiling && prefix) {
		start_profile(prefix, false, false);
		claim_signal();
	}
	control_leave(false);
}

void control_stop(void)
{
	if (!control_enter())
		return;
	control.profiling = false;
	if (!control.checking) {
		stop_recording();
		/* The service thread ends here, before the tables are cleared. */
		worker_take_turn();
		clear_tables();
	}
	control_leave(false);
}

static bool try_dump(const char *reason)
{
	enum heap_lock_result lock = control.profiling ? heap_lock_take() : HEAP_LOCK_LOST;
	bool done = lock == HEAP_LOCK_LOST || !control.profiling ||
		    dump_schedule_dump(reason, lock == HEAP_LOCK_TAKEN);

	if (lock == HEAP_LOCK_TAKEN)
		heap_lock_release();
	return done;
}

void control_dump(const char *reason)
{
	bool done = try_dump(reason ? reason : "");

	/* Under qemu, the service thread is away during a fork. */
	for (int waits = 0; !done && waits < FORK_WAITS && !this_thread.forking; waits++) {
		bool forking = service_is_forking();

		if (forking)
			sys_sleep(MS(10));
		done = try_dump(reason ? reason : "");
		if (!forking)
			break;
	}
	if (!done)
		log_problem("a heap dump was not written%s",
			    heap_lock_fork_under_way() ? ": a fork was under way" : "");
	dump_schedule_finish_dump();
	worker_print();
}

char *control_text(size_t *size)
{
	if (!control_enter())
		return NULL;

	char *text = control.profiling ? dump_schedule_text(size) : NULL;

	control_leave(false);
	return text;
}

bool control_exit(void)
{
	bool found = false;

	/* A child of vfork, or of a raw clone, has only its parent's figures. */
	if (!control_recording || control.pid != sys(getpid))
		return false;
	/* Never in a forked child, in which the loader's lock may be taken for good. */
	if (control.checking)
		bypass_search();
	service_begin_exit();
	control_dump("Exiting");
	control.profiling = false;
	if (control.checking)
		leaks_prepare();

	enum heap_lock_result lock = heap_lock_take();

	/* If exit has interrupted the lock's holder, that holder never resumes, so the tables are
	 * ours. */
	if (lock == HEAP_LOCK_TAKEN || (lock == HEAP_LOCK_INTERRUPTED && !blocks_are_changing())) {
		found = control.checking && !control.ended && leaks_check();
		end();
		worker_take_turn();
		heap_lock_release();
	} else if (control.checking) {
		log_problem(
			"leaks were not checked: exit was called from a signal handler that had "
			"interrupted the allocator");
	}
	service_end_exit();
	worker_print();
	return found;
}

void control_before_fork(void)
{
	heap_lock_before_fork();
	service_before_fork();
}

void control_after_fork_in_parent(void)
{
	service_after_fork_in_parent();
	heap_lock_after_fork_in_parent();
}

void control_after_fork_in_child(void)
{
	bool intact = heap_lock_after_fork_in_child();

	worker_after_fork();
	control.pid = sys(getpid);
	/* What only the parent's other threads could reach would seem lost. */
	control.checking = false;
	control.ended |= !intact;
	control.since = guard_is_open() ? sys_now() : 0;
	guard_after_fork();
	guard_signal_after_fork();
	if (!intact && (control.profiling || guard_is_watching()))
		log_problem(
			"this child's heap is not recorded: a thread allocated during the fork");
	if (!intact)
		guard_end();
	if (control_recording && (!intact || !control.profiling)) {
		stop_recording();
		if (intact)
			clear_tables();
	}
	dump_schedule_after_fork();
	/* The child may sandbox itself, and could then start no thread. qemu has no sandboxes, and
	 * most children exec at once, so there the thread starts only when it is needed. */
	if ((control.profiling || guard_is_watching()) &&
	    (!emulation_is_active() || settings.time_interval || settings.signal) &&
	    !worker_take_turn())
		stop_recording();
	worker_print();
}
