/* Stops a thread by ptrace for as long as its stack is read. */
#pragma once

#include "recorder/ptrace_guard.h"
#include "recorder/ptrace_hold.h"
#include "recorder/still.h"

/* Starts as zeros. */
struct holder {
	struct hold hold;
	struct guard guard;
};

/*
 * Drafts the thread with all its registers. `is_unchanged` has the last word, just before the stop.
 * A thread that is slow to stop stays seized, and no other is stopped until holder_release has let
 * it go. The end of this process does that too.
 */
bool holder_draft(struct holder *holder, struct still *still, struct still_thread *thread,
		  bool (*is_unchanged)(const void *arg), const void *arg);

/* Does not wait. */
void holder_release(struct holder *holder, const struct still *still);
