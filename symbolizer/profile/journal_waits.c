/* Interprets the records of time off the CPU. */
#include <string.h>

#include "profile/journal_records.h"

bool journal_take_wait_event(struct journal *journal, const struct event_record *record,
			     const char *name)
{
	if (strcmp(name, EVENT_WAIT) != 0)
		return false;
	/* They go wherever the clock's samples do, and the reason for refusing those stands. */
	if (!journal->event)
		return *journal->refusal.text;
	if (!journal->event->kind.is_time || record->number == journal->event_number)
		return false;
	journal->has_waits = profile_accept(journal->reading->profile, &kind_waits, journal->path,
					    &journal->refusal);
	journal->wait_event_number = record->number;
	return true;
}

bool journal_read_wait(struct sample_record *record, struct raw_wait *wait)
{
	*wait = (struct raw_wait){ .tid = record->tid, .count = record->weight };
	for (size_t i = 0; i < WAIT_VALUES && record->values.at < record->values.end; i++)
		wait->values[i] = wire_get(&record->values);
	return !record->values.bad && record->time_us <= WAIT_LATEST_US &&
	       record->weight <= WAIT_LARGEST_COUNT && record->tid <= UINT32_MAX;
}

bool journal_take_wait_record(struct journal *journal, const struct journal_process *process,
			      uint8_t type, struct wire_in *in)
{
	struct wait_ledger *ledger = journal->reading->waits;
	const uint32_t recording = process->space.recording;
	struct thread_time_record stretch;
	struct holder_record holder;
	struct wait_end_record end;

	if (!journal->has_waits)
		return true;
	if (type == RECORD_WAIT_END)
		return wait_end_record_get(in, &end) && end.tid <= UINT32_MAX &&
		       wait_ledger_end(ledger, recording, journal_thread(journal, process, end.tid),
				       &end);
	if (type == RECORD_THREAD_TIME)
		return thread_time_record_get(in, &stretch) && stretch.tid <= UINT32_MAX &&
		       wait_ledger_take_stretch(ledger, recording,
						journal_thread(journal, process, stretch.tid),
						&stretch);
	return holder_record_get(in, &holder) &&
	       wait_ledger_take_holder(ledger, recording, &holder);
}

void journal_finish_waits(struct journal *journal)
{
	struct profile *profile = journal->reading->profile;
	struct capture spare = { 0 };
	struct capture *capture =
		journal->capture ? &profile->captures.at[journal->capture - 1] : &spare;

	if (!journal->has_waits)
		return;
	capture->has_waits = true;

	const uint64_t last_us = wait_ledger_end_file(journal->reading->waits,
						      !journal->summary->ended, capture->to_us);

	if (!journal->summary->ended)
		capture->to_us = MAX(capture->to_us, last_us);
}
