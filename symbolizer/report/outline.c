#include "report/outline.h"

#include <math.h>

#define MOST_DEPTH 200
/* A function that is on a stack this often recurs. Fewer may be instances of one template. */
#define RECURSIONS 8
/* What is kept of a stack that loses its middle. */
#define HEAD 64
#define TAIL 16
/* Of a narrower tail only the leaf is kept, so that it adds up with those of other tails. */
#define NARROWEST_TAIL 0.05

struct builder {
	struct outline outline;
	struct map index;
};

static struct builder builder_begin(void)
{
	struct builder builder = { 0 };

	(void)PUSH(builder.outline.parts);
	return builder;
}

/* Finds or adds the child of `parent` that is like `model`, and returns its index. */
static uint32_t child_like(struct builder *builder, uint32_t parent, const struct part *model)
{
	union map_value *slot = map_slot(&builder->index, parent,
					 model->row ? (uintptr_t)model->row : model->omission);

	if (!slot->number) {
		const uint32_t depth = builder->outline.parts.at[parent].depth + 1;

		slot->number = builder->outline.parts.count;
		*PUSH(builder->outline.parts) = (struct part){ .parent = parent,
							       .depth = depth,
							       .omission = model->omission,
							       .row = model->row,
							       .recursive = model->recursive };
	}

	struct part *part = &builder->outline.parts.at[slot->number];

	part->true_depth = MAX(part->true_depth, model->true_depth);
	part->most_omitted = MAX(part->most_omitted, model->most_omitted);
	return (uint32_t)slot->number;
}

static uint32_t marker_below(struct builder *builder, uint32_t parent, enum omission omission,
			     uint32_t omitted)
{
	return child_like(builder, parent,
			  &(struct part){ .omission = omission, .most_omitted = omitted });
}

static void take_cost(struct builder *builder, uint32_t to, const struct part *from)
{
	builder->outline.parts.at[to].own_width += from->own_width;
	builder->outline.parts.at[to].own_count += from->own_count;
}

static struct outline builder_end(struct builder *builder)
{
	struct part *parts = builder->outline.parts.at;

	for (size_t i = builder->outline.parts.count; i--;) {
		parts[i].width += parts[i].own_width;
		parts[i].count += parts[i].own_count;
		if (i == OUTLINE_ROOT)
			break;
		parts[parts[i].parent].width += parts[i].width;
		parts[parts[i].parent].count += parts[i].count;
	}
	map_deinit(&builder->index);
	return builder->outline;
}

static void replace(struct outline *outline, struct builder *builder)
{
	RELEASE(outline->parts);
	outline->parts = builder_end(builder).parts;
}

/* A node's part has the node's index plus one. */
struct outline outline_of(const struct tree *tree)
{
	struct builder builder = builder_begin();
	struct outline *outline = &builder.outline;

	EACH (node, tree->nodes) {
		const uint32_t parent = node->parent == NO_NODE ? OUTLINE_ROOT : node->parent + 1;
		const uint32_t depth = outline->parts.at[parent].depth + 1;

		*PUSH(outline->parts) = (struct part){ .parent = parent,
						       .depth = depth,
						       .true_depth = depth,
						       .row = &tree->rows.at[node->row],
						       .own_count = node->own };
	}
	EACH (entry, tree->view->entries)
		outline->parts.at[tree->step_nodes[entry->step] + 1].own_width +=
			fmax((double)entry->count, 0);
	/* In a difference, a stack is as wide as its larger side, so that what has gone shows. */
	EACH (part, outline->parts)
		part->own_width = fmax(part->own_width, part->own_width - (double)part->own_count);
	return builder_end(&builder);
}

void outline_deinit(struct outline *outline)
{
	RELEASE(outline->parts);
	pool_deinit(&outline->pool);
}

bool outline_is_too_deep(const struct outline *outline, double least)
{
	double width = 0;

	EACH (part, outline->parts)
		width += part->depth == MOST_DEPTH + 1 ? part->width : 0;
	return width > 0 && width >= least;
}

/* Returns whether each part is on a stack that is deeper than `depth`. The caller frees it. */
static bool *find_deeper(const struct outline *outline, size_t depth)
{
	bool *leads = allocate(outline->parts.count, sizeof(*leads));

	for (size_t i = outline->parts.count; --i;) {
		const struct part *part = &outline->parts.at[i];

		leads[i] |= part->depth > depth && part->width > 0;
		leads[part->parent] |= leads[i];
	}
	return leads;
}

/* Returns whether each row recurs in a stack that is deeper than `depth`. The caller frees it. */
static bool *find_recursive(const struct outline *outline, const struct tree *tree, size_t depth)
{
	bool *recurs = allocate(tree->rows.count, sizeof(*recurs));
	uint32_t *on_path = allocate(tree->rows.count, sizeof(*on_path));
	bool *is_deep = find_deeper(outline, depth);

	WALK (walk, tree) {
		const uint32_t row = tree->nodes.at[walk.node].row;

		if (walk.leaving)
			on_path[row]--;
		else if (++on_path[row] >= RECURSIONS && is_deep[walk.node + 1])
			recurs[row] = true;
	}
	free(is_deep);
	free(on_path);
	return recurs;
}

static void add_recursive(struct part *marker, const struct row *row, struct pool *pool)
{
	if (!marker->recursive)
		marker->recursive =
			pool_allocate(pool, sizeof(const struct row *[MOST_RECURSIVE_NAMES]));
	for (size_t i = 0; i < MOST_RECURSIVE_NAMES; i++) {
		if (marker->recursive[i] && marker->recursive[i] != row)
			continue;
		marker->recursive[i] = row;
		return;
	}
}

