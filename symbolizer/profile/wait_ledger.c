/* Follows each thread of one file from wait to wait. */
#include "profile/wait_books.h"

/* It keeps the sum of any figures, also against a base, within an int64_t. */
#define BUDGET ((uint64_t)1 << 61)

struct wait_ledger *wait_ledger_open(struct profile *profile, uint64_t from_us, uint64_t to_us)
{
	struct wait_ledger *ledger = allocate(1, sizeof(*ledger));

	*ledger = (struct wait_ledger){ .profile = profile,
					.from_us = to_us ? from_us : 0,
					.to_us = to_us ? to_us : UINT64_MAX,
					.budget = BUDGET };
	return ledger;
}

void wait_ledger_close(struct wait_ledger *ledger)
{
	map_deinit(&ledger->tallies);
	map_deinit(&ledger->times);
	map_deinit(&ledger->unsampled_sites);
	RELEASE(ledger->whole_times);
	RELEASE(ledger->edges);
	free(ledger);
}

/* Whether the figure is one that a recorder could have written, and the sums have room for it. */
static bool afford(struct wait_ledger *ledger, uint64_t figure)
{
	if (figure > WAIT_LATEST_US || figure > ledger->budget)
		return false;
	ledger->budget -= figure;
	return true;
}

void wait_ledger_begin(struct wait_ledger *ledger, const struct raw_wait *wait, uint32_t site,
		       uint32_t thread, uint64_t time_us)
{
	const struct wait_site *facts = &ledger->profile->waits.sites.at[site];
	struct followed_thread *followed = wait_books_thread(ledger, wait->tid);
	const uint32_t flags = (uint32_t)wait->values[WAIT_VALUE_FLAGS];

	ledger->profile->waits.lost += followed->is_waiting;
	ledger->latest_us = MAX(ledger->latest_us, time_us);
	followed->recording = facts->recording;
	followed->thread = thread;
	followed->is_waiting = true;
	followed->has_run = false;
	followed->damages = ledger->damages;
	followed->open = (struct wait){ .recording = facts->recording,
					.thread = thread,
					.site = site,
					.stack = facts->stack,
					.flags = flags,
					.start_us = time_us,
					.count = (double)wait->count,
					.scale = 1 };
	if (flags & WAIT_ON_FUTEX)
		followed->open.futex = wait->values[WAIT_VALUE_OBJECT];
	wait_futexes_begin(ledger, followed);
}

static void enter(struct wait_ledger *ledger, struct followed_thread *thread, struct wait wait)
{
	const bool keeps =
		wait_futexes_end(ledger, thread, &wait) || ledger->profile->wants_history;
	const bool represents = wait.end_flags & WAIT_END_REPRESENTS;

	if (!thread->has_wait)
		thread->first_us = wait.start_us;
	thread->has_wait = true;
	thread->last.from_us = wait.start_us;
	thread->last.woken_us = wait.start_us + wait.blocked_us;
	thread->last.to_us = thread->last.woken_us + wait.runnable_us;
	ledger->latest_us = MAX(ledger->latest_us, MIN(thread->last.to_us, WAIT_LATEST_US));
	if (!represents &&
	    (wait.flags & WAIT_BEGAN_EARLIER || wait.end_flags & WAIT_END_UNFINISHED)) {
		*PUSH(ledger->edges) =
			(struct edge_wait){ .wait = wait,
					    .holds_lock = thread->held_to_us &&
							  thread->held_from_us >= wait.start_us &&
							  thread->held_to_us <= thread->last.to_us,
					    .tid = thread->tid };
		thread->last.tallies[PART_BLOCKED] = thread->last.tallies[PART_RUNNABLE] = NO_TALLY;
		return;
	}

	const size_t in_history = wait_books_add_wait(ledger, wait, keeps, thread->last.tallies);

	wait_futexes_mark_holding(ledger, thread, thread->held_from_us, thread->held_to_us);
	if (represents)
		wait_pools_add_representative(ledger, thread, &wait, in_history);
}

