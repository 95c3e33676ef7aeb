/* What the agent keeps for each of the program's threads. The service thread has none. */
#pragma once

#include "core/extent.h"

enum policy {
	POLICY_UNKNOWN,
	POLICY_ORDINARY,
	POLICY_REAL_TIME,
};

struct thread {
	size_t budget; /* Bytes until the next sample. entry.S needs it first. */
	uint32_t random;
	bool inside;    /* Of the allocator, whose calls to itself are not the program's. */
	bool forking;   /* Between the hooks of a fork. */
	uint8_t policy; /* enum policy. It is looked up once the thread has had to wait. */
	struct stack_extent extent;
	int tid; /* Set when it first takes the guard. */
	/* Set for the leak check, at the first allocation. */
	const struct thread *self;
	uintptr_t descriptor;
};

/* Any other model may allocate at the first use. */
extern __thread struct thread this_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));
