/* HEAP_GUARD: gives one allocation in N pages of its own, and judges what happens to them. A
 * function that finds an error reports it, and ends the program. None is called under the lock,
 * unless it says so. */
#pragma once

#include <signal.h>

#include "heap/calls.h"
#include "heap/guard_pool.h"

/* Once, on the service thread, under the lock and with the tables open. It logs any failure. */
void guard_open(void);

/* Whether it has opened, so that some blocks may be in the pool, now and for good. */
static inline bool guard_is_open(void)
{
	return guard_range.size;
}

/* From now on no block is guarded. `why` is logged, as a clause. */
void guard_stop_taking(const char *why);

/* The tables are gone, so nothing more is reported, and guarded blocks are never given back. */
void guard_end(void);
bool guard_is_watching(void);

void guard_after_fork(void);

/* Counts an allocation of the calling thread, and says whether it is the one in N. */
bool guard_is_due(void);

/* A zeroed block, or 0 if it cannot have a place. `alignment` is a power of two. */
uintptr_t guard_allocate(const struct call *call, size_t size, size_t alignment);

/* These take an address in the pool. guard_check is guard_free without the freeing. guard_size is 0
 * for what is no live block. */
void guard_free(const struct call *call, uintptr_t address);
void guard_check(const struct call *call, uintptr_t address);
size_t guard_size(uintptr_t address);

/* For an address outside the pool that is about to go to libc's free or realloc. */
void guard_check_other(const struct call *call, uintptr_t address);

/* No block has this address. Freeing it checks the padding of every live block, so that exit can
 * ask for that in a call whose stack has no frame of ours. */
static inline void *guard_exit_token(void)
{
	return (void *)guard_range.start;
}

/* For a handler of SIGSEGV. True if the fault is ours, and has been reported. It then keeps the
 * lock, so that the access faults again. */
bool guard_take_fault(const siginfo_t *info, const void *context);
