#include "heap/leaks.h"

#include <errno.h>
#include <signal.h>

#include "core/log.h"
#include "core/process.h"
#include "core/sandbox.h"
#include "heap/accounting.h"
#include "heap/allocator_mappings.h"
#include "heap/bypass.h"
#include "heap/dispatch.h"
#include "heap/doubt.h"
#include "heap/dump_schedule.h"
#include "heap/findings.h"
#include "heap/libraries.h"
#include "heap/mark.h"
#include "heap/sites.h"
#include "heap/worker.h"

#define MOVE_PATIENCE SECONDS(5)
#define EXIT_PATIENCE MS(700)

struct tally {
	size_t objects, bytes;
};

static struct {
	atomic_int moves, moves_to_come, checking;
	struct area tallies; /* For each site, by enum mark. */
	bool found; /* This verdict holds even if the exit gives up waiting for its file. */
} leaks;

struct filter_query {
	int tid;
	bool is_filtered;
};

void leaks_note_move(int change)
{
	leaks.moves += change;
}

/* It counts itself before it looks, so either it sees the check or the check sees it. */
void leaks_announce_move(void)
{
	leaks.moves_to_come++;
	if (!leaks.checking)
		return;
	leaks.moves_to_come--;
	sys_wait(&leaks.checking, 1, MOVE_PATIENCE);
	leaks.moves_to_come++;
}

void leaks_end_announcement(void)
{
	leaks.moves_to_come--;
}

void leaks_prepare(void)
{
	leaks.checking = 1;
	for (uint64_t start = sys_now();
	     (leaks.moves_to_come || leaks.moves) && sys_now() - start < EXIT_PATIENCE;)
		sys_wait(&leaks.checking, 1, MS(1));
}

/* Site 0 holds the sums. */
static struct tally *tally_of(uint32_t site, unsigned mark)
{
	return (struct tally *)leaks.tallies.at + site * (MARK_REACHED + 1) + mark;
}

static void add_to(struct tally *tally, const struct block *block)
{
	tally->objects++;
	tally->bytes += block->size;
}

static void read_row(uint32_t site, struct row_record *row)
{
	const struct tally *tally =
		tally_of(site, row->kind == ROW_DIRECT_LEAKS ? MARK_DIRECT : MARK_INDIRECT);

	row->live_objects = row->objects = tally->objects;
	row->live_bytes = row->bytes = tally->bytes;
}

static void write_file(void)
{
	struct dump dump = dump_schedule_describe();

	dump.heap.is_leak_check = true;
	dump.heap.flags = 0;
	dump.notes |= doubt_reason() ? 1 << NOTE_NO_VERDICT : 0;
	dump.row = read_row;
	libraries_refresh(0);
	findings_write("_main_-end.heap", "--leaks ", dump_write, &dump);
}

/* The first words of both verdicts are gperftools'. */
static void report(void)
{
	const struct tally *direct = tally_of(0, MARK_DIRECT),
			   *indirect = tally_of(0, MARK_INDIRECT);
	const struct tally *reached = tally_of(0, MARK_REACHED);

	if (!dispatch_lead_to_libc() && !allocator_mappings_are_watched())
		log_problem("this allocator's own records can hide leaks. To find more, link it as "
			    "a shared library, or use libc's");
	if (!direct->objects) {
		log_line("No leaks found for check \"_main_\": %zu bytes in %zu objects are still "
			 "reachable",
			 reached->bytes, reached->objects);
		return;
	}
	if (bypass_has_deep_binding())
		doubt_note("a library calls the allocator past the agent, as with RTLD_DEEPBIND");
	if (accounting.missed_a_free)
		doubt_note("the program has freed blocks in a way that the agent does not see");
	if (doubt_reason()) {
		log_problem("leaks were not checked: %zu bytes in %zu objects were not reached, "
			    "but %s",
			    direct->bytes + indirect->bytes, direct->objects + indirect->objects,
			    doubt_reason());
		write_file();
		return;
	}
	leaks.found = true;
	log_line("Leak check _main_ detected leaks of %zu bytes in %zu objects",
		 direct->bytes + indirect->bytes, direct->objects + indirect->objects);
	log_line("Direct: %zu bytes in %zu objects. Indirect: %zu bytes in %zu objects.",
		 direct->bytes, direct->objects, indirect->bytes, indirect->objects);
	write_file();
}

static void check(void *exiting)
{
	size_t count;
	struct block *blocks = blocks_sort(&count);

	area_set_cap(SIZE_MAX);

	size_t size = (sites_count() + 1) * (MARK_REACHED + 1) * sizeof(struct tally);
	long result = area_reserve(&leaks.tallies, size) ? mark_reachable(blocks, count, exiting)
							 : -ENOMEM;

	if (!result) {
		for (const struct block *block = blocks; block < blocks + count; block++) {
			add_to(tally_of(0, block->mark), block);
			add_to(tally_of(block->site, block->mark), block);
		}
		report();
	} else {
		log_problem("leaks were not checked: %s", process_explain(result));
	}
	pause_end();
}

static void inspect_thread(void *argument)
{
	struct filter_query *query = argument;

	query->is_filtered = sandbox_inspect(query->tid);
}

static uintptr_t own_signal_stack(int tid)
{
	struct filter_query query = { .tid = tid };
	stack_t stack = { 0 };

	if (worker_run(inspect_thread, &query) && !query.is_filtered)
		sys(sigaltstack, NULL, &stack);
	return (uintptr_t)stack.ss_sp;
}

/* Not inlined, so that its frame lies below the registers that its caller has saved. */
static __attribute__((noinline)) void run_check(void)
{
	const int tid = (int)sys(gettid);
	/* The check reads the stack through the kernel, so a stale `sp` cannot make it fault. */
	struct paused_thread exiting = { .tid = tid,
					 .descriptor = (uintptr_t)pthread_self(),
					 .signal_stack = own_signal_stack(tid),
					 .sp = (uintptr_t)__builtin_frame_address(0) };

	if (accounting.incomplete)
		log_problem("leaks were not checked: blocks were dropped. Raise "
			    "HEAP_PROFILE_MAX_MEMORY");
	else if (leaks.moves)
		log_problem("leaks were not checked: a thread is stuck in realloc");
	else if (!worker_run(check, &exiting))
		log_problem("leaks were not checked");
}

bool leaks_check(void)
{
	__builtin_unwind_init();
	run_check();
	leaks.checking = 0;
	sys_wake(&leaks.checking);
	return leaks.found;
}
