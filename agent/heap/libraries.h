/* Every module that the process has had, since a stack can outlive its library. Under the lock. */
#pragma once

#include "core/modules.h"

struct library {
	struct module module; /* Its `path` is null. heap/dump.c owns `is_recorded`. */
	bool permanent;       /* It cannot be unloaded. */
	uint32_t checked;     /* The last walk that found it loaded. */
	uint32_t record_at, record_size;
};

/* Both are for the service thread. `all_permanent` says that no dlopen has happened yet. `wanted`
 * is as for modules_refresh. libraries_open returns 0 or a negative errno. */
long libraries_open(bool all_permanent);
void libraries_refresh(uintptr_t wanted);

void libraries_clear(void);

/* Makes the next searches check again that what they find is loaded. */
void libraries_begin_walk(void);

/* The number of the library that is at `address` now, or 0 if none is known to be. */
uint32_t libraries_find(uintptr_t address);

/* Numbers go from 1 to the count. A refresh may move what these return. */
uint32_t libraries_count(void);
struct library *libraries_get(uint32_t number);

/* The payload of its record, as it was made when the library was first seen. */
const uint8_t *libraries_record(const struct library *library);

/* Whether it was loaded at the last refresh. */
bool libraries_is_current(uint32_t number);
