/* The one lock over all of the heap profiler's tables. "Under the lock" in other headers means this
 * one. Its holder runs at the priority of its most urgent waiter.
 *
 * It is never held during a call to the allocator, nor across a fork: another library's fork hook
 * may be waiting for a thread that is allocating. A fork only asks the other threads to stay out
 * for a moment. */
#pragma once

#include "heap/speed.h"
#include "heap/thread.h"

enum heap_lock_result {
	HEAP_LOCK_TAKEN,
	/* A signal handler has interrupted the holder. It may read the stacks and their counts. */
	HEAP_LOCK_INTERRUPTED,
	HEAP_LOCK_LOST, /* The holder is a thread of the parent, from before a fork. */
};

/* For the inline functions below. */
extern struct heap_lock {
	atomic_int word, contended, forks;
	atomic_uint turns;
	atomic_bool overdue; /* The fork that is under way has kept a thread waiting too long. */
	long pid;
} heap_lock INTERNAL;

/* Only HEAP_LOCK_TAKEN needs a release. */
enum heap_lock_result heap_lock_take(void);
void heap_lock_release(void);

/* The service thread must never wait for the lock, since the holder may be waiting for it. */
bool heap_lock_try_for_service(void);
void heap_lock_release_for_service(void);

/* The lock's holder needs no barrier, since a fork takes the lock once after it has counted itself.
 */
static INLINE bool heap_lock_fork_under_way(void)
{
	return atomic_load_explicit(&heap_lock.forks, memory_order_relaxed);
}

/* Takes the lock if that needs no waiting. If it fails, heap_lock_take may still succeed. */
static INLINE bool heap_lock_try(void)
{
	const int self = this_thread.tid;
	int nobody = 0;

	if (UNLIKELY(!self || !atomic_compare_exchange_strong_explicit(&heap_lock.word, &nobody,
								       self, memory_order_acquire,
								       memory_order_relaxed)))
		return false;
	if (!UNLIKELY(heap_lock_fork_under_way()))
		return true;
	heap_lock_release();
	return false;
}

void heap_lock_before_fork(void);
void heap_lock_after_fork_in_parent(void);

/* False if the fork caught a thread inside, so that the tables cannot be trusted. */
bool heap_lock_after_fork_in_child(void);

/* Once, at load time. */
void heap_lock_init(void);
