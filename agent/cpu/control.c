#include "cpu/control.h"

#include "core/activity.h"
#include "core/environment.h"
#include "core/lease.h"
#include "core/log.h"
#include "core/output.h"
#include "core/output_name.h"
#include "core/process.h"
#include "core/recorder.h"
#include "core/service.h"
#include "core/service_fork.h"
#include "core/text.h"
#include "cpu/alarm.h"
#include "cpu/sampler.h"
#include "cpu/session.h"
#include "cpu/stack_use.h"

/* How soon, with no profile running, the service thread follows a busy program's drop of
 * privileges. */
#define PAUSE_WAITING MS(100)

enum request {
	REQUEST_START = 1, /* By the program's call. */
	REQUEST_AUTOMATIC, /* By the environment. */
	REQUEST_FORKED,
	REQUEST_STOP,
	REQUEST_EXIT,
	REQUEST_FLUSH,
	REQUEST_SCAN,
};

/* A caller fills `called` and `options` before its request. All else that changes after the load
 * belongs to the service thread. */
static struct {
	atomic_bool loaded, running;
	bool by_call, started, forked, toggling, suspended;
	atomic_uint toggles;
	unsigned toggles_done, file_number;
	uint64_t start_at, stop_at; /* 0 if not planned. */
	uint64_t unix_start;
	size_t name_at;
	struct ProfilerOptions options;
	struct settings settings;
	char path[SYS_PATH_MAX];
	struct output_name automatic, called;
} control;

static struct lease lease;

static void start(bool by_call, bool inherited)
{
	const struct output_name *name = by_call ? &control.called : &control.automatic;
	const bool numbered = !by_call && control.toggling;
	const bool is_stream = (name->add_pid || numbered) && output_is_stream(name->path);
	char pid[16] = "", number[16] = "";

	/* A stream, such as /dev/null or a pipe, cannot take a suffix or hold a second process. */
	if (is_stream && name->add_pid)
		return;
	if (name->add_pid)
		text_format(pid, sizeof(pid), "_%d", (int)sys(getpid));
	if (numbered && !is_stream)
		text_format(number, sizeof(number), ".%u", control.file_number++);
	text_format(control.path, sizeof(control.path), "%s%s%s", name->path, pid, number);
	control.name_at = name->name_at;
	control.by_call = by_call;
	control.unix_start = sys_unix_time();

	/* Most children exec at once, and should leave no empty file. */
	struct session_plan plan = { .path = control.path,
				     .automatic = !by_call || inherited,
				     .resume = !by_call,
				     .deferred = inherited };

	if (by_call)
		plan.options = control.options;
	control.running = session_start(&control.settings, &plan);
	if (!inherited)
		control.stop_at =
			control.settings.duration ? sys_now() + control.settings.duration : 0;
}

static void stop(void)
{
	control.start_at = 0;
	if (control.running)
		session_stop();
	control.running = false;
}

static void serve(enum request request)
{
	switch (request) {
	case REQUEST_START:
		control.started = !control.running && !control.start_at;
		if (control.started)
			start(true, false);
		control.started &= control.running;
		break;
	case REQUEST_AUTOMATIC:
		if (!control.toggling)
			control.start_at = sys_now() + control.settings.delay;
		break;
	case REQUEST_FORKED:
		if (control.forked)
			start(control.by_call, true);
		break;
	case REQUEST_EXIT:
		control.toggling = false;
		stop();
		break;
	case REQUEST_STOP:
		stop();
		break;
	case REQUEST_FLUSH:
		if (control.running)
			session_flush();
		break;
	case REQUEST_SCAN:
		break;
	}
}

static void follow_process(uint64_t now)
{
	static const uint8_t notes[] = { [PROCESS_HAS_ENDED] = NOTE_NO_EXIT,
					 [PROCESS_NEEDS_LAST_THREAD] = NOTE_LEFT_LAST_THREAD,
					 [PROCESS_CALLS_ALL_THREADS] = NOTE_LEFT_FOR_BROADCAST };
	enum process_state state = process_follow(now);

	if (state == PROCESS_RUNS && !lease_has_ended(&lease, recorder_directory()))
		return;
	if (state == PROCESS_CALLS_ALL_THREADS)
		log_problem("the CPU profile ends here: " PROCESS_BROADCAST_REASON);
	if (state != PROCESS_RUNS)
		recorder_note(notes[state]);
	serve(REQUEST_EXIT);
}

