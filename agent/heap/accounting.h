/* Records which blocks are live, and what each site has allocated. Under the lock. */
#pragma once

#include "heap/blocks.h"

/* The totals over all sites. When sampling, the bytes are estimates for all allocations. */
struct accounting {
	uint64_t allocated, freed, peak;
	uint64_t dropped_objects, dropped_bytes; /* For want of room. */
	bool incomplete;    /* A block was dropped. A restart does not reset this. */
	bool missed_a_free; /* A live block was handed out again. */
};

extern struct accounting accounting __attribute__((visibility("hidden")));

/* What accounting_restore needs to undo a removal. */
struct removal {
	struct block block;
	uint32_t epoch;
};

/* Records a block under the site that made `call`. It sets the block's `site` and `counted`. */
void accounting_add(const struct call *call, struct block block);

/* Stores what it removes. False if the block was not recorded. */
bool accounting_remove(uintptr_t address, struct removal *removal);

/* Undoes a removal. */
void accounting_restore(const struct removal *removal);

/* Sets every figure to zero, and keeps the blocks for the leak check alone. */
void accounting_restart(void);

/* Forgets everything, and gives the tables' memory back. */
void accounting_clear(void);
