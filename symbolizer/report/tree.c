#include "report/tree.h"

#include <inttypes.h>

struct builder {
	struct tree *tree;
	const struct profile *profile;
	enum granularity granularity;
	bool mark_inlined;
	struct map rows, nodes;
};

static const char *label_of(const struct builder *builder, const struct location *location,
			    const struct frame *frame)
{
	const struct function *function = &builder->profile->functions.at[frame->function];
	struct pool *pool = &builder->tree->pool;
	const char *name =
		pool_format(pool, "%s%s", function->name,
			    function->inlined && builder->mark_inlined ? " (inline)" : "");

	if (builder->granularity == BY_FUNCTION || location->pc >= PC_FIRST_MARKER)
		return name;
	if (builder->granularity == BY_FILE && frame->file)
		return pool_intern(pool, frame->file);
	name = pool_format(pool, "%s %s:%u", name, frame->file ? frame->file : "??", frame->line);
	if (builder->granularity != BY_ADDRESS)
		return name;
	return pool_format(pool, "%0*" PRIx64 " %s", 2 * builder->profile->recordings.at->word_size,
			   location->pc, name);
}

static uint32_t row_of(struct builder *builder, const char *label)
{
	union map_value *slot = map_slot(&builder->rows, (uintptr_t)label, 0);

	if (!slot->number) {
		PUSH(builder->tree->rows)->label = label;
		slot->number = builder->tree->rows.count;
	}
	return (uint32_t)slot->number - 1;
}

static uint32_t child_of(struct builder *builder, uint32_t parent, uint32_t row)
{
	union map_value *slot = map_slot(&builder->nodes, parent, row);

	if (!slot->number) {
		*PUSH(builder->tree->nodes) = (struct node){ parent, row, 0 };
		slot->number = builder->tree->nodes.count;
	}
	return (uint32_t)slot->number - 1;
}

static void add_up(struct tree *tree)
{
	size_t *counted_for = allocate(tree->rows.count, sizeof(*counted_for));

	for (size_t leaf = 0; leaf < tree->nodes.count; leaf++) {
		uint64_t own = tree->nodes.at[leaf].own;

		tree->rows.at[tree->nodes.at[leaf].row].own += own;
		for (size_t at = leaf; own && at != NO_NODE; at = tree->nodes.at[at].parent) {
			uint32_t row = tree->nodes.at[at].row;

			if (counted_for[row] != leaf + 1)
				tree->rows.at[row].cumulative += own;
			counted_for[row] = leaf + 1;
		}
	}
	free(counted_for);
}

void tree_build(struct tree *tree, const struct profile *profile, enum granularity granularity,
		bool mark_inlined)
{
	struct builder builder = { tree, profile, granularity, mark_inlined, { 0 }, { 0 } };
	uint32_t *frame_rows = allocate(profile->frames.count, sizeof(*frame_rows));
	uint32_t *stack_nodes = allocate(profile->stacks.count, sizeof(*stack_nodes));

	*tree = (struct tree){ 0 };
	EACH (location, profile->locations)
		for (uint32_t i = location->first_frame;
		     i < location->first_frame + location->frame_count; i++)
			frame_rows[i] = row_of(
				&builder, label_of(&builder, location, &profile->frames.at[i]));
	EACH (stack, profile->stacks) {
		const struct location *location = &profile->locations.at[stack->location];
		uint32_t node = stack->caller == NO_STACK ? NO_NODE : stack_nodes[stack->caller];

		for (uint32_t i = location->frame_count; i--;)
			node = child_of(&builder, node, frame_rows[location->first_frame + i]);
		stack_nodes[stack - profile->stacks.at] = node;
	}
	EACH (sample, profile->samples)
		tree->nodes.at[stack_nodes[sample->stack]].own +=
			(uint64_t)sample->values[profile->default_type];
	add_up(tree);
	free(frame_rows);
	free(stack_nodes);
	map_deinit(&builder.rows);
	map_deinit(&builder.nodes);
}

void tree_deinit(struct tree *tree)
{
	RELEASE(tree->rows);
	RELEASE(tree->nodes);
	pool_deinit(&tree->pool);
}
