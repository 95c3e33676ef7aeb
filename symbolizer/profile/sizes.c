#include "profile/sizes.h"

#include <math.h>

#include "base/memory.h"

struct amount size_text(int64_t bytes, bool exact)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	double size = (double)bytes;
	struct amount amount;
	size_t unit = 0;

	for (; fabs(size) >= 1024 && unit + 1 < COUNT_OF(units) && !exact; unit++)
		size /= 1024;
	snprintf(amount.text, sizeof(amount.text), "%.*f %s", unit != 0, size, units[unit]);
	return amount;
}

struct amount time_text(int64_t microseconds)
{
	const double time = (double)microseconds, size = fabs(time);
	struct amount amount = { "0" };

	if (size >= 999950)
		snprintf(amount.text, sizeof(amount.text), "%.*f s", size < 1e9 ? 2 : 0,
			 time / 1e6);
	else if (size >= 1000)
		snprintf(amount.text, sizeof(amount.text), "%.1f ms", time / 1e3);
	else if (microseconds)
		snprintf(amount.text, sizeof(amount.text), "%.0f us", time);
	return amount;
}

struct amount seconds_text(double seconds)
{
	struct amount amount;
	int decimals = 2;

	/* Every clock counts microseconds, so less than that is an error of rounding. */
	while (seconds >= 0.5e-6 && decimals < 6 && seconds * pow(10, decimals) < 0.95)
		decimals++;
	snprintf(amount.text, sizeof(amount.text), "%.*f s", decimals, seconds);
	return amount;
}
