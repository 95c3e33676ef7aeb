/* What crossprof and crossprof-sysroot do alike: sort the operands into program and profiles, and
 * read those. */
#pragma once

#include "cli/search_flags.h"
#include "resolve/resolver.h"
#include "sysroot/bundle.h"

/* Starts as zeros, and must not be moved. The first group, and what `profile` and `resolver` let
 * their owner choose, may be set before it is loaded. */
struct inputs {
	string_list bases;         /* Borrowed. The profiles to subtract. */
	unsigned seconds, timeout; /* Of remote profiles. With no timeout, nothing is fetched. */
	bool reads_addresses;      /* From standard input, in place of a profile. */

	struct progress progress;
	struct notices notices;
	struct search search;
	struct profile profile;
	struct resolver resolver;
	VECTOR(struct bundle) bundles;
	string_list profiles; /* The paths of those that were read. */
};

/* False if no profile, or not every base, could be read. Every failure becomes a notice. */
bool inputs_load(struct inputs *inputs, const struct command_line *line, string_list operands);

/* Also removes what was unpacked. */
void inputs_deinit(struct inputs *inputs);
