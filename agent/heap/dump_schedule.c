#include "heap/dump_schedule.h"

#include <errno.h>

#include "core/activity.h"
#include "core/lease.h"
#include "core/log.h"
#include "core/output_name.h"
#include "core/process.h"
#include "core/text.h"
#include "heap/accounting.h"
#include "heap/area.h"
#include "heap/bypass.h"
#include "heap/heap_lock.h"
#include "heap/libraries.h"
#include "heap/resident.h"
#include "heap/settings.h"
#include "heap/worker.h"

#define RETRY_PAUSE MS(2)
/* The dumps to delete are found by their numbers, across gaps of up to this many. */
#define LONGEST_GAP 100
#define REASON_SIZE 128

enum total {
	TOTAL_ALLOCATED,
	TOTAL_FREED,
	TOTAL_IN_USE,
	TOTALS,
};

static const char stop_reason[] = LEASE_VARIABLE;

static struct {
	struct output_name prefix;
	char path[SYS_PATH_MAX];
	uint32_t number, identity;
	uint64_t start, unix_start, next_timed;
	int64_t marks[TOTALS];        /* A dump is due when a total reaches its mark. */
	uint64_t high_water;          /* The most in use at any dump that a mark triggered. */
	_Atomic(const char *) wanted; /* The reason for a dump that is waiting. */
	bool failing;
	bool is_discarded; /* The prefix is a device, such as /dev/null. */
	bool has_ended;
	/* A dump that has been written, but has no name yet. */
	struct {
		atomic_bool waits;
		int fd, directory;
		size_t name_at, shown_at;
		char reason[REASON_SIZE];
	} begun;
	struct lease lease;
} schedule SELDOM_TOUCHED;

/* The reason is a copy, since the program's own string may be gone before the dump is written. */
struct dump_request {
	char reason[REASON_SIZE];
	bool holds_lock;
};

struct dump_text {
	char *text;
	size_t size;
};

static void restart_clock(void)
{
	schedule.start = sys_now();
	schedule.unix_start = sys_unix_time();
	schedule.next_timed = schedule.start + settings.time_interval;
	schedule.wanted = NULL;
}

/* A total is taken as signed, since the freed bytes can fall a little, when a failed realloc or a
 * partial munmap is accounted for. */
static __attribute__((noinline)) void set_mark(enum total which, const uint64_t *total,
					       const uint64_t *interval)
{
	schedule.marks[which] =
		*interval - 1 < INT64_MAX / 2 ? (int64_t)(*total + *interval) : INT64_MAX;
}

static void set_marks(void)
{
	const uint64_t in_use = accounting.allocated - accounting.freed;

	if (in_use > schedule.high_water)
		schedule.high_water = in_use;
	set_mark(TOTAL_ALLOCATED, &accounting.allocated, &settings.allocation_interval);
	set_mark(TOTAL_FREED, &accounting.freed, &settings.deallocation_interval);
	set_mark(TOTAL_IN_USE, &schedule.high_water, &settings.inuse_interval);
}

void dump_schedule_init(void)
{
	lease_init(&schedule.lease);
	schedule.has_ended = lease_has_ended(&schedule.lease, SYS_CWD);
}

void dump_schedule_begin(const char *prefix, bool add_pid)
{
	output_name_init(&schedule.prefix, prefix, add_pid);
	schedule.high_water = 0;
	set_marks();
	schedule.failing = schedule.has_ended = false;
	restart_clock();
}

void dump_schedule_after_fork(void)
{
	schedule.prefix.add_pid = true;
	schedule.number = 0;
	schedule.begun.waits = false;
	restart_clock();
}

/* Sets the path to that of a dump, and returns its last part. */
static const char *name_dump(uint32_t number)
{
	const char *name = schedule.path;
	char pid[16] = "";

	if (schedule.prefix.add_pid)
		text_format(pid, sizeof(pid), "_%d", (int)sys(getpid));
	text_format(schedule.path, sizeof(schedule.path), "%s%s.%04u.heap", schedule.prefix.path,
		    pid, number);
	for (const char *at = schedule.path; *at; at++)
		if (*at == '/')
			name = at + 1;
	return name;
}

