/* The steps that must wait until every file has been read. */
#pragma once

#include "profile/profile.h"

/* Counts CPU samples in the shortest period of all recordings, and marks the heap dumps that a
 * later one supersedes. The result does not depend on the order of the files. */
void profile_finish(struct profile *profile);
