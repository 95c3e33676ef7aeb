#include "report/graph.h"

#include <string.h>

#define NO_EDGE UINT32_MAX

static int by_weight(const void *left, const void *right)
{
	const struct edge *a = left, *b = right;

	if (ABS(a->weight) != ABS(b->weight))
		return COMPARE(ABS(b->weight), ABS(a->weight));
	if (a->from != b->from)
		return strcmp(a->from->label, b->from->label);
	return a->to != b->to ? strcmp(a->to->label, b->to->label)
			      : COMPARE(a->indirect, b->indirect);
}

/* Returns the incoming edge of each node. The caller frees the array. */
static uint32_t *find_edges(const struct tree *tree, const bool *shown, edge_list *edges)
{
	uint32_t *node_edges = allocate(tree->nodes.count, sizeof(*node_edges));
	/* Each node's nearest shown ancestor, or itself. */
	uint32_t *nearest = allocate(tree->nodes.count, sizeof(*nearest));
	struct map index = { 0 };

	for (uint32_t i = 0; i < tree->nodes.count; i++) {
		const struct node *node = &tree->nodes.at[i];
		uint32_t above = node->parent == NO_NODE ? NO_NODE : nearest[node->parent];

		nearest[i] = !shown || shown[node->row] ? i : above;
		node_edges[i] = NO_EDGE;
		if (nearest[i] != i || above == NO_NODE || tree->nodes.at[above].row == node->row)
			continue;

		bool indirect = above != node->parent;
		const struct row *to = &tree->rows.at[node->row];
		union map_value *slot = map_slot(&index, tree->nodes.at[above].row,
						 (uint64_t)node->row << 1 | indirect);

		if (!slot->number) {
			*PUSH(*edges) =
				(struct edge){ &tree->rows.at[tree->nodes.at[above].row], to, 0,
					       !indirect && tree_function(tree, to)->inlined,
					       indirect };
			slot->number = edges->count;
		}
		node_edges[i] = (uint32_t)slot->number - 1;
	}
	map_deinit(&index);
	free(nearest);
	return node_edges;
}

edge_list graph_edges(const struct tree *tree, const bool *shown)
{
	edge_list edges = { 0 };
	uint32_t *node_edges = find_edges(tree, shown, &edges);
	uint32_t *on_path = allocate(edges.count, sizeof(*on_path));

	WALK (walk, tree) {
		uint32_t edge = node_edges[walk.node];

		if (edge >= edges.count)
			continue;
		if (walk.leaving)
			on_path[edge]--;
		else if (!on_path[edge]++)
			edges.at[edge].weight += tree->nodes.at[walk.node].total;
	}
	free(on_path);
	free(node_edges);
	SORT(edges, by_weight);
	while (edges.count && !edges.at[edges.count - 1].weight)
		edges.count--;
	return edges;
}

void graph_thin(const struct tree *tree, edge_list *edges, int64_t least, int64_t least_indirect,
		size_t most)
{
	size_t *into = allocate(tree->rows.count, sizeof(*into));
	size_t *out_of = allocate(tree->rows.count, sizeof(*out_of));
	size_t kept = 0;

	EACH (edge, *edges) {
		size_t *in = &into[edge->to - tree->rows.at],
		       *out = &out_of[edge->from - tree->rows.at];

		if (*in && (ABS(edge->weight) <= (edge->indirect ? least_indirect : least) ||
			    *in >= most || *out >= most))
			continue;
		++*in;
		++*out;
		edges->at[kept++] = *edge;
	}
	edges->count = kept;
	free(into);
	free(out_of);
}
