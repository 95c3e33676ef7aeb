#include "heap/roots.h"

#include <errno.h>

#include "core/modules.h"
#include "core/service.h"
#include "heap/allocator_mappings.h"
#include "heap/area.h"
#include "heap/dispatch.h"
#include "heap/doubt.h"
#include "heap/guard_pool.h"
#include "heap/pages.h"
#include "heap/thread.h"

#define WORD sizeof(uintptr_t)
#define KNOWN_THREADS 256
/* The alignment and the greatest size of the heaps that glibc makes for threads. */
#define THREAD_HEAP (WORD == 4 ? 1u << 20 : 64u << 20)

struct range {
	uintptr_t start, end;
};

struct visit {
	const struct roots *roots;
	struct peek peek;
	struct range heap;      /* What the break has grown by. */
	uintptr_t guard_end;    /* Of the last mapping with no access. */
	struct maps_entry last; /* The last mapping with any access. Its path is no longer valid. */
	uintptr_t ended[KNOWN_THREADS]; /* The descriptors of threads that are gone. */
};

static struct {
	uintptr_t first_break, first_stack;
	const struct thread *threads[KNOWN_THREADS];
	size_t next_thread;
} known;

void roots_init(void)
{
	known.first_break = (uintptr_t)sys(brk, 0);
	known.first_stack = getauxval(AT_RANDOM);
}

void roots_note_thread(void)
{
	if (this_thread.self)
		return;
	this_thread.self = &this_thread;
	this_thread.descriptor = (uintptr_t)pthread_self();
	for (size_t i = 0; i < KNOWN_THREADS; i++)
		if (known.threads[i] == &this_thread)
			return;
	known.threads[known.next_thread++ % KNOWN_THREADS] = &this_thread;
}

/* glibc keeps the stacks of ended threads for later ones. A stack that is used again has its TLS
 * cleared, so that `self` no longer matches. */
static void find_ended_threads(struct visit *visit)
{
	long pid = sys(getpid);
	struct thread copy;

	for (size_t i = 0; i < KNOWN_THREADS && known.threads[i]; i++)
		if (peek_read(&visit->peek, (uintptr_t)known.threads[i], &copy, sizeof(copy)) &&
		    copy.self == known.threads[i] && sys(tgkill, pid, copy.tid, 0) == -ESRCH)
			visit->ended[i] = copy.descriptor;
}

static bool holds(struct range range, uintptr_t address)
{
	return address >= range.start && address < range.end;
}

/* Where the live part of `mapping` begins. Only a guard page shows that all below sp is stack. */
static uintptr_t live_start(const struct visit *visit, struct range mapping, bool guarded)
{
	const struct roots *roots = visit->roots;
	uintptr_t start = mapping.end;

	if (!guarded && !holds(mapping, known.first_stack))
		return mapping.start;
	for (size_t i = 0; i < roots->thread_count; i++) {
		uintptr_t sp = roots->threads[i].sp;
		struct range above = { sp, mapping.end };

		if (holds(mapping, sp) && sp < start &&
		    (holds(above, known.first_stack) ||
		     (guarded && holds(above, roots->threads[i].descriptor))))
			start = sp;
	}
	for (size_t i = 0; guarded && i < KNOWN_THREADS; i++)
		if (holds(mapping, visit->ended[i]) && visit->ended[i] < start)
			start = visit->ended[i];
	return start == mapping.end ? mapping.start : start & ~(WORD - 1);
}

/* Keeps in `*first` the lowest hole that ends above `from`. */
static void consider(struct range *first, uintptr_t from, uintptr_t start, size_t size)
{
	if (size && start + size > from && start < first->start)
		*first = (struct range){ start, start + size };
}

/* The range around a block that is not a root. With glibc that is the block's whole pages, whose
 * other bytes are the allocator's and hold stale pointers. With musl it is only the block, since
 * musl also makes blocks from the spare ends of libraries' data. */
static struct range hole_of(const struct visit *visit, const struct block *block, bool anonymous)
{
	struct range hole = { block->address,
			      block->address + (block->size / WORD + block->slack) * WORD };

#ifdef __GLIBC__
	if (anonymous && !dispatch_miss_operators() && !holds(visit->heap, block->address))
		return (struct range){ page_of(hole.start), page_of(hole.end + SYS_PAGE - 1) };
#endif
	(void)visit, (void)anonymous;
	return hole;
}

static struct range next_hole(const struct visit *visit, struct range within, bool anonymous)
{
	const struct block *blocks = visit->roots->blocks;
	struct range first = { within.end, within.end };
	size_t low = 0;

	for (size_t high = visit->roots->block_count; low < high;) {
		size_t middle = (low + high) / 2;

		if (hole_of(visit, &blocks[middle], anonymous).end > within.start)
			high = middle;
		else
			low = middle + 1;
	}
	if (low < visit->roots->block_count &&
	    hole_of(visit, &blocks[low], anonymous).start < first.start)
		first = hole_of(visit, &blocks[low], anonymous);
	consider(&first, within.start, visit->heap.start, visit->heap.end - visit->heap.start);
	consider(&first, within.start, (uintptr_t)service_stack(), SERVICE_STACK_SIZE);
	consider(&first, within.start, (uintptr_t)blocks_filter, sizeof(blocks_filter));
	consider(&first, within.start, (uintptr_t)modules_current(),
		 modules_size(modules_current()->capacity));
	for (const struct area *area = area_list(); area; area = area->next)
		consider(&first, within.start, (uintptr_t)area->at, area->size);
	return first;
}

