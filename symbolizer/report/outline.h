/* A call tree in which markers can take the place of frames, and the ways of making it smaller. */
#pragma once

#include "report/flame_layout.h"

#define OUTLINE_ROOT 0

/* A frame or a marker. The members that struct box has too mean the same there. */
struct part {
	uint32_t parent, depth;
	uint32_t true_depth; /* The most frames that any of its stacks has down to here. */
	uint32_t most_omitted;
	enum omission omission;
	const struct row *row;
	const struct row **recursive; /* Null, or MOST_RECURSIVE_NAMES of them. */
	double own_width, width;
	int64_t own_count, count;
};

struct outline {
	VECTOR(struct part) parts; /* The root is first, and a parent comes before its children. */
	struct pool pool;          /* The outlines that are made from this one may point into it. */
};

struct outline outline_of(const struct tree *tree);
void outline_deinit(struct outline *outline);

/* Whether the stacks that are too deep to draw are at least `least` wide in all. */
bool outline_is_too_deep(const struct outline *outline, double least);

/* Folds the functions that recur in such stacks, or in any. It must be the first change. */
void outline_fold_recursion(struct outline *outline, const struct tree *tree, bool at_any_depth);

/* Keeps only both ends of the stacks that are too deep, and of those that share their start. */
void outline_cut_middles(struct outline *outline);

/* Returns a copy in which one marker stands for all the narrow callees of a frame. */
struct outline outline_merge_narrow(const struct outline *outline, double least);
