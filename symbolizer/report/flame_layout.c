#include "report/flame_layout.h"

#include <math.h>
#include <string.h>

#include "report/outline.h"

/* It is far below a pixel, so that zooming has something to show. */
#define NARROWEST 1e-4
/* A frame takes about this much of the file besides its label, which is there up to twice. */
#define FRAME_BYTES 170
#define MOST_BYTES 2000000

static size_t size_of(const struct outline *outline, double least)
{
	size_t bytes = 0;

	EACH (part, outline->parts)
		if (part->width >= least)
			bytes += FRAME_BYTES + (part->row ? 2 * strlen(part->row->label) : 0);
	return bytes;
}

/* Raises the layout's `narrowest` in round steps, until the file is small enough. */
static struct outline narrow_to_fit(const struct outline *outline, struct flame_layout *layout)
{
	for (unsigned step = 0;; step++) {
		const double least = layout->narrowest * layout->whole;

		/* Merging only adds frames, so it need not be tried for what is too large anyway.
		 */
		if (size_of(outline, least) <= MOST_BYTES || layout->narrowest > 0.4) {
			struct outline merged = outline_merge_narrow(outline, least);

			if (size_of(&merged, least) <= MOST_BYTES || layout->narrowest > 0.4)
				return merged;
			outline_deinit(&merged);
		}
		layout->is_coarse = true;
		layout->narrowest *= step % 3 == 1 ? 2.5 : 2;
	}
}

/* By caller, and then by label, with the markers last. */
static int by_place(const void *left, const void *right)
{
	const struct part *a = *(const struct part *const *)left;
	const struct part *b = *(const struct part *const *)right;

	if (a->parent != b->parent)
		return COMPARE(a->parent, b->parent);
	if (a->omission != b->omission)
		return COMPARE(a->omission, b->omission);

	const int order = a->row ? strcmp(a->row->label, b->row->label) : 0;

	return order ? order : COMPARE(a, b);
}

static void add_box(struct flame_layout *layout, const struct part *part, double start)
{
	struct box *box = PUSH(layout->boxes);

	*box = (struct box){ .omission = part->omission,
			     .row = part->row,
			     .count = part->count,
			     .start = start,
			     .width = part->width / layout->whole,
			     .depth = part->depth,
			     .most_omitted = part->most_omitted };
	if (part->recursive)
		memcpy(box->recursive, part->recursive, sizeof(box->recursive));
	layout->depth = MAX(layout->depth, box->depth);
	layout->shares[box->omission] += box->width;
}

struct placing {
	const struct outline *outline;
	VECTOR(const struct part *) drawn; /* In the order of by_place(). */
	size_t *first_callees;             /* By part: an index into `drawn`, or 0. */
};

/* The outline's limit on depth bounds this recursion. */
static void place_callees(struct flame_layout *layout, const struct placing *placing,
			  uint32_t parent, double start)
{
	for (size_t i = placing->first_callees[parent];
	     i < placing->drawn.count && placing->drawn.at[i]->parent == parent; i++) {
		const struct part *part = placing->drawn.at[i];

		add_box(layout, part, start);
		place_callees(layout, placing, (uint32_t)(part - placing->outline->parts.at),
			      start);
		start += part->width / layout->whole;
	}
}

static void place(struct flame_layout *layout, const struct outline *outline)
{
	struct placing placing = { .outline = outline,
				   .first_callees =
					   allocate(outline->parts.count, sizeof(size_t)) };

	EACH (part, outline->parts)
		if (part->depth && part->width > 0 &&
		    part->width >= layout->narrowest * layout->whole)
			*PUSH(placing.drawn) = part;
	SORT(placing.drawn, by_place);
	for (size_t i = placing.drawn.count; i--;)
		placing.first_callees[placing.drawn.at[i]->parent] = i;
	place_callees(layout, &placing, OUTLINE_ROOT, 0);
	RELEASE(placing.drawn);
	free(placing.first_callees);
}

struct flame_layout flame_lay_out(const struct tree *tree)
{
	struct outline outline = outline_of(tree);
	struct flame_layout layout = { .whole = outline.parts.at[OUTLINE_ROOT].width,
				       .narrowest = NARROWEST };

	EACH (part, outline.parts)
		layout.deepest = MAX(layout.deepest, part->width > 0 ? part->depth : 0);

	const double least = NARROWEST * layout.whole;
	const bool is_too_deep = outline_is_too_deep(&outline, least);

	if (is_too_deep || size_of(&outline, least) > MOST_BYTES)
		outline_fold_recursion(&outline, tree, !is_too_deep);
	if (outline_is_too_deep(&outline, least))
		outline_cut_middles(&outline);

	struct outline merged = narrow_to_fit(&outline, &layout);

	place(&layout, &merged);
	outline_deinit(&merged);
	outline_deinit(&outline);
	return layout;
}
