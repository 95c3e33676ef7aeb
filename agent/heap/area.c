#include "heap/area.h"

#include "core/extent.h"

/* An area moves in parts, so that it never takes twice its memory. A part is a multiple of every
 * page size. */
#define MOVE_BYTES (256 << 10)

static struct {
	size_t cap, used;
	struct area *list;
} areas;

void area_set_cap(size_t bytes)
{
	areas.cap = bytes;
}

static void enlist(struct area *area)
{
	if (area->listed)
		return;
	area->listed = true;
	area->next = areas.list;
	areas.list = area;
}

static bool resize(struct area *area, size_t size)
{
	size = page_of(size + SYS_PAGE - 1);
	if (areas.used > areas.cap || size - area->size > areas.cap - areas.used)
		return false;

	/* Not mremap, which a sandbox may forbid. */
	void *at = sys_allocate(size);

	if (!at)
		return false;

	/* A handler that calls exit must not find the area half moved. */
	uint64_t mask = sys_block_signals();

	for (size_t done = 0, part; done < area->size; done += part) {
		part = area->size - done < MOVE_BYTES ? area->size - done : MOVE_BYTES;
		__builtin_memcpy((char *)at + done, (char *)area->at + done, part);
		sys_release((char *)area->at + done, part);
	}
	enlist(area);
	areas.used += size - area->size;
	area->at = at;
	area->size = size;
	sys_restore_signals(mask);
	return true;
}

bool area_reserve(struct area *area, size_t size)
{
	size_t roomy = area->size + area->size / 4;

	return size <= area->size || (roomy > size && resize(area, roomy)) || resize(area, size);
}

void area_release(struct area *area)
{
	if (area->at)
		sys_release(area->at, area->size);
	areas.used -= area->size;
	area->at = NULL;
	area->size = 0;
}

void area_move(struct area *to, struct area *from)
{
	area_release(to);
	enlist(to);
	to->at = from->at;
	to->size = from->size;
	from->at = NULL;
	from->size = 0;
}

const struct area *area_list(void)
{
	return areas.list;
}
