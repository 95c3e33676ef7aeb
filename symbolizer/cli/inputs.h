/* What crossprof and crossprof-sysroot do alike: take the flags that say where the board's files
 * are, sort the operands into program and profiles, and read those. */
#pragma once

#include "cli/flags.h"
#include "resolve/resolver.h"
#include "sysroot/bundle.h"

/* Their ids are negative. */
extern const struct flag search_flags[];
extern const size_t search_flag_count;

/* Starts as zeros, and must not be moved. */
struct inputs {
	struct notices notices;
	struct search search;
	struct profile profile;
	struct resolver resolver;
	VECTOR(struct bundle) bundles;
	string_list profiles; /* The paths of those that were read. */
};

/* False if no profile could be read. Every failure becomes a notice. */
bool inputs_load(struct inputs *inputs, const struct command_line *line, string_list operands);

/* Closes the modules and removes what was unpacked. The profile stays. */
void inputs_close_files(struct inputs *inputs);

void inputs_deinit(struct inputs *inputs);
