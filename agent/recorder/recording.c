#include "recorder/recording.h"

#include <asm/errno.h>

#include "core/text.h"
#include "recorder/family.h"
#include "recorder/output_file.h"
#include "recorder/ptrace_status.h"
#include "recorder/repeats.h"
#include "recorder/sift.h"
#include "recorder/stack_bounds.h"
#include "recorder/stack_watch.h"
#include "recorder/wait_sample.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"

/* The threads whose last stack is kept. Each costs about a page. */
#define CONTEXTS 48
#define TOTALS_INTERVAL_US SECONDS(1)

struct recording_file {
	struct output_file output;
	struct journal_writer writer;
	struct sieve sieve;
	struct stack_watch stacks;
	struct event_record event;
	struct scope_record scope;
	char release[JOURNAL_MAX_NAME];
	uint32_t next_number;
	uint64_t start_us, unix_start_us, next_totals_us, next_sync_us;
	uint64_t identity;
	bool has_complained;
};

static struct wire_bytes bytes_of(const char *text)
{
	return (struct wire_bytes){ (const uint8_t *)text, text_length(text) };
}

static uint64_t elapsed(const struct recording_file *file, uint64_t time_us)
{
	return file->start_us && time_us > file->start_us ? time_us - file->start_us : 0;
}

uint64_t recording_time(const struct recording *recording, uint64_t time_us)
{
	return elapsed(recording->file, time_us);
}

static void restart_numbers(struct recording *recording)
{
	recording->journal++;
	recording->file->next_number = 0;
}

static void begin_journal(struct recording *recording)
{
	struct recording_file *file = recording->file;
	uint8_t payload[SCOPE_RECORD_MAX];

	journal_writer_begin(&file->writer, 0,
			     file->output.is_stream ? 0 : recording->settings->max_size);
	journal_write_event(&file->writer, &file->event);
	journal_write(&file->writer, RECORD_SCOPE, JOURNAL_NO_PROCESS, payload,
		      scope_record_put(payload, &file->scope));
	if (recording->settings->waits)
		journal_write_event(&file->writer,
				    &(struct event_record){ .number = WAIT_EVENT_NUMBER,
							    .period = 1,
							    .name = bytes_of(EVENT_WAIT) });
	kernel_symbols_forget_written(recording->kernel);
	restart_numbers(recording);
}

static bool write_totals(struct recording *recording, uint64_t time_us)
{
	struct totals_record *totals = &recording->totals;
	uint8_t payload[TOTALS_RECORD_MAX];

	if (totals->to_us < elapsed(recording->file, time_us))
		totals->to_us = elapsed(recording->file, time_us);
	return journal_write(&recording->file->writer, RECORD_TOTALS, JOURNAL_NO_PROCESS, payload,
			     totals_record_put(payload, totals));
}

/* The writer has kept room below the cap for these two records. */
static void end_journal(struct recording *recording, uint64_t time_us)
{
	recording->file->writer.max_size = 0;
	write_totals(recording, time_us);
	journal_write_end(&recording->file->writer);
}

void recording_rotate(struct recording *recording, uint64_t time_us)
{
	struct totals_record *totals = &recording->totals;

	end_journal(recording, time_us);
	if (recording->settings->sync_us)
		output_file_sync(&recording->file->output);
	output_file_rotate(&recording->file->output, recording->settings->max_files);
	recording->lost += totals->lost;
	*totals = (struct totals_record){ .from_us = totals->to_us,
					  .to_us = totals->to_us,
					  .notes = totals->notes };
	begin_journal(recording);
	write_totals(recording, time_us);
}

static bool is_writable(struct recording *recording)
{
	struct recording_file *file = recording->file;
	const long error = file->output.error;

	if (error && !file->has_complained)
		say("cannot write %s: %s. %s", file->output.path, text_error(error),
		    recording->samples || recording->waits ? "What it holds so far can be read."
							   : "Choose another file with -o.");
	file->has_complained = error;
	return !error;
}

