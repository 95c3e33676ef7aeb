/* Builds frame maps, by deciding where functions start and which code to explore for each.
 * docs/unwinding.md explains the method. Each function returns null if it cannot read the code. */
#pragma once

#include "analysis/frame_map.h"
#include "elf/symbols.h"

/* Maps one function, whose extent is known. `entry` has its mode bit. */
struct frame_map *find_functions_in_span(const struct instruction_set *isa,
					 const struct elf_file *file, struct span span,
					 uint64_t entry);

/* Maps all the code of a file that is `within` that span, in which most functions may have no
 * symbol. */
struct frame_map *find_functions_in_file(const struct instruction_set *isa,
					 const struct elf_file *file, struct span within,
					 const struct symbols *symbols);

/* Whether it names the cold part of a function, which is entered with that function's frame. */
bool is_cold_part(const struct symbol *symbol);
