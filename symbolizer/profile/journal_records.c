#include "profile/journal_records.h"

#include <inttypes.h>
#include <string.h>

#include "shared/heap_records.h"
#include "shared/outside_records.h"

static struct recording *recording_of(const struct journal *journal,
				      const struct journal_process *process)
{
	return &journal->reading->profile->recordings.at[process->space.recording];
}

static const char *text_of(struct journal *journal, struct wire_bytes bytes)
{
	return pool_intern_bytes(&journal->reading->profile->pool, bytes.data, bytes.size);
}

static bool is_reportable(struct journal *journal, const struct event *event, const char *name,
			  uint64_t number)
{
	const char *chosen = journal->reading->event;

	if (!event)
		return fail(
			&journal->refusal,
			"%s: this crossprof does not know its event '%s'. Use a newer crossprof",
			journal->path, name);
	if (chosen && strcmp(name, chosen) != 0)
		return *journal->refusal.text || journal->event
			       ? false
			       : fail(&journal->refusal,
				      "%s: it has no event '%s'. Its event is '%s'", journal->path,
				      chosen, name);
	if ((journal->event && number != journal->event_number) ||
	    (journal->wanted && !kind_equals(&event->kind, journal->wanted)))
		return fail(&journal->refusal,
			    "%s: its event '%s' is left out, since a report is of one event",
			    journal->path, name);
	return profile_accept(journal->reading->profile, &event->kind, journal->path,
			      &journal->refusal);
}

void journal_take_event(struct journal *journal, const struct event_record *record)
{
	const char *name = text_of(journal, record->name);
	struct event event;

	if (journal_take_wait_event(journal, record, name))
		return;
	if (is_reportable(journal, event_find(name, &event) ? &event : NULL, name,
			  record->number)) {
		/* The user knows of the events that were passed over. */
		if (journal->reading->event)
			journal->refusal = (struct error){ 0 };
		journal->reported = event;
		journal->event = &journal->reported;
		journal->event_number = record->number;
		journal->period = record->period;
		journal->is_user_time = strcmp(name, "user-clock") == 0;
	} else if (record->number == journal->event_number) {
		journal->event = NULL;
	}
}

struct journal_process *journal_process(const struct journal *journal, uint64_t number)
{
	return map_get(&journal->processes, number, 0).pointer;
}

static void end_process(struct journal_process *process)
{
	space_deinit(&process->space);
	map_deinit(&process->threads);
}

/* Inside a program, the identity is the process's, and each rotated file has its own start. From
 * outside, the identity is the boot's, and the start is the recording's. */
static uint64_t session_of(const struct journal *journal, const struct process_record *record)
{
	const uint64_t parts[] = { record->identity,
				   journal->capture ? record->unix_time_us : record->pid };

	return record->identity ? hash_bytes(parts, sizeof(parts)) : 0;
}

void journal_take_process(struct journal *journal, uint64_t number,
			  const struct process_record *record)
{
	struct profile *profile = journal->reading->profile;
	struct journal_process *process = journal_process(journal, number);

	if (process)
		end_process(process);
	if (!journal->event)
		return;
	if (!process) {
		process = *PUSH(journal->all_processes) = allocate(1, sizeof(*process));
		map_slot(&journal->processes, number, 0)->pointer = process;
	}

	struct recording *recording = PUSH(profile->recordings);
	const bool is_time = journal->event->kind.is_time;

	*recording = (struct recording){ .path = pool_intern(&profile->pool, journal->path),
					 .has_times = is_time || journal->event->kind.is_counter,
					 .capture = journal->capture,
					 .wall_clock = journal->event->is_wall_clock,
					 .session = session_of(journal, record),
					 .is_user_time = journal->is_user_time,
					 .machine = (uint16_t)record->machine,
					 .word_size = (uint8_t)record->word_size,
					 .period_us = is_time ? journal->period : 0,
					 .stack_bytes = record->stack_bytes,
					 .stack_words = record->stack_words,
					 .signal = record->signal,
					 .unix_time_us = record->unix_time_us,
					 .pid = record->pid };
	if (journal->has_waits) {
		const uint64_t run[] = { record->pid, record->identity, record->unix_time_us };

		recording->run = hash_bytes(run, sizeof(run));
	}
	if (journal->reading->all_modules.size)
		recording->all_modules =
			pool_intern_bytes(&profile->pool, journal->reading->all_modules.data,
					  journal->reading->all_modules.size);
	*process = (struct journal_process){ .record = *record,
					     .space = space_of(profile, recording) };
	journal->has_process = true;
	for (size_t i = 0; i < JOURNAL_CONTEXTS; i++)
		if (journal->stacks[i].owner == process)
			journal->stacks[i].owner = NULL;
}

