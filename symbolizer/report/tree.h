/* A profile's stacks as a tree of labelled rows, at one granularity. Sums are made here, once, so
 * that recursion counts once and all formats agree. */
#pragma once

#include "report/report.h"

#define NO_NODE UINT32_MAX

struct row {
	const char *label;
	uint64_t own, cumulative;
};

/* A parent comes before its children. */
struct node {
	uint32_t parent, row;
	uint64_t own;
};

struct tree {
	VECTOR(struct row) rows;
	VECTOR(struct node) nodes;
	struct pool pool;
};

/* With `mark_inlined`, inlined code has a row apart from calls of the same function. */
void tree_build(struct tree *tree, const struct profile *profile, enum granularity granularity,
		bool mark_inlined);
void tree_deinit(struct tree *tree);
