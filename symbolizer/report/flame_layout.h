/*
 * Places the frames of a flame graph, within limits on its height and its size. A marker stands
 * wherever frames are left out, and the ends of their stacks go on below it. So each width is the
 * true cost of some stacks, and each frame is below its own caller or a marker.
 */
#pragma once

#include "report/tree.h"

#define MOST_RECURSIVE_NAMES 4

enum omission {
	OMITS_NOTHING,
	OMITS_RECURSION, /* The frames between the first and the last call of a recursion. */
	OMITS_MIDDLE,    /* The middle of stacks that are too deep even without that. */
	OMITS_NARROW,    /* All but the leaves of stacks that are too narrow to draw. */
	OMISSIONS,
};

struct box {
	enum omission omission;
	const struct row *row; /* Null for a marker. */
	int64_t count;
	double start, width; /* As shares of the whole. */
	size_t depth;        /* 1 for a root. */
	size_t most_omitted; /* From any one stack. */
	/* The first functions that recur in OMITS_RECURSION. The others are null. */
	const struct row *recursive[MOST_RECURSIVE_NAMES];
};

struct flame_layout {
	VECTOR(struct box) boxes; /* Each is followed by its callees, in order of their labels. */
	double whole;     /* In a difference, each stack counts with the larger of its costs. */
	double narrowest; /* The share below which frames are left out. */
	bool is_coarse;   /* That share is larger than usual. */
	size_t depth;     /* That of the deepest box. */
	size_t deepest;   /* The frames in the deepest stack. */
	double shares[OMISSIONS]; /* The sums of the boxes' widths. */
};

/* The caller frees `boxes`, which point into the tree. */
struct flame_layout flame_lay_out(const struct tree *tree);
