/* How to find the caller's registers at one instruction. Every unwinding method yields this. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* By DWARF number. Higher ones hold no address. */
#define RULE_REGISTERS 32

enum register_place {
	PLACE_UNCHANGED,
	PLACE_LOST,
	PLACE_STACK,    /* At the CFA plus `value`. */
	PLACE_REGISTER, /* In register number `value`. */
	PLACE_SLOT,     /* At the rule's `slot_register` plus `value`. */
};

struct register_rule {
	int32_t place, value;
};

/* The CFA, the canonical frame address, is the caller's sp. */
struct frame_rule {
	uint32_t cfa_register;
	int32_t cfa_offset;
	uint32_t return_register;
	/* A function that realigns the stack keeps the CFA in a slot of its frame, at
	 * `cfa_register` plus `cfa_slot`. `cfa_offset` is added to that word. */
	int32_t cfa_slot;
	uint16_t slot_register;
	bool cfa_is_loaded, has_slot_register;
	/* The frame's size is not known, so the caller's sp may be higher than the CFA. */
	bool cfa_is_lower_bound;
	uint8_t stretch;   /* Unless this is 0, the offsets are in the terms of stretch.h. */
	uint8_t unused[2]; /* Rules are compared as bytes, so they have no padding. */
	struct register_rule registers[RULE_REGISTERS];
};
