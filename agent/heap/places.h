/* The distinct code addresses that stacks hold, each tied to its library. Under the guard. */
#pragma once

#include "heap/frame.h"
#include "heap/table.h"

struct place {
	struct key key; /* The library's number, and the offset in its mapping. */
	struct frame frame;
	bool has_frame;
	uint8_t vain_looks; /* For the library of its caller. */
	uint16_t scans;     /* How many distinct stacks were scanned from its frame. */
};

/* Both return the number of the place at `pc`, or 0. The second adds it if it can. */
uint32_t places_find(uintptr_t pc);
uint32_t places_intern(uintptr_t pc);

/* The same for what should be a return address: its frame is filled in, and if it is in no known
 * library the list is read again. `callee` is the place whose frame held it, or 0 if it is certain.
 */
uint32_t places_intern_return(uintptr_t pc, uint32_t callee);

/* The result lasts until a place is added. */
struct place *places_get(uint32_t number);
uintptr_t places_pc(uint32_t number);

void places_clear(void);
