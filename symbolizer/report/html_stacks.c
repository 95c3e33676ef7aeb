#include "report/html_stacks.h"

#include <inttypes.h>

#include "locks/frames.h"
#include "profile/processes.h"
#include "report/json.h"

static uint32_t add_frames(struct page_stacks *stacks, uint32_t node, uint32_t location_index)
{
	const struct location *location = &stacks->view->profile->locations.at[location_index];

	for (uint32_t frame = location->first_frame + location->frame_count;
	     frame-- > location->first_frame;) {
		if (stacks->view->hidden[frame])
			continue;

		union map_value *number = map_slot(&stacks->frames, frame, 0);

		if (!number->number) {
			*PUSH(stacks->frame_list) = frame;
			number->number = stacks->frame_list.count;
		}
		*PUSH(stacks->nodes) =
			(struct page_node){ node, (uint32_t)number->number - 1, NO_STEP };
		node = (uint32_t)stacks->nodes.count - 1;
	}
	return node;
}

static int64_t signed_node(uint32_t node)
{
	return node == NO_STEP ? -1 : (int64_t)node;
}

static void find_own_frame(struct page_stacks *stacks, struct page_node *node, uint32_t stack)
{
	const struct profile *profile = stacks->view->profile;
	const struct function *callee;
	const struct frame *own = frames_own(profile, stack, &callee).frame;
	const uint64_t number =
		own ? map_get(&stacks->frames, (uint64_t)(own - profile->frames.at), 0).number : 0;

	node->own_frame = number ? (uint32_t)number - 1 : node->frame;
}

int64_t page_stacks_add(struct page_stacks *stacks, uint32_t leaf)
{
	uint32_t stack = leaf;
	const struct profile *profile = stacks->view->profile;
	const union map_value *known = NULL;

	for (; stack != NO_STACK && !(known = map_find(&stacks->stacks, stack, 0));
	     stack = profile->stacks.at[stack].caller)
		*PUSH(stacks->path) = stack;

	uint32_t node = known ? (uint32_t)known->number : NO_STEP;

	while (stacks->path.count) {
		stack = stacks->path.at[--stacks->path.count];
		node = add_frames(stacks, node, profile->stacks.at[stack].location);
		map_slot(&stacks->stacks, stack, 0)->number = node;
	}
	if (node != NO_STEP && stacks->nodes.at[node].own_frame == NO_STEP)
		find_own_frame(stacks, &stacks->nodes.at[node], leaf);
	return signed_node(node);
}

static void print_frame(FILE *out, const struct profile *profile, const struct frame *frame)
{
	const struct function *function = &profile->functions.at[frame->function];
	const struct location *location = &profile->locations.at[frame->location];
	const struct mapping *mapping =
		location->mapping == NO_MAPPING ? NULL : &profile->mappings.at[location->mapping];

	json_text(out, "{", "name", function->name);
	if (frame->file) {
		json_text(out, ",", "file", frame->file);
		json_number(out, "line", true, frame->line);
	}
	if (mapping)
		json_text(out, ",", "module", profile_module_name(mapping->path));
	if (function->inlined)
		json_flag(out, "inlined", true);
	if (location->is_restored)
		json_flag(out, "tail_call", true);
	if (location_is_in_kernel(profile, location))
		json_flag(out, "in_kernel", true);
	fputc('}', out);
}

void page_stacks_print(FILE *out, const struct page_stacks *stacks)
{
	const struct profile *profile = stacks->view->profile;

	fputs(",\n\"frames\":[", out);
	EACH (frame, stacks->frame_list) {
		fputs(json_comma(frame - stacks->frame_list.at), out);
		print_frame(out, profile, &profile->frames.at[*frame]);
	}
	fputs("],\n\"stacks\":[", out);
	EACH (node, stacks->nodes)
		fprintf(out, "%s%" PRId64 ",%" PRIu32 ",%" PRId64,
			node == stacks->nodes.at ? "" : ",", signed_node(node->caller), node->frame,
			signed_node(node->own_frame));
	fputc(']', out);
}

void page_stacks_deinit(struct page_stacks *stacks)
{
	map_deinit(&stacks->stacks);
	map_deinit(&stacks->frames);
	RELEASE(stacks->nodes);
	RELEASE(stacks->frame_list);
	RELEASE(stacks->path);
}
