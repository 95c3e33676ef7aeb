#include "core/call_tree.h"

unsigned call_tree_callee(struct call_tree *tree, unsigned caller, uintptr_t pc)
{
	uint16_t *bucket = &tree->buckets[((uint32_t)pc + (caller << 16)) * 0x9e3779b1u >>
					  (32 - CALL_TREE_BUCKET_BITS)];
	struct call_node *node;

	for (unsigned index = *bucket; index; index = node->next_in_bucket) {
		node = &tree->nodes[index];
		if (node->pc == pc && node->caller == caller)
			return index;
	}
	tree->nodes[++tree->count] = (struct call_node){ pc, 0, (uint16_t)caller, *bucket };
	return *bucket = (uint16_t)tree->count;
}

void call_tree_write(struct call_tree *tree, struct output *output)
{
	const struct call_node *const nodes = tree->nodes;
	uintptr_t record[2 + CALL_TREE_MAX_DEPTH];

	for (const struct call_node *leaf = nodes + 1; leaf <= nodes + tree->count; leaf++) {
		const struct call_node *node = leaf;
		uintptr_t *end = record + 2;

		if (!leaf->weight)
			continue;
		do
			*end++ = node->pc;
		while ((node = nodes + node->caller) != nodes);
		record[0] = leaf->weight;
		record[1] = (uintptr_t)(end - record - 2);
		output_write(output, record, (size_t)(end - record) * sizeof(*end));
		tree->records++;
		tree->some_leaf = leaf->pc;
	}
}

void call_tree_empty(struct call_tree *tree)
{
	tree->count = 0;
	__builtin_memset(tree->buckets, 0, sizeof(tree->buckets));
}

void call_tree_finish(struct call_tree *tree, struct output *output)
{
	call_tree_write(tree, output);

	/*
	 * Both pprofs delete a caller that 31 of 32 records share, taking it for a signal frame.
	 * These records, which have no caller and no weight, prevent that.
	 */
	uintptr_t decoy[] = { 0, 1, tree->some_leaf };

	for (size_t done = 0; tree->records && done <= tree->records; done += 30)
		output_write(output, decoy, sizeof(decoy));
	decoy[2] = 0; /* The end marker. */
	output_write(output, decoy, sizeof(decoy));
}
