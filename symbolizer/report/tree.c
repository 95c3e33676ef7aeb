#include "report/tree.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "profile/processes.h"

struct builder {
	struct tree *tree;
	const struct profile *profile;
	struct labelling labelling;
	uint32_t *frame_rows; /* Each frame's row, plus one. */
	struct map rows;
	struct child_index nodes;
};

static const char *label_of(const struct builder *builder, const struct frame *frame)
{
	const struct profile *profile = builder->profile;
	const struct function *function = &profile->functions.at[frame->function];
	const struct location *location = &profile->locations.at[frame->location];
	enum granularity granularity = builder->labelling.granularity;
	int digits = profile_address_digits(profile, location);
	const uint64_t address = location_shown_address(profile, location);
	struct pool *pool = &builder->tree->pool;
	const char *name = view_name(builder->tree->view, frame->function);

	if (location->pc >= PC_FIRST_MARKER)
		return pool_intern(pool, name);
	if (granularity == BY_MODULE)
		return pool_intern(pool,
				   location->mapping == NO_MAPPING
					   ? profile_marker_name(PC_UNKNOWN)
					   : profile_compared_path(profile, location->mapping));
	if (granularity == BY_FILE && frame->file)
		return pool_intern(pool, frame->file);
	if (function->inlined && builder->labelling.mark_inlined)
		name = pool_format(pool, "%s (inline)", name);
	if (granularity == BY_FUNCTION_AND_FILE)
		return pool_format(pool, "%s %s", name, frame->file ? frame->file : "??");
	if (granularity != BY_FUNCTION)
		name = pool_format(pool, "%s %s:%u", name, frame->file ? frame->file : "??",
				   frame->line);
	/* One address is another instruction in another build. */
	if (location->build_mark &&
	    (granularity == BY_ADDRESS || builder->labelling.show_addresses))
		name = pool_format(pool, "%s @%s", name, location->build_mark);
	if (granularity == BY_ADDRESS)
		return pool_format(pool, "%0*" PRIx64 " %s", digits, address, name);
	if (builder->labelling.show_addresses)
		return pool_format(pool, "%s (%0*" PRIx64 ")", name, digits, address);
	return pool_intern(pool, name);
}

static uint32_t row_of(struct builder *builder, uint32_t frame_index)
{
	const struct frame *frame = &builder->profile->frames.at[frame_index];

	if (builder->frame_rows[frame_index])
		return builder->frame_rows[frame_index] - 1;

	const char *label = label_of(builder, frame);
	/* A process can have the name of a function, as the kernel's threads often do. */
	const bool is_process = builder->profile->locations.at[frame->location].pc == PC_PROCESS;
	union map_value *slot = map_slot(&builder->rows, (uintptr_t)label, is_process);

	if (!slot->number) {
		*PUSH(builder->tree->rows) = (struct row){ .label = label, .frame = frame };
		slot->number = builder->tree->rows.count;
	}
	builder->frame_rows[frame_index] = (uint32_t)slot->number;
	return (uint32_t)slot->number - 1;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t row)
{
	const uint32_t unused = (uint32_t)builder->tree->nodes.count;
	const uint32_t node = child_index_find(&builder->nodes, parent, row, unused);

	if (node == unused)
		*PUSH(builder->tree->nodes) = (struct node){ parent, row, NO_NODE, NO_NODE, 0, 0 };
	return node;
}

static int by_label(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;

	return strcmp((*a)->label, (*b)->label);
}

/* Each row's nodes are chained first, so that only the rows need sorting. */
static void link_children(struct tree *tree)
{
	uint32_t *chains = allocate(tree->rows.count, sizeof(*chains));
	row_list rows = { 0 };

	memset(chains, 0xff, tree->rows.count * sizeof(*chains));
	EACH (node, tree->nodes) {
		node->next = chains[node->row];
		chains[node->row] = (uint32_t)(node - tree->nodes.at);
	}
	EACH (row, tree->rows)
		*PUSH(rows) = row;
	SORT(rows, by_label);
	for (size_t i = rows.count; i--;) {
		for (uint32_t at = chains[rows.at[i] - tree->rows.at], next; at != NO_NODE;
		     at = next) {
			struct node *node = &tree->nodes.at[at];
			uint32_t *first = node->parent == NO_NODE
						  ? &tree->first_root
						  : &tree->nodes.at[node->parent].first_child;

			next = node->next;
			node->next = *first;
			*first = at;
		}
	}
	RELEASE(rows);
	free(chains);
}

