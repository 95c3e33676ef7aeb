/* Every module that the process has had, since a stack can outlive its library. Under the lock. */
#pragma once

#include "core/modules.h"
#include "heap/area.h"
#include "heap/speed.h"

struct library {
	struct module module; /* Its `path` is null. heap/dump.c owns `is_recorded`. */
	bool permanent;       /* It is current, and cannot be unloaded. */
	uint32_t checked;     /* The last walk that found it loaded. */
	uint32_t record_at, record_size;
};

/* For the inline functions below, and for replays. */
extern struct libraries {
	struct area list, records;
	uint32_t count, records_size, walk, refreshes;
	bool is_in_doubt; /* This walk has met an address whose library may yet be found. */
} libraries INTERNAL;

/* Both are for the service thread. `all_permanent` says that no dlopen has happened yet. `wanted`
 * is as for modules_refresh. libraries_open returns 0 or a negative errno. */
long libraries_open(bool all_permanent);
void libraries_refresh(uintptr_t wanted);

void libraries_clear(void);

/* Makes the next searches check again that what they find is loaded. */
static inline void libraries_begin_walk(void)
{
	libraries.walk++;
	libraries.is_in_doubt = false;
}

/* The number of the library that is at `address` now, or 0 if none is known to be. */
uint32_t libraries_find(uintptr_t address);

/* Numbers go from 1 to the count. A refresh may move what these return. */
uint32_t libraries_count(void);
struct library *libraries_get(uint32_t number);

/* Whether libraries_find is sure to find it in this walk. False says nothing. */
static INLINE bool libraries_is_checked(uint32_t number)
{
	const struct library *library = (struct library *)libraries.list.at + number - 1;

	return library->permanent || library->checked == libraries.walk;
}

/* The payload of its record, as it was made when the library was first seen. */
const uint8_t *libraries_record(const struct library *library);

/* Whether it was loaded at the last refresh. */
bool libraries_is_current(uint32_t number);
