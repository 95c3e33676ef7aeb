/* A lock whose holder runs at the priority of its most urgent waiter. It is a word that holds the
 * holder's thread id, or 0. `self` is the caller's thread id. Signal-safe. */
#pragma once

#include "core/sys.h"

static inline bool lock_try(atomic_int *lock, int self)
{
	int nobody = 0;

	return atomic_compare_exchange_strong(lock, &nobody, self);
}

/* Waits for at most `microseconds`, which must be less than a second, and may give up early.
 * Returns whether it took the lock. */
bool lock_wait(atomic_int *lock, int self, uint32_t microseconds);

void lock_release(atomic_int *lock, int self);

int lock_holder(const atomic_int *lock);
