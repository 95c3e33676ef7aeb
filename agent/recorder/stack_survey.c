#include "recorder/stack_survey.h"

#include <sys/auxv.h>

#include "core/stack_facts.h"
#include "core/sys.h"
#include "recorder/family.h"

#define LEAST_PAGE 4096u
/* Go's threads are mostly on stacks in its heap, where a long search would find nothing and let the
 * rings overflow. On a stack of libc's they are near the top. */
#define MOST_SEARCHED_IN_GO (32u << 10)

/* The search reads in small pieces, each within a page. Reading further ahead would touch pages,
 * which may be another thread's. */
struct page_reader {
	const struct live_memory *memory;
	struct read_page {
		uint64_t address; /* 0 if there is none. */
		uint8_t bytes[LEAST_PAGE];
	} * page;
};

static bool read_live(const void *arg, uint64_t address, void *out, size_t size)
{
	const struct page_reader *reader = arg;
	struct read_page *page = reader->page;
	const size_t offset = address % LEAST_PAGE;

	if (page->address != address - offset) {
		page->address = 0;
		if (live_memory_read(reader->memory, address - offset, page->bytes, LEAST_PAGE) !=
		    LEAST_PAGE)
			return false;
		page->address = address - offset;
	}
	__builtin_memcpy(out, page->bytes + offset, size);
	return true;
}

static uint64_t end_of_search(const struct process *process, uint64_t sp, uint64_t mapping_end)
{
	return process_runs_go(process) && mapping_end - sp > MOST_SEARCHED_IN_GO
		       ? sp - sp % LEAST_PAGE + MOST_SEARCHED_IN_GO
		       : mapping_end;
}

static void take_first_stack(struct stack_gauge *gauge, const struct live_memory *memory,
			     uint32_t pid)
{
	const int task = proc_open_task(pid, pid);

	if (task < 0)
		return;
	stack_gauge_set_first(gauge, memory->first_stack.start, memory->first_stack.end,
			      stack_facts_limit(task));
	sys(close, task);
}

void survey_bounds(struct stack_gauge *gauge, const struct live_memory *memory,
		   const struct process *process, uint32_t tid, uint64_t sp)
{
	const struct live_region *found = live_memory_find(memory, sp);

	if (tid == process->pid && gauge->kind <= STACK_KIND_FIRST && memory->first_stack.end)
		take_first_stack(gauge, memory, tid);
	/* A process that a later thread has forked runs on that thread's stack. */
	if (!sp || stack_gauge_see(gauge, sp) || !found || found->region.start > sp ||
	    !found->region.is_writable)
		return;

	struct read_page page = { 0 };
	const struct page_reader reader = { memory, &page };

	stack_gauge_search(gauge,
			   &(struct stack_search){ process->word_size, proc_inner_id(tid), sp, sp,
						   end_of_search(process, sp, found->region.end),
						   false, read_live, &reader });
}

bool survey_pages(struct stack_gauge *gauge, const struct process *process, uint32_t tid)
{
	const int task = gauge->kind ? proc_open_task(process->pid, tid) : -1;

	if (task < 0)
		return false;

	const long result =
		stack_facts_lowest_page(task, getauxval(AT_PAGESZ), gauge->bottom, gauge->top,
					gauge->kind == STACK_KIND_GIVEN, &gauge->lowest_page);

	sys(close, task);
	return !result;
}

struct stack_record survey_record(const struct stack_gauge *gauge, const struct process *process,
				  uint32_t tid, bool is_fresh)
{
	struct stack_record record = stack_gauge_record(gauge, family_machine(process->word_size),
							getauxval(AT_PAGESZ), is_fresh);

	record.tid = tid;
	return record;
}

void survey_write(struct journal_writer *writer, const struct process *process,
		  const struct stack_record *record)
{
	uint8_t payload[STACK_RECORD_MAX];

	journal_write(writer, RECORD_STACK, process->number, payload,
		      stack_record_put(payload, record));
}
