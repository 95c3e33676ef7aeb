/* Collects a profile's functions, and gives each the shortest name that no other has. */
#pragma once

#include "profile/profile.h"

/* The `build` of a function whose name came with the profile, and so is distinct already. */
#define BUILD_GIVEN INT32_MAX

/* Two functions are the same if all their members except `home` and `with_arguments` are equal. */
struct function_key {
	const char *brief, *signature; /* Both from the profile's pool. */
	/* Longer names, to tell the functions of one build apart. From the pool, or null. */
	const char *with_arguments, *instance;
	const char *module, *file; /* Either may be null. */
	/* Where a function with no `file` is declared, or null. It must last until the finish. */
	const char *home;
	unsigned line;
	bool inlined;
	/* Functions of different builds may share a name, so that their profiles add up. */
	unsigned build;
	const char *build_id; /* For an unnamed function, its location's `build`. */
};

struct functions {
	struct profile *profile;
	VECTOR(struct function_key) keys; /* By the function's index. */
	struct map index;
};

void functions_init(struct functions *functions, struct profile *profile);

/* Returns the index of the function in the profile, and adds it if it is new. */
uint32_t functions_add(struct functions *functions, const struct function_key *key,
		       const char *system_name);

/* Gives each function its final name, and frees the collection. */
void functions_finish(struct functions *functions);
