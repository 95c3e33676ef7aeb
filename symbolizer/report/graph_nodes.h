/* Chooses the rows that a call graph shows, when it has no room for all. */
#pragma once

#include "report/ownership.h"

struct node_limits {
	size_t most;   /* 0 for no limit. */
	int64_t least; /* A row must cost more than this. */
	/* Libraries' wrappers may have the nodes that are left over. */
	bool fills_up;
};

/* Returns whether each row is shown. The caller frees the array. */
bool *graph_choose_nodes(const struct tree *tree, const enum owner *owners,
			 struct node_limits limits);

/* The larger of its two costs, which in a difference may have opposite signs. */
static inline int64_t row_size(const struct row *row)
{
	return MAX(ABS(row->cumulative), ABS(row->own));
}
