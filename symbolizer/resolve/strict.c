#include "resolve/strict.h"

#include "resolve/file_advice.h"

#define MAX_LISTED 5

/* Returns a mark for each of the binder's modules. The caller frees the array. */
static bool *find_reached(const struct binder *binder, bool *stacks)
{
	const struct profile *profile = binder->profile;
	bool *reached = allocate(binder->modules.count, sizeof(*reached));

	for (size_t i = profile->stacks.count; i--;) {
		const struct stack *stack = &profile->stacks.at[i];
		const struct bound_module *bound =
			binder_module_of(binder, profile->locations.at[stack->location].mapping);

		if (!stacks[i])
			continue;
		if (bound)
			reached[bound->index] = true;
		if (stack->caller != NO_STACK)
			stacks[stack->caller] = true;
	}
	return reached;
}

static bool check_modules(const struct binder *binder, bool *stacks)
{
	bool *reached = find_reached(binder, stacks);
	size_t count = 0;

	EACH (each, binder->modules) {
		const struct bound_module *bound = *each;
		const enum identity identity = bound->files->verdict.identity;

		if (reached[bound->index] && !bound->is_region && identity >= IDENTITY_MISMATCHED &&
		    count++ < MAX_LISTED)
			notice(binder->notices, "strict: %s is %s, for %s", bound->path,
			       identity_name(identity),
			       binder->profile->recordings.at[bound->recording].path);
	}
	if (count > MAX_LISTED)
		notice(binder->notices, "strict: and %zu more, which --modules lists",
		       count - MAX_LISTED);
	free(reached);
	return !count;
}

/* The report is right if the search found the real program, but it is not of the user's build. */
static bool check_program(const struct binder *binder)
{
	EACH (bound, binder->modules) {
		if (!file_advice_replaces_program(binder, *bound))
			continue;
		notice(binder->notices, "strict: no profile is of %s", binder->search->program);
		return false;
	}
	return true;
}

static bool check_lists(const struct binder *binder)
{
	const struct profile *profile = binder->profile;

	EACH (sample, profile->samples) {
		const struct recording *recording = &profile->recordings.at[sample->recording];

		if (recording->mappings || recording->has_names || recording->capture)
			continue;
		notice(binder->notices, "strict: %s does not list its modules", recording->path);
		return false;
	}
	return true;
}

bool strict_check(const struct binder *binder, bool *stacks)
{
	return check_modules(binder, stacks) && check_program(binder) && check_lists(binder);
}
