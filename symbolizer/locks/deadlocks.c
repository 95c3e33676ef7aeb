/*
 * A blocked thread releases nothing. So if it was read as a lock's owner after its own wait began,
 * it holds that lock until its wait ends. Such an edge is a proof, and a cycle of them at one
 * moment is a deadlock.
 */
#include "locks/deadlocks.h"

#include "locks/still_waits.h"
#include "profile/processes.h"
#include "shared/outside_records.h"

/* Any mutex that is waited for this long has been read. */
#define SURELY_READ_US 100000
/* A thread that is killed takes no longer than this to end. */
#define ENDING_US 250000
/* Beyond this many, no one will read who else was stuck. */
#define MOST_WITH_FOLLOWERS 200

struct finder {
	const struct locks *locks;
	deadlock_list found;
	struct map known; /* From the hash of a deadlock's members to its index plus one. */
	uint32_t *visits; /* For each thread, the last walk that has met it. */
	uint32_t walks;
	bool *is_reported;  /* For each wait. */
	stuck_list members; /* Of the candidate. */
};

static uint64_t tid_of(const struct locks *locks, const struct wait *wait)
{
	return locks->profile->threads.at[wait->thread].tid;
}

static const struct lock_thread *thread_of(const struct locks *locks, const struct wait *wait)
{
	return locks_thread(locks, wait->recording, tid_of(locks, wait));
}

/* The latest word on who has this wait's lock, if that is a read which names an owner. */
static const struct lock_sighting *last_read(const struct locks *locks, const struct wait *wait,
					     uint64_t time_us)
{
	const struct lock_word *word = locks_word_of(locks, wait);
	const size_t rank = word ? RANK(word->sightings, time_us) : 0;
	const struct lock_sighting *seen = rank ? &word->sightings.at[rank - 1] : NULL;

	return seen && seen->tid && !seen->is_release && seen->time_us >= wait->start_us ? seen
											 : NULL;
}

/* The wait that the owner has been in from before this read until `time_us`, or null. */
static const struct wait *owners_wait(const struct locks *locks, uint32_t recording,
				      const struct lock_sighting *read, uint64_t time_us)
{
	const struct lock_thread *owner = read && read->tid && !read->has_ended
						  ? locks_thread(locks, recording, read->tid)
						  : NULL;

	return owner ? locks_wait_during(locks, owner, read->time_us, time_us) : NULL;
}

static bool is_first_visit(struct finder *finder, const struct wait *wait)
{
	uint32_t *visit =
		&finder->visits[thread_of(finder->locks, wait) - finder->locks->threads.at];
	const bool is_first = *visit != finder->walks;

	*visit = finder->walks;
	return is_first;
}

/* Follows the edges at one moment. If they lead back to `first`, the members are that cycle. */
static bool leads_back(struct finder *finder, const struct wait *first, uint64_t time_us)
{
	const struct wait *wait = first;

	finder->members.count = 0;
	finder->walks++;
	while (wait && !finder->is_reported[wait - finder->locks->waits] &&
	       is_first_visit(finder, wait)) {
		const struct lock_sighting *read = last_read(finder->locks, wait, time_us);

		*PUSH(finder->members) =
			(struct stuck_wait){ .wait = wait, .holder = read ? read->tid : 0 };
		wait = owners_wait(finder->locks, wait->recording, read, time_us);
		if (wait == first)
			return true;
	}
	return false;
}

/* An estimated wait may be several short ones, so each edge must be read a second time. */
static bool is_read_again(const struct finder *finder, uint64_t after_us, uint64_t until_us)
{
	EACH (member, finder->members) {
		const struct lock_word *word = locks_word_of(finder->locks, member->wait);
		const size_t rank = RANK(word->sightings, after_us);

		if (rank == word->sightings.count || word->sightings.at[rank].until_us > until_us ||
		    word->sightings.at[rank].tid != member->holder)
			return false;
	}
	return true;
}

static bool has_stood_still(const struct finder *finder)
{
	EACH (member, finder->members) {
		const struct trace *trace = locks_trace_of(finder->locks, member->wait);

		if (trace &&
		    !(still_futex_of(finder->locks->profile, trace).flags & FUTEX_STOOD_STILL))
			return false;
	}
	return true;
}

/* A normal mutex can be unlocked by a thread that does not own it, as if it were a semaphore. */
static bool is_ended_by_outsider(const struct finder *finder, const struct deadlock *deadlock)
{
	EACH (member, finder->members) {
		const struct lock_word *word = locks_word_of(finder->locks, member->wait);
		const size_t rank = RANK(word->sightings, deadlock->to_us);

		if (!deadlock->is_timed && wait_woken_us(member->wait) == deadlock->to_us && rank &&
		    word->sightings.at[rank - 1].is_release)
			return true;
	}
	return false;
}

static struct deadlock describe(const struct finder *finder, enum deadlock_kind kind)
{
	struct deadlock deadlock = {
		.kind = kind, .to_us = UINT64_MAX, .is_unfinished = true, .times = 1
	};

