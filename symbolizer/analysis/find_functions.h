/* Builds frame maps, by deciding where functions start and which code to explore for each.
 * docs/unwinding.md explains the method. */
#pragma once

#include "analysis/frame_map.h"

/* Maps one function, whose extent is known. `entry` has its mode bit. Null if the code cannot be
 * read. */
struct frame_map *find_functions_in_span(const struct instruction_set *isa,
					 const struct elf_file *file, struct span span,
					 uint64_t entry);

/* Maps the functions of `span`, most of which may have no symbol. `jumps` are those into it. */
struct frame_map *find_functions_in_part(const struct landmarks *landmarks, struct span span,
					 const incoming_jump_list *jumps);
