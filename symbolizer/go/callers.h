/* Finds the callers of Go frames, also across the runtime's switches between a goroutine's stack
 * and the system stack. Go code keeps nothing in a register across a call, so a caller is just a pc
 * and an sp. It is for the unwinder to check that the caller's call fits. */
#pragma once

#include "go/frame.h"

enum go_side {
	GO_SIDE_UNREAD,
	GO_SIDE_UNKNOWN, /* The snapshot holds only one stack. */
	GO_SIDE_GOROUTINE,
	GO_SIDE_SYSTEM,
};

/* One thread's stack, while it is being unwound. */
struct go_walk {
	/* Each returns false if the value was not recorded. The register is the present frame's. */
	bool (*read_word)(void *arg, uint64_t address, uint64_t *value);
	bool (*read_register)(void *arg, unsigned number, uint64_t *value);
	void *arg;
	/* The rest is private, and starts as zeros. */
	enum go_side side; /* Which stack the present frame is on. */
	uint64_t parked_kind, parked_pc, parked_sp, system_sp;
	uint64_t link; /* The present frame's return address, if that is not on the stack. */
	bool has_rescheduled;
};

/* The frame whose caller is sought. */
struct go_callee {
	const struct go_frame *frame;
	uint64_t sp;
	uint64_t bias; /* A run-time address minus its link-time address. */
	bool interrupted, calls_indirectly;
};

struct go_caller {
	uint64_t pc, sp;
	/* The pc is not a return address. `link` is then the link register, or 0 if not known. */
	bool interrupted;
	uint64_t link;
	/* The outcome depends on more than the callee's pc and the words above its sp. */
	bool needs_callees;
};

enum go_outcome {
	GO_FOUND,
	GO_AT_START, /* The callee is the outermost frame. */
	GO_NOT_SAVED,
	GO_CANNOT_TELL,
};

/* Must be called for each Go frame in turn, from the innermost. */
enum go_outcome go_find_caller(struct go_walk *walk, const struct go_callee *callee,
			       struct go_caller *caller);
