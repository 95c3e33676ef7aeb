/* Finishes stacks: follows a thread's registers and memory back to its start, or checks a recorded
 * list of addresses. It stops rather than name a caller that it has no good grounds for. */
#pragma once

#include "shared/snapshot.h"
#include "unwind/memory.h"
#include "unwind/methods.h"
#include "unwind/previous_stack.h"

struct registers {
	uint32_t known;                  /* A bit for each of `values` that was recorded. */
	uint64_t values[RULE_REGISTERS]; /* By DWARF number. */
};

/* A thread at the moment when it was interrupted. */
struct thread_state {
	uint64_t pc;           /* With no Thumb bit. */
	enum mode mode;        /* With MODE_UNKNOWN, the code decides. */
	uint8_t flags;         /* N, Z, C and V, or FLAGS_UNKNOWN. */
	uint32_t vector_bytes; /* The length of an SVE vector, or 0 if it is not known. */
	bool has_status;       /* `mode` and `flags` come from the status register. */
	bool calls_allocator;  /* The pc is at a call that has led to the allocator. */
	bool may_be_in_kernel; /* The registers may be those with which it entered the kernel. */
	bool is_cut;           /* The stack may go on beyond the copy that `memory` is from. */
	/* No stack was left out for its size or its place, and no module for lack of time. */
	bool has_all_of_stack;
	bool is_not_by_return; /* The pc is in no code, and was not popped off the stack. */
	struct registers registers;
	struct stack_memory *memory;
	/* It was read through /proc while it waited, so its link register is not known. */
	bool is_blocked;
};

/* Fills in all that a snapshot says. That leaves `memory` and `calls_allocator`. */
void thread_state_init(struct thread_state *thread, const struct arch *arch,
		       const struct snapshot *snapshot);

/* Holds what has been learnt about code addresses. One serves any number of processes. */
struct unwinder;

struct unwinder *unwinder_open(void);
void unwinder_close(struct unwinder *unwinder);

/* Each of these fills in `stack`, whose frames last until the next call. */

/* `previous` is the stack that the memory's `unchanged_above` refers to, and is replaced by the new
 * one. It may come from another thread or process. */
void unwind_thread(struct unwinder *unwinder, const struct address_space *space,
		   const struct arch *arch, const struct thread_state *thread,
		   struct previous_stack *previous, struct unwound_stack *stack);

/* Describes an interrupted pc alone, and seeks no caller. */
void unwind_leaf(struct unwinder *unwinder, const struct address_space *space,
		 const struct arch *arch, uint64_t pc, enum mode mode, struct unwound_stack *stack);

/* A stack that another unwinder has recorded. */
struct recorded_stack {
	const uint64_t *pcs; /* Return addresses, innermost first, with or without Thumb bits. */
	size_t depth;        /* At least 1. */
	bool starts_interrupted; /* The first is the interrupted pc instead. */
	/* The others were found by following the frame pointer, whether or not the code keeps one.
	 */
	bool by_frame_pointer;
	uint64_t link; /* With that, the interrupted link register, or 0. */
};

void unwind_recorded(struct unwinder *unwinder, const struct address_space *space,
		     const struct arch *arch, struct recorded_stack recorded,
		     struct unwound_stack *stack);
