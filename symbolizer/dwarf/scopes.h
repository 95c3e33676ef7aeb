/* The functions of one unit, and the calls that were inlined into them. For this folder alone. */
#pragma once

#include "dwarf/debug_info.h"
#include "dwarf/reader.h"

/* A stretch of code that belongs to one DIE. */
struct scope {
	uint64_t start, end;
	uint64_t die;
	uint64_t entry; /* Where the DIE's first stretch starts. */
	unsigned depth; /* Of inlining. */
};

typedef VECTOR(struct scope) scope_list;

/* The caller fills the first six members, and zeroes the rest. */
struct scopes {
	struct reader *reader;
	uint64_t unit;
	/* Whose line table numbers the files: the unit's own, or a split unit's skeleton. */
	struct reader *lines_reader;
	uint64_t lines_unit;
	uint64_t base;
	const struct elf_file *file;

	enum {
		SCOPES_UNREAD,
		SCOPES_OUTERMOST,
		SCOPES_ALL
	} state;
	scope_list functions;
	struct map inlined; /* From a function's DIE to its place in `lists`, plus one. */
	VECTOR(scope_list) lists;
};

/* As debug_info_frames, but leaves the file and line of the innermost frame to the caller. */
size_t scopes_frames(struct scopes *scopes, uint64_t vaddr, struct source_frame *frames,
		     size_t max);

void scopes_deinit(struct scopes *scopes);
