/* Reads ARM's .ARM.exidx and .ARM.extab tables (Exception Handling ABI, sections 6 to 10).
 * Freestanding. The tables describe a function's body only: not its prologue or epilogue. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ehabi_tables {
	bool (*read)(void *source, uint32_t address, uint32_t *word);
	void *source;
	uint32_t index; /* The address of .ARM.exidx. */
	uint32_t size;
};

/* Offsets are from the value that register `base` has in the frame. */
struct ehabi_rule {
	/* The entry's first address. Linkers merge equal entries of adjacent functions. */
	uint32_t start;
	uint16_t saved; /* Which registers have a slot. */
	uint8_t base;
	int32_t caller_sp;
	int32_t slots[16];
};

/* False if the tables do not cover `address`, say that it cannot be unwound, or are damaged. */
bool ehabi_find(const struct ehabi_tables *tables, uint32_t address, struct ehabi_rule *rule);

/* The address at which entry number `entry` starts. */
bool ehabi_entry_start(const struct ehabi_tables *tables, uint32_t entry, uint32_t *start);
