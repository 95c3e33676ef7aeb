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

/* This and one pause of the service thread is the most that SIGKILL or exec loses. */
#define FLUSH_INTERVAL MS(10)
#define CLOCK_INTERVAL MS(250)
#define KEPT_BEFORE_EXEC 9
/*
 * After this long the kernel has written the journal to disk, so the file that replaces it must be
 * synced too.
 */
#define WRITEBACK_AGE SECONDS(30)

/* In the order of the clock record. */
enum {
	WALL_TIME,
	PROCESS_TIME,
	AGENT_TIME,
	CLOCKS
};

static struct {
	bool has_file, unsynced, unclocked, has_stopped;
	uint32_t notes, written_notes; /* One bit for each enum note_kind. */
	uint64_t start[CLOCKS], now[CLOCKS];
	uint64_t next_flush, next_clock, next_sync;
	uint32_t generation, file_number;
	uintptr_t known_start, known_size; /* A module that is already in the file. */
	struct word_history *history;      /* The writer's room follows it. */
	struct journal_sample sample;      /* Its constant members are set once. */
	struct recorder_options options;
	struct journal journal;
} recorder;

static void read_clocks(void)
{
	if (recorder.has_stopped)
		return;
	recorder.now[WALL_TIME] = sys_now();
	recorder.now[PROCESS_TIME] = sys_clock(CLOCK_PROCESS_CPUTIME_ID);
	recorder.now[AGENT_TIME] = service_cpu_time() + service_exit_spin();
}

void recorder_sampling_starts(void)
{
	read_clocks();
	recorder.start[PROCESS_TIME] = recorder.now[PROCESS_TIME];
	recorder.start[AGENT_TIME] = recorder.now[AGENT_TIME];
}

void recorder_sampling_stops(void)
{
	read_clocks();
	recorder.has_stopped = true;
}

void recorder_add_agent_time(uint32_t microseconds)
{
	service_add_cpu_time(microseconds);
	recorder.now[AGENT_TIME] += microseconds;
}

static void restart_clocks(void)
{
	recorder_sampling_starts();
	recorder.start[WALL_TIME] = recorder.now[WALL_TIME];
	recorder.options.process.unix_time_us = sys_unix_time();
}

static void add_clock(void)
{
	uint64_t spans[CLOCKS];

	read_clocks();
	for (size_t i = 0; i < CLOCKS; i++)
		spans[i] = recorder.now[i] - recorder.start[i];
	journal_write_numbers(&recorder.journal.writer, RECORD_CLOCK, recorder.journal.process,
			      spans, CLOCKS);
	recorder.next_clock = recorder.now[WALL_TIME] + CLOCK_INTERVAL;
	recorder.unclocked = false;
}

static void note_unload(const struct module *module)
{
	if (recorder.has_file)
		module_records_unload(&recorder.journal, module);
}

static long open_journal(bool resume)
{
	const struct event_record event =
		event_of_clock(recorder.options.clock, recorder.options.period_us);
	struct module_table *table = modules_current();

	/*
	 * A profile that this process finished before an exec cannot be continued, so move it
	 * aside.
	 */
	if (resume && pprof_export_is_of(&recorder.journal.location, &recorder.options.process))
		journal_shift_files(&recorder.journal, KEPT_BEFORE_EXEC + 1);

	long result = journal_open(&recorder.journal, &event, &recorder.options.process, resume);

	recorder.has_file = true;
	recorder.file_number++;
	recorder.written_notes = 0;
	recorder.known_size = 0;
	for (struct module *at = table->modules; at < table->modules + table->count; at++) {
		at->is_recorded = false;
		if (at->is_program)
			module_records_write(&recorder.journal, at);
	}
	output_flush(&recorder.journal.output);
	return result;
}

static void write_module_at(uintptr_t address)
{
	struct module *module = modules_find(modules_current(), address);

	if (!module)
		return;
	if (!module->is_recorded)
		module_records_write(&recorder.journal, module);
	recorder.known_start = module->start;
	recorder.known_size = module->end - module->start;
}

