/* Facts about this process, from /proc. For the service thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct process_facts {
	uint32_t identity;   /* Survives exec, and differs when a pid is used again. */
	uintptr_t stack_top; /* Where the first thread's frames begin. */
};

bool process_read_facts(struct process_facts *facts);

/* A number that changes when memory is mapped or unmapped, and is much cheaper to get than the
 * list of mappings. 0 if it is not known. */
uintptr_t process_memory_sign(void);

/* Keeps the service thread in step with the program: it gives up the privileges that the program
 * has given up, which libc does only for its own threads. Cheap enough to call at every step.
 * False once the program's last thread has ended. */
bool process_follow(uint64_t now);

/* Whether thread `tid` blocks `signal` at this moment. */
bool process_thread_blocks(int tid, int signal);
