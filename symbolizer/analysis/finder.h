/* Adds functions to a frame map. For find_functions.c and gaps.c alone. */
#pragma once

#include "analysis/speculation.h"

/* One pass over the code. */
struct finder {
	struct frame_map *map;
	const struct instruction_set *isa;
	struct speculation speculation;
	address_list starts;   /* Of the functions that the previous pass found, in order. */
	address_list rejected; /* Entries that failed a strict attempt, and await a lenient one. */
	/* For each jump whose target is not known: the address after it, and the state to assume
	 * there. `jump_numbers` leads from that address to its index in `jumps`, plus one. */
	code_path_list jumps;
	struct map jump_numbers;
	bool guessing; /* What a guess calls may not be code, so it gets no lenient attempt. */
};

/* Tries `path` as a part of function `index`, and then the code after each call that it makes. */
bool finder_extend(struct finder *finder, uint32_t index, const struct code_path *path,
		   enum strictness strictness);

/* Tries `entry`, which has its mode bit, as the start of a new function. False if it is none. */
bool finder_add_function(struct finder *finder, uint64_t entry, enum strictness strictness);

/* The same for an address that is called. It also marks the start, or what contradicts it. */
void finder_add_callee(struct finder *finder, uint64_t entry, enum strictness strictness);

/* Adds the functions that are called, and those that they call. Lenient attempts come last, so
 * that they cannot take code away from the sound functions. */
void finder_add_callees(struct finder *finder);

/* An entry outside the map's own code is ignored. */
void finder_mark_start(struct frame_map *map, uint64_t entry);

/* Guesses at the code that is still unexplored, as functions or as blocks of the one before. */
void finder_fill_gaps(struct finder *finder);
