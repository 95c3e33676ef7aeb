/* Sorts the input files into runs. A run is one execution of what is measured, with its children
 * and all the files that it wrote. docs/comparing.md gives the rules. */
#pragma once

#include "profile/profile.h"

/* Sets each file's `run`, and the profile's `runs`. Call it once superseded dumps are marked. */
void runs_find(struct profile *profile);

static inline const struct input_file *file_of_recording(const struct profile *profile,
							 const struct recording *recording)
{
	return &profile->files.at[recording->file];
}

/* NO_RUN for a sample of a superseded dump. */
static inline uint32_t run_of_sample(const struct profile *profile, const struct sample *sample)
{
	const struct recording *recording = &profile->recordings.at[sample->recording];

	return recording->is_superseded ? NO_RUN : file_of_recording(profile, recording)->run;
}
