/* Source files, found on the host by the paths that the build recorded. */
#pragma once

#include "profile/profile.h"
#include "sysroot/search.h"

/* The search options, as the user gave them. */
struct source_search {
	string_list directories; /* Each may be a list, with colons between. */
	string_list maps;        /* FROM=TO */
	string_list trims;       /* Lists of prefixes to drop. */
	const struct search *roots;
};

struct source {
	const char *path; /* On the host. */
	string_list lines;
	int64_t modified;
};

struct sources {
	const struct source_search *search;
	const struct profile *profile;
	struct notices *notices;
	/*
	 * The user may share the report without reading it. A profile can name any file, such as a
	 * private key, so only files that are named like source code are opened.
	 */
	bool is_passed_on;
	struct map opened;
	VECTOR(struct source *) list;
	struct pool pool;
};

/* The result borrows all its arguments. */
static inline struct sources sources_of(const struct source_search *search,
					const struct profile *profile, struct notices *notices,
					bool is_passed_on)
{
	return (struct sources){ .search = search,
				 .profile = profile,
				 .notices = notices,
				 .is_passed_on = is_passed_on };
}

/* False for a file that is left out because the report may be passed on. */
bool sources_may_open(const struct sources *sources, const char *file);

/* The file of `frame`, or null. It lasts as long as `sources`. Gives a notice if the file has
 * changed since its module was built. */
const struct source *sources_open(struct sources *sources, const struct frame *frame);

/* Whether the file is newer than the module of `frame`. */
bool source_is_stale(const struct sources *sources, const struct source *source,
		     const struct frame *frame);

/* Returns line `number`, counted from 1. Null if there is no such line, or if `source` is null. */
const char *source_line(const struct source *source, size_t number);

void sources_deinit(struct sources *sources);
