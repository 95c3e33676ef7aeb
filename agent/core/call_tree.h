/* Sums the weights of equal stacks, for a gperftools file. Stacks share the nodes of their outer
 * frames, so a sample costs time only for the frames that are new in it. */
#pragma once

#include "core/output.h"

#define CALL_TREE_MAX_DEPTH 254 /* gperftools' own limit. */
#define CALL_TREE_NODES 12288
#define CALL_TREE_BUCKET_BITS 13
#define CALL_TREE_ROOT 0

struct call_node {
	uintptr_t pc;
	uint32_t weight; /* Of the samples whose leaf it is. */
	uint16_t caller, next_in_bucket;
};

/* Starts as zeros. */
struct call_tree {
	size_t count;   /* The nodes apart from the root. */
	size_t records; /* How many have been written, and the leaf of one of them. */
	uintptr_t some_leaf;
	uint16_t buckets[1 << CALL_TREE_BUCKET_BITS];
	struct call_node nodes[CALL_TREE_NODES];
};

/* Whether any one stack still fits. */
static inline bool call_tree_has_room(const struct call_tree *tree)
{
	return tree->count < CALL_TREE_NODES - CALL_TREE_MAX_DEPTH;
}

/* Finds or adds a node. No stack may be deeper than CALL_TREE_MAX_DEPTH. */
unsigned call_tree_callee(struct call_tree *tree, unsigned caller, uintptr_t pc);

/* Writes a record for each stack that has a weight. Empty the tree before it is written again. */
void call_tree_write(struct call_tree *tree, struct output *output);

/* Removes every node but the root, so the indices of nodes are no longer valid. */
void call_tree_empty(struct call_tree *tree);

/* Writes the tree, and then the marker that ends a file's records. */
void call_tree_finish(struct call_tree *tree, struct output *output);
