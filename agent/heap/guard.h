/* The one lock, which guards all of the heap profiler's tables. Its holder runs at the priority of
 * its most urgent waiter.
 *
 * It is never held during a call to the allocator, nor across a fork: another library's fork hook
 * may be waiting for a thread that is allocating. A fork only asks the other threads to stay out
 * for a moment. */
#pragma once

#include <stdbool.h>

enum guard {
	GUARD_TAKEN,
	/* A signal handler has interrupted the holder. It may read the stacks and their counts. */
	GUARD_INTERRUPTED,
	GUARD_LOST, /* The holder is a thread of the parent, from before a fork. */
};

/* Only GUARD_TAKEN needs a release. */
enum guard guard_take(void);
void guard_release(void);

/* For the service thread, which the holder may be waiting for. */
bool guard_try_for_service(void);
void guard_release_for_service(void);

bool guard_fork_under_way(void);
void guard_before_fork(void);
void guard_after_fork_in_parent(void);

/* False if the fork caught a thread inside, so that the tables cannot be trusted. */
bool guard_after_fork_in_child(void);

/* Once, at load time. */
void guard_init(void);
