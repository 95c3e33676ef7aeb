/* The functions of locks.h that answer questions about a finished `struct locks`. */
#include "locks/holds.h"
#include "profile/processes.h"
#include "shared/outside_records.h"

const char *holder_doubt_text(enum holder_doubt doubt)
{
	static const char *const texts[HOLDER_DOUBTS] = {
		[HOLDER_NOT_READ] = "the lock's owner could not be read in time",
		[HOLDER_CHANGING] = "the lock was changing hands",
		[HOLDER_NOT_STORED] = "musl's default mutex does not store its owner",
		[HOLDER_ERASED] = "it has ended, and musl has erased its id",
		[HOLDER_NO_MUTEX] = "this is no pthread mutex, so its owner cannot be read",
		[HOLDER_MAY_BE_READERS] =
			"a rwlock stores no reader, and only glibc's stores its writer",
		[HOLDER_OUT_OF_SIGHT] = "the lock names a thread that could not be identified",
	};

	return texts[doubt];
}

const struct lock_word *locks_word_of(const struct locks *locks, const struct wait *wait)
{
	const uint32_t number = locks->word_of[wait - locks->waits];

	return number && locks->words.at[number - 1].is_lock ? &locks->words.at[number - 1] : NULL;
}

const struct lock *locks_lock_of(const struct locks *locks, const struct wait *wait)
{
	const struct lock_word *word = locks_word_of(locks, wait);

	return word ? &locks->list.at[word->lock] : NULL;
}

bool locks_are_estimated(const struct locks *locks, uint32_t recording)
{
	const struct profile *profile = locks->profile;
	const struct capture *capture =
		capture_of_recording(profile, &profile->recordings.at[recording]);

	return capture && capture->notes & OUTSIDE_WAITS_ESTIMATED;
}

const struct lock_thread *locks_thread(const struct locks *locks, uint32_t recording, uint64_t tid)
{
	const union map_value *found =
		map_find(&locks->thread_index, locks->file_of[recording], tid);

	return found ? &locks->threads.at[found->number] : NULL;
}

size_t locks_waits_begun(const struct locks *locks, const struct lock_thread *thread,
			 uint64_t time_us)
{
	size_t low = 0;

	for (size_t high = thread->waits.count; low < high;) {
		const size_t middle = low + (high - low) / 2;

		if (locks->waits[thread->waits.at[middle]].start_us <= time_us)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct wait *locks_wait_during(const struct locks *locks, const struct lock_thread *thread,
				     uint64_t from_us, uint64_t to_us)
{
	const size_t begun = locks_waits_begun(locks, thread, from_us);
	const struct wait *wait = begun ? &locks->waits[thread->waits.at[begun - 1]] : NULL;

	return wait && wait->blocked_us && to_us <= wait_woken_us(wait) ? wait : NULL;
}

const struct wait *locks_wait_of_trace(const struct locks *locks, const struct trace *trace)
{
	const struct lock_thread *thread = locks_thread(
		locks, trace->recording, locks->profile->threads.at[trace->thread].tid);

	for (size_t i = 0; thread && i < thread->waits.count; i++)
		if (locks_trace_of(locks, &locks->waits[thread->waits.at[i]]) == trace)
			return &locks->waits[thread->waits.at[i]];
	return NULL;
}

struct hold locks_first_hold(const struct locks *locks, const struct wait *wait, size_t *index)
{
	const struct lock_word *word = locks_word_of(locks, wait);
	const size_t rank = RANK(word->holds, wait->start_us);
	struct hold hold = { .thread = NO_THREAD,
			     .lock = word->lock,
			     .doubt = holds_doubt_of(word) };

	*index = rank ? rank - 1 : word->holds.count;
	hold.from_us = hold.to_us = wait->start_us;
	if (!rank || !wait->blocked_us)
		return hold;

	const struct hold *found = &word->holds.at[*index];

	/* What was seen before this wait began says nothing of it. */
	if (found->doubt || found->seen_us >= wait->start_us)
		hold = *found;
	hold.from_us = wait->start_us;
	hold.to_us = MIN(found->to_us, wait_woken_us(wait));
	return hold;
}

void locks_holds_of(const struct locks *locks, const struct wait *wait, hold_list *holds)
{
	const struct lock_word *word = locks_word_of(locks, wait);
	size_t index;

	holds->count = 0;
	if (!word)
		return;
	*PUSH(*holds) = locks_first_hold(locks, wait, &index);
	while (++index < word->holds.count && word->holds.at[index].from_us < wait_woken_us(wait)) {
		const struct hold *hold = &word->holds.at[index];
		struct hold *last = &holds->at[holds->count - 1];

		if (last->tid != hold->tid || last->doubt != hold->doubt)
			*(last = PUSH(*holds)) = *hold;
		last->has_ended |= hold->has_ended;
		last->to_us = MIN(hold->to_us, wait_woken_us(wait));
	}
}

struct hold locks_main_holder(const struct locks *locks, const struct wait *wait, uint64_t *held_us)
{
	hold_list holds = { 0 };
	struct map sums = { 0 };
	struct hold best = { .thread = NO_THREAD, .doubt = HOLDER_NOT_READ };

	*held_us = 0;
	locks_holds_of(locks, wait, &holds);
	EACH (hold, holds)
		map_slot(&sums, hold->tid, hold->doubt + 1)->number += hold->to_us - hold->from_us;
	EACH (hold, holds) {
		const uint64_t sum = map_get(&sums, hold->tid, hold->doubt + 1).number;

		if (hold == holds.at ||
		    (!hold->doubt != !best.doubt ? !hold->doubt : sum > *held_us)) {
			best = *hold;
			*held_us = sum;
		}
	}
	map_deinit(&sums);
	RELEASE(holds);
	return best;
}

const struct lock *locks_held_during(const struct locks *locks, const struct wait *wait,
				     uint64_t *overlap_us)
{
	const struct lock_thread *thread =
		locks_thread(locks, wait->recording, locks->profile->threads.at[wait->thread].tid);
	const uint64_t end_us = wait_resumed_us(wait);
	const bool is_estimated = locks_are_estimated(locks, wait->recording);
	const struct hold *longest = NULL;
	uint64_t covered_us = wait->start_us, most_us = 0;

	*overlap_us = 0;
	for (size_t i = thread ? RANK(thread->held_until, wait->start_us) : 0;
	     thread && i < thread->holds.count && thread->holds.at[i]->from_us < end_us; i++) {
		const struct hold *hold = thread->holds.at[i];
		const uint64_t from_us = MAX(hold->from_us, wait->start_us);
		const uint64_t to_us = MIN(hold->to_us, end_us);

		if (to_us <= from_us ||
		    (is_estimated && (hold->seen_us < from_us || hold->seen_us > to_us)))
			continue;
		*overlap_us += to_us - MIN(MAX(from_us, covered_us), to_us);
		covered_us = MAX(covered_us, to_us);
		if (to_us - from_us > most_us) {
			most_us = to_us - from_us;
			longest = hold;
		}
	}
	return longest ? &locks->list.at[longest->lock] : NULL;
}
