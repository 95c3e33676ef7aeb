#include "recorder/stack_bounds.h"

#include "core/text.h"

#define SEARCH_INTERVAL_US MS(250)
#define MOST_PAGES_FILLED 16

struct search {
	uint64_t sp, below; /* The end of the mapping before this one. */
	struct thread *thread;
};

static void take_line(char *line, void *arg)
{
	struct search *search = arg;
	struct proc_mapping listed;

	proc_parse_mapping(line, &listed);

	/* The first stack grows downward. */
	const uint64_t start = text_equal(listed.path, "[stack]") ? search->below : listed.start;

	search->below = listed.end;
	if (search->sp >= start && search->sp < listed.end && listed.is_writable &&
	    !text_after(listed.path, "/dev/")) {
		search->thread->stack_start = start;
		search->thread->stack_end = listed.end;
	}
}

static bool holds(const struct thread *thread, uint64_t sp)
{
	return sp >= thread->stack_start && sp < thread->stack_end;
}

/*
 * The kernel's copy takes no page faults, so it ends at a part of a large array that the program
 * has never touched. Reading that part maps the shared page of zeros there, which takes no memory,
 * and lets the later copies pass.
 */
static void fill_holes(uint32_t tid, uint64_t from, uint64_t top)
{
	const int fd = proc_open("/proc/%u/mem", tid);
	char byte;

	if (fd < 0)
		return;
	for (int count = 0; from < top && count < MOST_PAGES_FILLED; count++, from += SYS_PAGE)
		sys_pread(fd, &byte, 1, from);
	sys(close, fd);
}

uint64_t stack_bounds_find(struct taken_sample *sample, struct thread *thread)
{
	struct user_state *user = &sample->user;
	const uint64_t sp = user->snapshot.sp;
	const uint64_t copy_end = sp + user->stack[0].size + user->stack[1].size;
	const bool may_look = sample->time_us >= thread->next_search_us && copy_end > sp;

	if (may_look && !holds(thread, sp)) {
		proc_visit_lines(proc_open("/proc/%u/maps", sample->tid), take_line,
				 &(struct search){ sp, 0, thread });
		thread->next_search_us = sample->time_us + SEARCH_INTERVAL_US;
	}
	if (holds(thread, sp) && copy_end >= thread->stack_end)
		return thread->stack_end;
	if (user->is_copy_full) {
		user->snapshot.flags |= SAMPLE_COPY_FULL;
	} else if (holds(thread, sp) || copy_end == sp) {
		user->snapshot.flags |= SAMPLE_COPY_SHORT;
		if (may_look) {
			/* The copy can stop a few words before the page that it cannot read. */
			fill_holes(sample->tid, copy_end + SYS_PAGE / 2, thread->stack_end);
			thread->next_search_us = sample->time_us + SEARCH_INTERVAL_US / 8;
		}
	}
	return copy_end;
}
