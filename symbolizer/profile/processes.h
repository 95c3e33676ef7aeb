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
