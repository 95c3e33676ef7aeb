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

/* Gives `sink` one answer for each of `vaddrs`, which are sorted. The answers come in any order. */
void units_look_up(struct units *info, address_list vaddrs, bool with_lines,
		   struct answer_sink sink);

void units_find_companions(struct units *info);

enum linker units_linker(const struct units *info);

typedef VECTOR(struct unit *) unit_list;

/* The units that may have a function of their own at `vaddr`, or all of them, in the file's order.
 * The caller releases the list, and loads a unit before it uses its scopes or lines. */
unit_list units_claiming(struct units *info, uint64_t vaddr);
unit_list units_all(struct units *info);
void units_load(struct units *info, struct unit *unit, bool with_lines);