bool recording_open(struct recording *recording, enum outside_method method,
		    const struct event_record *event)
{
	const struct recorder_settings *settings = recording->settings;
	struct recording_file *file = recording->file = allocate(sizeof(*file));

	proc_read(file->release, sizeof(file->release), "/proc/sys/kernel/osrelease");
	file->identity = proc_boot_identity();
	file->stacks = (struct stack_watch){ .writer = &file->writer,
					     .is_whole_board = !settings->pid_count,
					     .is_seldom = !settings->pid_count || settings->waits };
	file->event = *event;
	file->scope =
		(struct scope_record){ method, recording->sees_whole_board,
				       proc_visit_cores(NULL, NULL), bytes_of(file->release) };
	file->scope.release.size -= file->scope.release.size != 0; /* Its line feed. */
	file->sieve = (struct sieve){ &file->writer,
				      allocate(settings->stack_words * sizeof(struct stack_word)),
				      settings->stack_words };
	journal_writer_init(&file->writer, output_file_write, &file->output,
			    allocate(journal_writer_room(CONTEXTS, settings->stack_words)),
			    CONTEXTS, settings->stack_words);
	output_file_open(&file->output, settings->output);
	begin_journal(recording);
	return recording_flush(recording);
}

void recording_start(struct recording *recording)
{
	struct recording_file *file = recording->file;

	file->start_us = file->next_totals_us = sys_now();
	file->unix_start_us = sys_unix_time();
	file->next_sync_us = file->start_us + recording->settings->sync_us;
}

static void write_process(struct recording *recording, struct process *process)
{
	struct recording_file *file = recording->file;
	const struct process_record record = {
		.machine = family_machine(process->word_size),
		.word_size = process->word_size,
		.pid = process->pid <= INT32_MAX ? process->pid : 0,
		.identity = file->identity,
		.unix_time_us = file->unix_start_us,
		.stack_bytes = recording->stack_bytes ?: recording->settings->stack_bytes,
		.stack_words = recording->settings->stack_words,
	};

	if (file->next_number == JOURNAL_MAX_PROCESSES)
		restart_numbers(recording);
	process->journal = recording->journal;
	process->number = file->next_number++;
	process->has_new_name = true;
	for (size_t i = 0; i < process->mapping_count; i++)
		process->mappings[i].is_recorded = false;
	if (process->mapping_count)
		process_read_root(process);
	journal_write_process(&file->writer, process->number, &record);
}

/* A later sample with another size begins a new process record. */
static unsigned guess_word_size(const struct taken_sample *sample)
{
	if (sample->kernel_depth)
		return *sample->kernel_chain >> 32 ? 8 : 4;

	const long size = task_word_size(sample->process->pid);

	return size > 0 ? (unsigned)size : sizeof(long);
}

static void introduce_process(struct recording *recording, const struct taken_sample *sample)
{
	struct process *process = sample->process;
	const unsigned word_size = sample->user.word_size ?: process->word_size ?: guess_word_size(sample);
	uint8_t payload[PROCESS_NAME_RECORD_MAX];

	if (process->journal != recording->journal || process->word_size != word_size) {
		process->word_size = word_size;
		write_process(recording, process);
	}
	if (!process->has_new_name)
		return;

	const struct process_name_record name = { process->flags, process->parent,
						  bytes_of(process->name) };

	journal_write(&recording->file->writer, RECORD_PROCESS_NAME, process->number, payload,
		      process_name_record_put(payload, &name));
	process->has_new_name = false;
}

void recording_write_about(struct recording *recording, uint32_t number, enum record_type type,
			   const uint8_t *payload, const uint8_t *end)
{
	journal_write(&recording->file->writer, type, number, payload, end);
}

void recording_write(struct recording *recording, struct process *process, enum record_type type,
		     const uint8_t *payload, const uint8_t *end)
{
	introduce_process(recording, &(struct taken_sample){ .process = process });
	recording_write_about(recording, process->number, type, payload, end);
}

uint64_t recording_room(const struct recording *recording)
{
	const struct journal_writer *writer = &recording->file->writer;

	return !writer->max_size ? UINT64_MAX : writer->full ? 0 : writer->max_size - writer->size;
}

static bool write_sample(struct recording *recording, struct taken_sample *sample,
			 const struct thread *thread, uint64_t top, uint64_t repeat)
{
	struct recording_file *file = recording->file;

	introduce_process(recording, sample);
	kernel_symbols_introduce(recording->kernel, &file->writer, sample->kernel_chain,
				 sample->kernel_depth, sample->time_us);

	struct journal_sample record = { .process = sample->process->number,
					 .tid = sample->tid <= INT32_MAX ? sample->tid : 0,
					 .thread_name = thread->name,
					 .time_us = elapsed(file, sample->time_us),
					 .weight = sample->weight,
					 .kernel_chain = sample->kernel_chain,
					 .kernel_depth = sample->kernel_depth,
					 .stack_top = top,
					 .word_size = sample->process->word_size };

	struct wait_parts parts;

	if (sample->wait)
		wait_sample_describe(&record, &parts, &file->writer, sample, repeat);
	if (sample->user.word_size) {
		record.words = sift(&file->sieve, sample, top);
		record.snapshot = &sample->user.snapshot;
	}
	if (!journal_write_sample(&file->writer, &record))
		return false;
	if (repeat && !stack_bounds_is_cut(sample))
		repeats_keep(sample, record.words, top);
	return true;
}

