/* The heap's fixed-point sampling, against the formulas in floating point. The seed is fixed, so
 * every run draws the same numbers. */
#include <math.h>

#include "heap/sampling.h"
#include "heap/thread.h"
#include "unit.h"

static const uint32_t intervals[] = { 2, 100, 4096, 65535, 65536, 65663, 512 << 10, 256 << 20 };

static void seed(uint32_t interval)
{
	this_thread.random = 1;
	this_thread.budget = interval;
}

static double chance_of(uint32_t interval, size_t size)
{
	return -expm1(-(double)size / interval);
}

TEST(sampling_takes_each_size_as_often_as_readers_assume)
{
	const double ratios[] = { 0.01, 0.1, 0.5, 1, 2, 5 };
	const unsigned tries = 60000;

	for (size_t i = 0; i < COUNT(intervals) * COUNT(ratios); i++) {
		const uint32_t interval = intervals[i / COUNT(ratios)];
		const size_t size = (size_t)ceil(interval * ratios[i % COUNT(ratios)]);
		const double chance = chance_of(interval, size), mean = tries * chance;
		unsigned taken = 0;

		seed(interval);
		for (unsigned try = 0; try < tries; try++)
			taken += sampling_takes(interval, size);
		if (fabs(taken - mean) > 4 * sqrt(mean * (1 - chance)))
			FAIL("%zu bytes at %u: %u taken, not %.0f", size, interval, taken, mean);
	}
}

TEST(sampling_weight_is_within_one_percent)
{
	for (size_t i = 0; i < COUNT(intervals); i++) {
		const uint32_t interval = intervals[i];

		for (size_t size = 1; size / 12 < interval; size += size / 40 + 1) {
			const double exact = (double)size / chance_of(interval, size);
			const double weight = (double)sampling_weight(interval, size);

			/* A weight is a whole number of bytes. */
			if (fabs(weight - exact) > exact / 100 + 1)
				FAIL("%zu bytes at %u: %.0f, not %.0f", size, interval, weight,
				     exact);
		}
	}
}

/* A fixed stride would give all samples to one size of a pattern that repeats with the interval. */
TEST(sampling_estimates_each_size_of_a_repeating_pattern)
{
	const size_t sizes[] = { 96, 1000, 3000 }, rounds = 200000;
	const uint32_t interval = 4096;
	double estimates[COUNT(sizes)] = { 0 };

	seed(interval);
	for (size_t i = 0; i < rounds * COUNT(sizes); i++)
		if (sampling_takes(interval, sizes[i % COUNT(sizes)]))
			estimates[i % COUNT(sizes)] +=
				(double)sampling_weight(interval, sizes[i % COUNT(sizes)]);
	for (size_t i = 0; i < COUNT(sizes); i++)
		CHECK(fabs(estimates[i] / (double)(rounds * sizes[i]) - 1) < 0.08);
}

TEST(sampling_groups_hold_only_similar_sizes)
{
	const uint32_t interval = 16384;
	size_t smallest = 1, groups = 1;

	for (size_t size = 2; size <= 8 * (size_t)interval; size++) {
		const uint32_t group = sampling_group(interval, size);

		if (group != sampling_group(interval, smallest)) {
			CHECK(group > sampling_group(interval, smallest));
			smallest = size;
			groups++;
		}
		CHECK(size <= smallest + smallest / 4);
	}
	CHECK(groups < 80);
	CHECK_EQUAL(sampling_group(interval, SIZE_MAX), sampling_group(interval, smallest));
}

TEST(sampling_with_no_interval_takes_everything_as_it_is)
{
	CHECK(sampling_takes(0, 0) && sampling_takes(0, 1));
	CHECK_EQUAL(sampling_weight(0, 123), 123);
	CHECK_EQUAL(sampling_group(0, 1), sampling_group(0, 1 << 30));
}
