#include "heap/dump_schedule.h"

#include <errno.h>

#include "core/log.h"
#include "core/output_name.h"
#include "core/process.h"
#include "core/text.h"
#include "heap/accounting.h"
#include "heap/bypass.h"
#include "heap/heap_lock.h"
#include "heap/libraries.h"
#include "heap/settings.h"
#include "heap/sites.h"
#include "heap/worker.h"

#define RETRY_PAUSE MS(2)
/* The dumps to delete are found by their numbers, across gaps of up to this many. */
#define LONGEST_GAP 100

static struct {
	struct output_name target;
	char path[SYS_PATH_MAX];
	uint32_t number, identity;
	uint64_t start, unix_start, next_timed;
	uint64_t allocated, freed, high_water; /* At the last dump that they called for. */
	_Atomic(const char *) wanted;          /* The reason for a dump that is waiting. */
	bool failing;
	bool is_discarded; /* The prefix is a device, such as /dev/null. */
	/* A dump that has been written, but has no name yet. */
	struct {
		atomic_bool waits;
		int fd, folder;
		size_t name_at, shown_at;
		char reason[128];
	} begun;
	/* Of the job in hand. */
	const char *reason;
	bool settled;
	char *text;
	size_t text_size;
} series;

static void restart_clock(void)
{
	series.start = sys_now();
	series.unix_start = sys_unix_time();
	series.next_timed = series.start + settings.time_interval;
	series.wanted = NULL;
}

void dump_schedule_begin(const char *prefix, bool add_pid)
{
	output_name_set(&series.target, prefix);
	series.target.add_pid = add_pid;
	series.allocated = series.freed = series.high_water = 0;
	series.failing = false;
	restart_clock();
}

void dump_schedule_after_fork(void)
{
	series.target.add_pid = true;
	series.number = 0;
	series.begun.waits = false;
	restart_clock();
}

/* Sets the path to that of a dump, and returns its last part. */
static const char *name_dump(uint32_t number)
{
	const char *name = series.path;
	char pid[16] = "";

	if (series.target.add_pid)
		text_format(pid, sizeof(pid), "_%d", (int)sys(getpid));
	text_format(series.path, sizeof(series.path), "%s%s.%04u.heap", series.target.path, pid,
		    number);
	for (const char *at = series.path; *at; at++)
		if (*at == '/')
			name = at + 1;
	return name;
}

/* No dump has the number 0, so no link of that name leads away from the folder. */
static int open_folder(bool anew)
{
	name_dump(0);
	return worker_folder(series.path, anew);
}

void dump_schedule_open(bool clean)
{
	dump_schedule_commit();
	series.is_discarded = output_is_stream(series.target.path);

	int folder = open_folder(true);

	for (uint32_t number = 1, gap = 0; clean && folder >= 0 && gap < LONGEST_GAP; number++)
		gap = sys(unlinkat, folder, name_dump(number), 0) ? gap + 1 : 0;
}

static void read_row(uint32_t number, struct row_record *row)
{
	const struct site *site = sites_get(number);

	/* A handler may have interrupted a change to the figures. pprof refuses bytes in no object.
	 */
	row->live_objects = site->live_objects;
	row->live_bytes = site->live_objects ? site->live_bytes : 0;
	row->objects = site->objects;
	row->bytes = site->bytes;
}

struct dump dump_schedule_describe(void)
{
	struct process_facts facts;

	if (!process_read_facts(&facts))
		series.identity = facts.identity;
	return (struct dump){ .process = { .machine = MACHINE_ELF,
					   .word_size = sizeof(board_word),
					   .clock = SAMPLING_HEAP,
					   .period_us = 1,
					   .pid = (uint64_t)sys(getpid),
					   .identity = series.identity,
					   .unix_time_us = series.unix_start,
					   .stack_bytes = STACK_CAPTURE_SCAN_BYTES,
					   .stack_words = settings.stack_words },
			      .heap = { .number = series.number + 1,
					.time_us = sys_now() - series.start,
					.peak_bytes = ledger.peak,
					.sample_interval = settings.sample_interval,
					.dropped_objects = ledger.dropped_objects,
					.dropped_bytes = ledger.dropped_bytes },
			      .notes = bypass_has_deep_binding() ? 1 << NOTE_DEEP_BINDING : 0,
			      .row = read_row };
}

