#include "core/priority.h"

#include <linux/sched.h>

#include "core/sandbox.h"
#include "core/tasks.h"

#define COST_RATIO 20
#define MASK_WORDS (1024 / 8 / sizeof(long))

bool priority_is_real_time(int tid)
{
	char stat[TASKS_STAT_SIZE];

	tasks_read(tid, "stat", stat, sizeof(stat));

	uintptr_t policy = tasks_stat_number(stat, STAT_POLICY);

	return policy == SCHED_FIFO || policy == SCHED_RR;
}

/* The scheduler moves no thread off an isolated processor, so it is first told to leave. */
static void use_all_processors(void)
{
	unsigned long others[MASK_WORDS] = { 0 };

	if (sandbox_has_filter() || sys(sched_getaffinity, 0, sizeof(others), others) < 0)
		return;
	for (size_t i = 0; i < MASK_WORDS; i++)
		others[i] = ~others[i];
	if (sys(sched_setaffinity, 0, sizeof(others), others))
		return;
	__builtin_memset(others, 0xff, sizeof(others));
	sys(sched_setaffinity, 0, sizeof(others), others);
}

bool priority_leave_real_time(void)
{
	const int none = 0;

	if (!priority_is_real_time((int)sys(gettid)))
		return true;
	use_all_processors();
	return !sandbox_has_filter() && !sys(sched_setscheduler, 0, SCHED_NORMAL, &none);
}

static void find_real_time(int tid, void *found)
{
	*(bool *)found = *(bool *)found || priority_is_real_time(tid);
}

bool priority_evade(void)
{
	static uint64_t next_search;
	const uint64_t start = sys_now();
	bool found = false;

	if (start < next_search)
		return false;
	tasks_list(find_real_time, &found);
	/* On a busy board the thread is often late, and a search of many threads is slow. */
	if (!found)
		next_search = start + COST_RATIO * (sys_now() - start);
	if (found)
		use_all_processors();
	return found;
}

int priority_raise(void)
{
	int priority = 0;

	if (sandbox_has_filter() || sys(sched_getparam, 0, &priority) || !priority)
		return 0;
	return sys(sched_setparam, 0, &(int){ priority + 1 }) ? 0 : priority;
}

void priority_restore(int priority)
{
	if (priority)
		sys(sched_setparam, 0, &priority);
}
