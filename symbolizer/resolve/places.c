#include "resolve/places.h"

#include "unwind/frames.h"

#define MODULES_AT_ONCE 4

typedef VECTOR(uint32_t) location_list;

static uint64_t lookup_of(const struct location *location)
{
	return lookup_address(location->vaddr, location->is_return);
}

static bool is_folded(const struct placed_frame *frame)
{
	return frame->holder && frame->holder->claimants.count > 1;
}

static void start_looking_up(const struct places *places, struct module *module,
			     location_list locations, bool with_lines)
{
	address_list vaddrs = { 0 };

	EACH (index, locations)
		*PUSH(vaddrs) = lookup_of(&places->binder->profile->locations.at[*index]);
	if (vaddrs.count)
		module_prefetch(module, vaddrs, with_lines);
	RELEASE(vaddrs);
}

/* Returns whether any of the locations is in folded code. */
static bool find_holders(struct places *places, struct bound_module *bound, location_list locations)
{
	struct source_frame frames[MODULE_MAX_INLINED];
	bool any_folded = false;

	/* The symbols are loaded now, while the DWARF workers are busy. */
	module_symbols(bound->module);
	EACH (index, locations) {
		const struct location *location = &places->binder->profile->locations.at[*index];
		size_t count = module_source_frames(bound->module, lookup_of(location), frames);

		places->frames.at[*index] = (struct placed_frame){
			.module = bound->module,
			.vaddr = location->vaddr,
			.thumb = location->thumb,
			.holder = holders_find(&places->holders[bound->index], lookup_of(location),
					       count ? &frames[count - 1]
						     : &(struct source_frame){ 0 }),
		};
		any_folded |= is_folded(&places->frames.at[*index]);
	}
	return any_folded;
}

/* The location that stands for `index` when it is called from the location `from`. */
static uint32_t location_called(struct places *places, struct map *copies, uint32_t index,
				uint32_t from)
{
	struct profile *profile = places->binder->profile;
	struct placed_frame callee = places->frames.at[index];
	const struct placed_frame *caller = &places->frames.at[from];

	if (caller->module && profile->locations.at[from].is_return)
		callee.chosen = callees_choose(&callee, caller, &profile->pool);
	if (!callee.chosen)
		return index;

	union map_value *copy = map_slot(copies, index, (uintptr_t)callee.chosen);

	if (!copy->number) {
		const struct location location = profile->locations.at[index];

		copy->number = profile->locations.count;
		*PUSH(profile->locations) = location;
		*PUSH(places->frames) = callee;
	}
	return (uint32_t)copy->number;
}

/* A caller comes before its callees, so it has been settled by the time that it is asked. */
static void choose_by_callers(struct places *places)
{
	struct profile *profile = places->binder->profile;
	struct map copies = { 0 }, calls = { 0 };

	EACH (stack, profile->stacks) {
		if (stack->caller == NO_STACK || !is_folded(&places->frames.at[stack->location]))
			continue;

		const uint32_t from = profile->stacks.at[stack->caller].location;
		bool is_new;
		union map_value *call = map_insert(&calls, stack->location, from, &is_new);

		if (is_new)
			call->number = location_called(places, &copies, stack->location, from);
		stack->location = (uint32_t)call->number;
	}
	map_deinit(&copies);
	map_deinit(&calls);
}

void places_init(struct places *places, struct binder *binder, bool with_lines)
{
	const size_t count = binder->modules.count;
	struct profile *profile = binder->profile;
	location_list *lists = allocate(count, sizeof(*lists));
	bool any_folded = false;

	*places = (struct places){ .binder = binder,
				   .holders = allocate(count, sizeof(*places->holders)),
				   .module_count = count };
	EACH (location, profile->locations) {
		const struct bound_module *bound =
			location->is_given ? NULL : binder_module_of(binder, location->mapping);

		if (bound && !bound->is_region)
			*PUSH(lists[bound->index]) = (uint32_t)places->frames.count;
		(void)PUSH(places->frames);
	}
	/* The workers of a few modules run at a time. Those of folded code have more to answer. */
	for (size_t i = 0; i < count + MODULES_AT_ONCE; i++) {
		if (i >= MODULES_AT_ONCE) {
			struct bound_module *bound = binder->modules.at[i - MODULES_AT_ONCE];

			places->holders[bound->index] = holders_of(&bound->code, &profile->pool);
			if (find_holders(places, bound, lists[bound->index]))
				any_folded = true;
			else
				module_stop_workers(bound->module);
			RELEASE(lists[bound->index]);
		}
		if (i < count)
			start_looking_up(places, binder->modules.at[i]->module, lists[i],
					 with_lines);
	}
	free(lists);
	if (any_folded)
		choose_by_callers(places);
}

void places_deinit(struct places *places)
{
	for (size_t i = 0; i < places->module_count; i++) {
		module_stop_workers(places->binder->modules.at[i]->module);
		holders_deinit(&places->holders[i]);
	}
	free(places->holders);
	RELEASE(places->frames);
}
