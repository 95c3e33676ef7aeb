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
	bool inside;    /* It is inside the allocator, whose own calls are not recorded. */
	bool forking;   /* Between the hooks of a fork. */
	uint8_t policy; /* enum policy. It is looked up once the thread has had to wait. */
	struct stack_extent extent;
	int tid; /* Set when it first takes the heap lock. */
	/* Set for the leak check, at the first allocation. */
	const struct thread *self;
	uintptr_t descriptor;
};

/* With any other TLS model, the first use could call malloc. */
extern __thread struct thread this_thread
	__attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Allocations up to the next guarded one, or 0. It stands alone, which saves entry.S a step. */
extern __thread uint32_t guard_countdown
	__attribute__((tls_model("initial-exec"), visibility("hidden")));
