/* Enters waits in the model: as samples, in the sums and in the history. */
#include "profile/wait_books.h"

uint64_t wait_books_overlap(const struct wait_ledger *ledger, uint64_t from_us, uint64_t to_us)
{
	from_us = MAX(from_us, ledger->from_us);
	to_us = MIN(to_us, ledger->to_us);
	return to_us > from_us ? to_us - from_us : 0;
}

uint64_t wait_books_share(uint64_t amount, uint64_t part, uint64_t whole)
{
	if (part >= whole)
		return amount;
	return MIN(amount, (uint64_t)((double)amount * ((double)part / (double)whole) + 0.5));
}

/* A thread keeps its id across an exec, and a wait can span one. */
struct followed_thread *wait_books_thread(struct wait_ledger *ledger, uint64_t tid)
{
	bool is_new;
	union map_value *slot = map_insert(&ledger->thread_index, tid, 0, &is_new);

	if (is_new) {
		slot->number = ledger->threads.count;
		*PUSH(ledger->threads) =
			(struct followed_thread){ .tid = tid,
						  .last.tallies = { NO_TALLY, NO_TALLY } };
	}
	return &ledger->threads.at[slot->number];
}

uint32_t wait_books_unsampled_site(struct wait_ledger *ledger, uint32_t recording,
				   enum wait_part sort)
{
	struct profile *profile = ledger->profile;
	bool is_new;
	union map_value *slot = map_insert(&ledger->unsampled_sites, recording, sort, &is_new);

	if (is_new) {
		const uint32_t stack =
			profile_stack(profile, NO_STACK, profile_marker(profile, PC_NO_STACK));

		slot->number = profile->waits.sites.count;
		*PUSH(profile->waits.sites) =
			(struct wait_site){ .recording = recording,
					    .stack = stack,
					    .user_stack = stack,
					    .flags = sort == PART_RUNNABLE ? WAIT_PREEMPTED : 0,
					    .is_unsampled = true };
	}
	return (uint32_t)slot->number;
}

size_t wait_books_times(struct wait_ledger *ledger, uint32_t recording, uint32_t thread)
{
	struct profile *profile = ledger->profile;
	bool is_new;
	union map_value *slot =
		map_insert(&ledger->times, recording, profile->threads.at[thread].tid, &is_new);

	if (is_new) {
		slot->number = profile->waits.threads.count;
		PUSH(profile->waits.threads)->recording = recording;
		(void)PUSH(ledger->whole_times);
	}
	profile->waits.threads.at[slot->number].thread = thread;
	return slot->number;
}

static uint32_t tally_of(struct wait_ledger *ledger, const struct wait_amount *amount)
{
	struct profile *profile = ledger->profile;
	bool is_new;
	union map_value *slot =
		map_insert(&ledger->tallies, (uint64_t)amount->site << 1 | amount->part,
			   profile->threads.at[amount->thread].tid, &is_new);

	if (is_new) {
		slot->number = profile->waits.tallies.count;
		*PUSH(profile->waits.tallies) =
			(struct wait_tally){ .site = amount->site,
					     .thread = amount->thread,
					     .is_runnable = amount->part == PART_RUNNABLE };
	}
	return (uint32_t)slot->number;
}

/* On a timeline, each step gets its share of a long wait. */
static void add_samples(struct profile *profile, struct sample sample, uint64_t to_us)
{
	const uint64_t from_us = sample.time_us;
	const uint64_t time_us = (uint64_t)sample.values[WAITS_MICROSECONDS];
	uint64_t given = 0;

	if (profile->keeping != KEEP_TIMELINE || to_us <= from_us) {
		profile_add_sample(profile, sample);
		return;
	}
	profile_reach(profile, to_us - 1);
	while (sample.time_us < to_us) {
		const uint64_t next = (sample.time_us / profile->slot_us + 1) * profile->slot_us;
		const uint64_t due = wait_books_share(time_us, next - from_us, to_us - from_us);

		sample.values[WAITS_MICROSECONDS] = (int64_t)(due - given);
		profile_add_sample(profile, sample);
		sample.values[WAITS_COUNT] = 0;
		sample.time_us = next;
		given = due;
	}
}

