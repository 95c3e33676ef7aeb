/* Measures the stack of a thread in another process, and writes its record. */
#pragma once

#include "recorder/live_memory.h"
#include "recorder/processes.h"
#include "shared/journal_writer.h"
#include "shared/stack_gauge.h"

/*
 * Finds the stack's bounds in the live process, or brings them up to date. `sp` is on that stack,
 * or is 0 if it is not known.
 */
void survey_bounds(struct stack_gauge *gauge, const struct live_memory *memory,
		   const struct process *process, uint32_t tid, uint64_t sp);

/* Finds how much of it is in memory. False if the kernel does not say, or the thread has ended. */
bool survey_pages(struct stack_gauge *gauge, const struct process *process, uint32_t tid);

/* `is_fresh` is as in stack_gauge_record. */
struct stack_record survey_record(const struct stack_gauge *gauge, const struct process *process,
				  uint32_t tid, bool is_fresh);

void survey_write(struct journal_writer *writer, const struct process *process,
		  const struct stack_record *record);
