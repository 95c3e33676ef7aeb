/* How a caller waits for the service thread, and when it gives up.
 *
 * A caller lends the thread its priority, and gives up after ten seconds with no progress. At exit
 * it gives up after less than a second. A real-time caller then also spins rather than sleeps, so
 * that it does not lose its processor to a peer that never yields. */
#pragma once

#include "core/mailbox.h"

/* These bracket the calls at exit. */
void service_begin_exit(void);
void service_end_exit(void);
bool service_is_exiting(void);

/* The microseconds for which a long task may hold up the exit. `steps` starts as 0. */
struct patience {
	uint64_t limit;
	size_t steps;
};

/* Counts one step of such a task as progress, and returns whether the task may go on. */
bool service_has_time(struct patience *patience);

/* The microseconds for which the exit has kept its processor busy, waiting. */
uint32_t service_exit_spin(void);

/* Tells waiting callers that a long step is still advancing. */
void service_progress(void);

/* Brackets work that an exit waits for as patiently as any other caller. For the steps. */
void service_insist(bool insist);

/* Writes a file's data to the disk, and insists on that, since no process can end meanwhile. */
long service_sync(int fd);

/* The rest is for service.c. */

/* Waits while `*word` is `value`, as long as the thread lives and advances. It checks again after
 * each `slice` microseconds, and when the thread answers. Returns whether the word has changed. */
bool service_wait_while(const struct mailbox *mailbox, const atomic_int *word, int value,
			uint32_t slice);

/* The service thread calls the first as it takes a request, and the second once it has answered. */
void service_wait_note_caller(int caller);
void service_wait_end_loan(int service_tid);

void service_wait_after_fork(void);
