/* The distinct code addresses that stacks hold, each tied to its library. Under the lock. */
#pragma once

#include "heap/frame.h"
#include "heap/table.h"

struct code_address {
	struct key key; /* The library's number, and the offset in its mapping. */
	struct frame frame;
	bool has_frame;
	uint8_t vain_looks; /* For the library of its caller. */
	uint16_t scans;     /* How many distinct stacks were scanned from its frame. */
};

/* Both return the number of the place at `pc`, or 0. The second adds it if it can. */
uint32_t code_addresses_find(uintptr_t pc);
uint32_t code_addresses_intern(uintptr_t pc);

/* The same for what should be a return address: its frame is filled in, and if it is in no known
 * library the list is read again. `callee` is the place whose frame held it, or 0 if it is certain.
 */
uint32_t code_addresses_intern_return(uintptr_t pc, uint32_t callee);

/* The result lasts until a place is added. */
struct code_address *code_addresses_get(uint32_t number);
uintptr_t code_addresses_pc(uint32_t number);

void code_addresses_clear(void);
