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
