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

/* The heaviest first, and none from a row to itself. `shown` is by row, or null for all. The
 * caller frees the list. */
edge_list graph_edges(const struct tree *tree, const bool *shown);

/* Drops the edges that are no heavier than their `least`, and those beyond `most` into or out of a
 * row, but leaves each row one that leads to it. */
void graph_thin(const struct tree *tree, edge_list *edges, int64_t least, int64_t least_indirect,
		size_t most);
