#include "heap/pages.h"

#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/emulation.h"
#include "core/sandbox.h"
#include "core/service.h"
#include "core/tasks.h"
#include "core/text.h"
#include "heap/area.h"

#define WINDOW 512
/* Of an entry in pagemap. */
#define PRESENT_OR_SWAPPED ((uint64_t)3 << 62)
#define FILE_OR_SHARED ((uint64_t)1 << 61)

struct unlocked {
	uintptr_t start, size, protection;
};

static struct {
	int map;
	unsigned shift;
	bool may_ask_cache;
	uintptr_t first, count; /* The pages of the window. */
	uint64_t window[WINDOW];
	struct area unlocked;
	size_t unlocked_count;
} pages SELDOM_TOUCHED;

void pages_open(void)
{
	char text[TASKS_STATUS_SIZE];

	pages.count = 0;
	pages.shift = (unsigned)__builtin_ctzl(getauxval(AT_PAGESZ));
	/* Under qemu, the file is about qemu's own addresses. */
	text_format(text, sizeof(text), "%d/pagemap", service_tid());
	pages.map = emulation_is_active() ? -1 : sys_open(tasks_directory(), text, O_RDONLY);

	/* That file is optional, and closed to a program that has changed its ids. mincore tells
	 * nearly the same, but misses pages in swap, and sandboxes seldom allow it. */
	tasks_read((int)sys(gettid), "status", text, sizeof(text));
	pages.may_ask_cache = !sandbox_has_filter() &&
			      !tasks_status_number(&(const char *){ text }, "VmSwap", 10);
}

void pages_close(void)
{
	for (const struct unlocked *at = pages.unlocked.at; pages.unlocked_count;
	     at++, pages.unlocked_count--)
		sys(mprotect, at->start, at->size, at->protection);
	sys(close, pages.map);
}

bool pages_know_written(void)
{
	return pages.map >= 0;
}

static enum page_state ask_cache(uintptr_t page)
{
	unsigned char resident;

	if (!pages.may_ask_cache || sys(mincore, page << pages.shift, 1, &resident))
		return PAGE_UNKNOWN;
	return resident & 1 ? PAGE_PRESENT : PAGE_UNTOUCHED;
}

enum page_state pages_state(uintptr_t address)
{
	const uintptr_t page = address >> pages.shift;

	if (pages.map < 0)
		return ask_cache(page);
	if (page - pages.first >= pages.count) {
		long got = sys_pread(pages.map, pages.window, sizeof(pages.window),
				     (uint64_t)page * sizeof(*pages.window));

		pages.first = page;
		pages.count = got > 0 ? (size_t)got / sizeof(*pages.window) : 0;
	}
	if (!pages.count)
		return PAGE_UNKNOWN;

	const uint64_t entry = pages.window[page - pages.first];

	return !(entry & PRESENT_OR_SWAPPED) ? PAGE_UNTOUCHED
	       : entry & FILE_OR_SHARED      ? PAGE_PRESENT
					     : PAGE_WRITTEN;
}

bool pages_unlock(const struct maps_entry *mapping)
{
	const struct unlocked before = { mapping->start, mapping->end - mapping->start,
					 (mapping->writable ? PROT_WRITE : 0u) |
						 (mapping->executable ? PROT_EXEC : 0u) };

	if (!area_reserve(&pages.unlocked, (pages.unlocked_count + 1) * sizeof(before)) ||
	    sys(mprotect, before.start, before.size, before.protection | PROT_READ))
		return false;
	((struct unlocked *)pages.unlocked.at)[pages.unlocked_count++] = before;
	return true;
}
