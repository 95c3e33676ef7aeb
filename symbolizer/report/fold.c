#include "report/fold.h"

#include "profile/naming.h"

/* Where one of the view's steps ends up. Both are new steps, or NO_STEP. */
struct place {
	uint32_t own;    /* It takes the step's cost. */
	uint32_t caller; /* A named callee of the step goes below this one. */
	bool is_named;   /* `caller` is a function, and so can take the cost of unnamed callees. */
};

struct folder {
	step_list steps;
	struct map index;
};

/* Stacks that differed only in their unnamed frames become one. */
static uint32_t step_of(struct folder *folder, uint32_t caller, uint32_t frame)
{
	bool is_new;
	union map_value *slot = map_insert(&folder->index, caller, frame, &is_new);

	if (is_new) {
		slot->number = folder->steps.count;
		*PUSH(folder->steps) = (struct step){ caller, frame };
	}
	return (uint32_t)slot->number;
}

static struct place place_of(struct folder *folder, const struct view *view, uint32_t step,
			     struct place above)
{
	const uint32_t frame = view->steps.at[step].frame;
	const enum naming_kind kind = location_naming(view->profile, view_location(view, step));

	if (kind == NAMING_ADDRESS) {
		above.own = above.is_named ? above.caller : step_of(folder, above.own, frame);
		return above;
	}

	const bool is_named = kind == NAMING_FUNCTION;
	const uint32_t own = step_of(folder, is_named ? above.caller : above.own, frame);

	return (struct place){ own, own, is_named };
}

/* The view gets only the steps that some entry still leads through. */
static void keep_needed(struct view *view, step_list steps)
{
	uint32_t *numbers = allocate(steps.count, sizeof(*numbers));

	EACH (entry, view->entries)
		numbers[entry->step] = true;
	for (size_t i = steps.count; i--;)
		if (numbers[i] && steps.at[i].caller != NO_STEP)
			numbers[steps.at[i].caller] = true;
	view->steps.count = 0;
	EACH (step, steps) {
		if (!numbers[step - steps.at])
			continue;
		numbers[step - steps.at] = (uint32_t)view->steps.count;
		*PUSH(view->steps) =
			(struct step){ step->caller == NO_STEP ? NO_STEP : numbers[step->caller],
				       step->frame };
	}
	EACH (entry, view->entries)
		entry->step = numbers[entry->step];
	free(numbers);
}

void fold_unnamed(struct view *view)
{
	const struct place root = { NO_STEP, NO_STEP, false };
	struct place *places = allocate(view->steps.count, sizeof(*places));
	struct folder folder = { 0 };

	for (uint32_t step = 0; step < view->steps.count; step++) {
		const uint32_t caller = view->steps.at[step].caller;

		places[step] =
			place_of(&folder, view, step, caller == NO_STEP ? root : places[caller]);
	}
	EACH (entry, view->entries)
		entry->step = places[entry->step].own;
	keep_needed(view, folder.steps);
	RELEASE(folder.steps);
	map_deinit(&folder.index);
	free(places);
}
