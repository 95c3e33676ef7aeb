/* Finds the stacks of a thread that runs Go code, from the runtime's own structures. Signal-safe.
 *
 * A word that is taken for a pointer may be anything. So the kernel reads what it points to, except
 * in Go's heap, which is never unmapped, and under qemu-user, which lacks the call for that. */
#pragma once

#include <signal.h>

#include "core/capture.h"
#include "shared/go_stacks.h"

struct go_stacks {
	uintptr_t top; /* Of the stack that sp is on, or 0 if that is the thread's own. */
	uintptr_t parked_sp, parked_top; /* 0 if there is no other stack. */
	uintptr_t header[GO_PARKED_WORDS];
	/* The rest is private. */
	uintptr_t sp, signal_stack, heap_end, *scratch;
	struct capture_thread *thread;
};

/* Whether the caller, a signal handler, runs on that alternate stack, as it does in Go's threads.
 */
static inline bool goroutines_are_likely(const stack_t *alternate)
{
	return (uintptr_t)&alternate - (uintptr_t)alternate->ss_sp < alternate->ss_size;
}

/* Go preempts a goroutine by a signal, which on a busy board often arrives together with ours. If
 * the snapshot is of a handler that has not begun yet, it becomes that of the interrupted code. */
void goroutines_leave_handler(struct snapshot *snapshot, const stack_t *alternate);

/* `capture` has all its registers. `top` is that of the thread's own stack if sp is on it, or else
 * 0. `scratch` has room for a page. Returns false unless the thread is found to be one of Go's. */
bool goroutines_find(struct go_stacks *stacks, const struct capture *capture,
		     const stack_t *alternate, struct capture_thread *thread, uintptr_t top,
		     uintptr_t *scratch);
