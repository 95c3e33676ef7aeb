#include "report/flaws.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

#define NOTABLE_PERCENT 1.0
/* From here on, the messages give the causes of incomplete stacks too. */
#define INCOMPLETE_PERCENT 2.0
/* Every profile has small gaps where threads start and end, so those must exceed this. */
#define NOISE_PERCENT 5.0
#define NOISE_PERIODS 5
#define MOST_NAMES 3

enum stack_flaw {
	FLAW_INCOMPLETE,
	FLAW_MISSING,
	FLAW_REFUSED,
	FLAW_ACCEPTED,
	FLAW_NONE,
};

/* The profile or its base. */
struct side {
	const struct view *view;
	const struct profile *profile;
	bool is_base;
	struct pool *pool;
	string_list *sentences;
};

struct reached_module {
	const struct module_status *status;
	double weight;
};

static void tell(const struct side *side, const char *sentence)
{
	*PUSH(*side->sentences) =
		side->is_base ? pool_format(side->pool, "In the base: %s", sentence) : sentence;
}

static bool is_of(const struct side *side, const struct recording *recording)
{
	return recording->is_base == side->is_base && !recording->is_superseded;
}

static enum stack_flaw flaw_of(const struct module_status *module)
{
	if (strcmp(module->state, "missing") == 0)
		return FLAW_MISSING;
	if (strcmp(module->state, "mismatched") == 0)
		return module->file ? FLAW_ACCEPTED : FLAW_REFUSED;
	return FLAW_NONE;
}

static int by_weight(const void *left, const void *right)
{
	const struct reached_module *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : strcmp(a->status->path, b->status->path);
}

/* `modules` has an element for each of the profile's, the heaviest first. */
static const char *list_modules(const struct side *side, const struct reached_module *modules,
				enum stack_flaw flaw)
{
	string_list names = { 0 };

	for (size_t i = 0; i < side->profile->modules.count; i++)
		if (modules[i].weight > 0 && flaw_of(modules[i].status) == flaw)
			*PUSH(names) = profile_module_name(modules[i].status->path);

	const char *text = text_list(side->pool, names, MOST_NAMES);

	RELEASE(names);
	return text;
}

/* Returns the cost of each stack with all that it calls. The caller frees the array. */
static double *weigh_stacks(const struct side *side, double *total)
{
	const struct profile *profile = side->profile;
	double *weights = allocate(profile->stacks.count, sizeof(*weights));

	EACH (entry, side->view->entries)
		if (is_of(side, &profile->recordings.at[entry->sample->recording]))
			weights[entry->sample->stack] += fabs((double)entry->count);
	for (size_t i = profile->stacks.count; i--;) {
		const uint32_t caller = profile->stacks.at[i].caller;

		*(caller == NO_STACK ? total : &weights[caller]) += weights[i];
	}
	return weights;
}

/* Stores the percentage of the stacks that have each flaw, and the weights of the modules. */
static void measure_stacks(const struct side *side, double *shares, struct reached_module *modules)
{
	const struct profile *profile = side->profile;
	uint8_t *seen = allocate(profile->stacks.count, 1); /* Bits, by flaw. */
	double total = 0, *weights = weigh_stacks(side, &total);

	EACH (stack, profile->stacks) {
		const struct location *location = &profile->locations.at[stack->location];
		const ptrdiff_t index = stack - profile->stacks.at;
		const uint32_t module = location->mapping == NO_MAPPING
						? 0
						: profile->mappings.at[location->mapping].module;
		const enum stack_flaw flaw = location->pc == PC_INCOMPLETE ? FLAW_INCOMPLETE
					     : module ? flaw_of(modules[module - 1].status)
						      : FLAW_NONE;

		seen[index] = stack->caller == NO_STACK ? 0 : seen[stack->caller];
		if (flaw != FLAW_NONE && !(seen[index] >> flaw & 1))
			shares[flaw] += percent(weights[index], total);
		seen[index] |= (uint8_t)(1 << flaw);
		if (module)
			modules[module - 1].weight =
				fmax(modules[module - 1].weight, weights[index]);
	}
	free(seen);
	free(weights);
}

static void tell_of_stacks(const struct side *side)
{
	static const char *const texts[][2] = {
		[FLAW_MISSING] = { "Missing", "have frames with no name" },
		[FLAW_REFUSED] = { "Mismatched and not used", "have frames with no name" },
		[FLAW_ACCEPTED] = { "Mismatched but used", "may have wrong names" },
	};
	const size_t count = side->profile->modules.count;
	struct reached_module *modules = allocate(count, sizeof(*modules));
	double shares[FLAW_NONE] = { 0 };

	for (size_t i = 0; i < count; i++)
		modules[i].status = &side->profile->modules.at[i];
	measure_stacks(side, shares, modules);
	qsort(modules, count, sizeof(*modules), by_weight);
	if (shares[FLAW_INCOMPLETE] >= INCOMPLETE_PERCENT)
		tell(side, pool_format(side->pool,
				       "%.1f%% of stacks are incomplete, so their outer callers "
				       "lack that cost.",
				       shares[FLAW_INCOMPLETE]));
	for (enum stack_flaw flaw = FLAW_MISSING; flaw < FLAW_NONE; flaw++)
		if (shares[flaw] >= NOTABLE_PERCENT || (flaw != FLAW_MISSING && shares[flaw] > 0))
			tell(side, pool_format(side->pool, "%s: %s. So %.1f%% of stacks %s.",
					       texts[flaw][0], list_modules(side, modules, flaw),
					       shares[flaw], texts[flaw][1]));
	free(modules);
}

