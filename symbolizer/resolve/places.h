/* Finds the function that holds each location of a profile. Where that may be any of several, the
 * stacks whose callers say which get a copy of the location for that one. */
#pragma once

#include "resolve/binder.h"
#include "resolve/callees.h"

struct places {
	struct binder *binder;
	/* By location. One with no module is zeroed. Those that are added later are not here. */
	VECTOR(struct placed_frame) frames;
	struct holders *holders; /* By module. */
	size_t module_count;
};

/* Also has the DWARF of every location looked up, with its lines or without. */
void places_init(struct places *places, struct binder *binder, bool with_lines);

/* Ends the DWARF workers too. */
void places_deinit(struct places *places);
