/* Keeps the books: which blocks are live, and what each site has allocated. Under the lock. */
#pragma once

#include "heap/blocks.h"

/* When sampling, the bytes are estimates of the whole. */
struct ledger {
	uint64_t allocated, freed, peak;
	uint64_t dropped_objects, dropped_bytes; /* For want of room. */
	bool incomplete;                         /* A block was dropped, before a restart too. */
	bool missed_a_free;                      /* A live block was handed out again. */
};

extern struct ledger ledger __attribute__((visibility("hidden")));

/* A block that has left the books. */
struct departure {
	struct block block;
	uint32_t edition;
};

/* `block` has its address, size, slack and mark. */
void accounting_add(const struct call *call, struct block block);

/* Stores what it removes. False if the block was not recorded. */
bool accounting_remove(uintptr_t address, struct departure *departure);

/* Undoes a removal. */
void accounting_restore(const struct departure *departure);

/* Sets every figure to zero, and keeps the blocks for the leak check alone. */
void accounting_restart(void);

/* Forgets everything, and gives the tables' memory back. */
void accounting_clear(void);
