/*
 * Writes the sample of a thread that stands still, from all of its stack. Crash files, backtraces
 * and cores all go through this, and no word of the program's data gets past it. Freestanding. It
 * allocates nothing, and uses under 2 KiB of stack.
 */
#pragma once

#include "shared/crash_records.h"
#include "shared/journal_writer.h"
#include "shared/process_view.h"

struct thread_stack {
	/* The caller sets the process, event, thread, time, weight, labels, kernel chain and
	 * snapshot. The snapshot has the pc, sp, status and every register that is known. */
	struct journal_sample sample;
	/* Aligned as from malloc. All but 8 KiB of it is for the record. A stack that needs more is
	 * cut. */
	uint8_t *room;
	size_t room_size; /* From THREAD_STACK_LEAST_ROOM to JOURNAL_MAX_PAYLOAD. */
	/* A result: the mapping of the thread's own stack, or zeros if it was not found. */
	struct memory_region region;
};

#define THREAD_STACK_LEAST_ROOM 16384

/* It changes the snapshot. The writer needs no contexts for it. False as journal_write is. */
bool thread_stack_write(struct journal_writer *writer, struct process_view *view,
			struct thread_stack *stack);

/* Sets STOP_AT_STACK_END if that is where `thread`, of the process `pid`, has met the signal. */
void thread_stack_note_overflow(struct process_view *view, const struct snapshot *thread,
				uint32_t pid, struct stop_record *stop);
