#include "core/regions.h"

#include "core/maps.h"
#include "core/sys.h"

#define FIRST_CAPACITY 256
/* A longer list is read less often, so that reading takes about a tenth of the time at most. */
#define COST_RATIO 10
#define ANTICIPATION_COST_RATIO 200
/* Programs start their threads one soon after another, so the first few readings are not spaced. */
#define FREE_ANTICIPATIONS 8

struct list {
	size_t count, capacity;
	struct region {
		uintptr_t start, end;
	} regions[];
};

/* No list is ever freed, as a handler may still be reading it. */
static struct {
	_Atomic(struct list *) current;
	struct list *spare;
	uint64_t next_refresh, next_anticipation;
	unsigned anticipations;
} regions;

uintptr_t regions_end(uintptr_t address)
{
	const struct list *list = regions.current;

	for (size_t low = 0, high = list ? list->count : 0; low < high;) {
		const struct region region = list->regions[(low + high) / 2];

		if (address < region.start)
			high = (low + high) / 2;
		else if (address >= region.end)
			low = (low + high) / 2 + 1;
		else
			return region.end;
	}
	return 0;
}

static bool make_room(void)
{
	const struct list *old = regions.spare;

	if (old && old->count < old->capacity)
		return true;

	size_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
	struct list *list = sys_allocate(sizeof(*list) + capacity * sizeof(struct region));

	if (!list)
		return false;
	if (old)
		__builtin_memcpy(list, old, sizeof(*old) + old->count * sizeof(struct region));
	list->capacity = capacity;
	regions.spare = list;
	return true;
}

static bool add_mapping(const struct maps_entry *mapping, void *arg)
{
	(void)arg;
	if (mapping->readable && !mapping->shared && make_room())
		regions.spare->regions[regions.spare->count++] =
			(struct region){ mapping->start, mapping->end };
	return true;
}

void regions_refresh(void)
{
	uint64_t start = sys_now();
	char buffer[SYS_PAGE];

	if (start < regions.next_refresh)
		return;
	if (regions.spare)
		regions.spare->count = 0;
	if (maps_visit(buffer, sizeof(buffer), MAPS_WRITABLE, add_mapping, NULL) || !regions.spare)
		return;
	if (regions.spare->count > FIRST_CAPACITY)
		regions.next_refresh = start + COST_RATIO * (sys_now() - start);
	regions.spare = atomic_exchange(&regions.current, regions.spare);
	/* Made later, it could take the place of a library that the program has just unloaded. */
	if (!regions.spare)
		make_room();
}

void regions_anticipate(void)
{
	const uint64_t start = sys_now();

	if (start < regions.next_anticipation)
		return;
	regions_refresh();
	if (++regions.anticipations >= FREE_ANTICIPATIONS)
		regions.next_anticipation = start + ANTICIPATION_COST_RATIO * (sys_now() - start);
}

void regions_keep_fresh(void)
{
	if (regions.current)
		regions_refresh();
}
