#include "report/lock_rows.h"

static void add_wait(struct wait_total *total, const struct locks *locks, uint32_t index)
{
	const struct wait *wait = &locks->waits[index];

	total->us += (double)wait->blocked_us * wait->scale;
	total->count += wait->count;
	total->longest_us = MAX(total->longest_us, wait->blocked_us);
	*PUSH(total->waits) = index;
}

/* For both rows and sites, which begin with their total. */
static int by_total(const void *left, const void *right)
{
	const struct wait_total *a = left, *b = right;

	return COMPARE(b->us, a->us) ?: COMPARE(*a->waits.at, *b->waits.at);
}

void lock_rows_build(struct lock_rows *rows, const struct report_locks *all)
{
	const struct locks *locks = &all->locks;
	size_t *numbers = allocate(locks->list.count, sizeof(*numbers));

	*rows = (struct lock_rows){ .all = all, .places.profile = locks->profile };
	for (uint32_t i = 0; i < locks->wait_count; i++) {
		const struct lock *lock = locks_lock_of(locks, &locks->waits[i]);

		if (!lock || lock->sort == LOCK_JOIN || !report_locks_keep(all, &locks->waits[i]))
			continue;

		size_t *number = &numbers[lock - locks->list.at];
		struct lock_row *row = *number ? &rows->list.at[*number - 1] : PUSH(rows->list);

		*number = (size_t)(row - rows->list.at) + 1;
		row->lock = lock;
		add_wait(&row->total, locks, i);
	}
	EACH (row, rows->list)
		rows->us += row->total.us;
	SORT(rows->list, by_total);
	free(numbers);
}

void lock_row_fill(struct lock_rows *rows, struct lock_row *row)
{
	const struct locks *locks = &rows->all->locks;
	struct map sites = { 0 }, threads = { 0 };

	EACH (index, row->total.waits) {
		const struct wait *wait = &locks->waits[*index];
		const uint32_t place = places_find(&rows->places, wait->stack, true);
		union map_value *slot = map_slot(&sites, place, 0);
		struct lock_site *site =
			slot->number ? &row->sites.at[slot->number - 1] : PUSH(row->sites);

		slot->number = (uint64_t)(site - row->sites.at) + 1;
		site->place = place;
		add_wait(&site->total, locks, *index);
		if (map_add(&threads, place, wait->thread))
			*PUSH(site->threads) = wait->thread;
	}
	SORT(row->sites, by_total);
	row->holders = holder_tallies_of(locks, &rows->places, row->total.waits);
	map_deinit(&sites);
	map_deinit(&threads);
}

void lock_rows_deinit(struct lock_rows *rows)
{
	EACH (row, rows->list) {
		EACH (site, row->sites) {
			RELEASE(site->total.waits);
			RELEASE(site->threads);
		}
		RELEASE(row->total.waits);
		RELEASE(row->sites);
		holder_tallies_deinit(&row->holders);
	}
	RELEASE(rows->list);
	places_release(&rows->places);
}