/* A repeated image is empty if its first record was lost to damage. */
static struct bytes image_of(struct journal *journal, const struct journal_process *process,
			     const struct module_record *record)
{
	struct pool *pool = &journal->reading->profile->pool;

	if (!record->image.size && !(record->flags & MODULE_REPEATS_IMAGE))
		return (struct bytes){ record->image.data, 0 };

	union map_value *slot =
		map_slot(&journal->images, (uintptr_t)text_of(journal, record->path),
			 process->record.word_size);
	struct bytes *last = slot->pointer ? slot->pointer : pool_allocate(pool, sizeof(*last));

	if (record->image.size || !slot->pointer)
		*last = (struct bytes){ pool_intern_bytes(pool, record->image.data,
							  record->image.size),
					record->image.size };
	slot->pointer = last;
	return *last;
}

static bool read_module(struct journal *journal, struct journal_process *process,
			struct wire_in *in)
{
	struct module_record record;

	if (!module_record_get(in, &record))
		return false;
	space_load(&process->space, journal->reading->profile,
		   (struct mapping){ .start = record.start,
				     .end = record.start + record.size,
				     .offset = record.offset,
				     .path = text_of(journal, record.path),
				     .is_region = !(record.flags &
						    (MODULE_HAS_VADDR | MODULE_IS_UNREAD_FILE)),
				     .is_program = record.flags & MODULE_IS_PROGRAM,
				     .has_vaddr = record.flags & MODULE_HAS_VADDR,
				     .has_fingerprint = record.flags & MODULE_HAS_FINGERPRINT,
				     .vaddr = record.vaddr,
				     .fingerprint = (uint32_t)record.fingerprint,
				     .build_id = { record.build_id.data, record.build_id.size },
				     .image = image_of(journal, process, &record) });
	return true;
}

static bool read_thread(struct journal *journal, struct journal_process *process,
			struct wire_in *in)
{
	const uint64_t tid = wire_get(in);
	const uint32_t thread = profile_thread(journal->reading->profile, process->record.pid, tid,
					       text_of(journal, wire_get_bytes(in)));

	map_slot(&process->threads, tid, 0)->number = thread;
	if (journal->has_waits)
		map_slot(&journal->reading->profile->last_names, process->space.recording, tid)
			->number = thread;
	return !in->bad;
}

uint32_t journal_thread(const struct journal *journal, const struct journal_process *process,
			uint64_t tid)
{
	const union map_value *thread = map_find(&process->threads, tid, 0);

	return thread ? (uint32_t)thread->number
		      : profile_thread(journal->reading->profile, process->record.pid, tid, "");
}

static bool read_heap(struct journal *journal, const struct journal_process *owner,
		      struct wire_in *in)
{
	const struct process_record *process = &owner->record;
	struct heap_record record;

	if (!journal->event->kind.is_cumulative || !heap_record_get(in, &record))
		return false;
	recording_of(journal, owner)->heap = (struct heap_facts){
		.run = pool_format(&journal->reading->profile->pool,
				   "%" PRIu64 "-%" PRIx64 "-%" PRIu64, process->pid,
				   process->identity, process->unix_time_us),
		.number = record.number,
		.time_us = record.time_us,
		.peak_bytes = record.peak_bytes,
		.sample_interval = record.sample_interval,
		.dropped_objects = record.dropped_objects,
		.dropped_bytes = record.dropped_bytes,
		.peak_time_us = record.peak_time_us,
		.resident = record.resident,
		.anonymous = record.anonymous,
		.highest_resident = record.highest_resident,
		.own_resident = record.own_resident,
		.is_leak_check = record.is_leak_check,
		.has_peak_rows = record.flags & HEAP_HAS_PEAK_ROWS && !record.is_leak_check,
		.counts_mmap = record.flags & HEAP_COUNTS_MMAP,
	};
	return true;
}

static bool read_loss(const struct journal *journal, struct recording *recording,
		      struct wire_in *in)
{
	uint64_t reason = wire_get(in), tid = wire_get(in), periods = wire_get(in);

	/* Version 1 has no event here. */
	if (in->at < in->end && wire_get(in) != journal->event_number)
		return !in->bad;
	if (reason < LOSS_REASONS)
		recording->lost[reason] += periods;
	if (reason == LOSS_SIGNAL_BLOCKED)
		recording->blocking_tid = tid;
	return !in->bad;
}

static bool read_note(struct recording *recording, struct wire_in *in)
{
	uint64_t kind = wire_get(in);

	if (kind < NOTE_KINDS && !in->bad)
		recording->notes |= 1u << kind;
	return !in->bad;
}

static bool read_clock(struct recording *recording, struct wire_in *in)
{
	recording->elapsed_us = wire_get(in);
	recording->process_us = wire_get(in);
	recording->agent_us = wire_get(in);
	recording->clocked_periods = recording->periods;
	for (size_t i = 0; i < LOSS_REASONS; i++)
		recording->clocked_periods += recording->lost[i];
	return !in->bad;
}

bool journal_take_about(struct journal *journal, struct journal_process *process, uint8_t type,
			struct wire_in *in)
{
	uint64_t start;

