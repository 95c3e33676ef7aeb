/* Locks and deadlocks in words, for every format. All results are from `pool` or constant, and hold
 * text from the file, which a writer must escape. */
#pragma once

#include "locks/deadlocks.h"

/* Such as "the mutex db". */
const char *lock_text(const struct lock *lock, struct pool *pool);

/* Such as `thread 12 "writer"`. It names a process other than the lock's, and says if the thread
 * has ended or is not in the file. */
const char *holder_text(const struct locks *locks, const struct hold *hold, struct pool *pool);

/* Such as `waits for the mutex db, held by thread 12 "writer"`, with the holder that had it
 * longest. Null if it is no wait for a lock or a join. */
const char *lock_wait_text(const struct locks *locks, const struct wait *wait, struct pool *pool);

/* Prints what to do so that holders become known, each after an empty line. `doubts` has a bit for
 * each enum holder_doubt that was shown. */
void lock_advice_print(FILE *out, unsigned doubts, bool is_backtrace);

/* Such as "Deadlock: 2 threads wait for each other". */
const char *deadlock_title(const struct locks *locks, const struct deadlock *deadlock,
			   struct pool *pool);

/* The sentences below the title. The caller frees the list. */
string_list deadlock_findings(const struct locks *locks, const struct deadlock *deadlock,
			      struct pool *pool);

/* Such as `Thread 11 "left" waits for the mutex b, held by thread 12 "right"`. */
const char *stuck_text(const struct locks *locks, const struct stuck_wait *stuck,
		       struct pool *pool);
