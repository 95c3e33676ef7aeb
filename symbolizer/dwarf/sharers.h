/* The functions of the source that a compiler or a linker has folded into one copy of their code.
 */
#pragma once

#include "dwarf/debug_info.h"

/* One function's account of an address. */
struct sharer {
	/* If false, DWARF only says where the function is defined, and there is one frame. */
	bool has_code;
	size_t count;                      /* At least 1. */
	const struct source_frame *frames; /* As from debug_info_frames(). */
};

typedef VECTOR(struct sharer) sharer_list;

/* Adds the distinct functions that cover `vaddr`, starting with that of debug_info_frames(). Then
 * adds the functions that are defined with no code and may be called one of `symbols`. Their frames
 * last as `info` does. Answers are cached, but a new one waits for a worker process. */
void sharers_at(struct debug_info *info, uint64_t vaddr, string_list symbols, sharer_list *sharers);