static inline __attribute__((always_inline)) bool is_known(uintptr_t address)
{
	return address - recorder.known_start < recorder.known_size;
}

/* Every module that a sample points into must be in the file before the sample. */
static void write_modules(const struct journal_sample *sample, struct stack_words changed)
{
	const struct snapshot *snapshot = sample->snapshot;
	const struct stack_word *word = changed.at, *const end = word + changed.count;
	const uintptr_t sp = snapshot->sp, span = sample->stack_top - sp;

	if (!is_known(snapshot->pc))
		write_module_at(snapshot->pc);
	for (uint32_t left = snapshot->known; left || word < end; left &= left - 1) {
		const uintptr_t value =
			left ? snapshot->registers[__builtin_ctz(left)] : word++->value;

		if (value - sp > span && !is_known(value))
			write_module_at(value);
	}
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
	process->has_history = true;
	recorder.has_file = recorder.has_stopped = false;
	recorder.notes = 0;
	recorder.journal.max_size = options->max_size;
	recorder.journal.location.directory = SYS_CWD;
	output_init(&recorder.journal.output, -1, 0);
	recorder.journal.output.error = 0;

	if (!recorder.history)
		recorder.history = sys_allocate(sizeof(*recorder.history) +
						journal_writer_room(OWN_CONTEXTS, words));
	if (!recorder.history)
		return -ENOMEM;
	journal_writer_init(&recorder.journal.writer, output_sink, &recorder.journal.output,
			    recorder.history + 1, OWN_CONTEXTS, words);
	recorder.journal.writer.history = recorder.history;
	recorder.sample.word_size = sizeof(uintptr_t);
	recorder.sample.introduce = write_modules;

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
	output_location_close(&journal->location);
	journal->output.error = output_location_open(&journal->location, recorder.options.path);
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
	for (unsigned kind = 0; recorder.notes != recorder.written_notes && kind < NOTE_KINDS;
	     kind++)
		if ((recorder.notes & ~recorder.written_notes) >> kind & 1)
			journal_write_numbers(&recorder.journal.writer, RECORD_NOTE,
					      recorder.journal.process, &(uint64_t){ kind }, 1);
	recorder.written_notes = recorder.notes;
}

