#include "recorder/stack_bounds.h"

#include "core/text.h"
#include "recorder/family.h"
#include "recorder/identify.h"
#include "recorder/stack_copy.h"

#define SEARCH_INTERVAL_US MS(250)
/* Most threads that live no longer than this are not worth a search. */
#define FIRST_SEARCH_US MS(30)
#define MOST_PAGES_FILLED 16
/* The kernel's copy can stop up to this far before the page that it cannot read. */
#define COPY_STEP 256
/* The first stack is taken to have grown by up to this much since it was last looked up. */
#define GROWTH (1u << 20)
/* The sizes of Go's stacks, which are aligned to the least of them. */
#define LEAST_GO_STACK 2048
#define MOST_GO_STACK (1u << 30)

struct search {
	uint64_t sp;
	bool is_first_thread;
	struct thread *thread;
	uint64_t below;   /* The end of the mapping before the present one. */
	bool has_guard;   /* That mapping can be neither written nor run. */
	bool is_fillable; /* sp is on the thread's own stack, which belongs to no file. */
};

static void take_line(char *line, void *arg)
{
	struct search *search = arg;
	struct thread *thread = search->thread;
	struct proc_mapping listed;

	proc_parse_mapping(line, &listed);

	const bool is_first = text_equal(listed.path, "[stack]");
	const uint64_t gap = listed.start - search->below;
	const uint64_t start = listed.start - (!is_first ? 0 : gap < GROWTH ? gap : GROWTH);

	if (search->sp >= start && search->sp < listed.end && listed.is_writable &&
	    !text_after(listed.path, "/dev/")) {
		const bool is_own =
			is_first || (!search->is_first_thread && !gap && search->has_guard);

		*(is_own ? &thread->stack : &thread->other_stack) =
			(struct address_range){ start, listed.end };
		search->is_fillable = is_own && !listed.inode;
	}
	search->below = listed.end;
	search->has_guard = !listed.is_writable && !listed.is_executable;
}

/* Returns whether the stack's untouched pages may be read. */
static bool look_up_mapping(const struct taken_sample *sample, struct thread *thread)
{
	struct search search = { .sp = sample->user.snapshot.sp,
				 .is_first_thread = sample->tid == sample->process->pid,
				 .thread = thread };
	const bool is_first_search = !thread->stack.end && !thread->other_stack.end;

	proc_visit_lines(proc_open("/proc/%u/maps", sample->tid), take_line, &search);
	/* A thread that has a second stack should not have to wait for that one's turn. */
	if (!is_first_search || !(thread->stack.end || thread->other_stack.end))
		thread->next_search_us = sample->time_us + SEARCH_INTERVAL_US;
	return search.is_fillable;
}

static bool holds(struct address_range range, uint64_t address)
{
	return address >= range.start && address < range.end;
}

/*
 * The kernel's copy takes no page faults, so it ends at a part of a large array that the program
 * has never touched. Reading that part maps the shared page of zeros there, which takes no memory,
 * and lets the later copies pass.
 */
static void fill_holes(const struct taken_sample *sample, struct thread *thread, uint64_t from)
{
	const int fd = proc_open("/proc/%u/mem", sample->tid);
	char byte;

	if (fd < 0)
		return;
	from += COPY_STEP;
	for (int count = 0; from < thread->stack.end && count < MOST_PAGES_FILLED;
	     count++, from += SYS_PAGE)
		sys_pread(fd, &byte, 1, from);
	sys(close, fd);
	thread->next_search_us = sample->time_us + SEARCH_INTERVAL_US / 8;
}

static bool is_in_go(const struct taken_sample *sample)
{
	struct code_mapping *mapping =
		process_mapping_at(sample->process, sample->user.snapshot.pc);

	if (mapping && !mapping->is_identified)
		identify_mapping(sample->process, mapping);
	return (mapping && mapping->is_read && mapping->file->facts->is_go) ||
	       process_runs_go(sample->process);
}

/* Go keeps its stacks in its heap, where a register points to the record of the present one.
 * Returns that address, or 0. Nothing is read outside the stack's own mapping, as it could be a
 * device's. */
static uint64_t go_record(const struct taken_sample *sample, struct address_range mapping)
{
	const struct snapshot *snapshot = &sample->user.snapshot;
	const unsigned number = family.go_registers[sample->user.word_size == 8];

	return snapshot->known >> number & 1 && holds(mapping, snapshot->registers[number])
		       ? snapshot->registers[number]
		       : 0;
}

/* The record begins with the stack's bounds. It is read after the fact, so it counts only if it
 * still describes a stack that holds sp. Returns the end of the stack, or 0. */
