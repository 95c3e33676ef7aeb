/* Which mapping is at which address in one process, at one moment of its recording. */
#pragma once

#include "profile/profile.h"

struct placed_mapping {
	uint64_t start, end;
	uint32_t mapping;
};

struct space {
	VECTOR(struct placed_mapping) list;
	uint32_t changes;
	uint32_t id; /* Unique in the profile. */
	uint32_t recording;
	VECTOR(uint32_t) ever_loaded; /* Indexes of mappings. */
};

/* Makes an empty address space for one of the profile's recordings. */
struct space space_of(struct profile *profile, const struct recording *recording);
void space_deinit(struct space *space);

/*
 * Adds `mapping` to the profile, unless it is there from an earlier load. It replaces the mappings
 * that it overlaps. Its path is copied, and put in brackets if it is a region. Returns its index,
 * or NO_MAPPING past the limit.
 */
uint32_t space_load(struct space *space, struct profile *profile, struct mapping mapping);

void space_unload(struct space *space, uint64_t start, uint64_t end);

/* NO_MAPPING if there is none. */
uint32_t space_find(const struct space *space, uint64_t address);

/*
 * In a profile with no build ids, the addresses are the only evidence of which binaries ran. This
 * adds `pc` to its mapping's evidence, unless it is in `seen`, which starts empty.
 */
void space_note_evidence(const struct space *space, struct profile *profile, struct map *seen,
			 uint64_t pc, bool is_return);
