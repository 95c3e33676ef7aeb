/* The cost of each thread. One that changed its name has a row for each. */
#pragma once

#include "report/view.h"

struct thread_cost {
	const struct thread *thread;
	const struct process_facts *process; /* That of its first sample. */
	int64_t count;
};

typedef VECTOR(struct thread_cost) thread_list;

/*
 * Returns the threads with samples in the view, the costliest first. The caller frees the list. If
 * `indexes` is not null, it gets each of the profile's threads' index in that list.
 */
thread_list threads_rank(const struct view *view, uint32_t *indexes);

/* Its id, and then any name in quotes. The text is from `pool`, and is not escaped. */
const char *thread_text(const struct thread *thread, struct pool *pool);
