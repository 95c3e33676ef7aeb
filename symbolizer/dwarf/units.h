/* The DWARF look-ups themselves, as a worker process runs them. Nothing is freed, since the process
 * ends when they are done. For this directory alone. */
#pragma once

#include "dwarf/answer.h"
#include "dwarf/companion.h"
#include "dwarf/unit.h"
#include "elf/linker.h"

struct units;

/* Null, with a notice, if the DWARF cannot be read. */
struct units *units_open(struct elf_file *file, companion_finder *find, void *arg,
			 struct notices *notices);

/* Reads the units' address ranges until all of `vaddrs`, which are sorted, have been found. Only
 * addresses that were passed to this may be looked up. */
void units_list(struct units *info, const uint64_t *vaddrs, size_t count);

size_t units_frames(struct units *info, uint64_t vaddr, bool with_lines,
		    struct source_frame frames[MAX_SOURCE_FRAMES]);
void units_find_companions(struct units *info);

enum linker units_linker(const struct units *info);

typedef VECTOR(struct unit *) unit_list;

/* The units that may have a function of their own at `vaddr`, or all of them, in the file's order.
 * The caller releases the list, and loads a unit before it uses its scopes or lines. */
unit_list units_claiming(struct units *info, uint64_t vaddr);
unit_list units_all(struct units *info);
void units_load(struct units *info, struct unit *unit, bool with_lines);