	EACH (member, finder->members) {
		deadlock.from_us = MAX(deadlock.from_us, member->wait->start_us);
		deadlock.to_us = MIN(deadlock.to_us, wait_woken_us(member->wait));
		deadlock.is_timed |= (member->wait->flags & WAIT_TIMED) != 0;
		deadlock.is_unfinished &= (member->wait->end_flags & WAIT_END_UNFINISHED) != 0;
	}
	deadlock.ends_with_threads = !deadlock.is_unfinished;
	EACH (member, finder->members) {
		const uint64_t until_us = thread_of(finder->locks, member->wait)->until_us;

		deadlock.ends_with_threads &= until_us && until_us <= deadlock.to_us + ENDING_US;
	}
	return deadlock;
}

static bool is_longer(const struct deadlock *a, const struct deadlock *b)
{
	return a->is_unfinished != b->is_unfinished ? a->is_unfinished
						    : a->to_us - a->from_us > b->to_us - b->from_us;
}

/* The members begin with the lowest id, so that the same cycle always reads the same. */
static void keep(struct finder *finder, struct deadlock deadlock)
{
	const struct locks *locks = finder->locks;
	const stuck_list *members = &finder->members;
	uint64_t hash = 0;
	size_t first = 0;

	for (size_t i = 0; i < members->count; i++) {
		const struct wait *wait = members->at[i].wait;
		const struct lock_word *word = locks_word_of(locks, wait);
		const uint64_t key[] = { tid_of(locks, wait), wait->stack, word ? word->lock : 0,
					 locks->traces.count ? wait->recording : 0 };

		hash += hash_bytes(key, sizeof(key));
		finder->is_reported[wait - locks->waits] = true;
		if (tid_of(locks, wait) < tid_of(locks, members->at[first].wait))
			first = i;
	}

	union map_value *slot = map_slot(&finder->known, hash, deadlock.kind);
	struct deadlock *kept =
		slot->number ? &finder->found.at[slot->number - 1] : PUSH(finder->found);

	slot->number = (uint64_t)(kept - finder->found.at) + 1;
	if (kept->times++ && !is_longer(&deadlock, kept))
		return;
	deadlock.times = kept->times;
	RELEASE(kept->members);
	*kept = deadlock;
	for (size_t i = 0; i < members->count; i++)
		*PUSH(kept->members) = members->at[(first + i) % members->count];
}

static void try_read(struct finder *finder, const struct lock_word *word,
		     const struct lock_sighting *read)
{
	const struct wait *wait = read->is_release ? NULL
						   : owners_wait(finder->locks, word->recording,
								 read, read->until_us);

	if (!wait || !leads_back(finder, wait, read->until_us))
		return;

	const struct deadlock deadlock =
		describe(finder, has_stood_still(finder) ? DEADLOCK_CYCLE : DEADLOCK_UNPROVEN);

	if ((!locks_are_estimated(finder->locks, wait->recording) ||
	     is_read_again(finder, read->until_us, deadlock.to_us)) &&
	    !is_ended_by_outsider(finder, &deadlock))
		keep(finder, deadlock);
}

static void keep_alone(struct finder *finder, enum deadlock_kind kind, struct stuck_wait member)
{
	finder->members.count = 0;
	*PUSH(finder->members) = member;
	keep(finder, describe(finder, kind));
}

/* An owner can release the lock and end just after a read, so one read of a wait that ended later
 * is not enough. */
static bool is_abandoned(const struct locks *locks, const struct wait *wait,
			 const struct lock_sighting *read)
{
	const struct lock_word *word = locks_word_of(locks, wait);

	if (word && word->type == FUTEX_ABANDONED_MUTEX)
		return word->typed_us - wait->start_us <= wait->blocked_us;
	if (!word || !read || !read->has_ended || word->sort == LOCK_JOIN)
		return false;
	return wait->end_flags & WAIT_END_UNFINISHED ||
	       (read != word->sightings.at && read[-1].has_ended &&
		read[-1].time_us >= wait->start_us);
}

/* The other waiters of the same lock are stuck behind the first. */
static void try_abandoned(struct finder *finder, const struct wait *wait, struct map *locks_met)
{
	const struct lock_sighting *read = last_read(finder->locks, wait, wait_woken_us(wait));

	if (is_abandoned(finder->locks, wait, read) &&
	    map_add(locks_met, wait->recording, locks_word_of(finder->locks, wait)->lock))
		keep_alone(finder, DEADLOCK_ABANDONED,
			   (struct stuck_wait){ .wait = wait,
						.holder = read ? read->tid : 0,
						.has_holder_ended = true });
}

/* Whether another thread waits for a mutex of this one that inherits priority. */
static bool blocks_by_priority(const struct locks *locks, const struct wait *wait)
{
	uint64_t overlap_us;
	const struct lock *held = locks_held_during(locks, wait, &overlap_us);

	return held && held->type == FUTEX_PRIORITY_MUTEX && overlap_us >= SURELY_READ_US;
}

