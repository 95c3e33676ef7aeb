/* The pages on which guarded blocks lie, in one range of addresses that is reserved for good. Each
 * place for a block has an inaccessible page on either side. Under the lock, unless a function says
 * otherwise. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum place_state {
	PLACE_UNUSED,
	PLACE_LIVE,
	PLACE_FREED,
};

enum place_event {
	PLACE_ALLOCATION,
	PLACE_FREE,
	PLACE_EVENTS,
};

struct place {
	uintptr_t block;
	uint32_t size;
	uint32_t stacks[PLACE_EVENTS]; /* guard_stacks.c owns these. */
	uint32_t next;                 /* In the queue of freed places. */
	uint16_t origin;               /* A hash of the stack that allocated the block. */
	uint16_t from_origin; /* How many live blocks have this place's index as their origin. */
	uint8_t state;        /* enum place_state */
	uint8_t rank;         /* Its class of size. */
};

/* entry.S reads this too. It is empty until the pool opens, and then never changes. */
extern struct guard_range {
	uintptr_t start, size;
} guard_range __attribute__((visibility("hidden")));

/* It needs no lock. */
static inline bool guard_pool_holds(uintptr_t address)
{
	return address - guard_range.start < guard_range.size;
}

/* How much address space a pool takes in which up to `slots` blocks are live. */
uint64_t guard_pool_size(uint32_t slots);

/* Once. `slots` is below 65536. False if memory is short. */
bool guard_pool_open(uint32_t slots);

/* Whether a block could have a place now. It needs no lock, and is then only a hint. */
bool guard_pool_has_room(size_t size, size_t alignment);

/* Gives a zeroed block a place, against the guard page after or before it. Null if there is no
 * room, or if the little that is left is kept for other origins. */
struct place *guard_pool_take(size_t size, size_t alignment, bool at_end, uint32_t origin);

/* Makes the block inaccessible. Its place is used again as late as possible. */
void guard_pool_give_back(struct place *place);

/* The lowest overwritten address after a live block, or else before it, or 0. */
uintptr_t guard_pool_find_damage(const struct place *place);

/* The place among whose pages an address in the pool lies. It needs no lock. */
struct place *guard_pool_place_of(uintptr_t address);

/* The block that an access in the pool was meant for. Null if that is in doubt. */
struct place *guard_pool_blame(uintptr_t address);

/* Whether the address is on the accessible pages of a live block. */
bool guard_pool_is_open(uintptr_t address);

/* The used places, in no order. The first follows null, and null follows the last. */
struct place *guard_pool_next(struct place *place);
