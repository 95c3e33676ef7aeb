/* Names a lock by the variable that it lies in. */
#pragma once

#include "locks/frames.h"

struct region;

/* Returns the code of one of the profile's mappings. */
typedef const struct region *lock_region_finder(void *arg, uint32_t mapping);

struct lock_name {
	const char *text;   /* Such as "db", "state+0x18", "libfoo.so+0x2040" or "0x7f0012a0". */
	const char *module; /* The path of the file whose data holds it, or null. */
	uint64_t address;   /* Of the lock, which may begin before its futex. */
	bool is_symbol;
};

struct lock_namer {
	const struct profile *profile;
	lock_region_finder *region_of;
	void *arg;
	struct pool *pool;                      /* For the names. */
	VECTOR(struct sorted_mapping) mappings; /* Private. */
};

/* `address` is the lock's as far as that is known, and may be the futex inside it. */
struct lock_name lock_name_of(struct lock_namer *namer, uint32_t recording, uint64_t address,
			      enum lock_sort sort);

void lock_namer_deinit(struct lock_namer *namer);
