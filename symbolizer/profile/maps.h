/* Reads the copy of /proc/self/maps at the end of a gperftools file. */
#pragma once

#include "profile/space.h"

/*
 * Loads the executable mappings into `space`. The text ends at its first NUL. `program` may be
 * null. Returns the ELF machine that the paths suggest, or 0.
 */
uint16_t maps_read(struct profile *profile, struct bytes text, const char *program,
		   struct space *space);
