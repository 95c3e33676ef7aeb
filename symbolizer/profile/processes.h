/* Which process each sample is of. */
#pragma once

#include "profile/profile.h"

/* The index of the process that a recording stands for now. It is added if it is new. */
uint32_t processes_find(struct profile *profile, uint32_t recording);

/* The file that a recording is from, or null if an agent inside the process wrote that. */
static inline const struct capture *capture_of_recording(const struct profile *profile,
							 const struct recording *recording)
{
	return recording->capture ? &profile->captures.at[recording->capture - 1] : NULL;
}

/* Names the processes whose files gave no name after their programs, and joins those that then
 * turn out to be one. Call it once, after the last sample. */
void processes_finish(struct profile *profile);

/* Gives each name its `root`, if there are several processes. If each side of a difference has one
 * name, the base shares the new root, so that a renamed program's stacks match. The profile must be
 * named. */
void processes_add_roots(struct profile *profile);

/* Whether a recording from outside named any process. Other profiles' reports show no such name. */
bool processes_are_named(const struct profile *profile);

bool location_is_in_kernel(const struct profile *profile, const struct location *location);

static inline bool sample_is_in_kernel(const struct profile *profile, const struct sample *sample)
{
	return location_is_in_kernel(
		profile, &profile->locations.at[profile->stacks.at[sample->stack].location]);
}

/* What --addresses shows. Each process has a library at another pc, so with several that would
 * give one instruction many rows. */
static inline uint64_t location_shown_address(const struct profile *profile,
					      const struct location *location)
{
	return profile->has_several_processes && location->mapping != NO_MAPPING &&
			       !profile->mappings.at[location->mapping].is_region
		       ? location->vaddr
		       : location->pc;
}
