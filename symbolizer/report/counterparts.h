/*
 * Finds the rows of a difference that are the same code under two labels. What tells namesakes
 * apart, such as a file, a line or a hash, can change from build to build, and offsets always do.
 */
#pragma once

#include "report/tree.h"

struct counterpart {
	uint32_t row;      /* The row that it is counted in, which may be its own. */
	const char *label; /* From the tree's pool. */
	bool is_unnamed;   /* It stands for the unnamed code of several builds of a module. */
};

/* Returns one for each row of a tree of functions. The caller frees the array. */
struct counterpart *counterparts_find(struct tree *tree);
