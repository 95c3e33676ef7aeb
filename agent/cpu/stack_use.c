#include "cpu/stack_use.h"

#include <errno.h>
#include <fcntl.h>

#include "core/emulation.h"
#include "core/maps.h"
#include "core/recorder.h"
#include "core/sandbox.h"
#include "core/service_wait.h"
#include "core/stack_facts.h"
#include "core/tasks.h"
#include "core/text.h"
#include "cpu/threads.h"

/* A thread that libc has not made has no descriptor, however often it is looked for. */
#define MOST_SEARCHES 4
/* With very many threads, the last looks must not hold up the exit, or the next tick. */
#define SURE_LAST_LOOKS 64
#define LAST_LOOKS_TIME MS(50)
#define MINCORE_PAGES 1024

static struct {
	struct look_budget budget;
	unsigned next_slot; /* Where the budget ran out. */
	size_t page_size;
	uintptr_t first_kib; /* The first stack's size when it was last looked up. */
} looks;

void stack_use_init(void)
{
	looks.page_size = getauxval(AT_PAGESZ);
}

static bool read_own(const void *peek, uintptr_t address, void *out, size_t size)
{
	return peek_read(peek, address, out, size);
}

/* `from` is the thread's descriptor if a sample has shown where that is, and otherwise sp. */
static void search(struct sampled_thread *thread, uintptr_t sp, uintptr_t from)
{
	if (thread->stack_use.searches == MOST_SEARCHES)
		return;
	thread->stack_use.searches++;
	if (regions_end(sp) <= from)
		regions_refresh();
	stack_gauge_search(&thread->stack_use.gauge,
			   &(struct stack_search){ sizeof(sp), (uint32_t)thread->tid, sp, from,
						   regions_end(sp), from != sp, read_own,
						   modules_peek() });
}

void stack_use_see(struct sampled_thread *thread, const struct capture *capture)
{
	const struct snapshot *snapshot = &capture->snapshot;

	thread->stack_use.schedule.has_run = true;
	/* A process that a later thread has forked runs on that thread's stack. */
	if (!stack_gauge_see(&thread->stack_use.gauge, snapshot->sp) &&
	    !(snapshot->flags & SAMPLE_OTHER_STACK) && !capture->on_goroutine)
		search(thread, snapshot->sp, capture->stack_top);
}

static bool take_first_stack(const struct maps_entry *mapping, void *gauge)
{
	const bool is_it = text_equal(mapping->path, "[stack]");

	if (is_it)
		stack_gauge_set_first(gauge, mapping->start, mapping->end, 0);
	return !is_it;
}

static void find_bounds(struct sampled_thread *thread, int task)
{
	struct stack_gauge *gauge = &thread->stack_use.gauge;
	struct blocked_call call;
	char buffer[TASKS_STATUS_SIZE];

	if (thread->tid == sys(getpid) && gauge->kind <= STACK_KIND_FIRST) {
		const char *status = buffer;

		tasks_read(thread->tid, "status", buffer, sizeof(buffer));

		const uintptr_t kib = (uintptr_t)tasks_status_number(&status, "VmStk", 10);

		/* The list of mappings is slow to read, so that waits until the stack has grown. */
		if (!gauge->kind || !kib || kib != looks.first_kib)
			maps_visit(buffer, sizeof(buffer), MAPS_WRITABLE, take_first_stack, gauge);
		looks.first_kib = kib;
		gauge->size = (uintptr_t)stack_facts_limit(task);
	}
	/* qemu-user would give its own sp. */
	if (!emulation_is_active() && stack_facts_call(task, &call) &&
	    !stack_gauge_see(gauge, (uintptr_t)call.sp))
		search(thread, (uintptr_t)call.sp, (uintptr_t)call.sp);
}

