/* Reads the list of libraries at the end of a gperftools or jemalloc file. */
#pragma once

#include "profile/space.h"

/*
 * Loads the executable mappings into `space`. The text ends at its first NUL. `program` may be
 * null. Returns the ELF machine that the paths suggest, or 0.
 */
uint16_t maps_read(struct profile *profile, struct bytes text, const char *program,
		   struct space *space);

/* Adds the code of a program that is not position-independent, if the list has left it out. Does
 * nothing if `program` has no path. */
void maps_add_program(struct profile *profile, struct mapping program, struct space *space);

/* Whether it gives a mapping twice as our agents do, first with a build id. */
bool maps_are_ours(struct bytes text);
