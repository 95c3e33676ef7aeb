/* Encodes and decodes the record of how much of its stack a thread has used. Freestanding. */
#pragma once

#include "shared/wire.h"

enum stack_flag {
	STACK_GROWS = 1,       /* It is a process's first stack, whose size is the limit. */
	STACK_HAS_TOUCHED = 2, /* `touched` is known. */
	/* More may seem touched than this thread has used, as when the memory is locked or in huge
	 * pages, or the stack was an earlier thread's. */
	STACK_TOUCHED_AT_MOST = 4,
	/* It may have used more, as when it ended some time after its stack was last looked at. */
	STACK_TOUCHED_AT_LEAST = 8,
};

/* It replaces any earlier record of the same thread. */
struct stack_record {
	uint64_t tid;
	uint64_t flags;   /* enum stack_flag */
	uint64_t top;     /* The address just above the stack. */
	uint64_t size;    /* Without the guard. 0 if it has no limit, or that is not known. */
	uint64_t touched; /* The bytes from `top` down to the lowest page that was used. */
};

#define STACK_RECORD_MAX (5 * WIRE_MAX_VARINT)

uint8_t *stack_record_put(uint8_t *out, const struct stack_record *record);
bool stack_record_get(struct wire_in *in, struct stack_record *record);
