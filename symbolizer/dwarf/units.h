/* What debug_info.h offers, done in this process. Nothing is freed, as the process then ends. For
 * this folder alone. */
#pragma once

#include "dwarf/debug_info.h"

struct units;

/* Null, with a notice, if the DWARF cannot be read. */
struct units *units_open(struct elf_file *file, companion_finder *find, void *arg,
			 struct notices *notices);

size_t units_frames(struct units *info, uint64_t vaddr, struct source_frame *frames, size_t max);
void units_find_companions(struct units *info);