	switch (type) {
	case RECORD_MODULE:
		return read_module(journal, process, in);
	case RECORD_UNLOAD:
		start = wire_get(in);
		space_unload(&process->space, start, start + 1);
		return !in->bad;
	case RECORD_THREAD:
		return read_thread(journal, process, in);
	case RECORD_HEAP:
		return read_heap(journal, process, in);
	case RECORD_LOSS:
		return read_loss(journal, recording_of(journal, process), in);
	case RECORD_NOTE:
		return read_note(recording_of(journal, process), in);
	case RECORD_CLOCK:
		return read_clock(recording_of(journal, process), in);
	case RECORD_PROCESS_NAME:
		return journal_take_process_name(journal, process, in);
	case RECORD_STOP:
		return journal_take_stop(journal, process, in);
	case RECORD_INVALID_ACCESS:
		return journal_take_invalid_access(journal, process, in);
	case RECORD_STACK:
		return journal_take_stack(journal, process, in);
	case RECORD_WAIT_AGAIN:
		return journal_repeat_wait(journal, process, in);
	case RECORD_WAIT_END:
	case RECORD_THREAD_TIME:
	case RECORD_HOLDER:
		return journal_take_wait_record(journal, process, type, in);
	default:
		return true;
	}
}

static bool read_text(struct journal *journal, struct wire_in *in)
{
	const uint64_t number = wire_get(in);
	const struct wire_bytes text = wire_get_bytes(in);

	if (in->bad || text.size > JOURNAL_MAX_NAME)
		return false;
	map_slot(&journal->texts, number, 0)->pointer = (void *)text_of(journal, text);
	return true;
}

/* A label whose text was lost to damage is left out. */
static uint32_t read_labels(struct journal *journal, struct wire_in *in)
{
	struct label labels[JOURNAL_MAX_LABELS];
	size_t count = 0;

	while (in->at < in->end && !in->bad && count < JOURNAL_MAX_LABELS) {
		const char *key = map_get(&journal->texts, wire_get(in), 0).pointer;
		bool is_text;
		const uint64_t value = wire_get_flagged(in, &is_text);

		labels[count] =
			is_text ? (struct label){ key, map_get(&journal->texts, value, 0).pointer,
						  0 }
				: (struct label){ key, NULL, value };
		count += key && !in->bad && is_text == (labels[count].text != NULL);
	}
	return profile_labels(journal->reading->profile, labels, count);
}

static bool read_sample(struct journal *journal, struct journal_process *process,
			struct wire_in *in)
{
	struct sample_record record;

	return sample_record_get(in, &record) &&
	       journal_take_sample(journal, process, &record, read_labels(journal, &record.labels),
				   in);
}

static bool read_kernel_symbol(struct journal *journal, struct wire_in *in)
{
	struct kernel_symbol_record record;

	if (!kernel_symbol_record_get(in, &record))
		return false;
	kernel_code_name(&journal->kernel, record.start, record.size, text_of(journal, record.name),
			 text_of(journal, record.module));
	return true;
}

bool journal_take_record(struct journal *journal, uint8_t type, struct wire_in *in)
{
	struct process_record record;
	struct event_record event;

	if (type == RECORD_EVENT) {
		if (!event_record_get(in, &event))
			return false;
		journal_take_event(journal, &event);
		return true;
	}
	if (type == RECORD_TEXT)
		return read_text(journal, in);
	if (type == RECORD_KERNEL_SYMBOL)
		return read_kernel_symbol(journal, in);
	if (type == RECORD_SCOPE && journal->event)
		return journal_take_scope(journal, in);
	if (type == RECORD_TOTALS && journal->event)
		return journal_take_totals(journal, in);
	if (type == RECORD_END || type == RECORD_SCOPE || type == RECORD_TOTALS ||
	    type > RECORD_WAIT_AGAIN)
		return true;

	const uint64_t number = wire_get(in);
	struct journal_process *process = journal_process(journal, number);

	if (type == RECORD_PROCESS) {
		if (number >= JOURNAL_MAX_PROCESSES || !process_record_get(in, &record))
			return false;
		journal_take_process(journal, number, &record);
		return true;
	}
	if (!journal->event)
		return *journal->refusal.text;
	return process && (type == RECORD_SAMPLE ? read_sample(journal, process, in)
						 : journal_take_about(journal, process, type, in));
}

void journal_deinit(struct journal *journal)
{
	for (size_t i = 0; i < JOURNAL_CONTEXTS; i++)
		free(journal->stacks[i].words.at);
	free(journal->spare.words.at);
	free(journal->history);
	journal_forget_repeats(journal);
	EACH (process, journal->all_processes) {
		end_process(*process);
		free(*process);
	}
	RELEASE(journal->all_processes);
	map_deinit(&journal->processes);
	map_deinit(&journal->texts);
	map_deinit(&journal->images);
	kernel_code_finish(&journal->kernel);
}
