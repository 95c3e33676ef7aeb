/* Understands futex calls, and reads the owner of a pthread mutex of glibc or musl. Freestanding.
 */
#pragma once

#include "shared/process_view.h"

/* What a futex has been shown to be. The journal has these numbers. */
enum futex_type {
	FUTEX_UNKNOWN,
	FUTEX_MUTEX,
	FUTEX_PRIORITY_MUTEX,  /* It inherits priority, so the kernel's own rules name the owner. */
	FUTEX_OWNERLESS_MUTEX, /* musl's default mutex, which does not store its owner. */
	FUTEX_JOIN,            /* The end of a thread, which stands in the owner's place. */
	/* A rwlock of glibc that a writer holds. Readers and writers wait on different words. */
	FUTEX_RWLOCK_FOR_READING,
	FUTEX_RWLOCK_FOR_WRITING,
	FUTEX_ABANDONED_MUTEX, /* musl has marked that its owner ended, and has erased the id. */
	FUTEX_TYPES,
};

#define FUTEX_ARGUMENTS 4

/* The arguments of a call that waits. */
struct futex_wait {
	board_word address;
	uint32_t operation, value;
	bool is_timed;
};

/* `machine` is the process's e_machine. */
bool futex_is_call(unsigned machine, uint64_t number);

/* False if these are the arguments of a futex call that does not wait. */
bool futex_wait_of(const uint64_t arguments[FUTEX_ARGUMENTS], struct futex_wait *wait);

/* Whether another process may use it. Joins and robust mutexes also wait in that way. */
bool futex_is_shared(const struct futex_wait *wait);

/* Whether a futex call with these arguments is how a libc or a language's runtime unlocks. */
bool futex_may_release(const uint64_t arguments[FUTEX_ARGUMENTS]);

/* False if the arguments alone show that it is neither a lock of any sort nor a join. */
bool futex_may_have_owner(const struct futex_wait *wait);

/*
 * Reads the futex and its surroundings through `view->read`. The owner is an id in its own pid
 * namespace, or 0 if none is stored. A mutex that is free or is changing hands cannot be told from
 * other data, so it gives FUTEX_UNKNOWN, and a later read may succeed. The caller must check that
 * the owner exists, and that the waiter was still blocked after the read.
 */
enum futex_type futex_read_owner(const struct futex_wait *wait, struct process_view *view,
				 uint32_t *owner);
