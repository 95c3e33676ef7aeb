/* A few facts about an unnamed function, in words. Each is worked out when a report first asks for
 * it, so a report pays only for the descriptions that it shows. */
#pragma once

#include "references/facts.h"
#include "report/report.h"
#include "report/routes.h"

/* Its strings hold text from the profile and the binaries, which the writer must escape. */
struct description {
	const char *text;     /* The facts on one line. */
	const char *facts[4]; /* Such as "calls open, read". */
	size_t count;
};

struct descriptions {
	const struct report *report;
	/* The rest is private. */
	bool has_routes;
	struct routes routes;
	struct fact_finder finder;
	struct map known;
	struct pool pool;
};

/* The report must be in the middle of report_write(). */
static inline struct descriptions descriptions_of(const struct report *report)
{
	return (struct descriptions){ .report = report };
}

void descriptions_deinit(struct descriptions *descriptions);

/* Null if the row's function has a name, or if nothing is known of it. The result lasts until
 * descriptions_deinit(). */
const struct description *describe_row(struct descriptions *descriptions, const struct row *row);
