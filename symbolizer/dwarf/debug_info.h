/* Functions, inlined calls and source lines from DWARF 2 to 5. Only what is asked for is read. */
#pragma once

#include "elf/file.h"

/* A file that the DWARF refers to. */
struct companion {
	enum {
		COMPANION_SHARED,  /* From dwz. It has the build id `id`. */
		COMPANION_SPLIT,   /* A .dwo, from the compile in `directory`. */
		COMPANION_PACKAGE, /* A .dwp. */
	} kind;
	const char *name, *directory;
	struct bytes id;
};

/* Returns the file, which the finder keeps open for as long as the debug_info, or null. */
typedef struct elf_file *companion_finder(void *arg, const struct companion *wanted);

/* Any string may be null, and any number 0. */
struct source_frame {
	const char *name; /* Mangled, if the language mangles. */
	const char *file;
	const char *declared_in;
	unsigned line, declared_at;
	uint64_t start; /* Of the function, in the outermost frame. */
};

struct debug_info;

/* Null if `file` has no DWARF, or with a notice if that cannot be read. */
struct debug_info *debug_info_open(struct elf_file *file, companion_finder *find, void *arg,
				   struct notices *notices);
void debug_info_close(struct debug_info *info);

/* Stores the frames at `vaddr`, innermost inlined call first, and returns how many: 0 if nothing
 * is known. Their strings last until the close. */
size_t debug_info_frames(struct debug_info *info, uint64_t vaddr, struct source_frame *frames,
			 size_t max);

/* Asks the finder for every companion, also for those of code that was not looked up. */
void debug_info_find_companions(struct debug_info *info);

const char *debug_info_library_version(void);