/* A frame of the stack that is being walked. */
struct level {
	uint32_t start; /* The depth at which the recursion that it ends began, or else its own. */
	uint32_t part;  /* What it has become. */
};

/* Recursions that overlap are one. `first` is the depth of the function's outermost frame. */
static uint32_t start_of_recursion(const struct level *path, uint32_t depth, uint32_t first)
{
	uint32_t start = path[depth - 1].start;

	while (start > first)
		start = path[start - 1].start;
	return start;
}

void outline_fold_recursion(struct outline *outline, const struct tree *tree, bool at_any_depth)
{
	bool *recurs = find_recursive(outline, tree, at_any_depth ? 0 : MOST_DEPTH);
	uint32_t *firsts = allocate(tree->rows.count, sizeof(*firsts));
	struct level *path = allocate(outline->parts.count, sizeof(*path));
	struct builder builder = builder_begin();

	WALK (walk, tree) {
		const struct part *old = &outline->parts.at[walk.node + 1];
		const uint32_t row = tree->nodes.at[walk.node].row, depth = old->depth;

		if (walk.leaving) {
			firsts[row] = firsts[row] == depth ? 0 : firsts[row];
			continue;
		}

		const uint32_t start =
			firsts[row] ? start_of_recursion(path, depth, firsts[row]) : depth;
		uint32_t parent = path[MIN(start, depth - 1)].part;

		if (start + 1 < depth) {
			parent = marker_below(&builder, parent, OMITS_RECURSION, depth - start - 1);
			add_recursive(&builder.outline.parts.at[parent], old->row, &outline->pool);
		}
		if (recurs[row] && !firsts[row])
			firsts[row] = depth;
		path[depth] = (struct level){ start, child_like(&builder, parent, old) };
		take_cost(&builder, path[depth].part, old);
	}
	replace(outline, &builder);
	free(path);
	free(firsts);
	free(recurs);
}

/* Adds a marker below `head`, and the last frames of the stack that ends at `leaf` below that. */
static uint32_t add_tail(struct builder *builder, const struct outline *outline, uint32_t head,
			 const struct part *leaf)
{
	const struct part *tail[TAIL] = { leaf };
	size_t count = 1;

	for (; count < TAIL; count++)
		tail[count] = &outline->parts.at[tail[count - 1]->parent];
	/* The new marker covers one that would follow it. */
	count -= !tail[TAIL - 1]->row;

	uint32_t part = marker_below(builder, head, OMITS_MIDDLE,
				     leaf->true_depth - HEAD - (uint32_t)count);

	while (count--)
		part = child_like(builder, part, tail[count]);
	return part;
}

void outline_cut_middles(struct outline *outline)
{
	bool *is_cut = find_deeper(outline, MOST_DEPTH);
	/* By part: what it has become, and what its caller at the end of the head has become. */
	uint32_t *copies = allocate(outline->parts.count, sizeof(*copies));
	uint32_t *heads = allocate(outline->parts.count, sizeof(*heads));
	struct builder builder = builder_begin();

	for (size_t i = 1; i < outline->parts.count; i++) {
		const struct part *old = &outline->parts.at[i];

		is_cut[i] = old->depth <= HEAD ? is_cut[i] : is_cut[old->parent];
		if (!is_cut[i] || old->depth <= HEAD + TAIL + 1)
			copies[i] = child_like(&builder, copies[old->parent], old);
		else if (old->own_width > 0)
			copies[i] = add_tail(&builder, outline, heads[old->parent], old);
		heads[i] = old->depth <= HEAD ? copies[i] : heads[old->parent];
		take_cost(&builder, copies[i], old);
	}
	replace(outline, &builder);
	free(heads);
	free(copies);
	free(is_cut);
}

struct outline outline_merge_narrow(const struct outline *outline, double least)
{
	const double least_tail =
		fmax(least, NARROWEST_TAIL * outline->parts.at[OUTLINE_ROOT].width);
	/* By part: what it has become, or for a narrow one its marker. */
	uint32_t *copies = allocate(outline->parts.count, sizeof(*copies));
	bool *is_narrow = allocate(outline->parts.count, sizeof(*is_narrow));
	struct builder builder = builder_begin();

	for (size_t i = 1; i < outline->parts.count; i++) {
		const struct part *old = &outline->parts.at[i];
		const bool is_tail = outline->parts.at[old->parent].omission == OMITS_MIDDLE;
		const uint32_t parent = copies[old->parent];

		is_narrow[i] =
			is_narrow[old->parent] || old->width < (is_tail ? least_tail : least);
		if (!is_narrow[i]) {
			copies[i] = child_like(&builder, parent, old);
			take_cost(&builder, copies[i], old);
			continue;
		}
		copies[i] = is_tail || is_narrow[old->parent]
				    ? parent
				    : marker_below(&builder, parent, OMITS_NARROW, 0);
		if (old->own_width <= 0)
			continue;

		struct part *marker = &builder.outline.parts.at[copies[i]];

		marker->most_omitted = MAX(marker->most_omitted, old->true_depth - marker->depth);
		take_cost(&builder, child_like(&builder, copies[i], old), old);
	}
	free(is_narrow);
	free(copies);
	return builder_end(&builder);
}
