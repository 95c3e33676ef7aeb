#include "heap/guard_report.h"

#include <errno.h>

#include "core/journal.h"
#include "core/log.h"
#include "core/tasks.h"
#include "core/text.h"
#include "heap/area.h"
#include "heap/dump_schedule.h"
#include "heap/findings.h"
#include "heap/guard_stacks.h"
#include "heap/own_view.h"
#include "heap/settings.h"
#include "heap/worker.h"
#include "shared/outside_records.h"
#include "shared/thread_stack.h"

#define STACK_ROOM (256 << 10)
#define NAME_SIZE 16

/* The numbers of the journal's texts. The roles are numbered by enum place_event. */
enum {
	TEXT_ROLE = PLACE_EVENTS,
	TEXT_NO_STACK,
	TEXT_REASON,
};

/* What the service thread needs, apart from the stack of a thread that may give up waiting. */
static struct {
	struct invalid_access_record access;
	struct stop_record stop;
	const struct place *place;
	struct snapshot snapshot;
	struct captured_stack stack;
	uint64_t time;
} report;

struct writer {
	struct output output;
	struct stack_writer stacks;
	_Alignas(uint64_t) uint8_t room[STACK_ROOM];
};

/* Empty if the thread has ended. */
static size_t read_name(int tid, char name[NAME_SIZE + 1])
{
	tasks_read(tid, "comm", name, NAME_SIZE + 1);

	const size_t length = text_length(name) - (*name != '\0');

	name[length] = '\0';
	return length;
}

static void write_head(struct journal_writer *journal)
{
	static const struct event_record event = { .period = 1,
						   .name = { (const uint8_t *)EVENT_BACKTRACE,
							     sizeof(EVENT_BACKTRACE) - 1 } };
	struct process_record process = dump_schedule_describe_process();
	uint8_t payload[STOP_RECORD_MAX + PROCESS_NAME_RECORD_MAX];
	char name[NAME_SIZE + 1];
	const struct process_name_record named = { .name = { (const uint8_t *)name,
							     read_name((int)process.pid, name) } };

	process.unix_time_us = sys_unix_time();
	journal_writer_begin(journal, 0, 0);
	journal_write_event(journal, &event);
	journal_write_process(journal, OWN_PROCESS, &process);
	journal_write(journal, RECORD_PROCESS_NAME, OWN_PROCESS, payload,
		      process_name_record_put(payload, &named));
	journal_write(journal, RECORD_STOP, OWN_PROCESS, payload,
		      stop_record_put(payload, &report.stop));
	journal_write(journal, RECORD_INVALID_ACCESS, OWN_PROCESS, payload,
		      invalid_access_record_put(payload, &report.access));
	journal_write_text(journal, TEXT_ROLE, LABEL_ROLE);
	journal_write_text(journal, PLACE_ALLOCATION, LABEL_ROLE_ALLOCATION);
	journal_write_text(journal, PLACE_FREE, LABEL_ROLE_FREE);
}

static void write_access(struct writer *writer)
{
	static const struct journal_label no_stack = { TEXT_NO_STACK, true, TEXT_REASON };
	struct journal_writer *journal = &writer->stacks.journal;
	char name[NAME_SIZE + 1];
	struct thread_stack stack = {
		.sample = { .tid = (uint32_t)report.stop.tid,
			    .thread_name = read_name((int)report.stop.tid, name) ? name : NULL,
			    .weight = 1 },
		.room = writer->room,
		.room_size = sizeof(writer->room)
	};
	struct own_view own;

	if (report.stop.signal == SIGSEGV) {
		stack.sample.snapshot = &report.snapshot;
		own_view_open(&own, &writer->stacks);
		thread_stack_write(journal, &own.view, &stack);
		own_view_close(&own);
	} else if (report.stack.words) {
		stack_writer_sample(&writer->stacks, stack.sample, &report.stack,
				    SAMPLE_AT_ALLOCATOR);
	} else {
		journal_write_text(journal, TEXT_NO_STACK, LABEL_NO_STACK);
		journal_write_text(journal, TEXT_REASON, "the agent's tables were full");
		stack.sample.labels = &no_stack;
		stack.sample.label_count = 1;
		journal_write_sample(journal, &stack.sample);
	}
}

