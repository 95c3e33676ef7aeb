/* Whether the heap profiler, the leak check and HEAP_GUARD are on, from the first allocation to the
 * exit. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "heap/speed.h"

/* Once, with the allocator found. It starts what the environment asks for. */
void control_open(void);

/* Whether blocks are being recorded, for a profile, the leak check or both. */
static INLINE bool control_is_recording(void)
{
	extern atomic_bool control_recording INTERNAL;

	return atomic_load_explicit(&control_recording, memory_order_relaxed);
}

/* Takes the heap lock, if blocks are being recorded. Each success needs a control_leave. */
bool control_enter(void);
void control_leave(bool may_dump);

void control_start(const char *prefix);
void control_stop(void);
bool control_is_profiling(void);
void control_dump(const char *reason);

/* As dump_schedule_text. */
char *control_text(size_t *size);

/* Writes the last dump, and checks for leaks. True if there are any. */
bool control_exit(void);

void control_before_fork(void);
void control_after_fork_in_parent(void);
void control_after_fork_in_child(void);
