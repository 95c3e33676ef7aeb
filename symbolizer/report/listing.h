/* The lines of each function, for annotated source. Inlined copies count with the function. */
#pragma once

#include "report/report.h"

/* One function in one file. */
struct listing {
	const char *name;
	const struct row *whole;
	row_list lines; /* In order. */
	unsigned declared_at;
};

struct listings {
	struct tree by_function, by_line;
	VECTOR(struct listing) list; /* The costliest first. */
};

void listings_build(struct listings *listings, const struct view *view);
void listings_deinit(struct listings *listings);

struct line_range {
	unsigned first, last;
};

/* The lines that the function takes up. `source` may be null. */
struct line_range listing_range(const struct listing *listing, const struct source *source);
