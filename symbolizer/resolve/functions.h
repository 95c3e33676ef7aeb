/* Collects a profile's functions, and gives each the shortest name that no other has. */
#pragma once

#include "profile/profile.h"

/* Two functions are one if all of this is equal. Any string but the first two may be null. */
struct function_key {
	const char *brief, *signature; /* Both from the profile's pool. */
	const char *library, *file;
	unsigned line;
	bool inlined;
	/* Functions of different builds need no names apart, so that profiles of those add up. */
	unsigned build;
};

/* Set `profile` and zero the rest. */
struct functions {
	struct profile *profile;
	VECTOR(struct function_key) keys; /* By function. */
	struct map index;
};

uint32_t functions_add(struct functions *functions, const struct function_key *key,
		       const char *system_name);

/* Names them, and frees what the collection holds. */
void functions_finish(struct functions *functions);