static void report(long result)
{
	const char *shown = series.path + series.begun.shown_at;

	if (!result)
		log_line("Dumping heap profile to %s (%s)", shown, series.begun.reason);
	else if (!series.failing)
		log_problem("cannot write %s: %s", shown, text_error(result));
	series.failing = result;
	series.number += !result;
}

void dump_schedule_commit(void)
{
	if (series.begun.waits)
		report(dump_commit_file(series.begun.fd, series.begun.folder,
					series.path + series.begun.name_at));
	series.begun.waits = false;
}

void dump_schedule_finish_dump(void)
{
	if (series.begun.waits)
		worker_run(dump_schedule_commit);
}

static int begin_in_folder(const struct dump *dump, bool anew)
{
	series.begun.folder = open_folder(anew);
	series.begun.name_at = (size_t)(name_dump(series.number + 1) - series.path);
	return series.begun.folder < 0 ? series.begun.folder
				       : dump_begin_file(dump, series.begun.folder);
}

static void write_next(void)
{
	dump_schedule_commit();
	if (series.is_discarded)
		return;
	if (series.settled)
		libraries_refresh(0);

	struct dump dump = dump_schedule_describe();

	series.begun.shown_at = series.target.name_at;
	text_format(series.begun.reason, sizeof(series.begun.reason), "%s", series.reason);
	series.begun.fd = begin_in_folder(&dump, false);
	if (series.begun.fd == -ENOENT)
		series.begun.fd = begin_in_folder(&dump, true);
	if (series.begun.fd < 0)
		report(series.begun.fd);
	else
		series.begun.waits = true;
}

bool dump_schedule_dump(const char *reason, bool settled)
{
	series.reason = reason;
	series.settled = settled;
	return worker_run(write_next);
}

static void write_text(void)
{
	dump_schedule_commit();
	libraries_refresh(0);

	struct dump dump = dump_schedule_describe();

	if (dump_to_memory(&dump, open_folder(false), &series.text, &series.text_size))
		series.text = NULL;
}

char *dump_schedule_text(size_t *size)
{
	if (!worker_run(write_text))
		return NULL;
	*size = series.text_size;
	return series.text;
}

void dump_schedule_request(void)
{
	series.wanted = "signal";
}

static const char *reason_by_bytes(void)
{
	if (settings.allocation_interval &&
	    ledger.allocated - series.allocated >= settings.allocation_interval)
		return "HEAP_PROFILE_ALLOCATION_INTERVAL";
	if (settings.deallocation_interval &&
	    ledger.freed - series.freed >= settings.deallocation_interval)
		return "HEAP_PROFILE_DEALLOCATION_INTERVAL";
	if (settings.inuse_interval &&
	    ledger.allocated - ledger.freed > series.high_water + settings.inuse_interval)
		return "HEAP_PROFILE_INUSE_INTERVAL";
	return NULL;
}

bool dump_schedule_dump_if_due(void)
{
	const char *reason = reason_by_bytes();

	if ((!reason && !series.wanted) || heap_lock_fork_under_way())
		return false;
	if (reason) {
		series.allocated = ledger.allocated;
		series.freed = ledger.freed;
		if (ledger.allocated - ledger.freed > series.high_water)
			series.high_water = ledger.allocated - ledger.freed;
	}
	return dump_schedule_dump(reason ? reason : atomic_exchange(&series.wanted, NULL), true);
}

uint32_t dump_schedule_tick(uint64_t now)
{
	if (settings.time_interval && now >= series.next_timed) {
		series.wanted = "HEAP_PROFILE_TIME_INTERVAL";
		series.next_timed = now + settings.time_interval;
	}
	/* If the guard is taken, its holder sees the request as it leaves. */
	if (series.wanted && heap_lock_try_for_service()) {
		series.reason = atomic_exchange(&series.wanted, NULL);
		series.settled = true;
		if (series.reason)
			write_next();
		heap_lock_release_for_service();
	}
	if (series.wanted)
		return RETRY_PAUSE;
	return settings.time_interval && series.next_timed - now < WORKER_PAUSE
		       ? (uint32_t)(series.next_timed - now)
		       : WORKER_PAUSE;
}
