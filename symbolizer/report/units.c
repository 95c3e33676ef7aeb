#include "report/units.h"

#include <string.h>

#include "base/memory.h"

static const struct {
	struct unit unit;
	const char *spellings[3]; /* In any case, and with or without a plural s. */
} units[] = {
	{ { "B", false, 1, 0 }, { "b", "byte" } },
	{ { "kB", false, 0x1p10, 1 }, { "kb", "kbyte", "kilobyte" } },
	{ { "MB", false, 0x1p20, 1 }, { "mb", "mbyte", "megabyte" } },
	{ { "GB", false, 0x1p30, 2 }, { "gb", "gbyte", "gigabyte" } },
	{ { "TB", false, 0x1p40, 2 }, { "tb", "tbyte", "terabyte" } },
	{ { "ns", true, 1, 0 }, { "ns", "nanosecond" } },
	{ { "us", true, 1e3, 0 }, { "us", "\u03bcs", "microsecond" } },
	{ { "ms", true, 1e6, 1 }, { "ms", "millisecond" } },
	{ { "s", true, 1e9, 2 }, { "s", "sec", "second" } },
	{ { "hours", true, 3600e9, 2 }, { "hr", "hour" } },
};

static bool is_spelled(const char *name, const char *spelling)
{
	const size_t length = strlen(spelling);

	return strncasecmp(name, spelling, length) == 0 &&
	       (!name[length] || (length > 1 && strcasecmp(name + length, "s") == 0));
}

const struct unit *unit_called(const char *name)
{
	for (size_t i = 0; name && i < COUNT_OF(units); i++)
		for (size_t j = 0; j < COUNT_OF(units->spellings) && units[i].spellings[j]; j++)
			if (is_spelled(name, units[i].spellings[j]))
				return &units[i].unit;
	return NULL;
}

bool unit_is_known(const char *name)
{
	return unit_called(name) || is_spelled(name, "auto") || is_spelled(name, "minimum") ||
	       is_spelled(name, "sample") || is_spelled(name, "count");
}
