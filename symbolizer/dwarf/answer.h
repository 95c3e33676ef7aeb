/* What a worker says about an address, a function or a call. For this directory alone. */
#pragma once

#include <stddef.h>

#include "dwarf/source_frame.h"

enum answer_flag {
	ANSWER_HAS_CODE = 1 << 0,
	ANSWER_ALL_TAIL_CALLS = 1 << 1,
	ANSWER_TAIL_CALL = 1 << 2,
	ANSWER_AT_JUMP = 1 << 3,
};

struct answer_head {
	uint64_t address, flags;
};

/* Takes the answers to one question, in their order. */
struct answer_sink {
	void (*put)(void *arg, struct answer_head head, const struct source_frame *frames,
		    size_t count);
	void *arg;
};
