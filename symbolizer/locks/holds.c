/*
 * Whoever releases a contended lock wakes a waiter. So the ends of a futex's waits, and the
 * releases that were seen, cut its time into turns, and a turn normally has one holder.
 */
#include "locks/holds.h"

/* The times of a release and of the wake-up that it causes may be rounded differently. */
#define ROUNDING_US 2

struct deriver {
	const struct locks *locks;
	struct lock_word *word;
	uint64_t done_us;       /* The holds reach this far. */
	uint64_t turn_us;       /* When the present turn began. */
	bool has_changed_hands; /* It began with a release, and not with the first waiter. */
	/* The turn's last read, if it has had one. */
	const struct lock_sighting *read;
};

enum holder_doubt holds_doubt_of(const struct lock_word *word)
{
	if (word->type == FUTEX_OWNERLESS_MUTEX)
		return HOLDER_NOT_STORED;
	if (word->type == FUTEX_ABANDONED_MUTEX)
		return HOLDER_ERASED;
	if (word->sort == LOCK_RWLOCK)
		return HOLDER_MAY_BE_READERS;
	if (word->is_doubted && word->type == FUTEX_UNKNOWN)
		return HOLDER_NO_MUTEX;
	return word->type != FUTEX_UNKNOWN && word->type != FUTEX_PRIORITY_MUTEX &&
			       !word->has_an_owner
		       ? HOLDER_OUT_OF_SIGHT
		       : HOLDER_NOT_READ;
}

static void extend(struct deriver *deriver, uint64_t to_us, struct hold hold)
{
	hold_list *holds = &deriver->word->holds;
	struct hold *last = holds->count ? &holds->at[holds->count - 1] : NULL;

	if (to_us < deriver->done_us)
		return;
	if (last && last->to_us > deriver->turn_us && last->tid == hold.tid &&
	    last->doubt == hold.doubt && last->has_ended == hold.has_ended) {
		last->to_us = to_us;
		last->seen_us = hold.seen_us;
	} else if (to_us > deriver->done_us) {
		hold.from_us = deriver->done_us;
		hold.to_us = to_us;
		hold.lock = deriver->word->lock;
		*PUSH(*holds) = hold;
	}
	deriver->done_us = to_us;
}

static void add_doubt(struct deriver *deriver, uint64_t to_us, enum holder_doubt doubt)
{
	extend(deriver, to_us, (struct hold){ .thread = NO_THREAD, .doubt = doubt });
}

static void add_holder(struct deriver *deriver, uint64_t to_us, const struct lock_sighting *seen)
{
	const struct lock_thread *thread =
		locks_thread(deriver->locks, deriver->word->recording, seen->tid);

	extend(deriver, to_us,
	       (struct hold){ .seen_us = seen->time_us,
			      .tid = seen->tid,
			      .thread = thread ? thread->thread : NO_THREAD,
			      .has_ended = seen->has_ended });
}

/* It can be preempted on its way back from the wait at `index`, before it has taken the lock. */
static uint64_t back_from_wait(const struct locks *locks, const struct lock_thread *thread,
			       size_t index, uint64_t until_us)
{
	const struct wait_site *sites = locks->profile->waits.sites.at;
	const struct wait *wait = &locks->waits[thread->waits.at[index]];

	while (++index < thread->waits.count) {
		const struct wait *next = &locks->waits[thread->waits.at[index]];

		if (!(next->flags & WAIT_PREEMPTED) || wait_resumed_us(next) > until_us ||
		    sites[next->site].user_stack != sites[wait->site].user_stack)
			break;
		wait = next;
	}
	return wait_resumed_us(wait);
}

/*
 * After a release the lock is free until someone runs and takes it. A thread that waited for it has
 * done so on resuming. Of any other, only the time since it last resumed is certain enough.
 */
static uint64_t taken_at(const struct deriver *deriver, const struct lock_sighting *seen)
{
	const struct locks *locks = deriver->locks;
	const struct lock_thread *thread = locks_thread(locks, deriver->word->recording, seen->tid);
	uint64_t resumed_us = 0;

	for (size_t i = thread ? locks_waits_begun(locks, thread, seen->time_us) : 0; i--;) {
		const struct wait *wait = &locks->waits[thread->waits.at[i]];

		if (wait_resumed_us(wait) <= deriver->done_us)
			break;
		if (wait_resumed_us(wait) > seen->time_us)
			continue;
		if (locks_word_of(locks, wait) == deriver->word)
			return back_from_wait(locks, thread, i, seen->time_us);
		resumed_us = resumed_us ?: wait_resumed_us(wait);
	}
	return deriver->has_changed_hands ? resumed_us : 0;
}

