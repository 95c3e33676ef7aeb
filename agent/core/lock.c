#include "core/lock.h"

#include <asm/errno.h>
#include <linux/futex.h>

bool lock_wait(atomic_int *lock, int self, uint32_t microseconds)
{
	if (lock_try(lock, self))
		return true;

	long result = sys_lock_with_priority(lock, microseconds);
	int seen = *lock;

	if (!result || result == -ETIMEDOUT)
		return !result;

	/* Some kernels and sandboxes have no priority inheritance. */
	int flagged = seen | (int)FUTEX_WAITERS;

	if (seen && atomic_compare_exchange_strong(lock, &seen, flagged))
		sys_wait(lock, flagged, microseconds);
	return lock_try(lock, self);
}

void lock_release(atomic_int *lock, int self)
{
	if (atomic_compare_exchange_strong(lock, &self, 0) ||
	    !sys_futex((uintptr_t)lock, FUTEX_UNLOCK_PI_PRIVATE, 0, 0))
		return;
	*lock = 0;
	sys_wake(lock);
}

int lock_holder(const atomic_int *lock)
{
	return *lock & FUTEX_TID_MASK;
}
