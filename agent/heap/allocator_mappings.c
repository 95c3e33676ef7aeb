#include "heap/allocator_mappings.h"

#include <sys/mman.h>

#include "heap/allocator.h"
#include "heap/area.h"
#include "heap/imports.h"
#include "heap/thread.h"

/* A bit for each page of a window of 4 GiB. It needs no lock, which a fork could leave held. */
#define WINDOW_PAGES (1u << 20)
#define WINDOWS (sizeof(uintptr_t) == 4 ? 1 : 8)

typedef int unmap_function(void *, size_t);

static struct {
	struct area bits;
	atomic_uintptr_t windows[WINDOWS]; /* Each window's number plus one. 0 is a free entry. */
	mapping_function *map;
	unmap_function *unmap;
	bool watched;
} mappings;

/* The word that holds a page's bit. Null if its window is not in the table and is not added. */
static atomic_uint *word_of(uintptr_t page, bool add)
{
	const uintptr_t window = page / WINDOW_PAGES + 1;

	for (size_t i = 0; i < WINDOWS; i++) {
		uintptr_t vacant = 0;

		if (add)
			atomic_compare_exchange_strong(&mappings.windows[i], &vacant, window);
		if (mappings.windows[i] == window)
			return (atomic_uint *)mappings.bits.at +
			       (i * WINDOW_PAGES + page % WINDOW_PAGES) / 32;
	}
	return NULL;
}

static void mark(const void *start, size_t size, bool held)
{
	uintptr_t page = (uintptr_t)start / SYS_PAGE;

	for (size_t left = size / SYS_PAGE + (size % SYS_PAGE != 0); left; left--, page++) {
		atomic_uint *word = word_of(page, held);

		if (word && held)
			*word |= 1u << page % 32;
		else if (word)
			*word &= ~(1u << page % 32);
	}
}

/* What the library maps outside a call to its allocator may be for another purpose. */
static void *map(uintptr_t wish, size_t size, uintptr_t access, uintptr_t flags, uintptr_t fd,
		 uintptr_t a, uintptr_t b, uintptr_t c)
{
	void *start = (void *)mappings.map(wish, size, access, flags, fd, a, b, c);

	if (start != MAP_FAILED && this_thread.inside)
		mark(start, size, true);
	return start;
}

static int unmap(void *start, size_t size)
{
	mark(start, size, false);
	return mappings.unmap(start, size);
}

void allocator_mappings_watch(void)
{
	struct imports imports;

	if (!imports_open(&imports, (uintptr_t)allocator_functions[CALL_MALLOC]))
		return;

	const char *name = imports_find(&imports, "mmap64") ? "mmap64" : "mmap";
	void **maps = imports_find(&imports, name), **unmaps = imports_find(&imports, "munmap");

	if (!maps || !unmaps || imports_find(&imports, "mremap"))
		return;
	/* A slot may still lead to the loader, which would overwrite it. */
	mappings.map = allocator_global(name);
	mappings.unmap = allocator_global("munmap");
	mappings.watched = mappings.map && mappings.unmap &&
			   area_reserve(&mappings.bits, WINDOWS * WINDOW_PAGES / 8) &&
			   imports_replace(&imports, unmaps, unmap) &&
			   imports_replace(&imports, maps, map);
}

bool allocator_mappings_are_watched(void)
{
	return mappings.watched;
}

bool allocator_mappings_hold(uintptr_t address)
{
	const uintptr_t page = address / SYS_PAGE;
	const atomic_uint *word = word_of(page, false);

	return word && *word >> page % 32 & 1;
}
