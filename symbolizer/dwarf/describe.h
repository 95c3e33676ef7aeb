/* Turns scopes into frames, with their names and files. For this directory alone. */
#pragma once

#include "dwarf/scopes.h"
#include "dwarf/source_frame.h"

/* The unit whose line table gives the file numbers. For a split unit, that is its skeleton. */
struct file_numbering {
	struct reader *reader;
	uint64_t unit;
};

/* As unit_frames, but leaves the file and line of the innermost frame to the caller. */
size_t describe_frames(struct scopes *scopes, struct file_numbering files,
		       const struct scope *function, uint64_t vaddr,
		       struct source_frame frames[MAX_SOURCE_FRAMES]);

/* A function's name and declaration. */
struct source_frame describe_function(struct scopes *scopes, struct file_numbering files,
				      struct die_ref die);

/* Its name alone, which is much quicker to get. Null if it has none. */
const char *describe_name(struct scopes *scopes, struct die_ref die);
