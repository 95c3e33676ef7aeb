#include "launcher/outside.h"

#include "core/lease.h"
#include "cpu/settings.h"
#include "launcher/child.h"
#include "recorder/backtrace.h"
#include "recorder/output_file.h"
#include "recorder/proc.h"
#include "recorder/recorder.h"
#include "runtime/messages.h"
#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"
#include "runtime/variables.h"

#define STANDARD_ERROR 2
/* Page faults come in bursts, which the usual rate would often miss. */
#define PAGE_FAULT_FREQUENCY 1000
#define ENDING_SIGNALS (SYS_SIGNAL_BIT(SIGINT) | SYS_SIGNAL_BIT(SIGTERM) | SYS_SIGNAL_BIT(SIGQUIT))
/* These are meant for the program. */
#define PROGRAM_SIGNALS                                                                            \
	(SYS_SIGNAL_BIT(SIGHUP) | SYS_SIGNAL_BIT(SIGUSR1) | SYS_SIGNAL_BIT(SIGUSR2) |              \
	 SYS_SIGNAL_BIT(SIGALRM) | SYS_SIGNAL_BIT(SIGWINCH))

struct session {
	const struct plan *plan;
	struct recorder_settings settings;
	struct child child;
	struct lease lease;
	uint64_t ending_signals, signals;
	unsigned steps_after_child;
};

static const char *name_after_process(uint32_t pid, const char *suffix)
{
	struct task_stat stat = { 0 };
	char name[TASK_NAME_SIZE];

	proc_read_stat(pid, pid, &stat);
	text_make_file_name(name, sizeof(name), stat.name, SIZE_MAX);
	return text_join(name, suffix, NULL);
}

static const char *default_output(const struct plan *plan, const char *path)
{
	if (plan->all)
		return "board.prof";
	if (plan->program)
		return text_join(text_find_last(path, '/') + 1, ".prof", NULL);
	return name_after_process(*plan->pids, ".prof");
}

static struct recorder_settings read_settings(const struct plan *plan, const char *path)
{
	const char *output = variable_get("CPUPROFILE"), *event = plan->event ?: "cpu-clock";
	struct settings common;

	settings_read(&common);
	if (common.clock == SAMPLING_WALL || common.toggle_signal)
		say("%s is ignored, since it needs a library inside the program.",
		    common.toggle_signal ? "CPUPROFILESIGNAL" : "CPUPROFILE_REALTIME");

	const bool is_bursty =
		text_equal(event, "page-faults") && !variable_get("CPUPROFILE_FREQUENCY");

	return (struct recorder_settings){
		.output = output && *output ? output : default_output(plan, path),
		.event = event,
		.user_only = common.clock == SAMPLING_USER,
		.waits = plan->waits,
		.pids = plan->pids,
		.pid_count = plan->pid_count,
		.period_us = is_bursty ? 1000000 / PAGE_FAULT_FREQUENCY : common.period,
		.period = plan->period,
		.stack_bytes = common.limits.bytes,
		.stack_words = common.limits.words,
		.delay_us = common.delay,
		.duration_us = common.duration,
		.sync_us = common.sync_interval,
		.max_size = common.max_size,
		.max_files = common.max_files,
	};
}

/* The rest are the program's. A pipe that it closes must not stay open because of us. */
static bool is_needed(int fd, const void *arg)
{
	const struct session *session = arg;

	return fd == STANDARD_ERROR || fd == session->child.socket ||
	       output_file_is_descriptor(session->settings.output);
}

static bool start_child(struct session *session, const char *path, char **variables, uint64_t mask)
{
	char **own = environ;

	/* A profiler that is linked into the program would write to the same file. */
	environ = variables;
	if (text_equal(variable_get("CPUPROFILE") ?: "", session->settings.output))
		variable_set("CPUPROFILE", NULL);
	variables = environ;
	environ = own;
	if (!child_fork(&session->child, path, session->plan->program, variables, mask))
		return false;
	sys_close_others(is_needed, session);
	session->settings.child = (uint32_t)session->child.pid;
	if (!session->plan->all) {
		session->settings.pids = &session->settings.child;
		session->settings.pid_count = 1;
	}
	return true;
}

static bool should_go_on(struct session *session)
{
	siginfo_t info = { 0 };

	for (long signal; (signal = sys_take_signals(session->signals, &info)) > 0;) {
		child_forward(&session->child, &info);
		if (session->ending_signals & SYS_SIGNAL_BIT(signal))
			return false;
	}
	if (lease_has_ended(&session->lease, SYS_CWD))
		return false;
	if (!session->child.pid || !child_has_ended(&session->child))
		return true;
	if (session->plan->all)
		return false;
	if (++session->steps_after_child == RECORDER_STEPS_PER_SECOND)
		say("%s has ended, but some of its children run on. Recording ends when they do, "
		    "or "
		    "at Ctrl-C.",
		    *session->plan->program);
	return true;
}

/* The terminal stops and continues the recorder together with the program. */
static uint64_t block_signals(struct session *session)
{
	const uint64_t before = sys_block_signals();

	session->ending_signals = ENDING_SIGNALS;
	if (!session->plan->program && !sys_is_ignored(SIGHUP))
		session->ending_signals |= SYS_SIGNAL_BIT(SIGHUP);
	session->signals = session->ending_signals | (session->plan->program ? PROGRAM_SIGNALS : 0);
	sys_restore_signals(~SYS_SIGNAL_BIT(SIGTSTP));
	return before;
}

int outside_record(const struct plan *plan, const char *path, char **variables,
		   const struct program_verdict *verdict)
{
	struct session session = { .plan = plan, .settings = read_settings(plan, path) };
	const uint64_t mask = block_signals(&session);

	lease_init(&session.lease);
	sys_fill_standard_descriptors();
	if (plan->program && !start_child(&session, path, variables, mask))
		return EXIT_OWN_FAILURE;
	if (verdict)
		say("%s %s, so it is sampled from outside.", path, verdict->obstacle);

	struct recorder *recorder = recorder_open(&session.settings);

	if (!recorder) {
		if (verdict)
			say("it could be sampled from inside instead. %s.", verdict->remedy);
		if (plan->program)
			child_cancel(&session.child);
		return EXIT_OWN_FAILURE;
	}

	const bool has_run = !plan->program || child_release(&session.child);

	while (has_run && recorder_step(recorder) && should_go_on(&session))
		continue;

	const bool is_written = recorder_close(recorder, has_run);

	if (plan->program)
		return child_wait(&session.child, session.signals);
	return is_written ? 0 : EXIT_OWN_FAILURE;
}

int outside_backtrace(const struct plan *plan)
{
	const char *output = plan->output ?: name_after_process(*plan->pids, ".backtrace");

	return backtrace_take(plan->pids, plan->pid_count, output) ? 0 : EXIT_OWN_FAILURE;
}
