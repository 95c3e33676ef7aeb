#include "profile/normalize.h"

#include <math.h>

#define LARGEST_VALUE 0x1p62

static int64_t rounded(double value)
{
	return llround(fmax(fmin(value, LARGEST_VALUE), -LARGEST_VALUE));
}

static double factor_of(const struct profile *profile, size_t type)
{
	double before = 0, after = 0;

	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];

		if (!recording->is_superseded)
			*(recording->is_base ? &before : &after) += (double)sample->values[type];
	}
	return after != 0 ? before / after : 0;
}

/* Most stacks have one sample. Rounding each alone would lose them all, or change none. */
static void scale_samples(struct profile *scaled, size_t type, double factor)
{
	double carried = 0;

	EACH (sample, scaled->samples) {
		const struct recording *recording = &scaled->recordings.at[sample->recording];
		int64_t *value = &sample->values[type];
		const double exact = (double)*value * factor;

		if (recording->is_base || !*value)
			continue;
		if (recording->is_superseded) {
			*value = rounded(exact);
			continue;
		}
		*value = rounded(exact + carried);
		carried += exact - (double)*value;
	}
}

static void scale_tallies(struct profile *scaled, double factor)
{
	EACH (tally, scaled->waits.tallies)
		if (!scaled->recordings.at[scaled->waits.sites.at[tally->site].recording].is_base)
			tally->count = (uint64_t)rounded((double)tally->count * factor);
}

void normalize_init(struct profile *scaled, const struct profile *profile)
{
	*scaled = *profile;
	scaled->samples = (__typeof__(scaled->samples)){ 0 };
	scaled->waits.tallies = (__typeof__(scaled->waits.tallies)){ 0 };
	EACH (sample, profile->samples)
		*PUSH(scaled->samples) = *sample;
	EACH (tally, profile->waits.tallies)
		*PUSH(scaled->waits.tallies) = *tally;
	for (size_t type = 0; type < profile->kind.type_count; type++)
		scale_samples(scaled, type, factor_of(profile, type));
	if (profile->kind.has_waits)
		scale_tallies(scaled, factor_of(profile, WAITS_COUNT));
}

void normalize_deinit(struct profile *scaled)
{
	RELEASE(scaled->samples);
	RELEASE(scaled->waits.tallies);
}
