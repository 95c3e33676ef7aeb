/* Tells the user's own functions from those of libraries, by their source files and modules. */
#pragma once

#include "report/tree.h"

enum owner {
	OWNER_USER,        /* Also a process's name, and the other roots that are no code. */
	OWNER_USER_INLINE, /* The user's, but inlined or in a header. */
	OWNER_LIBRARY,
	OWNER_TEMPLATE, /* A library's code that was compiled into its caller's module. */
	OWNERS,
};

/* Returns the owner of each row. The caller frees the array. */
enum owner *ownership_of(const struct tree *tree);
