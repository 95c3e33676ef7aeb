#include "report/html_shares.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "report/html_quota.h"

#define MOST_SLOTS 2000u /* In one lane. */
#define MOST_SHARES 80000

struct slot {
	double free_us; /* Its time in no single wait. */
	double state_us[LANE_STATES];
};

struct grid {
	const struct lane *lane;
	struct slot *slots;
	size_t count;
	uint64_t slot_us;
	size_t stretch; /* The first that the walk has not passed. */
	double (*stretch_shares)[LANE_STATES];
};

/* A wait or a stretch changes the shares only in the slots around its ends. */
static size_t changes_in(const struct lane *lane)
{
	return MIN(4 * (lane->waits.count - lane->singles + lane->stretches.count), MOST_SLOTS);
}

size_t shares_quota(const struct lanes *lanes)
{
	claim_list claims = { 0 };

	EACH (lane, lanes->list)
		*PUSH(claims) = (struct claim){ changes_in(lane), 1 };

	const size_t quota = quota_for(claims, MOST_SHARES);

	RELEASE(claims);
	return quota;
}

static void spread(struct grid *grid, uint64_t from_us, uint64_t to_us, const double *shares)
{
	from_us -= grid->lane->from_us;
	to_us -= grid->lane->from_us;
	for (size_t i = from_us / grid->slot_us; from_us < to_us; i++) {
		const uint64_t end_us = MIN(to_us, (i + 1) * grid->slot_us);
		const double length_us = (double)(end_us - from_us);

		grid->slots[i].free_us += length_us;
		for (size_t state = 0; state < LANE_STATES; state++)
			grid->slots[i].state_us[state] += length_us * shares[state];
		from_us = end_us;
	}
}

/* LANE_STATES stands for time that is unaccounted for. */
static void spread_state(struct grid *grid, uint64_t from_us, uint64_t to_us, size_t state)
{
	double shares[LANE_STATES + 1] = { 0 };

	shares[state] = 1;
	spread(grid, from_us, to_us, shares);
}

/* A stretch's running time and its pools lie somewhere between its waits. Nothing says where. */
static void divide_stretches(struct grid *grid)
{
	const struct lane *lane = grid->lane;
	size_t first = 0;

	EACH (stretch, lane->stretches) {
		double *shares = grid->stretch_shares[stretch - lane->stretches.at];
		uint64_t between_us = stretch->to_us - stretch->from_us;
		double known_us = 0;

		while (first < lane->waits.count && lane->waits.at[first].to_us <= stretch->from_us)
			first++;
		for (size_t i = first;
		     i < lane->waits.count && lane->waits.at[i].from_us < stretch->to_us; i++)
			between_us -= MIN(lane->waits.at[i].to_us, stretch->to_us) -
				      MAX(lane->waits.at[i].from_us, stretch->from_us);
		for (size_t state = 0; state < LANE_STATES; state++)
			known_us += stretch->state_us[state];
		for (size_t state = 0; known_us > 0 && state < LANE_STATES; state++)
			shares[state] =
				stretch->state_us[state] / fmax(known_us, (double)between_us);
	}
}

static void spread_gap(struct grid *grid, uint64_t from_us, uint64_t to_us)
{
	const struct lane *lane = grid->lane;

	while (from_us < to_us && grid->stretch < lane->stretches.count) {
		const struct lane_stretch *stretch = &lane->stretches.at[grid->stretch];
		const bool is_before = from_us < stretch->from_us;
		const uint64_t end_us = MIN(to_us, is_before ? stretch->from_us : stretch->to_us);

		if (stretch->to_us <= from_us) {
			grid->stretch++;
			continue;
		}
		if (is_before)
			spread_state(grid, from_us, end_us,
				     grid->stretch ? LANE_ABSENT : LANE_STATES);
		else
			spread(grid, from_us, end_us, grid->stretch_shares[grid->stretch]);
		from_us = end_us;
	}
	spread_state(grid, from_us, to_us, LANE_STATES);
}

static void fill(struct grid *grid)
{
	uint64_t at_us = grid->lane->from_us;

	divide_stretches(grid);
	EACH (wait, grid->lane->waits) {
		spread_gap(grid, at_us, wait->from_us);
		at_us = wait->to_us;
		if (wait->is_single)
			continue;
		spread_state(grid, wait->from_us, wait->woken_us, lane_blocked_state(wait));
		spread_state(grid, wait->woken_us, wait->to_us, lane_runnable_state(wait));
	}
	spread_gap(grid, at_us, grid->lane->to_us);
}

/* It rounds the running sum, so that rounding leaves nothing unaccounted for. */
static void to_thousandths(const struct slot *slot, long *thousandths)
{
	double sum_us = 0;
	long given = 0;

	for (size_t state = 0; state < LANE_STATES; state++) {
		sum_us += slot->state_us[state];
		thousandths[state] = lround(1000 * sum_us / slot->free_us) - given;
		given += thousandths[state];
	}
}

static void print_share(FILE *out, uint64_t end_us, const long *thousandths)
{
	size_t count = LANE_STATES;

	while (count && !thousandths[count - 1])
		count--;
	fprintf(out, "[%" PRIu64, end_us);
	for (size_t state = 0; state < count; state++)
		fprintf(out, ",%ld", thousandths[state]);
	fputc(']', out);
}

static void print_grid(FILE *out, const struct grid *grid)
{
	long last[LANE_STATES] = { 0 }, next[LANE_STATES];
	bool has_last = false;

	fputc('[', out);
	for (size_t i = 0; i < grid->count; i++) {
		if (grid->slots[i].free_us <= 0)
			continue;
		to_thousandths(&grid->slots[i], next);
		if (has_last && memcmp(last, next, sizeof(last)) != 0) {
			print_share(out, grid->lane->from_us + i * grid->slot_us, last);
			fputc(',', out);
		}
		memcpy(last, next, sizeof(last));
		has_last = true;
	}
	print_share(out, grid->lane->to_us, last);
	fputc(']', out);
}

void shares_print(FILE *out, const struct lane *lane, size_t quota)
{
	const size_t count = changes_in(lane) <= quota ? MOST_SLOTS : quota;
	struct grid grid = { .lane = lane,
			     .slots = allocate(count, sizeof(*grid.slots)),
			     .count = count,
			     .slot_us = (lane->to_us - lane->from_us) / count + 1,
			     .stretch_shares = allocate(lane->stretches.count,
							sizeof(*grid.stretch_shares)) };

	fill(&grid);
	print_grid(out, &grid);
	free(grid.slots);
	free(grid.stretch_shares);
}
