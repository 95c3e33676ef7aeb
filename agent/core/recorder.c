#include "core/recorder.h"

#include <errno.h>
#include <time.h>

#include "core/capture_check.h"
#include "core/log.h"
#include "core/module_records.h"
#include "core/pprof_export.h"
#include "core/process.h"
#include "core/service.h"
#include "core/text.h"

/* What SIGKILL or exec can take with it. */
#define FLUSH_INTERVAL MS(40)
#define CLOCK_INTERVAL MS(250)
/* So that damage to the file costs no more than this many stacks of a thread. */
#define FRESH_INTERVAL 256
#define CONTEXTS 8
#define KEPT_BEFORE_EXEC 9
/* By now the kernel has put the journal on disk, so its replacement must be there too. */
#define WRITEBACK_AGE SECONDS(30)

/* The last snapshot of one thread, which its next is coded against. */
struct context {
	uint32_t tid, age, last_used;
	char name[16];
	struct stack_word *end; /* Its words end here, so that the outer ones stay in place. */
	size_t count;
};

struct clocks {
	uint64_t wall, process, agent;
};

static struct {
	struct recorder_options options;
	struct journal journal;
	bool has_file, unsynced, unclocked;
	uint32_t notes, written_notes; /* Bits, by enum note_kind. */
	struct clocks start;
	uint64_t next_flush, next_clock, next_sync;
	struct context contexts[CONTEXTS];
	uint32_t samples, generation;
	void *memory;
	size_t memory_size;
	uint8_t *payload;
} recorder;

static struct clocks read_clocks(void)
{
	return (struct clocks){ sys_now(), sys_clock(CLOCK_PROCESS_CPUTIME_ID),
				service_cpu_time() + service_exit_spin() };
}

static void restart_clocks(void)
{
	recorder.start = read_clocks();
	recorder.options.process.unix_time_us = sys_unix_time();
}

static void add_clock(void)
{
	struct clocks now = read_clocks();
	uint8_t payload[3 * WIRE_MAX_VARINT], *end = payload;

	end = wire_put(end, now.wall - recorder.start.wall);
	end = wire_put(end, now.process - recorder.start.process);
	end = wire_put(end, now.agent - recorder.start.agent);
	journal_append(&recorder.journal, RECORD_CLOCK, payload, end);
	recorder.next_clock = now.wall + CLOCK_INTERVAL;
	recorder.unclocked = false;
}

static void forget_contexts(void)
{
	for (size_t i = 0; i < CONTEXTS; i++)
		recorder.contexts[i].tid = 0;
}

static void note_unload(const struct module *module)
{
	if (recorder.has_file)
		module_records_unload(&recorder.journal, module);
}

static long open_journal(bool resume)
{
	struct module_table *table = modules_current();

	/* What this process finished before an exec cannot go on, and must not be lost. */
	if (resume && pprof_export_is_of(&recorder.journal.place, &recorder.options.process))
		journal_shift_files(&recorder.journal, KEPT_BEFORE_EXEC + 1);

	long result = journal_open(&recorder.journal, &recorder.options.process, resume);

	recorder.has_file = true;
	recorder.written_notes = 0;
	forget_contexts();
	for (struct module *at = table->modules; at < table->modules + table->count; at++) {
		at->announced = false;
		if (at->is_program)
			module_records_write(&recorder.journal, at);
	}
	output_flush(&recorder.journal.output);
	return result;
}

long recorder_open(const struct recorder_options *options)
{
	struct process_record *process = &recorder.options.process;
	size_t words = (size_t)options->process.stack_words;
	struct process_facts facts;
	long result = process_read_facts(&facts);

	if (result)
		return result;
	capture_configure(
		(struct capture_limits){ (uint32_t)options->process.stack_bytes, (uint32_t)words },
		facts.stack_top);
	recorder.options = *options;
	process->machine = MACHINE_ELF;
	process->word_size = sizeof(board_word);
	process->pid = (uint64_t)sys(getpid);
	process->identity = facts.identity;
	recorder.has_file = false;
	recorder.notes = 0;
	recorder.journal.max_size = options->max_size;
	recorder.journal.place.directory = SYS_CWD;
	output_init(&recorder.journal.output, -1, 0);
	recorder.journal.output.error = 0;

	if (!recorder.memory) {
		recorder.memory_size =
			CONTEXTS * words * sizeof(struct stack_word) + SNAPSHOT_MAX_SIZE(words);
		recorder.memory = sys_allocate(recorder.memory_size);
	}
	if (!recorder.memory)
		return -ENOMEM;
	for (size_t i = 0; i < CONTEXTS; i++)
		recorder.contexts[i].end = (struct stack_word *)recorder.memory + (i + 1) * words;
	recorder.payload = (uint8_t *)((struct stack_word *)recorder.memory + CONTEXTS * words);

	result = capture_check_open(note_unload);
	if (result)
		modules_close();
	restart_clocks();
	return result;
}

