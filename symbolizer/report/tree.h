/* A view's stacks as a tree of labelled rows, at one granularity. Sums are made here, once, so
 * that recursion counts once and all formats agree. */
#pragma once

#include "report/view.h"

#define NO_NODE NO_PARENT

enum granularity {
	BY_FUNCTION,
	BY_LINE,
	BY_FILE,
	BY_ADDRESS,
	BY_FUNCTION_AND_FILE,
	BY_MODULE,
};

struct labelling {
	enum granularity granularity;
	bool mark_inlined; /* Inlined copies of a function get a separate row. */
	bool show_addresses;
};

struct row {
	const char *label;
	const struct frame *frame; /* One of the frames that the row stands for. */
	int64_t own, cumulative;
};

/* A parent comes before its children, which are linked in order of their labels. */
struct node {
	uint32_t parent, row, first_child, next;
	int64_t own, total;
};

struct tree {
	const struct view *view;
	VECTOR(struct row) rows;
	VECTOR(struct node) nodes;
	uint32_t first_root;
	uint32_t *step_nodes;
	uint32_t *frame_rows; /* Each shown frame's row, plus one. */
	struct pool pool;
};

void tree_build(struct tree *tree, const struct view *view, struct labelling labelling);
/* Leaves out the nodes, which take most of the time and memory. */
void tree_build_rows(struct tree *tree, const struct view *view, struct labelling labelling);
void tree_deinit(struct tree *tree);

static inline uint32_t tree_row_at(const struct tree *tree, uint32_t step)
{
	return tree->frame_rows[tree->view->steps.at[step].frame] - 1;
}

typedef VECTOR(const struct row *) row_list;

/* The rows that have any cost, the largest first. The caller frees the list. */
row_list tree_rank(const struct tree *tree, bool by_cumulative);

/* The cost that is 100%: the total, or in a difference the sum of all rises and falls. */
double tree_whole(const struct tree *tree);

static inline const struct function *tree_function(const struct tree *tree, const struct row *row)
{
	return &tree->view->profile->functions.at[row->frame->function];
}

/* Visits each node twice, before and after its children. Setting `leaving` skips the children. */
struct walk {
	uint32_t node;
	bool leaving;
};

#define WALK(walk, tree)                                                                           \
	for (struct walk walk = { (tree)->first_root, false }; (walk).node != NO_NODE;             \
	     tree_step(tree, &(walk)))

void tree_step(const struct tree *tree, struct walk *walk);

/* Stores the nodes from the root down to `node`. */
typedef VECTOR(uint32_t) node_list;
void tree_path(const struct tree *tree, uint32_t node, node_list *path);
