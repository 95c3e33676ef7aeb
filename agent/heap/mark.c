#include "heap/mark.h"

#include <errno.h>

#include "core/extent.h"
#include "core/service_wait.h"
#include "heap/area.h"
#include "heap/pages.h"

#define WORD sizeof(uintptr_t)

static struct {
	struct block *blocks;
	size_t count, waiting;
	struct area queue; /* Of the blocks that are marked but not yet scanned. */
	enum mark mark;    /* The mark that reached blocks get in this phase. */
	const struct block *leader;
	uintptr_t readable_page;
} marking;

static struct block *block_at(uintptr_t address)
{
	size_t low = 0;

	if (address < marking.blocks->address)
		return NULL;
	for (size_t high = marking.count; high - low > 1;) {
		size_t middle = (low + high) / 2;

		if (marking.blocks[middle].address <= address)
			low = middle;
		else
			high = middle;
	}

	struct block *block = &marking.blocks[low];

	/* C allows a pointer just past the end, and `new T[0]` returns one. */
	return address - block->address <= block->size ? block : NULL;
}

static void scan_words(const uintptr_t *words, size_t count)
{
	for (const uintptr_t *at = words; at < words + count; at++) {
		struct block *block = block_at(*at);

		if (!block || block->mark >= marking.mark || block == marking.leader)
			continue;
		/* A direct leak that turns out to be indirect has been scanned already. */
		if (block->mark == MARK_NONE)
			((uint32_t *)marking.queue.at)[marking.waiting++] =
				(uint32_t)(block - marking.blocks);
		block->mark = marking.mark & MARK_REACHED;
	}
}

/* The block cannot be freed meanwhile. Its untouched and protected pages are skipped. */
static void scan_block(const struct block *block)
{
	uintptr_t at = block->address, end = at + (block->size / WORD + block->slack) * WORD;

	while (at < end && at % WORD == 0) {
		uintptr_t stop = end - page_of(at) > SYS_PAGE ? page_of(at) + SYS_PAGE : end;

		if (page_of(at) == marking.readable_page ||
		    ((stop - at < SYS_PAGE || pages_state(at) != PAGE_UNTOUCHED) &&
		     sys_readable(at))) {
			marking.readable_page = page_of(at);
			scan_words((const uintptr_t *)at, (stop - at) / WORD);
		}
		at = stop;
		service_progress();
	}
}

static void drain(void)
{
	while (marking.waiting)
		scan_block(&marking.blocks[((uint32_t *)marking.queue.at)[--marking.waiting]]);
}

long mark_reachable(struct block *blocks, size_t count, const struct paused_thread *exiting)
{
	struct roots roots = { .blocks = blocks, .block_count = count, .scan = scan_words };

	if (!count)
		return 0;
	if (!area_reserve(&marking.queue, count * sizeof(uint32_t)))
		return -ENOMEM;
	marking.blocks = blocks;
	marking.count = count;
	marking.mark = MARK_REACHED;
	for (uint32_t i = 0; i < count; i++)
		if (blocks[i].mark == MARK_REACHED)
			((uint32_t *)marking.queue.at)[marking.waiting++] = i;
	roots.threads = pause_threads(exiting, &roots.thread_count);
	if (!roots.threads)
		return -ENOMEM;
	pages_open();

	long result = roots_visit(&roots);

	for (size_t i = 0; i < roots.thread_count; i++)
		scan_words(&roots.threads[i].signal_stack, 1);

	drain();
	marking.mark = MARK_INDIRECT;
	for (struct block *block = blocks; !result && block < blocks + count; block++) {
		if (block->mark != MARK_NONE)
			continue;
		block->mark = MARK_DIRECT;
		marking.leader = block;
		scan_block(block);
		drain();
	}
	pages_close();
	return result;
}