long recorder_create_file(void)
{
	struct journal *journal = &recorder.journal;

	journal_close(journal);
	output_place_close(&journal->place);
	journal->output.error = output_place_open(&journal->place, recorder.options.path);
	if (!journal->output.error && !recorder.options.deferred)
		open_journal(recorder.options.resume);
	restart_clocks();
	return journal->output.error;
}

void recorder_note(enum note_kind kind)
{
	recorder.notes |= 1u << kind;
}

static void add_notes(void)
{
	if (modules_current()->is_full)
		recorder_note(NOTE_TOO_MANY_MODULES);
	for (uint8_t kind = 0; recorder.notes != recorder.written_notes && kind < NOTE_KINDS;
	     kind++)
		if ((recorder.notes & ~recorder.written_notes) >> kind & 1)
			journal_append(&recorder.journal, RECORD_NOTE, &kind, &kind + 1);
	recorder.written_notes = recorder.notes;
}

static void end_journal(bool sync)
{
	add_notes();
	add_clock();
	journal_append(&recorder.journal, RECORD_END, recorder.payload, recorder.payload);
	output_flush(&recorder.journal.output);
	if (sync)
		service_sync(recorder.journal.output.fd);
}

static void rotate(void)
{
	struct journal *journal = &recorder.journal;

	end_journal(recorder.options.sync_interval);
	journal_close(journal);
	if (!journal->output.error)
		journal->output.error = journal_shift_files(journal, recorder.options.max_files);
	if (journal->output.error)
		return;
	restart_clocks();
	open_journal(false);
}

static void note_code(board_word address)
{
	struct module *module = modules_find(modules_current(), address);

	if (module && !module->announced)
		module_records_write(&recorder.journal, module);
}

static struct context *context_for(uint32_t tid)
{
	struct context *oldest = recorder.contexts;

	/* A shared word may now lie in a library that the file has not heard of. */
	if (recorder.generation != modules_current()->generation)
		forget_contexts();
	recorder.generation = modules_current()->generation;
	for (struct context *at = recorder.contexts; at < recorder.contexts + CONTEXTS; at++) {
		if (at->tid == tid)
			return at;
		if (oldest->tid && (!at->tid || at->last_used < oldest->last_used))
			oldest = at;
	}
	oldest->tid = 0;
	return oldest;
}

static void add_thread(uint32_t tid, const char *name)
{
	uint8_t payload[2 * WIRE_MAX_VARINT + 16];

	journal_append(&recorder.journal, RECORD_THREAD, payload,
		       wire_put_bytes(wire_put(payload, tid), name, text_length(name)));
}

/* `taken` is the steady clock's time of the capture. */
static bool add_sample(struct capture *capture, const char *thread_name, uint64_t taken)
{
	struct snapshot *snapshot = &capture->snapshot;
	struct context *context = context_for(snapshot->tid);
	struct stack_words words = { capture->words, capture->word_count };

	if (!context->tid || !text_equal(context->name, thread_name)) {
		add_thread(snapshot->tid, thread_name);
		__builtin_memcpy(context->name, thread_name, sizeof(context->name));
	}
	if (!context->tid || ++context->age == FRESH_INTERVAL) {
		snapshot->flags |= SAMPLE_FRESH;
		context->count = context->age = 0;
	}
	snapshot->context = (uint32_t)(context - recorder.contexts);
	snapshot->time_us = taken > recorder.start.wall ? taken - recorder.start.wall : 0;

	struct stack_words previous = { context->end - context->count, context->count };
	size_t same_tail = stack_words_same_tail(words, previous);
	uint8_t *end = snapshot_put(recorder.payload, snapshot, words, previous, same_tail,
				    capture->stack_top, note_code);

	if (!journal_append(&recorder.journal, RECORD_SAMPLE, recorder.payload, end))
		return false;
	context->tid = snapshot->tid;
	context->last_used = ++recorder.samples;
	context->count = words.count;
	__builtin_memcpy(context->end - words.count, words.at,
			 (words.count - same_tail) * sizeof(*words.at));
	return true;
}

