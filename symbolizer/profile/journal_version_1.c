/* Reads the records of version 1 as those of version 2: one process, and one event. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "profile/journal_records.h"

static bool read_process(struct journal *journal, struct wire_in *in)
{
	enum {
		MACHINE,
		WORD_SIZE,
		CLOCK,
		PERIOD,
		PID,
		IDENTITY,
		START,
		BYTES,
		WORDS,
		SIGNAL,
		FIELDS
	};
	uint64_t field[FIELDS];
	char name[32];

	for (size_t i = 0; i < FIELDS; i++)
		field[i] = wire_get(in);
	if (in->bad || (field[WORD_SIZE] != 4 && field[WORD_SIZE] != 8) || !field[PERIOD] ||
	    field[PERIOD] > UINT32_MAX)
		return false;

	struct event_record event = event_of_clock(field[CLOCK], field[PERIOD]);

	if (!event.name.size) {
		snprintf(name, sizeof(name), "clock %" PRIu64, field[CLOCK]);
		event.name = (struct wire_bytes){ (const uint8_t *)name, strlen(name) };
	}
	journal_take_event(journal, &event);
	journal_take_process(journal, 0,
			     &(struct process_record){ .machine = field[MACHINE],
						       .word_size = field[WORD_SIZE],
						       .pid = field[PID],
						       .identity = field[IDENTITY],
						       .unix_time_us = field[START],
						       .stack_bytes = field[BYTES],
						       .stack_words = field[WORDS],
						       .signal = field[SIGNAL] });
	return true;
}

static bool get_sample(struct wire_in *in, struct sample_record *record)
{
	*record = (struct sample_record){ .has_snapshot = true };
	if (!snapshot_get_flags(in, &record->snapshot))
		return false;
	record->tid = (uint32_t)wire_get_long(in);
	record->time_us = wire_get_long(in);
	record->weight = (uint32_t)wire_get_short(in);
	return snapshot_get_registers(in, &record->snapshot);
}

static bool read_heap_row(struct journal *journal, struct journal_process *process,
			  struct wire_in *in)
{
	struct profile *profile = journal->reading->profile;
	const uint64_t kind = wire_get(in), live_objects = wire_get(in), live_bytes = wire_get(in);
	const uint64_t objects = wire_get(in),
		       others[] = { wire_get(in), live_objects, live_bytes };
	const struct label leak = { pool_intern(&profile->pool, LABEL_LEAK),
				    pool_intern(&profile->pool, kind == ROW_DIRECT_LEAKS
									? LABEL_LEAK_DIRECT
									: LABEL_LEAK_INDIRECT),
				    0 };
	uint8_t values[COUNT_OF(others) * WIRE_MAX_VARINT];
	struct sample_record record;

	if (kind >= ROW_KINDS || !get_sample(in, &record))
		return false;
	record.tid = 0;
	record.time_us = profile->recordings.at[process->space.recording].heap.time_us;
	record.weight = objects;
	record.values =
		(struct wire_in){ values, wire_put_numbers(values, others, COUNT_OF(others)),
				  false };
	/* Version 1 does not mark a dump's first row as fresh, although it is. */
	if (!journal->stacks[record.snapshot.context].words.at)
		record.snapshot.flags |= SAMPLE_FRESH;
	return journal_take_sample(journal, process, &record,
				   profile_labels(profile, &leak, kind != ROW_ALL), in);
}

bool journal_take_version_1(struct journal *journal, uint8_t type, struct wire_in *in)
{
	struct journal_process *process = journal_process(journal, 0);
	struct sample_record record;

	if (type == RECORD_PROCESS)
		return read_process(journal, in);
	if (!journal->event)
		return *journal->refusal.text;
	if (type == RECORD_SAMPLE)
		return journal->event->kind.is_time && get_sample(in, &record) &&
		       journal_take_sample(journal, process, &record, NO_LABELS, in);
	if (type == RECORD_HEAP_ROW)
		return journal->event->kind.is_allocations && read_heap_row(journal, process, in);
	return type > RECORD_NOTE || journal_take_about(journal, process, type, in);
}
