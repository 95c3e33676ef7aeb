/* Records which blocks are live, and what each site has allocated. Under the lock. */
#pragma once

#include "heap/blocks.h"
#include "heap/sites.h"

/* The totals over all sites. When sampling, the bytes are estimates for all allocations. */
struct accounting {
	uint64_t allocated, freed, peak;
	uint64_t peak_time;                      /* By sys_now. */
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

/* These count memory that is no block, under a site. The first is for new memory, and the second
 * for what remains of older memory. accounting_drop counts what there was no room for. */
void accounting_count(uint32_t site, size_t size);
void accounting_count_again(uint32_t site, size_t size);
void accounting_discount(uint32_t site, size_t size);
void accounting_drop(size_t size);

/* A copy of a site, whose figures at the peak are up to date. */
struct site accounting_site(uint32_t number);

/* Sets every figure to zero, and keeps the blocks for the leak check alone. */
void accounting_restart(void);

/* Forgets the blocks and sites, and gives their tables' memory back. */
void accounting_clear(void);
