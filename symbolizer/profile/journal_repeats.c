/* Keeps the samples of waits that a journal may repeat, and hands them on again when it does. */
#include <string.h>

#include "profile/journal_records.h"

struct journal_repeat {
	const struct journal_process *process;
	uint32_t recording; /* A process's struct is used again for the next with its number. */
	struct raw_sample sample;
	struct raw_wait wait;
	struct snapshot snapshot;
};

static void *copy_of(const void *items, size_t count, size_t size)
{
	void *copy = allocate(count + 1, size);

	return count ? memcpy(copy, items, count * size) : copy;
}

static void forget(struct journal_repeat *repeat)
{
	if (!repeat)
		return;
	free(repeat->sample.words.at);
	free((void *)repeat->sample.kernel_pcs);
	free(repeat);
}

void journal_keep_wait(struct journal *journal, const struct journal_process *process,
		       const struct raw_sample *sample)
{
	const uint64_t number = sample->wait->values[WAIT_VALUE_REPEAT];
	struct journal_repeat **place = &journal->repeats[number % WAIT_REPEATS];

	if (!number)
		return;
	forget(*place);

	struct journal_repeat *repeat = *place = allocate(1, sizeof(*repeat));

	*repeat = (struct journal_repeat){ .process = process,
					   .recording = process->space.recording,
					   .sample = *sample,
					   .wait = *sample->wait };
	repeat->sample.wait = &repeat->wait;
	if (sample->snapshot) {
		repeat->snapshot = *sample->snapshot;
		repeat->sample.snapshot = &repeat->snapshot;
	}
	repeat->sample.words.at =
		copy_of(sample->words.at, sample->words.count, sizeof(*sample->words.at));
	repeat->sample.kernel_pcs =
		copy_of(sample->kernel_pcs, sample->kernel_depth, sizeof(*sample->kernel_pcs));
}

bool journal_repeat_wait(struct journal *journal, const struct journal_process *process,
			 struct wire_in *in)
{
	struct profile *profile = journal->reading->profile;
	const uint64_t number = wire_get(in), time_us = wire_get(in);
	const struct journal_repeat *repeat = journal->repeats[number % WAIT_REPEATS];

	if (!journal->has_waits)
		return true;
	/* Its sample may have been lost to damage. */
	if (in->bad || time_us > WAIT_LATEST_US || !repeat ||
	    repeat->wait.values[WAIT_VALUE_REPEAT] != number || repeat->process != process ||
	    repeat->recording != process->space.recording)
		return false;

	struct raw_sample sample = repeat->sample;

	sample.recording = &profile->recordings.at[repeat->recording];
	sample.thread = journal_thread(journal, process, repeat->wait.tid);
	sample.time_us = time_us;
	journal_hand_on(journal, &sample);
	return true;
}

void journal_forget_repeats(struct journal *journal)
{
	for (size_t i = 0; i < WAIT_REPEATS; i++)
		forget(journal->repeats[i]);
}
