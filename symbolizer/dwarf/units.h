/* What debug_info.h offers, done in this process. Nothing is freed, as the process then ends. For
 * this folder alone. */
#pragma once

#include "dwarf/debug_info.h"

struct units;

/* Null, with a notice, if the DWARF cannot be read. */
struct units *units_open(struct elf_file *file, companion_finder *find, void *arg,
			 struct notices *notices);

/* Reads the units' extents, as far as it takes to place these addresses, which are in order. Only
 * such an address may be looked up. */
void units_list(struct units *info, const uint64_t *vaddrs, size_t count);

size_t units_frames(struct units *info, uint64_t vaddr, bool with_lines,
		    struct source_frame *frames, size_t max);
void units_find_companions(struct units *info);
