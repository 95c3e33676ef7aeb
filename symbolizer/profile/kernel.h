/* The module that stands for the kernel. */
#pragma once

#include <string.h>

#include "profile/profile.h"

#define KERNEL_MODULE "[kernel]"

/* Adds a mapping for it, and returns its index. The mapping is in no address space, so that no
 * user stack word is taken for kernel code. */
static inline uint32_t kernel_add_mapping(struct profile *profile,
					  const struct recording *recording)
{
	*PUSH(profile->mappings) =
		(struct mapping){ .end = UINT64_MAX,
				  .path = pool_intern(&profile->pool, KERNEL_MODULE),
				  .is_region = true,
				  .recording = (uint32_t)(recording - profile->recordings.at) };
	return (uint32_t)profile->mappings.count - 1;
}

/* The location for a frame that has only a name, which must be from the pool. With no address, it
 * is the same in every process and build. */
static inline uint32_t kernel_add_named(struct profile *profile, uint32_t mapping, const char *name)
{
	return profile_given_location(profile, (struct location){ .mapping = mapping },
				      &(struct given_frame){ .name = name, .system_name = name },
				      1);
}

/* Whether it is a leaf such as [syscall read], which has no address, code or source. */
static inline bool kernel_is_call(const struct profile *profile, const struct location *location)
{
	return !location->pc && location->mapping != NO_MAPPING &&
	       strcmp(profile->mappings.at[location->mapping].path, KERNEL_MODULE) == 0;
}

/* The "[9p]" in a kernel function's system name, or null if it is in no loadable module. */
static inline const char *kernel_module_in(const char *system_name)
{
	const char *space = strstr(system_name, " [");

	return space ? space + 1 : NULL;
}