static void write_event(struct stack_writer *writer, enum place_event event)
{
	const struct journal_label role = { TEXT_ROLE, true, event };
	struct guard_moment moment;
	char name[NAME_SIZE + 1];

	if (!guard_stacks_expand(report.place, event, STACK_WRITER_TOP, &writer->stack, &moment))
		return;

	const struct journal_sample sample = { .tid = (uint32_t)moment.tid,
					       .thread_name =
						       read_name(moment.tid, name) ? name : NULL,
					       .time_us = report.time - moment.time,
					       .labels = &role,
					       .label_count = 1 };

	journal_writer_forget_stacks(&writer->journal);
	stack_writer_sample(writer, sample, &writer->stack, SAMPLE_AT_ALLOCATOR);
}

static long write_journal(const void *unused, int fd)
{
	const size_t size = sizeof(struct writer) + stack_writer_room(settings.stack_words);
	struct writer *writer = sys_allocate(size);

	(void)unused;
	if (!writer)
		return -ENOMEM;
	output_init(&writer->output, fd, 0);
	stack_writer_init(&writer->stacks, output_sink, &writer->output, writer + 1,
			  settings.stack_words);
	write_head(&writer->stacks.journal);
	stack_writer_program(&writer->stacks);
	write_access(writer);
	for (enum place_event event = 0; report.place && event < PLACE_EVENTS; event++)
		write_event(&writer->stacks, event);
	journal_write_end(&writer->stacks.journal);
	output_flush(&writer->output);

	const long result = writer->output.error;

	sys_release(writer, size);
	return result;
}

static void write_file(void *argument)
{
	(void)argument;
	area_set_cap(SIZE_MAX);
	libraries_refresh(0);
	libraries_begin_walk();
	if (report.snapshot.pc && !libraries_find(report.snapshot.pc))
		libraries_refresh(report.snapshot.pc);
	findings_write("crash", "", write_journal, NULL);
}

static void announce(const struct guard_finding *finding)
{
	static const char kinds[][16] = { [INVALID_USE_AFTER_FREE] = "use after free",
					  [INVALID_OVERFLOW] = "heap overflow",
					  [INVALID_UNDERFLOW] = "heap underflow",
					  [INVALID_DOUBLE_FREE] = "double free",
					  [INVALID_FREE] = "invalid free",
					  [INVALID_UNKNOWN] = "invalid access" };
	static const char ways[][26] = { [ACCESS_READ_OR_WRITE] = "an access",
					 [ACCESS_READ] = "a read",
					 [ACCESS_WRITE] = "a write",
					 [ACCESS_BY_CALL] = "a call to free or realloc",
					 [ACCESS_FOUND_AT_FREE] = "a write, found at free,",
					 [ACCESS_FOUND_AT_EXIT] = "a write, found at exit," };
	const struct place *place = finding->place;

	if (place)
		log_problem("%s: %s at offset %d of a block of %u byte%s", kinds[finding->kind],
			    ways[finding->way], (int)(finding->address - place->block), place->size,
			    place->size == 1 ? "" : "s");
	else
		log_problem("%s: %s at 0x%zx, which is in no known block", kinds[finding->kind],
			    ways[finding->way], finding->address);
}

void guard_report(const struct guard_finding *finding)
{
	const struct place *place = finding->place;

	report.time = sys_now();
	report.place = place;
	report.access = (struct invalid_access_record){ .kind = finding->kind,
							.way = finding->way,
							.address = finding->address,
							.block = place ? place->block : 0,
							.size = place ? place->size : 0,
							.interval = settings.guard_interval };
	report.stop.cause = STOP_INVALID_ACCESS;
	report.stop.tid = (uint64_t)sys(gettid);
	report.stop.signal = SIGABRT;
	if (finding->fault) {
		stop_record_set_signal(&report.stop, SIGSEGV, finding->fault->si_code,
				       finding->address, 0);
		machine_read_context(finding->context, &report.snapshot);
	}
	if (finding->stack)
		report.stack = *finding->stack;
	announce(finding);
	if (!worker_run_plain(write_file))
		log_problem("no crash file was written");
	worker_print();
}