uint32_t wait_books_add(struct wait_ledger *ledger, struct wait_amount amount)
{
	struct profile *profile = ledger->profile;
	const struct wait_site *site = &profile->waits.sites.at[amount.site];
	const size_t index = wait_books_times(ledger, site->recording, amount.thread);
	struct thread_times *times = &profile->waits.threads.at[index];
	const uint32_t tally = tally_of(ledger, &amount);
	struct sample sample = { .stack = site->stack,
				 .thread = amount.thread,
				 .recording = site->recording,
				 .tally = tally + 1,
				 .time_us = amount.from_us };

	profile->waits.tallies.at[tally].count += amount.count;
	*(amount.part == PART_RUNNABLE ? &times->runnable_us : &times->blocked_us) +=
		amount.time_us;
	/* A wait counts once, although it has two parts. */
	if (amount.part == wait_sort(site->flags))
		sample.values[WAITS_COUNT] = (int64_t)amount.count;
	sample.values[WAITS_MICROSECONDS] = (int64_t)amount.time_us;
	add_samples(profile, sample, amount.to_us);
	return tally;
}

static uint32_t add_part(struct wait_ledger *ledger, const struct wait *wait, enum wait_part part)
{
	const uint64_t from_us = wait->start_us + (part == PART_RUNNABLE ? wait->blocked_us : 0);
	const uint64_t time_us = part == PART_RUNNABLE ? wait->runnable_us : wait->blocked_us;

	if (!time_us && part != wait_sort(wait->flags))
		return NO_TALLY;

	const uint32_t index = wait_books_add(
		ledger, (struct wait_amount){ wait->site, wait->thread, part, from_us,
					      from_us + time_us, (uint64_t)wait->count, time_us });
	struct wait_tally *tally = &ledger->profile->waits.tallies.at[index];

	tally->is_estimate |= wait->count > 1;
	/* Several waits that were seen as one had that time between them. */
	tally->longest_us = MAX(tally->longest_us, time_us / (uint64_t)MAX(wait->count, 1));
	if (wait->end_flags & WAIT_END_UNFINISHED)
		tally->unfinished_us += time_us;
	return index;
}

size_t wait_books_add_wait(struct wait_ledger *ledger, struct wait wait, bool keeps,
			   uint32_t tallies[WAIT_PARTS])
{
	struct profile *profile = ledger->profile;
	const uint64_t woken_us = wait.start_us + wait.blocked_us;
	const uint64_t end_us = woken_us + wait.runnable_us;
	const size_t times = wait_books_times(ledger, wait.recording, wait.thread);

	ledger->whole_times.at[times].waiting_us += end_us - wait.start_us;
	tallies[PART_BLOCKED] = tallies[PART_RUNNABLE] = NO_TALLY;
	if (wait.start_us >= ledger->to_us ||
	    (wait.start_us < ledger->from_us && end_us <= ledger->from_us))
		return 0;
	if (wait.start_us < ledger->from_us)
		wait.flags |= WAIT_BEGAN_EARLIER;
	if (end_us > ledger->to_us)
		wait.end_flags |= WAIT_END_UNFINISHED;
	wait.blocked_us = wait_books_overlap(ledger, wait.start_us, woken_us);
	wait.runnable_us = wait_books_overlap(ledger, woken_us, end_us);
	wait.start_us = MAX(wait.start_us, ledger->from_us);
	for (enum wait_part part = 0; part < WAIT_PARTS; part++)
		tallies[part] = add_part(ledger, &wait, part);
	/* Samples move as a timeline widens, so this is a tally until the ledger is finished. */
	wait.sample = tallies[wait_sort(wait.flags)];
	if (!keeps)
		return 0;
	*PUSH(profile->history.waits) = wait;
	return profile->history.waits.count;
}
