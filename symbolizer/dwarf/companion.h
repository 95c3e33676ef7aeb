/* A companion is a separate file that holds a part of a module's DWARF. */
#pragma once

#include "elf/file.h"

struct companion {
	enum {
		COMPANION_SHARED,  /* Made by dwz. It has the build id `id`. */
		COMPANION_SPLIT,   /* A .dwo file, from a compilation in `directory`. */
		COMPANION_PACKAGE, /* A .dwp file. */
	} kind;
	const char *name, *directory;
	struct bytes id;
};

/* Returns the file, or null. The finder keeps it open for as long as the DWARF is in use. */
typedef struct elf_file *companion_finder(void *arg, const struct companion *wanted);