/* Losses are known only for whole recordings, so no filter applies to these shares. */
static void tell_of_lost_samples(const struct side *side)
{
	const struct profile *profile = side->profile;
	double taken = 0, lost = 0, gaps = 0, kernel = 0, unsampled = 0;

	EACH (recording, profile->recordings) {
		if (!is_of(side, recording))
			continue;
		taken += (double)MAX(profile->kind.is_time ? recording->periods : 0,
				     recording->interrupts);
		for (size_t i = 0; i < LOSS_REASONS; i++)
			*(i == LOSS_KERNEL                                 ? &kernel
			  : i == LOSS_NEW_THREAD || i == LOSS_ENDED_THREAD ? &gaps
									   : &lost) +=
				(double)recording->lost[i];
	}
	EACH (capture, profile->captures) {
		if (capture->is_base != side->is_base)
			continue;
		lost += (double)capture->lost;
		/* That weight includes the lost samples. */
		if (profile->kind.is_time)
			unsampled += fmax((double)capture->unsampled - (double)capture->lost, 0);
	}
	gaps += unsampled;

	const double all = taken + lost + gaps + kernel;

	if (percent(lost, all) >= NOTABLE_PERCENT)
		tell(side,
		     pool_format(side->pool, "%.1f%% of samples were lost.", percent(lost, all)));
	if (percent(gaps - NOISE_PERIODS, all) >= NOISE_PERCENT)
		tell(side, pool_format(side->pool, "%.1f%% of the time went unsampled.",
				       percent(gaps, all)));
	if (percent(kernel, all) >= NOTABLE_PERCENT)
		tell(side, pool_format(side->pool,
				       "%.1f%% of the time was in the kernel, and is in no stack.",
				       percent(kernel, all)));
}

static void tell_of_recordings(const struct side *side)
{
	const unsigned early = 1u << NOTE_LEFT_LAST_THREAD | 1u << NOTE_LEFT_FOR_BROADCAST;
	uint64_t dropped = 0, interval = 0;
	string_list damaged = { 0 }, unended = { 0 };
	struct map seen = { 0 };
	uint32_t notes = 0;

	EACH (recording, side->profile->recordings) {
		const char *name = pool_intern(side->pool, path_name(recording->path));

		if (!is_of(side, recording))
			continue;
		dropped += recording->heap.dropped_objects;
		interval = MAX(interval, recording->heap.sample_interval);
		notes |= recording->notes;
		if (recording->is_damaged && map_add(&seen, (uintptr_t)name, 0))
			*PUSH(damaged) = name;
		else if ((recording->is_unended || recording->notes & early) &&
			 map_add(&seen, (uintptr_t)name, 0))
			*PUSH(unended) = name;
	}
	if (damaged.count)
		tell(side,
		     pool_format(side->pool, "Cut short or damaged: %s. Some data is missing.",
				 text_list(side->pool, damaged, MOST_NAMES)));
	if (unended.count)
		tell(side,
		     pool_format(side->pool, "Unfinished: %s. The end of the run may be missing.",
				 text_list(side->pool, unended, MOST_NAMES)));
	if (dropped)
		tell(side, pool_format(side->pool,
				       "%" PRIu64
				       " allocations were lost, as the agent's tables were full.",
				       dropped));
	if (interval)
		tell(side, pool_format(side->pool,
				       "These are estimates, from one allocation in each %" PRIu64
				       " bytes.",
				       interval));
	if (notes >> NOTE_DEEP_BINDING & 1)
		tell(side, "A library bypasses the agent, so its allocations are missing.");
	if (notes >> NOTE_NO_VERDICT & 1)
		tell(side, "The leak check gave no verdict, so these blocks may be no leaks.");
	RELEASE(damaged);
	RELEASE(unended);
	map_deinit(&seen);
}

void flaws_find(const struct view *view, struct pool *pool, string_list *sentences)
{
	const struct profile *profile = view->profile;

	for (int is_base = 0; is_base <= view->has_base; is_base++) {
		const struct side side = { view, profile, is_base, pool, sentences };

		tell_of_stacks(&side);
		if (!view_is_of_waits(view) && (profile->kind.is_time || profile->kind.is_counter))
			tell_of_lost_samples(&side);
		else if (view_is_of_waits(view) && profile->waits.lost && !is_base)
			tell(&side,
			     pool_format(pool, "Waits that lost their start or end: %" PRIu64 ".",
					 profile->waits.lost));
		tell_of_recordings(&side);
	}
}
