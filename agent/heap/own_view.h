/* This process's memory, as shared/thread_stack.h needs it. For the service thread, under the lock.
 */
#pragma once

#include "core/peek.h"
#include "heap/stack_writer.h"
#include "shared/process_view.h"

struct own_view {
	struct process_view view;
	struct stack_writer *writer; /* It gets the records of the modules. */
	struct peek peek;
	size_t region_count;
};

/* One can be open at a time. What it cannot learn, it treats as unreadable. */
void own_view_open(struct own_view *own, struct stack_writer *writer);
void own_view_close(struct own_view *own);