/* Its time is known, but not its stack or its start. */
static void enter_without_start(struct wait_ledger *ledger, const struct followed_thread *thread,
				const struct wait_end_record *record)
{
	const uint64_t us[WAIT_PARTS] = { record->blocked_us, record->runnable_us };
	const enum wait_part sort = record->blocked_us ? PART_BLOCKED : PART_RUNNABLE;
	const uint64_t at_us = ledger->latest_us;
	const size_t times = wait_books_times(ledger, thread->recording, thread->thread);

	ledger->profile->waits.lost++;
	ledger->whole_times.at[times].waiting_us += us[PART_BLOCKED] + us[PART_RUNNABLE];
	for (enum wait_part part = sort; part < WAIT_PARTS; part++) {
		const uint64_t from_us = at_us - MIN(at_us, us[part]);
		const uint64_t time_us = wait_books_share(
			us[part], wait_books_overlap(ledger, from_us, at_us), at_us - from_us);

		if (time_us)
			wait_books_add(
				ledger,
				(struct wait_amount){
					wait_books_unsampled_site(ledger, thread->recording, sort),
					thread->thread, part, MAX(from_us, ledger->from_us),
					MIN(at_us, ledger->to_us), 1, time_us });
	}
}

bool wait_ledger_end(struct wait_ledger *ledger, uint32_t recording, uint32_t thread,
		     const struct wait_end_record *record)
{
	if (!afford(ledger, record->blocked_us) || !afford(ledger, record->runnable_us))
		return false;

	struct followed_thread *followed = wait_books_thread(ledger, record->tid);
	struct wait wait = followed->open;
	/* If it would have ended before the damage, this is the end of a later wait. */
	const bool is_paired =
		followed->is_waiting &&
		(followed->damages == ledger->damages ||
		 wait.start_us + record->blocked_us + record->runnable_us >= ledger->damaged_at_us);

	followed->recording = recording;
	followed->thread = thread;
	followed->is_waiting = false;
	if (!is_paired) {
		enter_without_start(ledger, followed, record);
		return true;
	}
	if (!afford(ledger, (uint64_t)wait.count))
		return false;
	wait.end_flags = (uint32_t)record->flags;
	wait.blocked_us = wait.flags & WAIT_PREEMPTED ? 0 : record->blocked_us;
	wait.runnable_us = record->runnable_us + (record->blocked_us - wait.blocked_us);
	enter(ledger, followed, wait);
	return true;
}

static void add_elapsed(struct wait_ledger *ledger, const struct followed_thread *thread,
			uint64_t from_us, uint64_t to_us)
{
	const size_t times = wait_books_times(ledger, thread->recording, thread->thread);

	ledger->whole_times.at[times].elapsed_us += to_us - from_us;
	ledger->profile->waits.threads.at[times].elapsed_us +=
		wait_books_overlap(ledger, from_us, to_us);
}

static void keep_stretch(struct wait_ledger *ledger, struct thread_stretch stretch)
{
	struct thread_time_record *record = &stretch.record;
	const uint64_t length = record->to_us - record->from_us;
	const uint64_t within = wait_books_overlap(ledger, record->from_us, record->to_us);
	uint64_t *const figures[] = { &record->running_us, &record->blocked.count,
				      &record->blocked.time_us, &record->preempted.count,
				      &record->preempted.time_us };

	for (size_t i = 0; i < COUNT_OF(figures); i++)
		*figures[i] = wait_books_share(*figures[i], within, length);
	record->from_us = MAX(record->from_us, ledger->from_us);
	record->to_us = record->from_us + within;
	if (within)
		*PUSH(ledger->profile->history.stretches) = stretch;
}

