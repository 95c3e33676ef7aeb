/* A quick pass over a unit's DIEs that finds only which code each function and inlined call covers.
 * libdwarf is slow at this, as it allocates for every DIE and attribute. It still reads the names,
 * and any unit that holds something unknown to this pass. For this directory alone. */
#pragma once

#include "dwarf/reader.h"

struct skim_abbreviation;

struct skim {
	struct cursor in; /* Over .debug_info, up to the unit's end. */
	uint64_t start;
	unsigned version, offset_size, address_size;
	const struct reader *reader;
	VECTOR(struct skim_abbreviation) abbreviations;
	struct cursor unread_abbreviations;
	struct pool *pool;
	uint64_t base, addr_base, rnglists_base;
};

enum skim_value {
	SKIM_SIBLING,
	SKIM_LOW_PC,
	SKIM_HIGH_PC,
	SKIM_RANGES,
	SKIM_ORIGIN,
	SKIM_CALL_FILE,
	SKIM_CALL_LINE,
	SKIM_ADDR_BASE,
	SKIM_RNGLISTS_BASE,
	SKIM_VALUES,
};

struct skim_die {
	uint64_t offset;
	unsigned tag; /* 0 ends a list of children. */
	bool has_children, is_declaration;
	bool describes_itself;       /* It has a name or a declaration beside its origin. */
	uint16_t forms[SKIM_VALUES]; /* 0 for an absent one. */
	uint64_t values[SKIM_VALUES];
};

/* Initializes `skim` for the unit whose header is at `header`, and moves past its root DIE. Returns
 * false if the unit must be left to libdwarf. */
bool skim_open(struct skim *skim, struct reader *reader, uint64_t header);

/* The reader's skim of that unit, with its cursor at the DIE at `offset`. Null if the unit must be
 * left to libdwarf, as it is once a pass over it has failed. */
struct skim *skim_at(struct reader *reader, uint64_t header, uint64_t offset);

/* Reads the DIE at the cursor. False at the unit's end, and on failure, which sets `in.bad`. */
bool skim_next(struct skim *skim, struct skim_die *die);

/* Moves past the children of the DIE that was just read. */
void skim_skip_children(struct skim *skim, const struct skim_die *die);

/* As reader_ranges. */
void skim_ranges(struct skim *skim, const struct skim_die *die, span_list *spans);

/* The DIE that has its name: its origin, or else itself. */
struct die_ref skim_origin(const struct skim *skim, const struct skim_die *die);
