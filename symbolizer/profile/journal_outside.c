/* Interprets the records that only a journal from outside has. */
#include "profile/journal_records.h"
#include "shared/outside_records.h"

static struct capture *capture_of(const struct journal *journal)
{
	return &journal->reading->profile->captures.at[journal->capture - 1];
}

static void mark_outside(struct journal *journal)
{
	struct profile *profile = journal->reading->profile;

	if (journal->capture)
		return;
	*PUSH(profile->captures) =
		(struct capture){ .path = pool_intern(&profile->pool, journal->path),
				  .period_us = journal->event->kind.is_time ? journal->period : 0 };
	journal->capture = (uint32_t)profile->captures.count;
	journal->summary->is_outside = true;
}

bool journal_take_scope(struct journal *journal, struct wire_in *in)
{
	struct scope_record record;

	if (!scope_record_get(in, &record))
		return false;
	mark_outside(journal);

	struct capture *capture = capture_of(journal);

	capture->method = record.method;
	capture->is_whole_board = record.is_whole_board;
	capture->is_user_time = journal->is_user_time;
	capture->cores = record.cores;
	capture->release = pool_intern_bytes(&journal->reading->profile->pool, record.release.data,
					     record.release.size);
	return true;
}

bool journal_take_totals(struct journal *journal, struct wire_in *in)
{
	struct totals_record record;

	if (!totals_record_get(in, &record))
		return false;
	mark_outside(journal);

	struct capture *capture = capture_of(journal);

	capture->from_us = record.from_us;
	capture->to_us = MAX(capture->to_us, record.to_us);
	capture->idle = record.idle;
	capture->own = record.own;
	capture->lost = record.lost;
	capture->unsampled = record.unsampled;
	capture->notes = record.notes;
	return true;
}

bool journal_take_process_name(struct journal *journal, const struct journal_process *process,
			       struct wire_in *in)
{
	struct profile *profile = journal->reading->profile;
	struct recording *recording = &profile->recordings.at[process->space.recording];
	struct process_name_record record;

	if (!process_name_record_get(in, &record))
		return false;
	/* The scope may have been lost to damage. */
	mark_outside(journal);
	recording->capture = journal->capture;
	recording->name = pool_intern_bytes(&profile->pool, record.name.data, record.name.size);
	recording->parent = record.parent;
	recording->process_flags = (uint32_t)record.flags;
	return true;
}
