/* Follows the futexes of one file: what each has been shown to be, and who was seen to hold it. */
#include "profile/wait_books.h"

/* Without the whole history, a shorter wait is not kept, nor a longer one on a futex that was never
 * read. Those are most of all waits, and a deadlock that matters lasts longer. */
#define LONG_US 10000
#define LONG_UNREAD_US 1000000

static struct followed_futex *futex_at(struct wait_ledger *ledger, uint32_t recording,
				       uint64_t address)
{
	bool is_new;
	union map_value *slot = map_insert(&ledger->futex_index, address, recording, &is_new);

	if (is_new) {
		slot->number = ledger->futexes.count;
		(void)PUSH(ledger->futexes);
	}
	return &ledger->futexes.at[slot->number];
}

/* A whole stack leads to one function of libc, so what was shown of one of its futexes holds for
 * all. A stack that stops early has a site for each futex. */
static void pass_on_type(struct wait_ledger *ledger, const struct followed_futex *futex,
			 uint32_t index)
{
	struct wait_site *site = &ledger->profile->waits.sites.at[index];

	if (futex->type && !site->futex_type)
		site->futex_type = futex->type;
}

static void leave_queue(struct wait_ledger *ledger, struct followed_thread *thread)
{
	if (!thread->futex)
		return;

	struct followed_futex *futex = &ledger->futexes.at[thread->futex - 1];
	struct followed_thread *threads = ledger->threads.at;

	*(thread->earlier ? &threads[thread->earlier - 1].later : &futex->oldest) = thread->later;
	*(thread->later ? &threads[thread->later - 1].earlier : &futex->newest) = thread->earlier;
	thread->futex = thread->earlier = thread->later = 0;
}

void wait_futexes_begin(struct wait_ledger *ledger, struct followed_thread *thread)
{
	const struct wait *wait = &thread->open;
	const uint32_t number = (uint32_t)(thread - ledger->threads.at) + 1;

	leave_queue(ledger, thread);
	if (!(wait->flags & WAIT_ON_FUTEX) || wait->flags & WAIT_PREEMPTED)
		return;

	struct followed_futex *futex = futex_at(ledger, wait->recording, wait->futex);

	thread->futex = (uint32_t)(futex - ledger->futexes.at) + 1;
	thread->earlier = futex->newest;
	*(futex->newest ? &ledger->threads.at[futex->newest - 1].later : &futex->oldest) = number;
	futex->newest = number;
	futex->site = wait->site + 1;
	futex->waiter_us = wait->start_us;
}

bool wait_futexes_end(struct wait_ledger *ledger, struct followed_thread *thread,
		      const struct wait *wait)
{
	if (!thread->futex)
		return false;

	const struct followed_futex *futex = &ledger->futexes.at[thread->futex - 1];

	pass_on_type(ledger, futex, wait->site);
	/* The file's last reads of the lock may still follow. */
	if (!(wait->end_flags & WAIT_END_UNFINISHED))
		leave_queue(ledger, thread);
	return wait->blocked_us >= (futex->was_read ? LONG_US : LONG_UNREAD_US);
}

void wait_futexes_mark_holding(struct wait_ledger *ledger, const struct followed_thread *thread,
			       uint64_t from_us, uint64_t to_us)
{
	const uint32_t tally =
		thread->last
			.tallies[from_us < thread->last.woken_us ? PART_BLOCKED : PART_RUNNABLE];

	if (tally != NO_TALLY && to_us && from_us >= thread->last.from_us &&
	    to_us <= thread->last.to_us)
		ledger->profile->waits.tallies.at[tally].holds_lock = true;
}

/* With no other release since the thread's last wait began, it had the lock all through that. */
static void take_release(struct wait_ledger *ledger, struct followed_futex *futex,
			 const struct followed_thread *thread, uint64_t time_us)
{
	const uint32_t tally = thread->last.tallies[PART_BLOCKED];

	if (tally != NO_TALLY && futex->site && thread->last.from_us >= futex->released_us &&
	    thread->last.woken_us > futex->waiter_us && thread->last.to_us <= time_us)
		ledger->profile->waits.tallies.at[tally].released = futex->site;
	futex->released_us = time_us;
}

bool wait_ledger_take_holder(struct wait_ledger *ledger, uint32_t recording,
			     const struct holder_record *record)
{
	if (record->time_us > WAIT_LATEST_US || record->span_us > WAIT_LATEST_US ||
	    record->type > UINT32_MAX)
		return false;

	const uint64_t to_us = record->time_us + record->span_us;
	struct followed_futex *futex = futex_at(ledger, recording, record->address);
	struct followed_thread *thread =
		record->tid ? wait_books_thread(ledger, record->tid) : NULL;
	const struct wait *oldest =
		futex->oldest ? &ledger->threads.at[futex->oldest - 1].open : NULL;

	ledger->latest_us = MAX(ledger->latest_us, MIN(to_us, WAIT_LATEST_US));
	if (ledger->profile->wants_history ||
	    (oldest && record->time_us >= oldest->start_us + LONG_US &&
	     (futex->was_read || !(record->flags & HOLDER_RELEASED))))
		*PUSH(ledger->profile->history.sightings) =
			(struct holder_sighting){ recording, *record };
	if (record->type)
		futex->type = (uint32_t)record->type;
	futex->was_read |= !(record->flags & HOLDER_RELEASED);
	if (futex->site)
		pass_on_type(ledger, futex, futex->site - 1);
	if (oldest && record->type && oldest->start_us <= record->time_us) {
		ledger->profile->waits.sites.at[oldest->site].futex_type = futex->type;
		ledger->profile->waits.sites.at[oldest->site].was_read = true;
	}
	if (thread && record->flags & HOLDER_RELEASED) {
		take_release(ledger, futex, thread, record->time_us);
	} else if (thread && record->type != FUTEX_UNKNOWN && record->type != FUTEX_JOIN) {
		wait_futexes_mark_holding(ledger, thread, record->time_us, to_us);
		/* The first sighting in an open wait is the surest to lie within it. */
		if (!thread->is_waiting || thread->held_from_us < thread->open.start_us ||
		    !thread->held_to_us) {
			thread->held_from_us = record->time_us;
			thread->held_to_us = to_us;
		}
	}
	return true;
}
