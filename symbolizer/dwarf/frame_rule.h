/* How to find the caller's registers at one instruction. Every unwinding method yields this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* By DWARF number: r0 to r15, or x0 to x30 and sp. */
#define RULE_REGISTERS 32

enum register_place {
	PLACE_UNCHANGED,
	PLACE_LOST,
	PLACE_STACK,    /* At the CFA plus `value`. */
	PLACE_REGISTER, /* In register number `value`. */
};

struct register_rule {
	int32_t place, value;
};

/* The CFA, the canonical frame address, is the caller's sp. */
struct frame_rule {
	uint32_t cfa_register;
	int32_t cfa_offset;
	uint32_t return_register;
	struct register_rule registers[RULE_REGISTERS];
};