static bool write_repeat(struct recording *recording, const struct taken_sample *sample)
{
	const struct process *process = sample->process;
	const uint64_t number = process->journal == recording->journal ? repeats_find(sample) : 0;
	uint8_t payload[2 * WIRE_MAX_VARINT];

	return number &&
	       journal_write(&recording->file->writer, RECORD_WAIT_AGAIN, process->number, payload,
			     wire_put(wire_put(payload, number),
				      elapsed(recording->file, sample->time_us)));
}

bool recording_add(struct recording *recording, struct taken_sample *sample)
{
	if (sample->wait && write_repeat(recording, sample)) {
		recording->waits++;
		return true;
	}

	const uint64_t repeat = sample->wait ? repeats_prepare(sample) : 0;
	struct thread *thread = process_thread(sample->process, sample->tid);
	const uint64_t top = sample->user.word_size ? stack_bounds_find(sample, thread) : 0;

	if (sample->process->is_unreadable)
		recording->totals.notes |= OUTSIDE_NOT_FOLLOWED;
	if (!write_sample(recording, sample, thread, top, repeat)) {
		recording_rotate(recording, sample->time_us);
		if (!write_sample(recording, sample, thread, top, 0)) {
			recording->totals.lost++; /* It is larger than a whole file. */
			return false;
		}
	}
	*(sample->wait ? &recording->waits : &recording->samples) += 1;
	if (sample->user.word_size && sample->tid <= INT32_MAX && !sample->wait)
		stack_watch_see(&recording->file->stacks, sample);
	return true;
}

static void poll_stacks(struct process *process, void *arg)
{
	const struct recording *recording = arg;

	if (process->journal == recording->journal && process->stack_count)
		stack_watch_poll(&recording->file->stacks, process);
}

static void finish_stacks(struct process *process, void *arg)
{
	const struct recording *recording = arg;
	const struct recorder_settings *settings = recording->settings;

	if (process->journal == recording->journal &&
	    (process->stack_count || (settings->waits && settings->pid_count)))
		stack_watch_finish(&recording->file->stacks, process);
}

/* A chosen process that has slept all the time has no sample, but it does have stacks. */
static void finish_idle_stacks(struct recording *recording, uint32_t pid)
{
	struct process *process = processes_find(&recording->processes, pid);
	const long word_size = task_word_size(process_live_thread(pid));

	if (word_size < 0 || (process && process->journal == recording->journal) ||
	    !(process = processes_read(&recording->processes, pid)))
		return;
	introduce_process(recording,
			  &(struct taken_sample){ .process = process,
						  .user.word_size = (unsigned)word_size });
	stack_watch_finish(&recording->file->stacks, process);
}

bool recording_flush(struct recording *recording)
{
	struct recording_file *file = recording->file;
	const uint64_t now = sys_now(), sync_us = recording->settings->sync_us;

	processes_visit(&recording->processes, poll_stacks, recording);
	if (now >= file->next_totals_us) {
		file->next_totals_us = now + TOTALS_INTERVAL_US;
		if (!write_totals(recording, now))
			recording_rotate(recording, now);
	}
	output_file_flush(&file->output);
	if (sync_us && now >= file->next_sync_us) {
		file->next_sync_us = now + sync_us;
		output_file_sync(&file->output);
	}
	return is_writable(recording);
}

bool recording_close(struct recording *recording, bool keep)
{
	struct output_file *output = &recording->file->output;
	const uint64_t end_us = sys_now();

	processes_visit(&recording->processes, finish_stacks, recording);
	for (size_t i = 0; keep && i < recording->settings->pid_count; i++)
		finish_idle_stacks(recording, recording->settings->pids[i]);
	end_journal(recording, end_us);
	if (recording->settings->sync_us)
		output_file_sync(output);
	output_file_close(output, keep);
	return is_writable(recording);
}