static void begin_turn(struct deriver *deriver, uint64_t time_us, bool has_changed_hands)
{
	deriver->done_us = deriver->turn_us = MAX(deriver->done_us, time_us);
	deriver->has_changed_hands = has_changed_hands;
	deriver->read = NULL;
}

static void take_sighting(struct deriver *deriver, const struct lock_sighting *seen,
			  uint64_t time_us)
{
	const struct lock_sighting *read = deriver->read;

	/* A thread can be slow to wake a waiter, while another has already taken the lock. */
	if (seen->is_release && read && read->tid != seen->tid)
		return;
	if (!seen->tid) {
		add_doubt(deriver, time_us,
			  deriver->word->sort == LOCK_RWLOCK ? HOLDER_MAY_BE_READERS
							     : HOLDER_CHANGING);
		begin_turn(deriver, time_us, true);
		return;
	}
	if (!read)
		add_doubt(deriver, taken_at(deriver, seen), HOLDER_CHANGING);
	else if (read->tid != seen->tid)
		add_doubt(deriver, time_us, HOLDER_CHANGING);
	add_holder(deriver, time_us, seen);
	deriver->read = seen;
	if (seen->is_release)
		begin_turn(deriver, time_us, true);
}

static void end_turn(struct deriver *deriver, uint64_t time_us)
{
	const enum holder_doubt doubt = holds_doubt_of(deriver->word);

	if (deriver->read)
		add_holder(deriver, time_us, deriver->read);
	else
		add_doubt(deriver, time_us,
			  doubt == HOLDER_NOT_READ && deriver->has_changed_hands ? HOLDER_CHANGING
										 : doubt);
}

/* The end of a wait, and the earliest start of any wait that is blocked until then or later. */
struct cut {
	uint64_t time_us, first_start_us;
};

typedef VECTOR(struct cut) cut_list;

static cut_list list_cuts(const struct locks *locks, const struct lock_word *word)
{
	cut_list cuts = { 0 };

	EACH (index, word->waits)
		*PUSH(cuts) = (struct cut){ wait_woken_us(&locks->waits[*index]),
					    locks->waits[*index].start_us };
	SORT(cuts, compare_first_u64);
	for (size_t i = cuts.count; i-- > 1;)
		cuts.at[i - 1].first_start_us =
			MIN(cuts.at[i - 1].first_start_us, cuts.at[i].first_start_us);
	return cuts;
}

static int by_time(const void *left, const void *right)
{
	const struct lock_sighting *a = left, *b = right;

	return COMPARE(a->until_us, b->until_us) ?: COMPARE(a->is_release, b->is_release);
}

/* The kernel names the next owner of a mutex that inherits priority just before it wakes that. */
static bool is_being_handed_over(const struct locks *locks, const struct lock_word *word,
				 const struct lock_sighting *seen)
{
	const struct lock_thread *thread = word->type == FUTEX_PRIORITY_MUTEX
						   ? locks_thread(locks, word->recording, seen->tid)
						   : NULL;
	const struct wait *wait =
		thread ? locks_wait_during(locks, thread, seen->time_us, seen->time_us) : NULL;

	return wait && locks_word_of(locks, wait) == word;
}

void holds_derive(const struct locks *locks, struct lock_word *word)
{
	struct deriver deriver = { .locks = locks, .word = word };
	cut_list cuts = list_cuts(locks, word);
	size_t next = 0, kept = 0;

	SORT(word->sightings, by_time);
	EACH (cut, cuts) {
		const bool goes_on = cut != cuts.at && cut->first_start_us < cut[-1].time_us;

		begin_turn(&deriver, cut->first_start_us, goes_on);
		for (; next < word->sightings.count; next++) {
			const struct lock_sighting seen = word->sightings.at[next];

			if (seen.until_us > cut->time_us + (seen.is_release ? ROUNDING_US : 0))
				break;
			if (seen.time_us < deriver.turn_us || (!seen.tid && !word->has_an_owner) ||
			    is_being_handed_over(locks, word, &seen))
				continue;
			word->sightings.at[kept] = seen;
			take_sighting(&deriver, &word->sightings.at[kept++],
				      MIN(seen.time_us, cut->time_us));
		}
		end_turn(&deriver, cut->time_us);
	}
	word->sightings.count = kept;
	RELEASE(cuts);
}
