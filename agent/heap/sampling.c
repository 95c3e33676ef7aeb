#include "heap/sampling.h"

#include "heap/thread.h"

#define FRACTION_BITS 16
#define LN_2 45426 /* Times 2 to the FRACTION_BITS. */

uint32_t sampling_random(void)
{
	if (!this_thread.random)
		this_thread.random = (uint32_t)sys_now() * 0x85ebca6bu + (uint32_t)sys(gettid);

	uint32_t value = this_thread.random += 0x9e3779b9u;

	value = (value ^ value >> 16) * 0x85ebca6bu;
	value = (value ^ value >> 13) * 0xc2b2ae35u;
	return value ^ value >> 16;
}

/* -log2(value / 2^32), in fixed point. Each squaring yields one more bit. */
static uint32_t minus_log2(uint32_t value)
{
	uint32_t zeros = (uint32_t)__builtin_clz(value), result = (zeros + 1) << FRACTION_BITS;

	value <<= zeros;
	for (uint32_t bit = 1 << (FRACTION_BITS - 1); bit; bit >>= 1) {
		value = (uint32_t)((uint64_t)value * value >> 32);
		if (value >> 31)
			result -= bit;
		else
			value <<= 1;
	}
	return result;
}

static size_t draw(uint32_t interval)
{
	uint64_t gap = (uint64_t)minus_log2(sampling_random() | 1) * LN_2 >> FRACTION_BITS;

	gap = gap * interval >> FRACTION_BITS;
	return gap < SIZE_MAX ? (size_t)gap + 1 : SIZE_MAX;
}

/* Rounding up adds a half to the mean, so the gap is drawn in halves, with a half less. */
uint32_t sampling_count(uint32_t interval)
{
	return interval == 1 ? 1 : (uint32_t)((draw(2 * interval - 1) - 1) / 2 + 1);
}

bool sampling_takes(uint32_t interval, size_t size)
{
	if (!interval)
		return true;
	if (!this_thread.budget)
		this_thread.budget = draw(interval);

	bool taken = size >= this_thread.budget;

	this_thread.budget = taken ? draw(interval) : this_thread.budget - size;
	return taken;
}

uint64_t sampling_weight(uint32_t interval, size_t size)
{
	/* The weight is size + interval * x / (exp(x) - 1), with x = size / interval. These are
	 * 1024 times that fraction, at each half from x = 0. */
	static const uint16_t fractions[] = { 1024, 789, 596, 441, 321, 229, 161, 112, 76,
					      52,   35,  23,  15,  10,  7,   4,   0 };
	const uint32_t steps = sizeof(fractions) / sizeof(*fractions) - 1, fine = 64;

	if (!interval || size / interval >= steps / 2)
		return size;

	uint32_t x = (uint32_t)(interval >> 16 ? size / (interval / (2 * fine))
					       : size * 2 * fine / interval);
	uint32_t step = x / fine < steps ? x / fine : steps - 1;
	uint32_t fraction = fractions[step] * (fine - x % fine) + fractions[step + 1] * (x % fine);

	return size + (uint64_t)interval * fraction / (1024 * fine);
}

uint32_t sampling_group(uint32_t interval, size_t size)
{
	if (!interval)
		return 0;
	if (size / 8 >= interval)
		return UINT32_MAX;

	/* Four groups to each power of two. */
	uint32_t group = 0;

	for (; size >= 8; size >>= 1)
		group += 4;
	return group + (uint32_t)size;
}