static void end_journal(bool sync)
{
	add_notes();
	add_clock();
	journal_write_end(&recorder.journal.writer);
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

static bool add_sample(struct capture *capture, const char *thread_name)
{
	struct journal_sample *sample = &recorder.sample;
	const uint64_t taken = capture->snapshot.time_us;
	const uint32_t generation = modules_current()->generation;

	sample->process = recorder.journal.process;
	sample->tid = capture->snapshot.tid;
	sample->thread_name = thread_name;
	sample->time_us = taken > recorder.start[WALL_TIME] ? taken - recorder.start[WALL_TIME] : 0;
	sample->weight = capture->snapshot.weight;
	sample->snapshot = &capture->snapshot;
	sample->words = (struct stack_words){ capture->words, capture->word_count };
	sample->lineage = capture->lineage;
	sample->stack_top = capture->stack_top;

	/*
	 * A word that is shared with an earlier sample may now point into a newly loaded library.
	 */
	if (recorder.generation != generation) {
		journal_writer_forget_stacks(&recorder.journal.writer);
		recorder.known_size = 0;
	}
	recorder.generation = generation;
	return journal_write_sample(&recorder.journal.writer, sample);
}

/* False if nothing more can be written. */
static bool prepare(void)
{
	if (!recorder.has_file && !recorder_error())
		open_journal(recorder.options.resume);
	if (recorder.journal.writer.full && !recorder_error())
		rotate();
	recorder.unsynced = recorder.unclocked = true;
	return !recorder_error();
}

void recorder_add(struct capture *capture, const char thread_name[16])
{
	capture_check_apply(capture);
	if (capture->unblocked_periods)
		recorder_add_loss(capture->unblocked_reason, (int)capture->snapshot.tid,
				  capture->unblocked_periods);
	/* The second try is in a new file. */
	for (int tries = 0; tries < 2; tries++)
		if (!prepare() || add_sample(capture, thread_name))
			return;
	recorder_add_loss(LOSS_BUFFER_FULL, 0, capture->snapshot.weight);
}

void recorder_add_loss(enum loss_reason reason, int tid, uint32_t periods)
{
	const uint64_t numbers[] = { reason, (uint64_t)tid, periods, OWN_EVENT };

	for (int tries = 0; tries < 2 && periods && prepare(); tries++)
		if (journal_write_numbers(&recorder.journal.writer, RECORD_LOSS,
					  recorder.journal.process, numbers, 4))
			return;
}

int recorder_directory(void)
{
	return recorder.journal.location.directory;
}

uint32_t recorder_file_number(void)
{
	return recorder.has_file && !recorder_error() ? recorder.file_number : 0;
}

/* It never begins a new file, which would push out an older one that has samples. */
void recorder_add_stack(const struct stack_record *record, const char thread_name[16])
{
	struct journal *journal = &recorder.journal;
	uint8_t payload[STACK_RECORD_MAX];

	journal_write(&journal->writer, RECORD_THREAD, journal->process, payload,
		      wire_put_bytes(wire_put(payload, record->tid), thread_name,
				     text_length(thread_name)));
	journal_write(&journal->writer, RECORD_STACK, journal->process, payload,
		      stack_record_put(payload, record));
}

static uint32_t time_until(uint64_t now, uint64_t due)
{
	return due - now < RECORDER_NOTHING_WAITS ? (uint32_t)(due - now) : RECORDER_NOTHING_WAITS;
}

uint32_t recorder_tick(uint64_t now, bool force)
{
	struct output *output = &recorder.journal.output;

	if (!recorder.has_file)
		return RECORDER_NOTHING_WAITS;
	add_notes();
	if (recorder.unclocked && (force || now >= recorder.next_clock) &&
	    !recorder.journal.writer.full)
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
	if (!output->held && !(recorder.options.sync_interval && recorder.unsynced))
		return RECORDER_NOTHING_WAITS;
	return time_until(now, output->held ? recorder.next_flush : recorder.next_sync);
}

void recorder_suspend(void)
{
	output_flush(&recorder.journal.output);
	journal_close(&recorder.journal);
	output_location_close(&recorder.journal.location);
	modules_close();
}

void recorder_resume(void)
{
	struct journal *journal = &recorder.journal;

	modules_reopen();
	if (!recorder_error())
		journal->output.error =
			output_location_open(&journal->location, recorder.options.path);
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
	const struct pprof_export how = {
		.period_us = recorder.options.period_us,
		.stack_words = (size_t)recorder.options.process.stack_words,
		.sync = recorder.options.sync_interval ||
			sys_now() - recorder.start[WALL_TIME] > WRITEBACK_AGE,
		.patience = recorder.options.exit_patience,
	};

	end_journal(recorder.options.sync_interval);
	if (recorder_error())
		return 0;
	if (journal->location.is_stream)
		return journal->output.size;

	const char *path = recorder.options.path;
	struct sys_file file;
	uint64_t size;
	long result = pprof_export_replace(journal, &how, &size);

	if (result == -ESTALE && !sys_fstat(journal->output.fd, &file) && !file.links) {
		log_problem("%s is lost: it was deleted while it was being written", path);
		return 0;
	}
	/* A user who sets a size cap prefers a small file to one that pprof can open. */
	if (result && !(result == -EFBIG && journal->max_size))
		log_problem("%s is whole, but opens in crossprof only: %s%s", path,
			    result == -ETIME    ? "finishing it would hold up the exit. Raise "
						  "CPUPROFILE_EXIT_WAIT"
			    : result == -ESTALE ? "it was moved, or its directory is out of reach"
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
