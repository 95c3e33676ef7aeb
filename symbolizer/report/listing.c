#include "report/listing.h"

#include <string.h>

/* How far a declaration may lie before the first sample, and an end after the last. */
#define LONGEST_REACH 2000
#define LINES_AFTER_UNCLOSED 3

static int by_line(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;

	return COMPARE((*a)->frame->line, (*b)->frame->line);
}

static int by_cost(const void *left, const void *right)
{
	const struct row *a = ((const struct listing *)left)->whole,
			 *b = ((const struct listing *)right)->whole;

	return a->cumulative != b->cumulative ? COMPARE(b->cumulative, a->cumulative)
					      : strcmp(a->label, b->label);
}

void listings_build(struct listings *listings, const struct view *view)
{
	struct map index = { 0 };

	*listings = (struct listings){ 0 };
	tree_build(&listings->by_function, view,
		   (struct labelling){ .granularity = BY_FUNCTION_AND_FILE });
	tree_build(&listings->by_line, view, (struct labelling){ .granularity = BY_LINE });
	EACH (row, listings->by_function.rows) {
		const char *name = tree_function(&listings->by_function, row)->name;

		*PUSH(listings->list) = (struct listing){ .name = name, .whole = row };
		map_slot(&index, (uintptr_t)name, (uintptr_t)row->frame->file)->number =
			listings->list.count;
	}
	EACH (row, listings->by_line.rows) {
		const struct function *function = tree_function(&listings->by_line, row);
		uint64_t listing_number =
			map_get(&index, (uintptr_t)function->name, (uintptr_t)row->frame->file)
				.number;

		if (!listing_number)
			continue;

		struct listing *listing = &listings->list.at[listing_number - 1];

		*PUSH(listing->lines) = row;
		if (function->file == row->frame->file && function->line)
			listing->declared_at = function->line;
	}
	EACH (listing, listings->list)
		SORT(listing->lines, by_line);
	SORT(listings->list, by_cost);
	map_deinit(&index);
}

void listings_deinit(struct listings *listings)
{
	EACH (listing, listings->list)
		RELEASE(listing->lines);
	RELEASE(listings->list);
	tree_deinit(&listings->by_function);
	tree_deinit(&listings->by_line);
}

/* DWARF does not say where a function's text ends, so this counts braces. */
static unsigned closing_line(const struct source *source, struct line_range sampled)
{
	int depth = 0;
	bool opened = false;

	for (size_t number = sampled.first; number < (size_t)sampled.last + LONGEST_REACH;
	     number++) {
		const char *line = source_line(source, number);

		if (!line)
			break;
		if (number >= sampled.last && *line == '}')
			return (unsigned)number;
		for (; *line; line++) {
			depth += (*line == '{') - (*line == '}');
			opened |= depth > 0;
		}
		if (number >= sampled.last && opened && depth <= 0)
			return (unsigned)number;
	}
	return sampled.last + (source ? LINES_AFTER_UNCLOSED : 0);
}

struct line_range listing_range(const struct listing *listing, const struct source *source)
{
	struct line_range range = { 0 };

	EACH (row, listing->lines) {
		range.last = (*row)->frame->line;
		range.first = range.first ? range.first : range.last;
	}
	if (listing->declared_at && range.first - listing->declared_at < LONGEST_REACH)
		range.first = listing->declared_at;
	if (range.first)
		range.last = MAX(range.last, closing_line(source, range));
	return range;
}
