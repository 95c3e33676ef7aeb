#include "report/threads.h"

#include <inttypes.h>

#include <string.h>

static int by_cost(const void *left, const void *right)
{
	const struct thread_cost *a = left, *b = right;

	if (a->count != b->count)
		return COMPARE(b->count, a->count);
	if (a->thread->pid != b->thread->pid)
		return COMPARE(a->thread->pid, b->thread->pid);
	return a->thread->tid != b->thread->tid ? COMPARE(a->thread->tid, b->thread->tid)
						: strcmp(a->thread->name, b->thread->name);
}

thread_list threads_rank(const struct view *view, uint32_t *indexes)
{
	const struct profile *profile = view->profile;
	size_t *found = allocate(profile->threads.count, sizeof(*found));
	thread_list threads = { 0 };

	EACH (entry, view->entries) {
		uint32_t thread = entry->sample->thread;

		if (!found[thread]) {
			*PUSH(threads) = (struct thread_cost){
				.thread = &profile->threads.at[thread],
				.process = &profile->processes.at[entry->sample->process]
			};
			found[thread] = threads.count;
		}
		threads.at[found[thread] - 1].count += entry->count;
	}
	free(found);
	SORT(threads, by_cost);
	for (uint32_t i = 0; indexes && i < threads.count; i++)
		indexes[threads.at[i].thread - profile->threads.at] = i;
	return threads;
}

const char *thread_text(const struct thread *thread, struct pool *pool)
{
	return *thread->name ? pool_format(pool, "%" PRIu64 " \"%s\"", thread->tid, thread->name)
			     : pool_format(pool, "%" PRIu64, thread->tid);
}
