#include "report/processes.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "profile/processes.h"

/* A process is small below this share, and more than this many of one name are too many to list. */
#define SMALL_SHARE 0.05
#define MANY 8

static int by_cost(const void *left, const void *right)
{
	const struct process_cost *a = left, *b = right;

	if (ABS(a->count) != ABS(b->count))
		return COMPARE(ABS(b->count), ABS(a->count));
	return a->process->pid != b->process->pid ? COMPARE(a->process->pid, b->process->pid)
						  : strcmp(a->process->name, b->process->name);
}

process_list processes_rank(const struct view *view, uint32_t *indexes)
{
	const struct profile *profile = view->profile;
	size_t *found = allocate(profile->processes.count, sizeof(*found));
	process_list list = { 0 };

	EACH (entry, view->entries) {
		const uint32_t process = entry->sample->process;

		if (!found[process]) {
			*PUSH(list) =
				(struct process_cost){ .process = &profile->processes.at[process],
						       .members = 1 };
			found[process] = list.count;
		}

		struct process_cost *cost = &list.at[found[process] - 1];

		cost->count += entry->count;
		cost->kernel += sample_is_in_kernel(profile, entry->sample) ? entry->count : 0;
	}
	free(found);
	SORT(list, by_cost);
	for (uint32_t i = 0; indexes && i < list.count; i++)
		indexes[list.at[i].process - profile->processes.at] = i;
	return list;
}

void processes_group(process_list *list, bool all)
{
	struct map small = { 0 }, rows = { 0 }; /* Both are keyed by name. */
	double limit = 0;
	size_t kept = 0;

	EACH (cost, *list)
		limit += SMALL_SHARE * fabs((double)cost->count);
	EACH (cost, *list)
		map_slot(&small, (uintptr_t)cost->process->name, 0)->number +=
			fabs((double)cost->count) < limit;
	EACH (cost, *list) {
		const uintptr_t name = (uintptr_t)cost->process->name;
		const bool joins = all || (fabs((double)cost->count) < limit &&
					   map_get(&small, name, 0).number > MANY);
		struct process_cost *row = joins ? map_get(&rows, name, 0).pointer : NULL;

		if (row) {
			row->count += cost->count;
			row->kernel += cost->kernel;
			row->members++;
			continue;
		}
		if (joins)
			map_slot(&rows, name, 0)->pointer = &list->at[kept];
		list->at[kept++] = *cost;
	}
	list->count = kept;
	SORT(*list, by_cost);
	map_deinit(&small);
	map_deinit(&rows);
}

struct rooter {
	step_list steps;
	struct map copies; /* From a root's frame and an old step, or NO_STEP, to the new step. */
	VECTOR(uint32_t) path;
};

static uint32_t add_copy(struct rooter *rooter, uint32_t root, uint32_t old, struct step step)
{
	map_slot(&rooter->copies, root, old)->number = rooter->steps.count;
	*PUSH(rooter->steps) = step;
	return (uint32_t)rooter->steps.count - 1;
}

static uint32_t copy_stack(struct rooter *rooter, const struct view *view, uint32_t root,
			   uint32_t step)
{
	const union map_value *known;

	for (; !(known = map_find(&rooter->copies, root, step)) && step != NO_STEP;
	     step = view->steps.at[step].caller)
		*PUSH(rooter->path) = step;

	uint32_t copy = known ? (uint32_t)known->number
			      : add_copy(rooter, root, NO_STEP, (struct step){ NO_STEP, root });

	while (rooter->path.count) {
		step = rooter->path.at[--rooter->path.count];
		copy = add_copy(rooter, root, step,
				(struct step){ copy, view->steps.at[step].frame });
	}
	return copy;
}

void processes_root_stacks(struct view *view)
{
	const struct profile *profile = view->profile;
	struct rooter rooter = { 0 };

	EACH (entry, view->entries) {
		const uint32_t location = profile->processes.at[entry->sample->process].root;
		const uint32_t root = profile->locations.at[location].first_frame;

		view->hidden[root] = false;
		entry->step = copy_stack(&rooter, view, root, entry->step);
	}
	RELEASE(view->steps);
	view->steps = rooter.steps;
	map_deinit(&rooter.copies);
	RELEASE(rooter.path);
}

/* Returns the set of brief names that stand for several functions in one scope. */
static struct map find_shared_names(const struct view *view, bool by_root)
{
	uint32_t *scopes = allocate(view->steps.count, sizeof(*scopes));
	struct map first = { 0 }, shared = { 0 };

	for (uint32_t step = 0; step < view->steps.count; step++) {
		const struct function *function = view_function(view, step);
		const uint32_t caller = view->steps.at[step].caller;

		scopes[step] = !by_root ? 0 : caller == NO_STEP ? step : scopes[caller];
		if (view_location(view, step)->pc == PC_PROCESS)
			continue;

		union map_value *seen = map_slot(&first, (uintptr_t)function->brief, scopes[step]);

		seen->pointer = seen->pointer ? seen->pointer : (void *)function->name;
		if (seen->pointer != function->name)
			map_add(&shared, (uintptr_t)function->brief, 0);
	}
	map_deinit(&first);
	free(scopes);
	return shared;
}

void processes_shorten_names(struct view *view, bool by_root)
{
	const struct profile *profile = view->profile;
	struct map shared = find_shared_names(view, by_root);

	view->is_brief = allocate(profile->functions.count, sizeof(*view->is_brief));
	EACH (function, profile->functions)
		view->is_brief[function - profile->functions.at] =
			!function->unnamed && starts_with(function->name, function->brief) &&
			function->name[strlen(function->brief)] == '@' &&
			!map_find(&shared, (uintptr_t)function->brief, 0);
	map_deinit(&shared);
}
