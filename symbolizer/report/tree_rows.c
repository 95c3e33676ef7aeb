/* Labels a view's steps with rows, and sums the rows. */
#include <inttypes.h>

#include "profile/processes.h"
#include "report/tree.h"

struct builder {
	struct tree *tree;
	const struct profile *profile;
	struct labelling labelling;
	struct map rows;
};

static const char *label_of(const struct builder *builder, const struct frame *frame)
{
	const struct profile *profile = builder->profile;
	const struct function *function = &profile->functions.at[frame->function];
	const struct location *location = &profile->locations.at[frame->location];
	enum granularity granularity = builder->labelling.granularity;
	int digits = profile_address_digits(profile, location);
	const uint64_t address = location_shown_address(profile, location);
	struct pool *pool = &builder->tree->pool;
	const char *name = view_name(builder->tree->view, frame->function);

	if (location->pc >= PC_FIRST_MARKER)
		return pool_intern(pool, name);
	if (granularity == BY_MODULE)
		return pool_intern(pool,
				   location->mapping == NO_MAPPING
					   ? profile_marker_name(PC_UNKNOWN)
					   : profile_compared_path(profile, location->mapping));
	if (granularity == BY_FILE && frame->file)
		return pool_intern(pool, frame->file);
	if (function->inlined && builder->labelling.mark_inlined)
		name = pool_format(pool, "%s (inline)", name);
	if (granularity == BY_FUNCTION_AND_FILE)
		return pool_format(pool, "%s %s", name, frame->file ? frame->file : "??");
	if (granularity != BY_FUNCTION)
		name = pool_format(pool, "%s %s:%u", name, frame->file ? frame->file : "??",
				   frame->line);
	/* One address is another instruction in another build. */
	if (location->build_mark &&
	    (granularity == BY_ADDRESS || builder->labelling.show_addresses))
		name = pool_format(pool, "%s @%s", name, location->build_mark);
	if (granularity == BY_ADDRESS)
		return pool_format(pool, "%0*" PRIx64 " %s", digits, address, name);
	if (builder->labelling.show_addresses)
		return pool_format(pool, "%s (%0*" PRIx64 ")", name, digits, address);
	return pool_intern(pool, name);
}

static uint32_t row_of(struct builder *builder, uint32_t frame_index)
{
	const struct frame *frame = &builder->profile->frames.at[frame_index];
	const char *label = label_of(builder, frame);
	/* A process can have the name of a function, as the kernel's threads often do. */
	const bool is_process = builder->profile->locations.at[frame->location].pc == PC_PROCESS;
	union map_value *slot = map_slot(&builder->rows, (uintptr_t)label, is_process);

	if (!slot->number) {
		*PUSH(builder->tree->rows) = (struct row){ .label = label, .frame = frame };
		slot->number = builder->tree->rows.count;
	}
	return (uint32_t)slot->number - 1;
}

static void make_rows(struct tree *tree, struct labelling labelling)
{
	struct builder builder = { .tree = tree,
				   .profile = tree->view->profile,
				   .labelling = labelling };

	EACH (step, tree->view->steps)
		if (!tree->frame_rows[step->frame])
			tree->frame_rows[step->frame] = row_of(&builder, step->frame) + 1;
	map_deinit(&builder.rows);
}

/* Lists the steps so that each is directly followed by all that it leads to. */
static uint32_t *depth_first_order(const step_list *steps, const uint32_t *sizes)
{
	uint32_t *order = allocate_dense(steps->count, sizeof(*order));
	uint32_t *next_callee = reallocate(NULL, steps->count, sizeof(*next_callee)), next_root = 0;

	for (uint32_t i = 0; i < steps->count; i++) {
		const uint32_t caller = steps->at[i].caller;
		uint32_t *place = caller == NO_STEP ? &next_root : &next_callee[caller];

		order[*place] = i;
		next_callee[i] = *place + 1;
		*place += sizes[i];
	}
	free(next_callee);
	return order;
}

/* A recursion counts once, at its outermost step. A walk along links would wait for memory at each
 * step of a large profile, whereas these loops know their next addresses in advance. */
static void add_up_rows(struct tree *tree)
{
	const step_list *steps = &tree->view->steps;
	int64_t *totals = allocate_dense(steps->count, sizeof(*totals));
	uint32_t *sizes = allocate_dense(steps->count, sizeof(*sizes));
	uint32_t *counted_to = allocate(tree->rows.count, sizeof(*counted_to));

	EACH (entry, tree->view->entries) {
		totals[entry->step] += entry->count;
		tree->rows.at[tree_row_at(tree, entry->step)].own += entry->count;
	}
	for (size_t i = steps->count; i--;) {
		const uint32_t caller = steps->at[i].caller;

		sizes[i]++;
		if (caller == NO_STEP)
			continue;
		totals[caller] += totals[i];
		sizes[caller] += sizes[i];
	}

	uint32_t *order = depth_first_order(steps, sizes);

	for (uint32_t place = 0; place < steps->count; place++) {
		const uint32_t step = order[place], row = tree_row_at(tree, step);

		if (place < counted_to[row])
			continue;
		counted_to[row] = place + sizes[step];
		tree->rows.at[row].cumulative += totals[step];
	}
	free(order);
	free(counted_to);
	free(sizes);
	free(totals);
}

void tree_build_rows(struct tree *tree, const struct view *view, struct labelling labelling)
{
	*tree = (struct tree){ .view = view,
			       .first_root = NO_NODE,
			       .frame_rows =
				       allocate(view->profile->frames.count, sizeof(uint32_t)) };
	make_rows(tree, labelling);
	add_up_rows(tree);
}
