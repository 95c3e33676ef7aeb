/* A row of --locks in words. All results are from `pool` or constant, and are not escaped. */
#pragma once

#include "report/lock_rows.h"

/* Such as "backoff at app.c:13 < retry". */
const char *lock_place_text(const struct lock_rows *rows, uint32_t place, bool with_line,
			    struct pool *pool);

/* Such as "sleep", "running" or "waiting for the mutex db". Null in a backtrace, but for locks. */
const char *activity_state_text(const struct lock_rows *rows, const struct activity *activity,
				struct pool *pool);

/* Such as "sleep (usleep) in backoff at app.c:13 < retry". */
const char *activity_text(const struct lock_rows *rows, const struct activity *activity,
			  struct pool *pool);

/* Sentences such as "lookup waits for db while writer is in flush_journal (93% of its wait)." The
 * row must have been filled. The caller frees the list. */
string_list lock_summary(struct lock_rows *rows, const struct lock_row *row, struct pool *pool);
