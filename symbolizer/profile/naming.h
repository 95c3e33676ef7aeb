/* Tells the frames that have a name from those that only have an address, or are no code at all. */
#pragma once

#include "profile/profile.h"

enum naming_kind {
	NAMING_FUNCTION, /* Also code that has no file, such as [vdso], whose label is its name. */
	NAMING_ADDRESS,  /* Such as libfoo.so+0x1234. */
	NAMING_MARKER,   /* Such as [incomplete] or [syscall read]. */
};

enum naming_kind function_naming(const struct function *function);

/* A location with inlined frames counts as named. The profile must have been named. */
enum naming_kind location_naming(const struct profile *profile, const struct location *location);

/* Whether it is in a shared C library, or its loader. */
bool location_is_in_libc(const struct profile *profile, const struct location *location);

static inline const struct location *stack_location(const struct profile *profile, uint32_t stack)
{
	return &profile->locations.at[profile->stacks.at[stack].location];
}

static inline const struct function *location_function(const struct profile *profile,
						       const struct location *location)
{
	return &profile->functions.at[profile->frames.at[location->first_frame].function];
}