static uint64_t go_stack_end(const struct taken_sample *sample, uint64_t record)
{
	const bool is_wide = sample->user.word_size == 8;
	union {
		uint32_t narrow[2];
		uint64_t wide[2];
	} words;

	if (!process_read(sample->process, record, &words, 2 * sample->user.word_size))
		return 0;

	const struct address_range stack = { is_wide ? words.wide[0] : words.narrow[0],
					     is_wide ? words.wide[1] : words.narrow[1] };
	const uint64_t size = stack.end - stack.start;

	return holds(stack, sample->user.snapshot.sp) && !(stack.start % LEAST_GO_STACK) &&
			       size >= LEAST_GO_STACK && size <= MOST_GO_STACK &&
			       !(size & (size - 1))
		       ? stack.end
		       : 0;
}

static uint64_t copy_end_of(const struct user_state *user)
{
	return user->snapshot.sp + user->stack[0].size + user->stack[1].size;
}

/* Makes the copy and the flags fit a stack that ends at `end`, which it returns. */
static uint64_t fit_copy(struct user_state *user, uint64_t end)
{
	uint64_t left = end - user->snapshot.sp;

	if (copy_end_of(user) < end)
		user->snapshot.flags |= user->is_copy_full ? SAMPLE_COPY_FULL : SAMPLE_COPY_SHORT;
	for (size_t i = 0; i < 2; left -= user->stack[i++].size)
		if (user->stack[i].size > left)
			user->stack[i].size = (size_t)left;
	return end;
}

static bool has_hole(const struct user_state *user, const struct thread *thread)
{
	return holds(thread->stack, user->snapshot.sp) && !user->is_copy_full &&
	       copy_end_of(user) + COPY_STEP < thread->stack.end;
}

static bool read_copy(const void *copy, uint64_t address, void *out, size_t size)
{
	__builtin_memset(out, 0, size);
	return stack_copy_read(copy, address, out, size);
}

bool stack_bounds_search_copy(struct stack_gauge *gauge, const struct taken_sample *sample)
{
	const struct user_state *user = &sample->user;
	const uint64_t sp = user->snapshot.sp;
	const struct stack_copy copy = { sp, { user->stack[0], user->stack[1] } };

	return stack_gauge_search(gauge,
				  &(struct stack_search){ user->word_size, sample->tid, sp, sp + 7,
							  UINT64_MAX, false, read_copy, &copy });
}

bool stack_bounds_is_cut(const struct taken_sample *sample)
{
	const struct user_state *user = &sample->user;
	struct thread *thread = process_thread(sample->process, sample->tid);
	const uint64_t sp = user->snapshot.sp;
	struct stack_gauge gauge;

	if (!user->stack[0].size)
		return user->word_size && user->snapshot.known;
	/* The descriptor gives the bounds with no need to list the mappings. */
	if (!thread->was_searched && sample->tid != sample->process->pid &&
	    stack_bounds_search_copy(&gauge, sample))
		thread->stack = (struct address_range){ gauge.bottom, gauge.top };
	thread->was_searched = true;
	return holds(thread->stack, sp) ? copy_end_of(user) + COPY_STEP < thread->stack.end
					: !holds(thread->other_stack, sp);
}

static void update_mappings(const struct taken_sample *sample, struct thread *thread)
{
	const struct user_state *user = &sample->user;
	const uint64_t sp = user->snapshot.sp;
	const bool is_new = !holds(thread->stack, sp) && !holds(thread->other_stack, sp);

	if (!thread->next_search_us && !user->is_copy_full)
		thread->next_search_us = sample->time_us + FIRST_SEARCH_US;
	/* Holes are filled only by a fresh listing, as an old stack's place may be put to any use.
	 */
	if ((is_new || has_hole(user, thread)) && sample->time_us >= thread->next_search_us &&
	    look_up_mapping(sample, thread) && has_hole(user, thread))
		fill_holes(sample, thread, copy_end_of(user));
}

uint64_t stack_bounds_find(struct taken_sample *sample, struct thread *thread)
{
	struct user_state *user = &sample->user;
	const uint64_t sp = user->snapshot.sp;
	uint64_t end = copy_end_of(user);

	if (end == sp) {
		user->snapshot.flags |= SAMPLE_COPY_SHORT;
		return sp;
	}
	update_mappings(sample, thread);

	const bool is_own = holds(thread->stack, sp), is_go = is_in_go(sample);
	const struct address_range mapping = is_own ? thread->stack : thread->other_stack;
	const bool is_known = holds(mapping, sp);
	const uint64_t record = is_go && is_known ? go_record(sample, mapping) : 0;
	const uint64_t go_end = record ? go_stack_end(sample, record) : 0;

	if (go_end || (is_own && !record))
		return fit_copy(user, go_end ?: mapping.end);
	/* The stack is a block in some heap, or its mapping is not known. Where the copy ends then
	 * says little about where the stack does. */
	if (is_known && mapping.end < end)
		end = fit_copy(user, mapping.end);
	if (is_go)
		return sp; /* Go's frames are found without pointers, of which its heap is full. */
	if (is_known || (thread->stack.end && !user->is_copy_full))
		user->snapshot.flags |= SAMPLE_OTHER_STACK;
	else
		user->snapshot.flags |= user->is_copy_full ? SAMPLE_COPY_FULL : SAMPLE_COPY_SHORT;
	return end;
}
