/* Interprets the records of crashes, backtraces and stack use. */
#include "profile/journal_records.h"

static struct stop_facts *stop_of(const struct journal *journal,
				  const struct journal_process *process)
{
	return &journal->reading->profile->recordings.at[process->space.recording].stop;
}

bool journal_take_stop(struct journal *journal, const struct journal_process *process,
		       struct wire_in *in)
{
	struct stop_record record;

	if (!stop_record_get(in, &record))
		return false;
	stop_of(journal, process)->record = record;
	return true;
}

bool journal_take_invalid_access(struct journal *journal, const struct journal_process *process,
				 struct wire_in *in)
{
	struct invalid_access_record record;

	if (!invalid_access_record_get(in, &record))
		return false;
	stop_of(journal, process)->access = record;
	return true;
}

bool journal_take_stack(struct journal *journal, const struct journal_process *process,
			struct wire_in *in)
{
	struct profile *profile = journal->reading->profile;
	struct stack_usage extent = { .recording = process->space.recording };
	bool is_new;

	if (!stack_record_get(in, &extent.record))
		return false;
	extent.thread = journal_thread(journal, process, extent.record.tid);

	union map_value *slot =
		map_insert(&profile->extent_index, extent.recording, extent.record.tid, &is_new);

	if (is_new) {
		slot->number = profile->extents.count;
		(void)PUSH(profile->extents);
	}
	profile->extents.at[slot->number] = extent;
	return true;
}

void journal_finish_stops(struct journal *journal, size_t first_recording)
{
	struct profile *profile = journal->reading->profile;
	struct journal_summary *summary = journal->summary;

	if (!journal->has_process || !profile->kind.is_backtrace)
		return;
	for (size_t i = first_recording; i < profile->recordings.count; i++) {
		profile->recordings.at[i].stop.is_cut = !summary->ended;
		profile->recordings.at[i].stop.is_damaged = summary->damaged;
	}
	if (summary->ended || summary->cut_at)
		return;
	/* Unlike a profile, such a file is written all at once, so it cannot still be growing. */
	notice_damage(
		journal->reading->notices,
		"%s: the file is cut short, as it has no end record. What it holds is reported",
		journal->path);
	summary->ended = true;
}
