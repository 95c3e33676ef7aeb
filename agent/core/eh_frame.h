/* As much of .eh_frame as leads from one frame to the next: the caller's sp, the return address and
 * the frame pointer. Signal-safe.
 *
 * Limits: entries of up to 1 MiB, four remembered states, and no DWARF expressions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No read crosses a page. */
typedef bool eh_read(const void *source, uintptr_t address, void *out, size_t size);

struct eh_tables {
	eh_read *read;
	const void *source;
	uintptr_t index;      /* Of .eh_frame_hdr, or 0. */
	uintptr_t start, end; /* Of an .eh_frame that is searched in whole if there is no index. */
};

enum eh_base {
	EH_OTHER_BASE,
	EH_SP,
	EH_FRAME_POINTER,
};

/* Where a register is, if not in a slot. Slots are negative offsets from the caller's sp. */
enum {
	EH_UNCHANGED,
	EH_UNDEFINED,
	EH_ELSEWHERE,
};

struct eh_rule {
	int32_t caller_sp; /* From the base. */
	int32_t lr, fp;
	enum eh_base base;
};

static inline bool eh_is_slot(int32_t place)
{
	return place < 0;
}

/* False if no entry covers `pc`, or if that cannot be read. */
bool eh_frame_find(const struct eh_tables *tables, uintptr_t pc, struct eh_rule *rule);