/* Unlike pagemap, it misses the pages that are in swap. */
static long ask_mincore(size_t page_size, uintptr_t at, uintptr_t end, uint64_t *page)
{
	for (at &= -page_size; at < end;) {
		/* A byte for each page. Nearly all are 0, so they are tested a word at a time. */
		size_t states[MINCORE_PAGES / sizeof(size_t) + 1] = { 0 };
		const size_t most = MINCORE_PAGES * page_size,
			     size = end - at < most ? end - at : most;
		const long result = sys(mincore, at, size, states);
		const size_t *word = states;

		if (result)
			return result;
		states[MINCORE_PAGES / sizeof(size_t)] = SIZE_MAX;
		while (!(*word & SIZE_MAX / 255))
			word++;

		const uint8_t *state = (const uint8_t *)word;

		while (!(*state & 1))
			state++;

		const size_t offset = (size_t)(state - (const uint8_t *)states) * page_size;

		if (offset < size) {
			*page = at + offset;
			break;
		}
		at += size;
	}
	return 0;
}

/* A process that has changed its user may not open its own pagemap, and qemu-user's is by the
 * host's addresses. */
static bool measure(struct stack_gauge *gauge, int task)
{
	const size_t page_size = looks.page_size;
	uint64_t page = gauge->lowest_page;
	long result = emulation_is_active()
			      ? -ENOSYS
			      : stack_facts_lowest_page(task, page_size, gauge->bottom, gauge->top,
							gauge->kind == STACK_KIND_GIVEN, &page);

	if (result && result != -ESRCH && (emulation_is_active() || !sandbox_has_filter()))
		result = ask_mincore(page_size, gauge->bottom, gauge->lowest_page ?: gauge->top,
				     &page);
	gauge->lowest_page = (uintptr_t)page;
	return !result;
}

/* The stack of a thread that has ended may be another's by now, but then it has no directory. */
static bool look(struct sampled_thread *thread)
{
	char name[16];

	text_format(name, sizeof(name), "%d", thread->tid);

	const int task = sys_open(tasks_directory(), name, O_RDONLY);

	if (task < 0)
		return false;
	find_bounds(thread, task);

	const bool is_measured =
		thread->stack_use.gauge.kind && measure(&thread->stack_use.gauge, task);

	sys(close, task);
	threads_update_name(thread);
	service_progress();
	return is_measured;
}

void stack_use_write(struct sampled_thread *thread, bool is_fresh)
{
	struct stack_use *use = &thread->stack_use;
	const uint32_t file = recorder_file_number();

	if (!use->gauge.kind || !file)
		return;

	struct stack_record record =
		stack_gauge_record(&use->gauge, MACHINE_ELF, looks.page_size, is_fresh);
	const uintptr_t sum = (uintptr_t)(record.flags + record.size + record.touched);

	record.tid = (uint64_t)thread->tid;
	if (use->written_file != file || use->written != sum)
		recorder_add_stack(&record, thread->name);
	use->written_file = file;
	use->written = sum;
}

/* The first thread, which has the first slot, keeps its pages to the end. */
bool stack_use_tick(uint64_t now, bool is_last)
{
	const uint32_t file = recorder_file_number();
	const unsigned first_slot = looks.next_slot;

	looks.next_slot = 0;
	EACH_THREAD (thread) {
		struct stack_use *use = &thread->stack_use;

		use->schedule.has_run |= thread->wants_timer;
		if (is_last && use->schedule.has_run)
			use->schedule.next_us = 0;

		const bool is_owed = is_last && !use->schedule.interval_us;

		if (thread->is_agent || (thread->slot < first_slot && !is_owed))
			continue;
		if (!is_owed && !look_budget_allows(&looks.budget, now)) {
			looks.next_slot = looks.next_slot ?: thread->slot;
		} else if ((!is_last || !use->schedule.next_us) &&
			   look_take(&use->schedule, &looks.budget, now,
				     use->gauge.top - use->gauge.bottom,
				     !thread->slot && use->gauge.kind <= STACK_KIND_FIRST)) {
			look(thread);
			stack_use_write(thread, false);
			if (is_owed && (uint32_t)(sys_now() - now) > (uint32_t)LAST_LOOKS_TIME)
				return false;
		} else if (use->written_file != file) {
			stack_use_write(thread, false);
		}
	}
	return true;
}

void stack_use_finish(void)
{
	const uint64_t deadline = sys_now() + LAST_LOOKS_TIME;
	unsigned count = 0;

	EACH_THREAD (thread) {
		if (!thread->is_agent && recorder_file_number())
			stack_use_write(thread,
					(count++ < SURE_LAST_LOOKS || sys_now() < deadline) &&
						look(thread));
	}
}
