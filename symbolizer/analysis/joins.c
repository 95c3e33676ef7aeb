/* Checks a path against the code that is known where it arrives. */
#include "analysis/explorer.h"

/* Data hardly ever reads as so many unconditional instructions in a row, except in Thumb. */
#define CONVINCING_RUN 16
#define PROBE_LOOP_SIZE 16
/* The most bytes at the start of a function that a guess is taken to have skipped. */
#define LONGEST_SKIPPED_START 16
/* How much of other parts one map may look at. That bounds its memory. */
#define MAX_FAR_UNITS 65536

void explorer_choose_frame_pointer(struct explorer *explorer, const int32_t offsets[FRAME_POINTERS])
{
	struct mapped_function *function = speculation_function(explorer->speculation);
	unsigned usual = current_mode(explorer);
	unsigned chosen = offsets[usual] != LAYOUT_UNKNOWN ? usual : !usual;

	if (!function->frame_pointer && offsets[chosen] != LAYOUT_UNKNOWN)
		function->frame_pointer = (uint8_t)(chosen + 1);
}

/* Whether two paths have the return address in the same place. After `mov ip, lr`, a loop that
 * makes calls has it in both registers at first, and then only in the copy. */
static bool return_addresses_agree(struct explorer *explorer, const struct frame_layout *arriving,
				   const struct frame_layout *known)
{
	if (arriving->return_address == known->return_address)
		return true;
	if (arriving->return_copy == LAYOUT_UNKNOWN || arriving->return_copy != known->return_copy)
		return false;
	speculation_function(explorer->speculation)->returns_by_copy = true;
	return true;
}

/* Whether two paths can meet. Their sp may differ only if they agree on a frame pointer, which the
 * function is then unwound by. */
static bool layouts_agree(struct explorer *explorer, const struct frame_layout *a,
			  const struct frame_layout *b)
{
	int32_t common[FRAME_POINTERS];

	if (!return_addresses_agree(explorer, a, b))
		return false;
	if (a->sp == b->sp)
		return true;
	for (unsigned i = 0; i < FRAME_POINTERS; i++)
		common[i] = a->frame_pointers[i] == b->frame_pointers[i] ? a->frame_pointers[i]
									 : LAYOUT_UNKNOWN;
	if (common[0] == LAYOUT_UNKNOWN && common[1] == LAYOUT_UNKNOWN)
		return a->sp == LAYOUT_UNKNOWN || b->sp == LAYOUT_UNKNOWN;
	explorer_choose_frame_pointer(explorer, common);
	return true;
}

/* Whether a few instructions have lowered sp and branched back, as -fstack-clash-protection's do.
 */
static bool is_probe_loop(const struct explorer *explorer, const struct frame_layout *arriving,
			  const struct frame_layout *known)
{
	return explorer->speculation->from - explorer->address == PROBE_LOOP_SIZE &&
	       arriving->return_address == known->return_address &&
	       arriving->sp != LAYOUT_UNKNOWN && arriving->sp < known->sp && !known->has_record;
}

/* A function that never returns may begin by overwriting registers that others must save. A guess
 * is refused there, and succeeds a little later. A call of the true start then runs on into it. */
static bool is_late_guess(const struct explorer *explorer, const struct frame_point *there)
{
	const struct frame_map *map = explorer->map;
	const uint64_t here = without_mode(explorer->isa, explorer->address);

	return explorer->speculation->strictness != STRICTNESS_GUESS &&
	       function_start(map, &map->functions.at[there->function]) == here &&
	       here - function_start(map, speculation_function(explorer->speculation)) <=
		       LONGEST_SKIPPED_START;
}

/* Checks the path against `there`, the known instruction that it has reached. */
static void join(struct explorer *explorer, const struct frame_point *there,
		 const struct frame_layout *layout, bool by_branch)
{
	struct speculation *speculation = explorer->speculation;
	const struct frame_map *map = explorer->map;
	const struct frame_layout *known = frame_map_layout(map, there);
	bool same_function = there->function == speculation->function;

	if (there->mode != current_mode(explorer) || (!same_function && explorer->after_call)) {
		speculation_contradict(speculation);
		return;
	}
	if (same_function && by_branch && is_probe_loop(explorer, layout, known)) {
		speculation_function(speculation)->sp_varies = true;
	} else if (same_function) {
		if (!layouts_agree(explorer, layout, known) &&
		    !layouts_agree(explorer, layout, &map->layouts.at[there->layouts[1]])) {
			speculation_contradict(speculation);
			speculation_function(speculation)->sp_varies |=
				!speculation->failed && layout->sp != known->sp;
		}
	} else if (layout->sp == known->sp && layout->return_address == known->return_address) {
		add_exit(speculation, explorer->address);
		if (!by_branch && is_late_guess(explorer, there))
			map->functions.at[there->function].is_late_guess = true;
		else if (layout_is_empty(layout, explorer->isa))
			*PUSH(speculation->callees) = explorer->address;
	} else if (by_branch && speculation->strictness != STRICTNESS_GUESS) {
		/* This is a cold block of the current function. The other function ran into it from
		 * a call that never returns, and the barrier stops that in the second pass. */
		*frame_map_marks(map, explorer->address) |= MARK_BARRIER;
	} else {
		speculation_contradict(speculation);
	}
}

bool explorer_may_enter(struct explorer *explorer, bool by_branch)
{
	struct speculation *speculation = explorer->speculation;
	const struct frame_map *map = explorer->map;
	uint64_t address = explorer->address;

	if (!frame_map_holds(map, address)) {
		if (!frame_map_is_of_function(map) || explorer->after_call)
			return dead_end(speculation);
		add_exit(speculation, address);
		return false;
	}
	if (!frame_map_owns(map, address) && map->far->list.count > MAX_FAR_UNITS)
		return dead_end(speculation);

	uint8_t marks = *frame_map_marks(map, address);
	const struct frame_point *there = frame_map_point(map, address);

	if (!marks && !there)
		return true;
	if (marks & (MARK_DATA | MARK_INSIDE) ||
	    (explorer->after_call && marks & (MARK_BARRIER | MARK_WAS_DATA | MARK_START)))
		return dead_end(speculation);

	struct frame_layout layout = state_layout(explorer->states, explorer->isa);
	uint64_t own_start = function_start(map, speculation_function(speculation));

	if (marks & MARK_START && without_mode(explorer->isa, address) != own_start) {
		/* Assembly can run on into another function, but so can a guess at data. */
		bool may_be_data = speculation->strictness == STRICTNESS_GUESS && !by_branch &&
				   (current_mode(explorer) || explorer->run < CONVINCING_RUN);

		if (!layout_is_empty(&layout, explorer->isa) || may_be_data)
			speculation_contradict(speculation);
		add_exit(speculation, address);
		return false;
	}
	if (there)
		join(explorer, there, &layout, by_branch);
	return !there;
}