/* False if nothing more can be written. */
static bool prepare(void)
{
	if (!recorder.has_file && !recorder_error())
		open_journal(recorder.options.resume);
	if (recorder.journal.full && !recorder_error())
		rotate();
	recorder.unsynced = recorder.unclocked = true;
	return !recorder_error();
}

void recorder_add(struct capture *capture, const char thread_name[16])
{
	uint64_t taken = capture->snapshot.time_us;

	capture_check_check(capture);
	if (capture->unblocked_periods)
		recorder_add_loss(LOSS_SIGNAL_BLOCKED, (int)capture->snapshot.tid,
				  capture->unblocked_periods);
	/* The second try is in a new file. */
	for (int tries = 0; tries < 2; tries++)
		if (!prepare() || add_sample(capture, thread_name, taken))
			return;
	recorder_add_loss(LOSS_BUFFER_FULL, 0, capture->snapshot.weight);
}

void recorder_add_loss(enum loss_reason reason, int tid, uint32_t periods)
{
	uint8_t payload[3 * WIRE_MAX_VARINT];
	uint8_t *end = wire_put(wire_put(wire_put(payload, reason), (uint64_t)tid), periods);

	for (int tries = 0; tries < 2 && periods && prepare(); tries++)
		if (journal_append(&recorder.journal, RECORD_LOSS, payload, end))
			return;
}

void recorder_tick(uint64_t now, bool force)
{
	struct output *output = &recorder.journal.output;

	if (!recorder.has_file)
		return;
	add_notes();
	if (recorder.unclocked && (force || now >= recorder.next_clock) && !recorder.journal.full)
		add_clock();
	if (output->held && (force || now >= recorder.next_flush)) {
		output_flush(output);
		recorder.next_flush = now + FLUSH_INTERVAL;
	}
	if (recorder.options.sync_interval && recorder.unsynced &&
	    (force || now >= recorder.next_sync)) {
		output_flush(output);
		service_sync(output->fd);
		recorder.unsynced = false;
		recorder.next_sync = now + recorder.options.sync_interval;
	}
}

void recorder_suspend(void)
{
	output_flush(&recorder.journal.output);
	journal_close(&recorder.journal);
	output_place_close(&recorder.journal.place);
	modules_close();
}

void recorder_resume(void)
{
	struct journal *journal = &recorder.journal;

	modules_reopen();
	if (!recorder_error())
		journal->output.error = output_place_open(&journal->place, recorder.options.path);
	if (!recorder_error() && recorder.has_file)
		journal_reopen(journal);
}

long recorder_error(void)
{
	return recorder.journal.output.error;
}

static uint64_t finish_file(void)
{
	struct journal *journal = &recorder.journal;
	bool sync =
		recorder.options.sync_interval || sys_now() - recorder.start.wall > WRITEBACK_AGE;

	end_journal(recorder.options.sync_interval);
	if (recorder_error())
		return 0;
	if (journal->place.is_stream)
		return journal->output.size;

	const char *path = recorder.options.path;
	struct sys_file file;
	uint64_t size;
	long result = pprof_export_replace(journal, &recorder.options.process, sync,
					   recorder.options.exit_patience, &size);

	if (result == -ESTALE && !sys_fstat(journal->output.fd, &file) && !file.links) {
		log_problem("%s is lost: it was deleted while it was being written", path);
		return 0;
	}
	/* With a cap, the user has chosen size over pprof. */
	if (result && !(result == -EFBIG && journal->max_size))
		log_problem("%s is whole, but opens in crossprof only: %s%s", path,
			    result == -ETIME    ? "finishing it would hold up the exit. Raise "
						  "CPUPROFILE_EXIT_WAIT"
			    : result == -ESTALE ? "it was moved, or its folder is out of reach"
						: "cannot replace it: ",
			    result == -ETIME || result == -ESTALE ? "" : text_error(result));
	return result ? journal->output.size : size;
}

uint64_t recorder_close(void)
{
	uint64_t size = recorder.has_file && !recorder_error() ? finish_file() : 0;

	recorder_suspend();
	return size;
}