/* glibc and musl then wait for a zero on the stack. A --waits file does not say what a wait is for,
 * but that futex is never read. */
static bool is_refused(const struct locks *locks, const struct wait *wait)
{
	const struct trace *trace = locks_trace_of(locks, wait);
	const struct lock_word *word = locks_word_of(locks, wait);

	if (trace)
		return still_futex_of(locks->profile, trace).flags & FUTEX_IS_OWN_ZERO &&
		       frames_lock_sort(locks->profile, wait->stack) == LOCK_MUTEX;
	return word && word->sort == LOCK_MUTEX && word->type == FUTEX_UNKNOWN &&
	       !word->sightings.count && wait->blocked_us >= SURELY_READ_US &&
	       !locks->list.at[word->lock].name.module && blocks_by_priority(locks, wait);
}

/* The thread's last wait for a lock that overlaps the deadlock's second half. The threads of a
 * process that is killed do not all wake at the same moment. */
static const struct wait *late_lock_wait(const struct locks *locks,
					 const struct lock_thread *thread,
					 const struct deadlock *deadlock)
{
	const uint64_t middle_us = deadlock->from_us + (deadlock->to_us - deadlock->from_us) / 2;
	const struct wait *last =
		locks_wait_during(locks, thread, deadlock->to_us - 1, deadlock->to_us);

	return last && locks_word_of(locks, last)
		       ? last
		       : locks_wait_during(locks, thread, middle_us, middle_us);
}

/* Adds the waits that lead to a member, the nearest first. */
static void find_followers(struct finder *finder, struct deadlock *deadlock)
{
	const struct locks *locks = finder->locks;
	const struct stuck_wait *first = deadlock->members.at;
	stuck_list others = { 0 };
	struct map stuck = { 0 };

	EACH (member, deadlock->members)
		map_add(&stuck, tid_of(locks, member->wait), 0);
	EACH (thread, locks->threads) {
		const struct wait *wait = late_lock_wait(locks, thread, deadlock);

		if (!wait || finder->is_reported[wait - locks->waits] ||
		    locks->file_of[wait->recording] != locks->file_of[first->wait->recording])
			continue;

		const struct lock_sighting *read =
			last_read(locks, wait, MIN(wait_woken_us(wait), deadlock->to_us));
		const struct stuck_wait other = { .wait = wait,
						  .holder = read ? read->tid : 0,
						  .has_holder_ended = read && read->has_ended };

		if (deadlock->kind == DEADLOCK_ABANDONED &&
		    locks_lock_of(locks, wait) == locks_lock_of(locks, first->wait)) {
			map_add(&stuck, tid_of(locks, wait), 0);
			*PUSH(deadlock->behind) = other;
		} else if (read) {
			*PUSH(others) = other;
		}
	}
	for (size_t before = SIZE_MAX; before != deadlock->behind.count;) {
		before = deadlock->behind.count;
		EACH (other, others)
			if (map_find(&stuck, other->holder, 0) &&
			    map_add(&stuck, tid_of(locks, other->wait), 0))
				*PUSH(deadlock->behind) = *other;
	}
	map_deinit(&stuck);
	RELEASE(others);
}

static int by_weight(const void *left, const void *right)
{
	const struct deadlock *a = left, *b = right;

	return COMPARE(a->kind, b->kind)
		       ?: COMPARE(is_longer(b, a), is_longer(a, b))
				  ?: COMPARE(a->members.at->wait, b->members.at->wait);
}

deadlock_list deadlocks_find(const struct locks *locks)
{
	struct finder finder = { .locks = locks,
				 .visits = allocate(locks->threads.count, sizeof(uint32_t)),
				 .is_reported = allocate(locks->wait_count, sizeof(bool)) };
	struct map locks_met = { 0 };

	EACH (word, locks->words)
		for (size_t i = 0; word->is_lock && i < word->sightings.count; i++)
			try_read(&finder, word, &word->sightings.at[i]);
	for (size_t i = 0; i < locks->wait_count; i++) {
		const struct wait *wait = &locks->waits[i];

		if (is_refused(locks, wait))
			keep_alone(&finder, DEADLOCK_REFUSED,
				   (struct stuck_wait){ .wait = wait, .is_refused = true });
		else
			try_abandoned(&finder, wait, &locks_met);
	}
	SORT(finder.found, by_weight);
	for (size_t i = 0; i < MIN(finder.found.count, MOST_WITH_FOLLOWERS); i++)
		if (finder.found.at[i].kind != DEADLOCK_UNPROVEN)
			find_followers(&finder, &finder.found.at[i]);
	map_deinit(&locks_met);
	map_deinit(&finder.known);
	free(finder.visits);
	free(finder.is_reported);
	RELEASE(finder.members);
	return finder.found;
}

void deadlocks_deinit(deadlock_list *deadlocks)
{
	EACH (deadlock, *deadlocks) {
		RELEASE(deadlock->members);
		RELEASE(deadlock->behind);
	}
	RELEASE(*deadlocks);
}
