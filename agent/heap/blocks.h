/* The live blocks, by address. The table grows and shrinks with them. Under the lock. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "heap/calls.h"
#include "heap/speed.h"

#define BLOCK_MAX_SITE ((1u << 21) - 1)
#define BLOCK_MAX_SLACK 255u

struct block {
	uintptr_t address;
	size_t size; /* As asked for. */
	unsigned site : 21;
	unsigned slack : 8;   /* How many words past `size` the program may also use. */
	unsigned counted : 1; /* It is in its site's figures. */
	unsigned mark : 2;    /* enum mark */
};

/* A count of the blocks for each hash of an address, so that most unrecorded blocks are freed with
 * no look-up. It may be read without the lock. */
extern uint8_t blocks_filter[1 << BLOCKS_FILTER_BITS] __attribute__((visibility("hidden")));

static inline uint8_t *blocks_filter_slot(uintptr_t address)
{
	return &blocks_filter[((address ^ address >> BLOCKS_FILTER_BITS) >> 3) %
			      sizeof(blocks_filter)];
}

/* The table must not hold a block at that address already. False if there is no room. */
bool blocks_add(struct block block);

/* Stores what it removes. False if no block starts at `address`. */
bool blocks_remove(uintptr_t address, struct block *block);

/* Whether a change is half done. For a signal handler that has interrupted the lock's holder. */
bool blocks_are_changing(void);

/* Marks every block as not counted. */
void blocks_discount(void);

/* Returns the blocks in rising order of address. Only blocks_clear may follow. */
struct block *blocks_sort(size_t *count);

void blocks_clear(void);
