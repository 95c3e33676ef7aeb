/* Turns a journal's sample record into a struct raw_sample. */
#include "profile/heap_sampling.h"
#include "profile/journal_records.h"

/* False if a value is too large. */
static bool read_values(const struct journal *journal, struct recording *recording,
			struct sample_record *record, struct raw_sample *sample)
{
	const struct profile_kind *kind = &journal->event->kind;
	uint64_t all = record->weight;

	if (kind->is_time) {
		sample->periods = record->weight;
		recording->periods += record->weight;
		recording->interrupts++;
		return true;
	}
	if (kind->is_counter) {
		sample->values[COUNTER_SAMPLES] = 1;
		sample->values[COUNTER_EVENTS] = (int64_t)record->weight;
		recording->interrupts++;
		return all <= INT64_MAX;
	}
	if (kind->is_backtrace) {
		sample->values[0] = record->weight != 0;
		return true;
	}
	sample->values[0] = (int64_t)record->weight;
	for (size_t i = 1; i < kind->type_count && record->values.at < record->values.end; i++) {
		sample->values[i] = (int64_t)wire_get(&record->values);
		all |= (uint64_t)sample->values[i];
	}
	/* The two values at the peak follow, and take the place of those in use. */
	for (size_t i = HEAP_INUSE_OBJECTS;
	     journal->reading->profile->kind.is_at_peak && i <= HEAP_INUSE_SPACE; i++) {
		sample->values[i] = record->values.at < record->values.end
					    ? (int64_t)wire_get(&record->values)
					    : 0;
		all |= (uint64_t)sample->values[i];
	}
	if (all > INT64_MAX || (kind->is_cumulative && !recording->heap.run))
		return false;
	if (recording->heap.sample_interval)
		heap_unsample((struct heap_sampling){ 2, recording->heap.sample_interval },
			      sample->values);
	return true;
}

static size_t read_kernel_chain(struct wire_in *in, uint64_t pcs[JOURNAL_MAX_KERNEL_DEPTH])
{
	size_t depth = 0;

	for (uint64_t pc = 0; in->at < in->end && depth < JOURNAL_MAX_KERNEL_DEPTH; depth++) {
		pcs[depth] = pc = wire_add_difference(pc, wire_get(in));
		if (in->bad)
			break;
	}
	return depth;
}

void journal_hand_on(struct journal *journal, const struct raw_sample *sample)
{
	struct profile *profile = journal->reading->profile;

	/* A recorder that was killed has gone on past its last totals. */
	if (journal->capture && sample->time_us > profile->captures.at[journal->capture - 1].to_us)
		profile->captures.at[journal->capture - 1].to_us = sample->time_us;
	journal->reading->take(journal->reading->arg, sample);
}

bool journal_take_sample(struct journal *journal, struct journal_process *process,
			 struct sample_record *record, uint32_t labels, struct wire_in *words)
{
	struct profile *profile = journal->reading->profile;
	struct recording *recording = &profile->recordings.at[process->space.recording];
	uint64_t kernel_pcs[JOURNAL_MAX_KERNEL_DEPTH];
	struct raw_wait wait;
	struct raw_sample sample = { .recording = recording,
				     .space = &process->space,
				     .time_us = record->time_us,
				     .labels = labels,
				     .kernel_pcs = kernel_pcs,
				     .kernel = &journal->kernel,
				     .snapshot = record->has_snapshot ? &record->snapshot : NULL };

	/* Decode even the samples of other events, since the next sample is coded against them. */
	if (sample.snapshot)
		journal_read_words(journal, process, &sample, words);
	if (journal->has_waits && record->event == journal->wait_event_number)
		sample.wait = &wait;
	else if (record->event != journal->event_number)
		return true;
	if (sample.wait ? !journal_read_wait(record, &wait)
			: !read_values(journal, recording, record, &sample))
		return false;
	sample.thread = journal_thread(journal, process, record->tid);
	sample.kernel_depth = read_kernel_chain(&record->kernel_chain, kernel_pcs);
	if (journal->is_user_time && !sample.wait)
		record->snapshot.flags |= SAMPLE_IN_USER_CODE;
	if (sample.wait)
		journal_keep_wait(journal, process, &sample);
	journal_hand_on(journal, &sample);
	return true;
}