/* There is never a dump 0, so its path cannot be a link into another directory. */
static int open_directory(bool anew)
{
	name_dump(0);
	return worker_directory(schedule.path, anew);
}

void dump_schedule_open(bool clean)
{
	dump_schedule_commit();
	schedule.is_discarded = output_is_stream(schedule.prefix.path);

	int directory = open_directory(true);

	for (uint32_t number = 1, gap = 0; clean && directory >= 0 && gap < LONGEST_GAP; number++)
		gap = sys(unlinkat, directory, name_dump(number), 0) ? gap + 1 : 0;
}

static void read_row(uint32_t number, struct row_record *row)
{
	const struct site site = accounting_site(number);

	/* A handler may have interrupted a change to the figures, and pprof refuses a row that has
	 * bytes but no objects. */
	row->live_objects = site.live_objects;
	row->live_bytes = site.live_objects ? site.live_bytes : 0;
	row->objects = site.objects;
	row->bytes = site.bytes;
	row->peak_objects = site.peak_objects;
	row->peak_bytes = site.peak_objects ? site.peak_bytes : 0;
}

struct process_record dump_schedule_describe_process(void)
{
	struct process_facts facts;

	if (!process_read_facts(&facts))
		schedule.identity = facts.identity;
	return (struct process_record){ .machine = MACHINE_ELF,
					.word_size = sizeof(board_word),
					.pid = (uint64_t)sys(getpid),
					.identity = schedule.identity,
					.unix_time_us = schedule.unix_start,
					.stack_bytes = STACK_CAPTURE_SCAN_BYTES,
					.stack_words = settings.stack_words };
}

struct dump dump_schedule_describe(void)
{
	struct dump dump = { .process = dump_schedule_describe_process(),
			     .heap = { .number = schedule.number + 1,
				       .time_us = sys_now() - schedule.start,
				       .peak_bytes = accounting.peak,
				       .sample_interval = settings.sample_interval,
				       .dropped_objects = accounting.dropped_objects,
				       .dropped_bytes = accounting.dropped_bytes,
				       .flags = HEAP_HAS_PEAK_ROWS |
						(settings.counts_mappings ? HEAP_COUNTS_MMAP : 0) },
			     .notes = bypass_has_deep_binding() ? 1 << NOTE_DEEP_BINDING : 0,
			     .row = read_row };

	/* A forked child's peak may be from before its clock began. */
	if (accounting.peak_time > schedule.start)
		dump.heap.peak_time_us = accounting.peak_time - schedule.start;
	resident_measure(&dump.heap);
	return dump;
}

static void report(long result)
{
	const char *shown = schedule.path + schedule.begun.shown_at;

	if (!result)
		log_line("Dumping heap profile to %s (%s)", shown, schedule.begun.reason);
	else if (!schedule.failing)
		log_problem("cannot write %s: %s", shown, text_error(result));
	schedule.failing = result;
	schedule.number += !result;
}

void dump_schedule_commit(void)
{
	if (schedule.begun.waits)
		report(dump_commit_file(schedule.begun.fd, schedule.begun.directory,
					schedule.path + schedule.begun.name_at));
	schedule.begun.waits = false;
}

static void commit_job(void *argument)
{
	(void)argument;
	dump_schedule_commit();
}

/* If the job cannot run, the service thread commits the dump in a later turn. */
void dump_schedule_finish_dump(void)
{
	if (schedule.begun.waits)
		worker_run_plain(commit_job);
}

static int begin_in_directory(const struct dump *dump, bool anew)
{
	schedule.begun.directory = open_directory(anew);
	schedule.begun.name_at = (size_t)(name_dump(schedule.number + 1) - schedule.path);
	return schedule.begun.directory < 0
		       ? schedule.begun.directory
		       : dump_begin_file(dump_write, dump, schedule.begun.directory);
}

