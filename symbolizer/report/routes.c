#include "report/routes.h"

#include <math.h>
#include <string.h>

#include "profile/naming.h"

/* The weight of each stack, with all the stacks that it leads to. The caller frees the array. */
static double *weigh_stacks(const struct view *view)
{
	const struct profile *profile = view->profile;
	double *weights = allocate(profile->stacks.count, sizeof(*weights));

	EACH (entry, view->entries)
		weights[entry->sample->stack] += fabs((double)entry->count);
	for (size_t i = profile->stacks.count; i--;)
		if (profile->stacks.at[i].caller != NO_STACK)
			weights[profile->stacks.at[i].caller] += weights[i];
	return weights;
}

/* The frame above a signal handler did not call it, but was interrupted. */
static bool is_interrupted(const struct location *caller)
{
	return !caller->is_return && !caller->is_restored && !caller->is_given;
}

/* Returns false if an outer frame of the stack has the same function. Otherwise it stores the name
 * of the nearest named caller, or null. */
static bool find_caller(const struct profile *profile, uint32_t stack, const char **caller)
{
	const char *name = location_function(profile, stack_location(profile, stack))->name;
	bool is_settled = false;

	*caller = NULL;
	while ((stack = profile->stacks.at[stack].caller) != NO_STACK) {
		const struct location *location = stack_location(profile, stack);
		const struct function *function = location_function(profile, location);

		if (function->name == name)
			return false;
		if (is_settled || (function->unnamed && !is_interrupted(location)))
			continue;
		if (!is_interrupted(location) && function_naming(function) == NAMING_FUNCTION)
			*caller = function->name;
		is_settled = true;
	}
	return true;
}

/* `indexes` leads from the names of a function and its caller to the route's index, plus one. */
static void add_route(struct routes *routes, struct map *indexes, const char *name,
		      struct route route)
{
	union map_value *number = map_slot(&routes->numbers, (uintptr_t)name, 0);

	if (!number->number) {
		(void)PUSH(routes->functions);
		number->number = routes->functions.count;
	}

	struct function_routes *function = &routes->functions.at[number->number - 1];

	function->weight += route.weight;
	if (!route.caller)
		return;

	union map_value *index = map_slot(indexes, (uintptr_t)name, (uintptr_t)route.caller);

	if (!index->number) {
		PUSH(function->list)->caller = route.caller;
		index->number = function->list.count;
	}
	function->list.at[index->number - 1].weight += route.weight;
}

static int by_weight(const void *left, const void *right)
{
	const struct route *a = left, *b = right;

	return a->weight != b->weight ? COMPARE(b->weight, a->weight)
				      : strcmp(a->caller, b->caller);
}

void routes_find(struct routes *routes, const struct view *view)
{
	const struct profile *profile = view->profile;
	double *weights = weigh_stacks(view);
	struct map indexes = { 0 };

	*routes = (struct routes){ 0 };
	for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
		const struct function *function =
			location_function(profile, stack_location(profile, stack));
		struct route route = { .weight = weights[stack] };

		if (function->unnamed && route.weight > 0 &&
		    find_caller(profile, stack, &route.caller))
			add_route(routes, &indexes, function->name, route);
	}
	EACH (function, routes->functions)
		SORT(function->list, by_weight);
	map_deinit(&indexes);
	free(weights);
}

void routes_deinit(struct routes *routes)
{
	EACH (function, routes->functions)
		RELEASE(function->list);
	RELEASE(routes->functions);
	map_deinit(&routes->numbers);
}

const struct function_routes *routes_to(const struct routes *routes,
					const struct function *function)
{
	const uint64_t number = map_get(&routes->numbers, (uintptr_t)function->name, 0).number;

	return number ? &routes->functions.at[number - 1] : NULL;
}