bool wait_ledger_take_stretch(struct wait_ledger *ledger, uint32_t recording, uint32_t thread,
			      const struct thread_time_record *record)
{
	if (record->to_us > WAIT_LATEST_US || !afford(ledger, record->to_us - record->from_us) ||
	    !afford(ledger, record->running_us) || !afford(ledger, record->blocked.count) ||
	    !afford(ledger, record->blocked.time_us) || !afford(ledger, record->preempted.count) ||
	    !afford(ledger, record->preempted.time_us))
		return false;

	struct followed_thread *followed = wait_books_thread(ledger, record->tid);
	const size_t index = wait_books_times(ledger, recording, thread);
	struct whole_times *times = &ledger->whole_times.at[index];

	followed->recording = recording;
	followed->thread = thread;
	followed->has_stretch = true;
	followed->covered_us = MAX(followed->covered_us, record->to_us);
	ledger->latest_us = MAX(ledger->latest_us, record->to_us);
	times->running_us += record->running_us;
	times->waiting_us += record->blocked.time_us + record->preempted.time_us;
	add_elapsed(ledger, followed, record->from_us, record->to_us);
	wait_pools_share(ledger, followed, record);
	if (ledger->profile->wants_history)
		keep_stretch(ledger, (struct thread_stretch){ recording, thread, *record });
	return true;
}

void wait_ledger_take_moment(struct wait_ledger *ledger, struct cpu_moment moment)
{
	struct followed_thread *thread =
		wait_books_thread(ledger, ledger->profile->threads.at[moment.thread].tid);

	thread->has_run |= thread->is_waiting && moment.time_us > thread->open.start_us;
	if (moment.time_us > WAIT_LATEST_US)
		return;
	ledger->latest_us = MAX(ledger->latest_us, moment.time_us);
	if (ledger->profile->wants_history && moment.stack != NO_STACK)
		*PUSH(ledger->profile->history.moments) = moment;
}

void wait_ledger_take_sum(struct wait_ledger *ledger, uint32_t site, uint32_t thread,
			  uint64_t count, uint64_t time_us)
{
	const enum wait_part part = wait_sort(ledger->profile->waits.sites.at[site].flags);

	wait_books_add(ledger, (struct wait_amount){ site, thread, part, 0, 0, count, time_us });
}

void wait_ledger_note_damage(struct wait_ledger *ledger)
{
	ledger->damages++;
	ledger->damaged_at_us = ledger->latest_us;
}

static void end_thread(struct wait_ledger *ledger, struct followed_thread *thread, bool was_cut,
		       uint64_t last_us)
{
	struct wait wait = thread->open;
	const uint64_t length = last_us - MIN(wait.start_us, last_us);

	if (thread->is_waiting && was_cut && !thread->has_run &&
	    thread->damages == ledger->damages && afford(ledger, length) &&
	    afford(ledger, (uint64_t)wait.count)) {
		wait.end_flags = WAIT_END_UNFINISHED;
		*(wait.flags & WAIT_PREEMPTED ? &wait.runnable_us : &wait.blocked_us) = length;
		enter(ledger, thread, wait);
	} else if (thread->is_waiting) {
		ledger->profile->waits.lost++;
	}

	/* A recorder that was killed has not accounted for the last of the thread's time. */
	const uint64_t from_us = thread->has_stretch ? thread->covered_us : thread->first_us;

	if (thread->has_wait && thread->last.to_us > from_us && (was_cut || !thread->has_stretch))
		add_elapsed(ledger, thread, from_us, thread->last.to_us);
}

uint64_t wait_ledger_end_file(struct wait_ledger *ledger, bool was_cut, uint64_t last_us)
{
	last_us = MAX(MIN(last_us, WAIT_LATEST_US), ledger->latest_us);
	EACH (thread, ledger->threads)
		end_thread(ledger, thread, was_cut, last_us);
	wait_pools_end_file(ledger);
	RELEASE(ledger->threads);
	RELEASE(ledger->futexes);
	map_deinit(&ledger->thread_index);
	map_deinit(&ledger->futex_index);
	ledger->latest_us = ledger->damaged_at_us = 0;
	ledger->first_in_history = ledger->profile->history.waits.count;
	return last_us;
}