/* The size of the heap that glibc has made for a thread at `address`, or 0. Its header holds its
 * arena, which is at the start of such a heap, the heap before it, and its used and mapped size. */
static size_t thread_heap_at(const struct visit *visit, uintptr_t address)
{
	uintptr_t header[4];

	if (address % THREAD_HEAP || !peek_read(&visit->peek, address, header, sizeof(header)))
		return 0;

	bool fits = header[0] > THREAD_HEAP && header[0] % THREAD_HEAP < 128 &&
		    header[1] % THREAD_HEAP == 0 && (header[1] || header[0] - address < 128) &&
		    (header[2] | header[3]) % SYS_PAGE == 0 && header[2] <= header[3] &&
		    header[3] <= THREAD_HEAP;

	return fits ? header[3] : 0;
}

static bool is_worth_reading(const struct maps_entry *mapping, uintptr_t address)
{
	enum page_state state = pages_state(address);

	if (state == PAGE_UNKNOWN && mapping->shared)
		doubt_note("the kernel does not say which pages of %s are in use, so none was read",
			   mapping->path);
	if (mapping->shared)
		return state >= PAGE_PRESENT;
	/* What a private mapping has not copied is still the file's. */
	return pages_know_written() && mapping->inode ? state == PAGE_WRITTEN
						      : state != PAGE_UNTOUCHED;
}

/* The first address from `at` on that is worth reading, or the mapping's end. */
static uintptr_t skip_untouched(const struct maps_entry *mapping, uintptr_t at)
{
	for (; at < mapping->end && !is_worth_reading(mapping, at); at = page_of(at) + SYS_PAGE)
		service_progress();
	return at;
}

static void scan_mapping(const struct visit *visit, const struct maps_entry *mapping,
			 uintptr_t from)
{
	const bool anonymous = !mapping->inode;
	struct range range = { from, mapping->end };
	uintptr_t copy[SYS_PAGE / WORD];

	while ((range.start = skip_untouched(mapping, range.start)) < range.end) {
		uintptr_t at = (range.start + WORD - 1) & ~(WORD - 1),
			  stop = page_of(at) + SYS_PAGE;
		struct range hole = next_hole(visit, range, anonymous);
		size_t heap = anonymous && at == range.start ? thread_heap_at(visit, at) : 0;

		service_progress();
		if (heap || hole.start <= at) {
			range.start = heap ? at + heap : hole.end;
			continue;
		}
		range.start = stop = stop < hole.start ? stop : hole.start;
		if (anonymous && allocator_mappings_hold(at) && !dispatch_miss_operators())
			continue;
		if (peek_read(&visit->peek, at, copy, stop - at))
			visit->roots->scan(copy, (stop - at) / WORD);
	}
}

/* Whether the program can have written to it, if only before it was protected. */
static bool may_hold_pointers(const struct visit *visit, const struct maps_entry *mapping)
{
	if (mapping->writable || mapping->shared)
		return mapping->writable;
	if (!mapping->inode)
		return true;
	if (pages_know_written())
		return skip_untouched(mapping, mapping->start) < mapping->end;
	return visit->last.writable && visit->last.inode == mapping->inode &&
	       visit->last.end == mapping->start;
}

/* Whether the mapping before a file's data holds what the loader wrote and then protected. */
static bool follows_constants(const struct visit *visit, const struct maps_entry *mapping)
{
	const struct maps_entry *last = &visit->last;

	return mapping->writable && mapping->inode && mapping->inode == last->inode &&
	       last->readable && !last->writable && !last->shared &&
	       (!last->executable || modules_all_is_executable());
}

static void read_mapping(const struct visit *visit, const struct maps_entry *mapping)
{
	if (!maps_is_memory(mapping)) {
		if (mapping->writable)
			doubt_note(
				"%s is mapped and may point to them, but was not read, as it may "
				"be a device",
				mapping->path);
		return;
	}
	/* Most such mappings are guard pages and reserves, which were never touched. */
	if (!mapping->readable && pages_know_written() &&
	    skip_untouched(mapping, mapping->start) == mapping->end)
		return;
	if (!mapping->readable && !pages_unlock(mapping))
		doubt_note("protected memory at 0x%zx could not be read", mapping->start);
	if (!pages_know_written() && follows_constants(visit, mapping))
		scan_mapping(visit, &visit->last, visit->last.start);
	scan_mapping(visit, mapping,
		     live_start(visit, (struct range){ mapping->start, mapping->end },
				mapping->start == visit->guard_end));
}

static bool take_mapping(const struct maps_entry *mapping, void *arg)
{
	struct visit *visit = arg;

	/* A guarded block is no root, and a guard page must not be made readable. */
	if (!(guard_pool_holds(mapping->start) && guard_pool_holds(mapping->end - 1)) &&
	    may_hold_pointers(visit, mapping))
		read_mapping(visit, mapping);
	if (mapping->readable || mapping->writable || mapping->executable)
		visit->last = *mapping;
	else
		visit->guard_end = mapping->end;
	return true;
}

long roots_visit(const struct roots *roots)
{
	struct visit visit = { .roots = roots,
			       .heap = { known.first_break, (uintptr_t)sys(brk, 0) } };
	char buffer[512];

	/* Blocks that were not recorded may point to those that were. */
	if (visit.heap.end < visit.heap.start || dispatch_miss_operators())
		visit.heap.end = visit.heap.start;

	long result = peek_open(&visit.peek);

	if (result)
		return result;
	find_ended_threads(&visit);
	result = maps_visit(buffer, sizeof(buffer), MAPS_ALL, take_mapping, &visit);
	peek_close(&visit.peek);
	return result;
}