static void add_up(struct tree *tree)
{
	uint32_t *on_path = allocate(tree->rows.count, sizeof(*on_path));

	EACH (entry, tree->view->entries)
		tree->nodes.at[tree->step_nodes[entry->step]].own += entry->count;
	WALK (walk, tree) {
		struct node *node = &tree->nodes.at[walk.node];

		if (!walk.leaving) {
			on_path[node->row]++;
			continue;
		}
		node->total += node->own;
		tree->rows.at[node->row].own += node->own;
		if (node->parent != NO_NODE)
			tree->nodes.at[node->parent].total += node->total;
		if (!--on_path[node->row])
			tree->rows.at[node->row].cumulative += node->total;
	}
	free(on_path);
}

void tree_build(struct tree *tree, const struct view *view, struct labelling labelling)
{
	struct builder builder = { .tree = tree,
				   .profile = view->profile,
				   .labelling = labelling,
				   .frame_rows = allocate(view->profile->frames.count,
							  sizeof(uint32_t)) };

	*tree = (struct tree){ .view = view,
			       .first_root = NO_NODE,
			       .step_nodes = allocate(view->steps.count, sizeof(uint32_t)) };
	EACH (step, view->steps)
		tree->step_nodes[step - view->steps.at] =
			child_of(&builder,
				 step->caller == NO_STEP ? NO_NODE : tree->step_nodes[step->caller],
				 row_of(&builder, step->frame));
	free(builder.frame_rows);
	map_deinit(&builder.rows);
	child_index_deinit(&builder.nodes);
	link_children(tree);
	add_up(tree);
}

void tree_deinit(struct tree *tree)
{
	RELEASE(tree->rows);
	RELEASE(tree->nodes);
	free(tree->step_nodes);
	pool_deinit(&tree->pool);
}

static int by_own(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;

	int order = COMPARE(ABS((*b)->own), ABS((*a)->own));

	return order ? order : by_label(left, right);
}

static int by_cumulative_cost(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;

	int order = COMPARE(ABS((*b)->cumulative), ABS((*a)->cumulative));

	return order ? order : by_label(left, right);
}

/* Of the time waited, only the leaves such as [lock] have any of their own. */
static int by_own_and_cumulative(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;

	return (*a)->own || (*b)->own ? by_own(left, right) : by_cumulative_cost(left, right);
}

row_list tree_rank(const struct tree *tree, bool by_cumulative)
{
	row_list rows = { 0 };

	EACH (row, tree->rows)
		if (row->own || row->cumulative)
			*PUSH(rows) = row;
	SORT(rows, by_cumulative                  ? by_cumulative_cost
		   : view_is_of_waits(tree->view) ? by_own_and_cumulative
						  : by_own);
	return rows;
}

double tree_whole(const struct tree *tree)
{
	double whole = 0;

	EACH (row, tree->rows)
		whole += fabs((double)row->own);
	return whole;
}

void tree_step(const struct tree *tree, struct walk *walk)
{
	const struct node *node = &tree->nodes.at[walk->node];

	if (!walk->leaving && node->first_child != NO_NODE)
		walk->node = node->first_child;
	else if (!walk->leaving)
		walk->leaving = true;
	else if (node->next != NO_NODE)
		*walk = (struct walk){ node->next, false };
	else
		walk->node = node->parent;
}

void tree_path(const struct tree *tree, uint32_t node, node_list *path)
{
	path->count = 0;
	for (uint32_t at = node; at != NO_NODE; at = tree->nodes.at[at].parent)
		(void)PUSH(*path);
	for (size_t i = path->count; i--; node = tree->nodes.at[node].parent)
		path->at[i] = node;
}
