/* Shares out the waits that have no sample, among those that represent them. */
#include "profile/wait_books.h"

static uint64_t length_of(const struct representative *each)
{
	return each->us[PART_BLOCKED] + each->us[PART_RUNNABLE];
}

void wait_pools_add_representative(struct wait_ledger *ledger, struct followed_thread *thread,
				   const struct wait *wait, size_t in_history)
{
	struct pool_account *account = &thread->pools[wait_sort(wait->flags)];
	bool is_new;
	union map_value *slot =
		map_insert(&ledger->representative_index, wait->site, thread->tid, &is_new);

	*PUSH(account->recent) = (struct representative){
		wait->site, 1, { wait->blocked_us, wait->runnable_us }, in_history
	};
	if (is_new) {
		slot->number = account->all.count;
		PUSH(account->all)->site = wait->site;
	}

	struct representative *sum = &account->all.at[slot->number];

	sum->count++;
	sum->us[PART_BLOCKED] += wait->blocked_us;
	sum->us[PART_RUNNABLE] += wait->runnable_us;
}

static struct representative sum_of(representative_list list)
{
	struct representative sum = { 0 };

	EACH (each, list) {
		sum.count += each->count;
		sum.us[PART_BLOCKED] += each->us[PART_BLOCKED];
		sum.us[PART_RUNNABLE] += each->us[PART_RUNNABLE];
	}
	return sum;
}

static void add_estimate(struct wait_ledger *ledger, struct wait_amount amount)
{
	const uint32_t tally = wait_books_add(ledger, amount);

	ledger->profile->waits.tallies.at[tally].is_estimate = true;
}

static void give(struct wait_ledger *ledger, const struct representative *to, enum wait_part sort,
		 struct dated_pool share)
{
	const uint64_t runnable_us =
		length_of(to)
			? wait_books_share(share.time_us, to->us[PART_RUNNABLE], length_of(to))
		: sort == PART_RUNNABLE ? share.time_us
					: 0;
	const uint64_t us[WAIT_PARTS] = { share.time_us - runnable_us, runnable_us };

	for (enum wait_part part = 0; part < WAIT_PARTS; part++)
		if (us[part] || (part == sort && share.count))
			add_estimate(ledger, (struct wait_amount){ to->site, share.thread, part,
								   share.from_us, share.to_us,
								   share.count, us[part] });
}

/* Each share is rounded against the running sum, so that the shares add up exactly. */
static void divide(struct wait_ledger *ledger, representative_list among, enum wait_part sort,
		   struct dated_pool pool)
{
	const struct representative all = sum_of(among);
	uint64_t count = 0, length = 0, given_count = 0, given_us = 0;

	EACH (each, among) {
		struct dated_pool share = pool;

		count += each->count;
		length += length_of(each);
		share.count = wait_books_share(pool.count, count, all.count) - given_count;
		share.time_us =
			(length_of(&all) ? wait_books_share(pool.time_us, length, length_of(&all))
					 : wait_books_share(pool.time_us, count, all.count)) -
			given_us;
		given_count += share.count;
		given_us += share.time_us;
		give(ledger, each, sort, share);
	}
}

static void scale_up(struct wait *wait, const struct representative *all, struct dated_pool pool)
{
	wait->count += (double)pool.count / (double)all->count;
	if (length_of(all))
		wait->scale += (double)pool.time_us / (double)length_of(all);
}

void wait_pools_share(struct wait_ledger *ledger, struct followed_thread *thread,
		      const struct thread_time_record *record)
{
	const struct wait_pool *pools[WAIT_PARTS] = { &record->blocked, &record->preempted };
	const uint64_t length = record->to_us - record->from_us;
	const uint64_t within = wait_books_overlap(ledger, record->from_us, record->to_us);
	const uint64_t from_us = MAX(record->from_us, ledger->from_us);
	const bool counts = within || (record->from_us == from_us && from_us < ledger->to_us);

	for (enum wait_part sort = 0; sort < WAIT_PARTS; sort++) {
		struct pool_account *account = &thread->pools[sort];
		const struct dated_pool pool = {
			thread->recording,
			thread->thread,
			from_us,
			from_us + within,
			wait_books_share(pools[sort]->count, within, length),
			wait_books_share(pools[sort]->time_us, within, length)
		};

		if (counts && (pool.count || pool.time_us) && !account->recent.count) {
			*PUSH(account->orphans) = pool;
		} else if (counts && (pool.count || pool.time_us)) {
			const struct representative all = sum_of(account->recent);

			divide(ledger, account->recent, sort, pool);
			EACH (each, account->recent)
				if (each->in_history)
					scale_up(&ledger->profile->history.waits
							  .at[each->in_history - 1],
						 &all, pool);
		}
		account->recent.count = 0;
	}
}

/* Replaces the account's orphans with their sum, and its representatives with theirs. */
static void adopt_orphans(struct wait_ledger *ledger, struct pool_account *account,
			  enum wait_part sort)
{
	struct dated_pool sum = *account->orphans.at;

	sum.count = sum.time_us = 0;
	EACH (pool, account->orphans) {
		sum.to_us = MAX(sum.to_us, pool->to_us);
		sum.count += pool->count;
		sum.time_us += pool->time_us;
		if (!account->all.count)
			give(ledger,
			     &(struct representative){ .site = wait_books_unsampled_site(
							       ledger, pool->recording, sort) },
			     sort, *pool);
	}
	if (!account->all.count) {
		account->orphans.count = 0;
		return;
	}
	divide(ledger, account->all, sort, sum);
	*account->orphans.at = sum;
	*account->all.at = sum_of(account->all);
}

void wait_pools_end_file(struct wait_ledger *ledger)
{
	const struct profile *profile = ledger->profile;

	EACH (thread, ledger->threads)
		for (enum wait_part sort = 0; sort < WAIT_PARTS; sort++)
			if (thread->pools[sort].orphans.count)
				adopt_orphans(ledger, &thread->pools[sort], sort);
	for (size_t i = ledger->first_in_history; i < profile->history.waits.count; i++) {
		struct wait *wait = &profile->history.waits.at[i];
		const union map_value *thread =
			map_find(&ledger->thread_index, profile->threads.at[wait->thread].tid, 0);

		if (!(wait->end_flags & WAIT_END_REPRESENTS) || !thread)
			continue;

		const struct pool_account *account =
			&ledger->threads.at[thread->number].pools[wait_sort(wait->flags)];

		if (account->orphans.count)
			scale_up(wait, account->all.at, *account->orphans.at);
	}
	EACH (thread, ledger->threads) {
		for (enum wait_part sort = 0; sort < WAIT_PARTS; sort++) {
			RELEASE(thread->pools[sort].recent);
			RELEASE(thread->pools[sort].all);
			RELEASE(thread->pools[sort].orphans);
		}
	}
	map_deinit(&ledger->representative_index);
}
