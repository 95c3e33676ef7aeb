/* Facts about this process, and how the service thread keeps in step with it. For that thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct process_facts {
	uint32_t identity;   /* Survives exec, and differs when a pid is used again. */
	uintptr_t stack_top; /* Where the first thread's frames begin. */
};

/* Returns 0 or a negative errno. */
long process_read_facts(struct process_facts *facts);

/* What to tell the user when /proc fails with this negative errno. */
const char *process_explain(long result);

/* A number that changes when memory is mapped or unmapped, and is much cheaper to get than the
 * list of mappings. 0 if it is not known. */
uintptr_t process_memory_hash(void);

/* In every state but PROCESS_RUNS, the service thread must finish its work and end. */
enum process_state {
	PROCESS_RUNS,
	/* The program's last thread has ended, by the system call or by a seccomp filter. */
	PROCESS_HAS_ENDED,
	/* The program's last thread is not its first, and has a seccomp filter. If the filter kills
	 * it, the process dies of that signal only if no other thread is left. */
	PROCESS_NEEDS_LAST_THREAD,
	/* It waits for every thread to answer a signal, as libpsx and musl before 1.1.22 do to
	 * change ids. The service thread cannot run their handlers. */
	PROCESS_CALLS_ALL_THREADS,
};

#define PROCESS_BROADCAST_REASON                                                                   \
	"the program waits for every thread to answer a signal, as libpsx and musl before 1.1.22 " \
	"do to change ids"

/* Follows the program's privileges, and notices what the states above describe. Call it once in
 * each step: it also measures the program's activity. */
enum process_state process_follow(uint64_t now);

/* After PROCESS_HAS_ENDED, ends the process with the status of its first thread, since it would
 * otherwise get the service thread's. In any other state it returns. */
void process_end_like_program(void);
