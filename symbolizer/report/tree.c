#include "report/tree.h"

#include <math.h>
#include <string.h>

static int by_label(const void *left, const void *right)
{
	const struct row *const *a = left, *const *b = right;

	return strcmp((*a)->label, (*b)->label);
}

/* Lists the nodes in order of their labels. Only the rows need sorting for that. */
static uint32_t *label_order(const struct tree *tree)
{
	uint32_t *order = allocate_dense(tree->nodes.count, sizeof(*order));
	uint32_t *places = allocate(tree->rows.count, sizeof(*places)), end = 0;
	row_list rows = { 0 };

	EACH (node, tree->nodes)
		places[node->row]++;
	EACH (row, tree->rows)
		*PUSH(rows) = row;
	SORT(rows, by_label);
	EACH (row, rows) {
		uint32_t *place = &places[*row - tree->rows.at];

		*place = end += *place;
	}
	for (uint32_t i = 0; i < tree->nodes.count; i++)
		order[--places[tree->nodes.at[i].row]] = i;
	RELEASE(rows);
	free(places);
	return order;
}

static void link_children(struct tree *tree)
{
	uint32_t *order = label_order(tree);

	for (size_t i = tree->nodes.count; i--;) {
		struct node *node = &tree->nodes.at[order[i]];
		uint32_t *first = node->parent == NO_NODE
					  ? &tree->first_root
					  : &tree->nodes.at[node->parent].first_child;

		node->next = *first;
		*first = order[i];
	}
	free(order);
}

static void make_nodes(struct tree *tree)
{
	const step_list *steps = &tree->view->steps;
	struct child_index index = { 0 };

	tree->step_nodes = allocate_dense(steps->count, sizeof(*tree->step_nodes));
	for (uint32_t i = 0; i < steps->count; i++) {
		const uint32_t caller = steps->at[i].caller, row = tree_row_at(tree, i);
		const uint32_t parent = caller == NO_STEP ? NO_NODE : tree->step_nodes[caller];
		const uint32_t unused = (uint32_t)tree->nodes.count;

		tree->step_nodes[i] = child_index_find(&index, parent, row, unused);
		if (tree->step_nodes[i] == unused)
			*PUSH(tree->nodes) = (struct node){ parent, row, NO_NODE, NO_NODE, 0, 0 };
	}
	child_index_deinit(&index);
}

static void add_up_nodes(struct tree *tree)
{
	EACH (entry, tree->view->entries)
		tree->nodes.at[tree->step_nodes[entry->step]].own += entry->count;
	for (size_t i = tree->nodes.count; i--;) {
		struct node *node = &tree->nodes.at[i];

		node->total += node->own;
		if (node->parent != NO_NODE)
			tree->nodes.at[node->parent].total += node->total;
	}
}

void tree_build(struct tree *tree, const struct view *view, struct labelling labelling)
{
	tree_build_rows(tree, view, labelling);
	make_nodes(tree);
	link_children(tree);
	add_up_nodes(tree);
}

void tree_deinit(struct tree *tree)
{
	RELEASE(tree->rows);
	RELEASE(tree->nodes);
	free(tree->step_nodes);
	free(tree->frame_rows);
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
