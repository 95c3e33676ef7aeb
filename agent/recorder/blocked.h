/* Takes the stack of a blocked thread through /proc, which the thread cannot notice. */
#pragma once

#include "core/stack_facts.h"
#include "recorder/live_memory.h"
#include "recorder/recording.h"

struct blocked_reader {
	/* The results of the last blocked_read. `sample.wait` points to `facts`. */
	struct taken_sample sample;
	struct wait_facts facts;
	/* The rest is private. */
	struct blocked_call call;
	char wchan[JOURNAL_MAX_NAME];
	uint8_t *stack;
	uint32_t stack_bytes;
	bool knows_call_numbers;
	/* Listing the mappings costs more than all the rest, so the threads of one process share a
	 * list until blocked_forget. */
	uint32_t listed_pid;
	struct live_memory memory;
};

enum blocked_result {
	BLOCKED_TAKEN, /* The sample has no user state if there is none, or it may not be read. */
	BLOCKED_RUNNABLE,
	BLOCKED_GONE,
};

void blocked_init(struct blocked_reader *reader, uint32_t stack_bytes);

/* The caller sets the sample's time, and must check afterwards that the thread has not run. */
enum blocked_result blocked_read(struct blocked_reader *reader, struct process *process,
				 uint32_t tid);

/* Ends a round of reads, after which mappings may change. */
void blocked_forget(struct blocked_reader *reader);

/* stack_facts_call, with each value cut to the process's word size. */
bool blocked_read_call(int task, unsigned word_size, struct blocked_call *call);

/* The registers that such a call gives. The flag is from safety_knows_call_numbers. */
struct snapshot blocked_snapshot(const struct blocked_call *call, bool knows_call_numbers);
