/* The one list of the agent's flags. crossprof-record is built with it too. */
#pragma once

#include <stddef.h>

/* These stand in for the letter of a flag that has none. */
enum {
	HEAP_MMAP = 1,
	GUARD,
	GUARD_SLOTS,
	BACKTRACE,
	CATCH_CRASHES,
	WAITS,
	FIRST_LETTER = 'A',
};

/* A flag with a variable may be abbreviated. The others came later, and must not make an
 * abbreviation in someone's script ambiguous. */
struct agent_flag {
	const char *name;
	char letter;
	const char *value, *allowed, *variable, *help;
};

#define MOST_FLAGS 48

extern const struct agent_flag flags[];
extern const size_t flag_count;