static uint32_t step(int request)
{
	alarm_clear();
	if (control.suspended)
		recorder_resume();
	control.suspended = request == SERVICE_SUSPEND && control.running;
	if (control.suspended)
		recorder_suspend();
	if (request == SERVICE_SUSPEND)
		return SERVICE_DONE;
	for (; control.toggling && control.toggles_done != control.toggles;
	     control.toggles_done++) {
		if (control.running)
			stop();
		else
			start(false, false);
		service_progress();
	}
	if (request)
		serve((enum request)request);

	uint64_t now = sys_now();

	if (request != REQUEST_EXIT)
		follow_process(now);
	if (control.start_at && now >= control.start_at) {
		control.start_at = 0;
		start(false, false);
	}

	const uint32_t waiting = activity_pause(PAUSE_WAITING);
	uint32_t pause = control.running ? session_tick(now, request == REQUEST_SCAN) : waiting;

	if (control.running &&
	    (pause == SERVICE_DONE || (control.stop_at && now >= control.stop_at)))
		stop();
	if (!control.running && !control.start_at)
		return control.toggling ? lease_limit(&lease, waiting) : SERVICE_DONE;
	pause = lease_limit(&lease, pause);

	uint64_t deadline = control.running ? control.stop_at : control.start_at;

	return deadline && deadline - now < pause ? (uint32_t)(deadline - now) : pause;
}

static void call_if_alive(enum request request)
{
	if (!service_alive() && !log_pending())
		return;
	service_enter();
	if (service_alive())
		service_call(step, (int)request);
	service_leave();
}

static void toggle(int signal, siginfo_t *info, void *context)
{
	(void)signal, (void)info, (void)context;
	control.toggles++;
	service_wake();
	log_flush();
}

static bool read_automatic_name(void)
{
	bool add_pid;

	if (!environment_output("CPUPROFILE", control.path, sizeof(control.path), &add_pid))
		return false;
	output_name_init(&control.automatic, control.path, add_pid);
	return true;
}

void control_load(void)
{
	if (atomic_exchange(&control.loaded, true))
		return;
	service_enter();
	service_init();
	modules_init();
	capture_init();
	sampler_init();
	stack_use_init();
	lease_init(&lease);
	settings_read(&control.settings);

	int signal = control.settings.toggle_signal;

	if (read_automatic_name()) {
		/* Even if the value names no signal, the user did not ask to start now. */
		const char *asked = environment_get("CPUPROFILESIGNAL");

		control.toggling = signal && signals_claim(signal, toggle);
		if (signal && !control.toggling)
			log_problem("CPUPROFILESIGNAL=%d is taken, so nothing is recorded", signal);
		if (control.toggling || !asked || !*asked)
			service_call(step, REQUEST_AUTOMATIC);
	}
	service_leave();
}

static bool is_active(void)
{
	return control.running || control.toggling || control.start_at;
}

void control_exit(void)
{
	if (!is_active() && !log_pending())
		return;
	service_begin_exit();
	call_if_alive(REQUEST_EXIT);
	service_end_exit();
}

void control_after_fork(void)
{
	sampler_after_fork();
	alarm_after_fork();
	log_after_fork();
	service_after_fork_in_child();
	control.automatic.add_pid = control.called.add_pid = true;
	control.suspended = false;
	if (!is_active())
		return;
	service_enter();
	control.forked = control.running;
	control.running = false;
	control.file_number = 0;
	control.toggles_done = control.toggles;
	if (!service_call(step, REQUEST_FORKED)) {
		control.toggling = false;
		control.start_at = 0;
	}
	service_leave();
}

bool control_start(const char *name, const struct ProfilerOptions *options)
{
	control_load();
	service_enter();

	bool started = name && !control.running;

	if (started) {
		output_name_init(&control.called, name, false);
		control.options = options ? *options : (struct ProfilerOptions){ 0 };
		started = service_call(step, REQUEST_START) && control.started;
	}
	service_leave();
	return started;
}

void control_stop(void)
{
	call_if_alive(REQUEST_STOP);
}

void control_flush(void)
{
	call_if_alive(REQUEST_FLUSH);
}

void control_find_threads(void)
{
	call_if_alive(REQUEST_SCAN);
}

bool control_running(void)
{
	return control.running;
}

const char *control_name(void)
{
	return control.path + control.name_at;
}

uint64_t control_start_time(void)
{
	return control.unix_start;
}
