/* The calls between a tree's rows. A call counts once per sample, however often it recurs. */
#pragma once

#include "report/tree.h"

struct edge {
	const struct row *from, *to;
	int64_t weight;
	bool inlined;
	bool indirect; /* It passes through rows that are not shown. */
};

typedef VECTOR(struct edge) edge_list;

/*
 * Returns the edges, heaviest first, with none from a row to itself. `shown` is indexed by row, or
 * is null to show all. The caller frees the list.
 */
edge_list graph_edges(const struct tree *tree, const bool *shown);

/*
 * Drops the edges that weigh no more than `least`, or `least_indirect` if they are indirect, and
 * those beyond `most` into or out of a row. Each row keeps at least one incoming edge.
 */
void graph_thin(const struct tree *tree, edge_list *edges, int64_t least, int64_t least_indirect,
		size_t most);
