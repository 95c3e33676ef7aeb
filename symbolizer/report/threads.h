/* The cost of each thread. One that changed its name has a row for each. */
#pragma once

#include "report/view.h"

struct thread_cost {
	const struct thread *thread;
	int64_t count;
};

typedef VECTOR(struct thread_cost) thread_list;

/* Those with samples in the view, the largest first. The caller frees the list. If `places` is not
 * null, it gets the place in the list of each of the profile's threads. */
thread_list threads_rank(const struct view *view, uint32_t *places);
