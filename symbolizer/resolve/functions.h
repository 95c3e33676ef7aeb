/* Collects a profile's functions, and gives each the shortest name that no other has. */
#pragma once

#include "profile/profile.h"

/* The build of a function that came with its name, and so is told apart already. */
#define BUILD_GIVEN INT32_MAX

/* Two functions are one if all of this but `home` is equal. Any string but the first two may be
 * null. */
struct function_key {
	const char *brief, *signature; /* Both from the profile's pool. */
	const char *library, *file;
	const char *
		home; /* Where a function with no `file` is declared. It must outlast the finish. */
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
