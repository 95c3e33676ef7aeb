/* The units of time and of size that --unit can name, in pprof's spellings. */
#pragma once

#include <stdbool.h>

struct unit {
	const char *name;
	bool is_time;
	double size; /* In nanoseconds or bytes. */
	int decimals;
};

/* Null if there is none, or if `name` is null. */
const struct unit *unit_called(const char *name);

/* Also true for the words that ask for the default. */
bool unit_is_known(const char *name);
