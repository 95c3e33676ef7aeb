/* The locks in the HTML report's data, and who held the lock of each single wait. */
#pragma once

#include "report/html_lanes.h"
#include "report/html_stacks.h"
#include "report/lock_rows.h"

/* What the parts of the data about waits share. It must not be moved. */
struct wait_writer {
	FILE *out;
	struct report_locks all;
	const struct locks *locks;
	struct lanes lanes;
	struct page_stacks stacks;
	struct pool pool;
	/* The rest is private. */
	struct lock_rows rows;
	string_list texts;
	VECTOR(const struct lock *) listed;
	struct map text_numbers, lock_numbers;
	size_t steps; /* How many it has taken to find what holders were doing. */
};

void wait_writer_init(struct wait_writer *writer, FILE *out, const struct report *report);

/* Prints the members `locks`, `texts`, `frames` and `stacks`, each after a comma, and frees all. */
void wait_writer_finish(struct wait_writer *writer);

/* Each gives an index in the page's list of them, or -1 for null. */
int64_t wait_writer_text(struct wait_writer *writer, const char *text);
int64_t wait_writer_lock(struct wait_writer *writer, const struct lock *lock);

/* Prints an array of what page-waits.js calls Holder. The wait must be for a lock or a join. */
void wait_writer_holders(struct wait_writer *writer, const struct wait *wait);
