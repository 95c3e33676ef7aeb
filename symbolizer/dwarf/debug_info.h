/* Functions, inlined calls and source lines from DWARF 2 to 5. Only what is asked for is read.
 * libdwarf runs in child processes: it has no threads, and damaged input can crash it. */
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
	unsigned line, discriminator, declared_at;
	uint64_t start;        /* Of the function, in the outermost frame. */
	const char *qualified; /* In C++, the full form of a name that is not mangled. */
};

struct debug_info;

#define DEBUG_INFO_MAX_INLINED 128

/* Null if `file` has no DWARF. If that cannot be read, the first question gives a notice. */
struct debug_info *debug_info_open(struct elf_file *file, companion_finder *find, void *arg,
				   struct notices *notices);
void debug_info_close(struct debug_info *info);

/* Starts to look up many addresses at once, which is far quicker than one by one. Sorts the list.
 * Unless `with_lines` is set, their innermost frames may lack a file and a line from then on. */
void debug_info_prefetch(struct debug_info *info, address_list vaddrs, bool with_lines);

/* Stores the frames at `vaddr`, innermost inlined call first, and returns how many: 0 if nothing
 * is known. Their strings last until the close. */
size_t debug_info_frames(struct debug_info *info, uint64_t vaddr,
			 struct source_frame frames[DEBUG_INFO_MAX_INLINED]);

/* Waits for those, and ends its child processes, to free their memory. A later question starts
 * another. */
void debug_info_rest(struct debug_info *info);

bool debug_info_is_readable(const struct debug_info *info);

/* Asks the finder for every companion, also for those of code that was not looked up. */
void debug_info_find_companions(struct debug_info *info);

const char *debug_info_library_version(void);
