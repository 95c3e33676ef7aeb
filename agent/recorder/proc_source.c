/* Records waits without perf events. It takes no CPU samples, since those need a stop by ptrace,
 * and a stop can break a system call. */
#include <asm/errno.h>

#include "recorder/proc_waits.h"
#include "recorder/ptrace_access.h"
#include "recorder/ptrace_lineage.h"
#include "recorder/source.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/system.h"

/* How often it looks for new processes, while some thread runs and while none does. */
#define BUSY_SEARCH_US MS(20)
#define BOARD_SEARCH_US MS(200)
#define IDLE_SEARCH_US SECONDS(2)

struct poller {
	struct recording *recording;
	struct lineage lineage;
	struct proc_waits waits;
	uint64_t next_look_us, searched_us;
	uint64_t unsampled; /* In all files. */
};

static void forget(uint32_t pid, void *arg)
{
	struct poller *poller = arg;
	struct processes *table = &poller->recording->processes;
	struct process *process = processes_find(table, pid);

	proc_waits_forget(&poller->waits, pid);
	if (process)
		processes_remove(table, process);
}

static void add_if_new(int pid, void *arg)
{
	struct poller *poller = arg;
	struct processes *table = &poller->recording->processes;

	if (!processes_find(table, (uint32_t)pid))
		processes_read(table, (uint32_t)pid);
}

static void forget_if_gone(struct process *process, void *arg)
{
	if (sys(kill, process->pid, 0) == -ESRCH)
		forget(process->pid, arg);
}

static bool search_board(struct poller *poller)
{
	processes_visit(&poller->recording->processes, forget_if_gone, poller);
	proc_visit_numbers(proc_open("/proc"), add_if_new, poller);
	return true;
}

/* Returns whether any process is alive. */
static bool search(struct poller *poller)
{
	struct lineage *lineage = &poller->lineage;
	struct processes *table = &poller->recording->processes;

	poller->searched_us = sys_now();
	if (!poller->recording->settings->pid_count)
		return !lineage->has_started || search_board(poller);
	lineage_update(lineage, false);

	const uint64_t periods = lineage->cpu_us / lineage->meter.period_us;

	if (periods > poller->unsampled) {
		poller->recording->totals.unsampled += periods - poller->unsampled;
		poller->unsampled = periods;
	}
	for (const struct member *member = lineage->members; member; member = member->next)
		if (!member->is_bystander && !member->has_ended && lineage->has_started &&
		    !processes_find(table, member->pid))
			processes_read(table, member->pid);
	return lineage_prune(lineage, forget, poller);
}

static bool step(void *state, uint32_t microseconds)
{
	struct poller *poller = state;
	const uint64_t end_us = sys_now() + microseconds;

	for (uint64_t now; (now = sys_now()) < end_us;) {
		const bool is_busy = poller->waits.changed_us >= poller->searched_us;
		const uint64_t until =
			poller->next_look_us < end_us ? poller->next_look_us : end_us;

		if (now >= poller->searched_us + (!is_busy ? IDLE_SEARCH_US
						  : poller->recording->settings->pid_count
							  ? BUSY_SEARCH_US
							  : BOARD_SEARCH_US) &&
		    !search(poller))
			return false;
		if (now < until)
			sys_poll_for(NULL, 0, (uint32_t)(until - now));
		else
			poller->next_look_us = proc_waits_look(&poller->waits);
	}
	return true;
}

static bool follow(void *state, uint32_t microseconds)
{
	sys_poll_for(NULL, 0, microseconds);
	return search(state);
}

static enum source_verdict open_source(struct recording *recording, struct source_offer *offer)
{
	const struct recorder_settings *settings = recording->settings;

	for (size_t i = 0; i < settings->pid_count; i++)
		if (!access_check_reading(settings->pids[i]))
			return SOURCE_REFUSED;

	struct poller *poller = offer->state = allocate(sizeof(*poller));

	offer->event = event_of_clock(settings->user_only ? SAMPLING_USER : SAMPLING_CPU,
				      settings->period_us);
	poller->recording = recording;
	lineage_init(&poller->lineage, settings);
	poller->lineage.skips_threads = true;
	proc_waits_init(&poller->waits, recording);
	poller->waits.reads_mappings = true;
	return SOURCE_READY;
}

static void start(void *state)
{
	struct poller *poller = state;

	say("sampling blocked threads through /proc instead, so counts and longest waits are "
	    "estimates. There will be no CPU samples, since those would have to stop threads.");
	sys_raise_priority();
	search(poller);
	poller->lineage.has_started = true;
	/* Our child has started its program by the first step. */
	poller->searched_us = 0;
}

static void close_source(void *state)
{
	struct poller *poller = state;

	if (poller->lineage.has_started) {
		search(poller);
		proc_waits_finish(&poller->waits);
	}
	lineage_deinit(&poller->lineage);
}

const struct source proc_source = { .method = OUTSIDE_PROC,
				    .open = open_source,
				    .follow = follow,
				    .start = start,
				    .step = step,
				    .close = close_source };
