/* Decides whether ptrace can stop a thread without the program seeing it. */
#pragma once

#include "core/stack_facts.h"
#include "recorder/live_memory.h"

/* Before Linux 5.15, a 32-bit ARM kernel gives the right number only for a traced thread. */
bool safety_knows_call_numbers(void);

/* For a thread that sleeps in this call. */
bool safety_of_call(uint32_t tid, unsigned word_size, const struct blocked_call *call,
		    const struct live_memory *memory);

/* What a thread has done so far. */
struct thread_doings {
	uint64_t user_ticks, system_ticks;
	uint64_t sleeps, bytes_read, reads;
	bool knows_reads;
};

struct thread_doings safety_read_doings(uint32_t pid, uint32_t tid);

/* For a running thread, from what it has done in a while. */
bool safety_of_running(const struct thread_doings *before, const struct thread_doings *after);
