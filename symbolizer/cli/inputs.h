/* What crossprof and crossprof-sysroot have in common: sorting the operands into the program and
 * the profiles, and reading those. */
#pragma once

#include "cli/folder.h"
#include "cli/search_flags.h"
#include "resolve/resolver.h"
#include "sysroot/bundle.h"

struct input_options {
	string_list bases;         /* The profiles to subtract. */
	unsigned seconds, timeout; /* For remote profiles. With no timeout, nothing is fetched. */
	bool reads_addresses;      /* The input is a list of addresses, not a profile. */
	enum folder_sort sort;     /* What the report is best made from, if a folder has several. */
	bool at_peak;              /* Of heap dumps, the rows at the peak are read. */
	bool wants_history;        /* Single waits are kept. */
	enum keeping keeping;
	struct ingest_options ingest;
};

/*
 * A zeroed struct is empty, and its notices and search are ready for use. Once loaded, it must not
 * be moved.
 */
struct inputs {
	struct progress progress;
	struct notices notices;
	struct search search;
	struct profile profile;
	struct resolver resolver;
	struct mapping fixed_program; /* As in struct reading. */
	VECTOR(struct bundle) bundles;
	string_list profiles; /* The paths of those that were read. */
	const char *left_out; /* One that could not be, or null. */
};

/* Returns false if no profile could be read, or if a base could not. Every failure becomes a
 * notice. */
bool inputs_load(struct inputs *inputs, const struct command_line *line, string_list operands,
		 const struct input_options *options);

/* Also removes the files that were extracted from bundles. */
void inputs_deinit(struct inputs *inputs);
