#include "resolve/kernel_functions.h"

#include "profile/kernel.h"
#include "profile/processes.h"

/* All kernels count as one build, so that their profiles add up by name. */
#define BUILD_KERNEL (BUILD_GIVEN - 1)

bool kernel_function_is(const struct profile *profile, const struct location *location,
			const struct given_frame *given)
{
	return *given->name != '[' && location_is_in_kernel(profile, location);
}

uint32_t kernel_function_add(struct functions *functions, const struct given_frame *given)
{
	const char *module = kernel_module_in(given->system_name);

	return functions_add(functions,
			     &(struct function_key){ .brief = given->name,
						     .signature = given->name,
						     .module = module ? module : KERNEL_MODULE,
						     .build = BUILD_KERNEL },
			     given->system_name);
}

void kernel_functions_mark(struct profile *profile)
{
	struct map user_names = { 0 };

	for (int pass = 0; pass < 2 && profile->given.count; pass++) {
		EACH (frame, profile->frames) {
			const struct location *location = &profile->locations.at[frame->location];
			const char **name = &profile->functions.at[frame->function].name;

			/* Reports tell a process from a function of its name by themselves. */
			if (location->pc >= PC_FIRST_MARKER)
				continue;
			if (!location_is_in_kernel(profile, location)) {
				if (!pass)
					map_add(&user_names, (uintptr_t)*name, 0);
			} else if (pass && **name != '[' &&
				   map_find(&user_names, (uintptr_t)*name, 0)) {
				*name = pool_format(&profile->pool, "%s@" KERNEL_MODULE, *name);
			}
		}
	}
	map_deinit(&user_names);
}