static void write_next(const char *reason, bool holds_lock)
{
	dump_schedule_commit();
	if (schedule.is_discarded || schedule.has_ended)
		return;
	if (holds_lock)
		libraries_refresh(0);

	struct dump dump = dump_schedule_describe();

	schedule.begun.shown_at = schedule.prefix.name_at;
	text_format(schedule.begun.reason, sizeof(schedule.begun.reason), "%s", reason);
	schedule.begun.fd = begin_in_directory(&dump, false);
	if (schedule.begun.fd == -ENOENT)
		schedule.begun.fd = begin_in_directory(&dump, true);
	if (schedule.begun.fd < 0)
		report(schedule.begun.fd);
	else
		schedule.begun.waits = true;
	schedule.has_ended = text_equal(reason, stop_reason);
}

static void dump_job(void *argument)
{
	const struct dump_request *request = argument;

	write_next(request->reason, request->holds_lock);
}

/* Not inlined, so that only an allocation that dumps needs stack for the request. */
__attribute__((noinline)) bool dump_schedule_dump(const char *reason, bool holds_lock)
{
	struct dump_request request = { .holds_lock = holds_lock };

	text_format(request.reason, sizeof(request.reason), "%s", reason);
	return worker_run(dump_job, &request);
}

static void text_job(void *argument)
{
	struct dump_text *result = argument;

	dump_schedule_commit();
	libraries_refresh(0);

	struct dump dump = dump_schedule_describe();

	if (dump_to_memory(&dump, open_directory(false), &result->text, &result->size))
		result->text = NULL;
}

char *dump_schedule_text(size_t *size)
{
	struct dump_text result = { 0 };

	if (!worker_run(text_job, &result))
		return NULL;
	*size = result.size;
	return result.text;
}

void dump_schedule_request(void)
{
	schedule.wanted = "signal";
}

static INLINE const char *reason_by_bytes(void)
{
	if ((int64_t)accounting.allocated >= schedule.marks[TOTAL_ALLOCATED])
		return "HEAP_PROFILE_ALLOCATION_INTERVAL";
	if ((int64_t)accounting.freed >= schedule.marks[TOTAL_FREED])
		return "HEAP_PROFILE_DEALLOCATION_INTERVAL";
	if ((int64_t)(accounting.allocated - accounting.freed) > schedule.marks[TOTAL_IN_USE])
		return "HEAP_PROFILE_INUSE_INTERVAL";
	return NULL;
}

/* If a request is missed here, the service thread still sees it. */
HOT bool dump_schedule_has_news(void)
{
	return reason_by_bytes() || atomic_load_explicit(&schedule.wanted, memory_order_relaxed) ||
	       schedule.has_ended;
}

bool dump_schedule_dump_if_due(void)
{
	const char *reason = reason_by_bytes();

	if ((!reason && !schedule.wanted) || heap_lock_fork_under_way())
		return false;
	if (reason)
		set_marks();
	return dump_schedule_dump(reason ? reason : atomic_exchange(&schedule.wanted, NULL), true);
}

bool dump_schedule_has_ended(void)
{
	return schedule.has_ended;
}

uint32_t dump_schedule_tick(uint64_t now)
{
	if (settings.time_interval && now >= schedule.next_timed) {
		schedule.wanted = "HEAP_PROFILE_TIME_INTERVAL";
		schedule.next_timed = now + settings.time_interval;
	}
	if (!schedule.has_ended && lease_has_ended(&schedule.lease, worker_held_directory()))
		schedule.wanted = stop_reason;
	/* If the lock is taken, its holder sees the request as it leaves. */
	if (schedule.wanted && heap_lock_try_for_service()) {
		const char *reason = atomic_exchange(&schedule.wanted, NULL);

		if (reason)
			write_next(reason, true);
		heap_lock_release_for_service();
	}
	if (schedule.wanted)
		return RETRY_PAUSE;

	const uint32_t pause = lease_limit(&schedule.lease, activity_pause(WORKER_PAUSE));

	return settings.time_interval && schedule.next_timed - now < pause
		       ? (uint32_t)(schedule.next_timed - now)
		       : pause;
}
