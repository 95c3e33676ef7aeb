/* The distinct code addresses that stacks hold, each tied to its library. Under the lock. */
#pragma once

#include "heap/frame.h"
#include "heap/table.h"

union code_key {
	struct table_key raw;
	struct {
		uint32_t library; /* Its number in libraries.h. */
		uint32_t offset;  /* In the library's mapping. */
		uint32_t unused;
	};
};

struct code_address {
	union code_key key;
	struct frame frame;
	bool has_frame;
	uint8_t failed_searches; /* Searches for its caller's library that found none. */
	uint16_t scans;          /* How many distinct stacks were scanned from its frame. */
};

/* Both return the number of the entry for `pc`, or 0. The second adds the entry if it can. */
uint32_t code_addresses_find(uintptr_t pc);
uint32_t code_addresses_intern(uintptr_t pc);

/* Like code_addresses_intern, for what should be a return address. It also fills in the frame, and
 * reads the list of libraries again if `pc` is in none. `callee` is the entry whose frame held
 * `pc`, or 0 if `pc` is certain to be a return address. */
uint32_t code_addresses_intern_return(uintptr_t pc, uint32_t callee);

/* The result lasts until an entry is added. */
struct code_address *code_addresses_get(uint32_t number);
uintptr_t code_addresses_pc(uint32_t number);
uint32_t code_addresses_library(uint32_t number);

void code_addresses_clear(void);
