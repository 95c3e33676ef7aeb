/* The distinct code addresses that stacks hold, each tied to its library. Under the lock. */
#pragma once

#include "heap/frame.h"
#include "heap/libraries.h"
#include "heap/table.h"

#define CODE_ADDRESSES_HASH_BITS 10

union code_key {
	struct table_key raw;
	struct {
		uintptr_t pc;
		uint32_t library; /* Its number in libraries.h. */
	};
};

struct code_address {
	union code_key key;
	struct frame frame;
	bool has_frame;
	uint8_t failed_searches; /* Searches for its caller's library that found none. */
	uint16_t scans;          /* How many distinct stacks were scanned from its frame. */
};

/* For the inline functions below. The second has a recent number or 0 for each hash of a pc. */
extern struct table code_addresses INTERNAL;
extern uint32_t code_addresses_by_hash[1 << CODE_ADDRESSES_HASH_BITS] INTERNAL;

/* The number of the entry for `pc`, or 0. With `may_add`, it adds the entry if it can. */
uint32_t code_addresses_number(uintptr_t pc, bool may_add);

/* Like code_addresses_number, for what should be a return address. It also fills in the frame, and
 * reads the list of libraries again if `pc` is in none. `callee` is the entry whose frame held
 * `pc`, or 0 if `pc` is certain to be a return address. */
uint32_t code_addresses_intern_return(uintptr_t pc, uint32_t callee);

/* The result lasts until an entry is added. */
static INLINE struct code_address *code_addresses_get(uint32_t number)
{
	return (struct code_address *)code_addresses.items.at + number - 1;
}

static INLINE uint32_t *code_addresses_recent(uintptr_t pc)
{
	return &code_addresses_by_hash[(uint32_t)pc * TABLE_SPREAD >>
				       (32 - CODE_ADDRESSES_HASH_BITS)];
}

/* What code_addresses_number would return, if that is known with no search. Otherwise 0. */
static INLINE uint32_t code_addresses_recall(uintptr_t pc)
{
	const uint32_t number = *code_addresses_recent(pc);

	if (UNLIKELY(!number))
		return 0;

	const union code_key *key = &code_addresses_get(number)->key;

	return UNLIKELY(key->pc != pc || !libraries_is_checked(key->library)) ? 0 : number;
}

uintptr_t code_addresses_pc(uint32_t number);
uint32_t code_addresses_library(uint32_t number);

void code_addresses_clear(void);
