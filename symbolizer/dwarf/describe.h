/* Turns scopes into frames, with their names and files. For this folder alone. */
#pragma once

#include "dwarf/debug_info.h"
#include "dwarf/scopes.h"

/* Whose line table numbers a unit's files: its own, or a split unit's skeleton's. */
struct file_numbering {
	struct reader *reader;
	uint64_t unit;
};

/* As units_frames, but leaves the file and line of the innermost frame to the caller. */
size_t describe_frames(struct scopes *scopes, struct file_numbering files, uint64_t vaddr,
		       struct source_frame *frames, size_t max);
