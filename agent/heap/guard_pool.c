#include "heap/guard_pool.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/sys.h"
#include "heap/area.h"
#include "heap/guard_padding.h"

#define RANKS 5
#define MAP_FLAGS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
/* The most padding on each side of a block, which bounds its cost with large pages. */
#define MOST_PADDING SYS_PAGE
/* Once three quarters of the slots are taken, one origin may have this fraction of what is left. */
#define CROWDED_SHARE 16

/* The places for one class of size. Each begins with its guard page. */
struct rank {
	uintptr_t start;
	size_t span; /* The largest block. */
	uint32_t first, count, used, live;
	uint32_t oldest, newest; /* The ends of the queue, as indices plus one. */
};

struct range {
	uintptr_t start, end;
};

struct guard_range guard_range;

static struct {
	struct rank ranks[RANKS];
	struct area places;
	size_t page;
	uint32_t count, slots, live;
} pool;

static struct place *place_at(uint32_t index)
{
	return (struct place *)pool.places.at + index;
}

static uint32_t index_of(const struct place *place)
{
	return (uint32_t)(place - place_at(0));
}

/* At most half of a rank's places are live, so that a freed one is never needed at once. Freed
 * places cost no memory, and the kernel merges their mappings with the guard pages'. */
uint64_t guard_pool_size(uint32_t slots)
{
	static const struct {
		uint32_t span, slots_each, least, most;
	} plans[RANKS] = { { SYS_PAGE, 1, 1, UINT16_MAX },
			   { 32 << 10, 4, 1, 512 },
			   { 256 << 10, 8, 1, 64 },
			   { 2 << 20, 32, 0, 8 },
			   { 16 << 20, 128, 0, 2 } };
	uint64_t size = 0;

	pool.page = getauxval(AT_PAGESZ);
	pool.count = 0;
	for (unsigned i = 0; i < RANKS; i++) {
		struct rank *rank = &pool.ranks[i];
		uint32_t live = slots / plans[i].slots_each;

		live = live < plans[i].least ? plans[i].least : live;
		live = live > plans[i].most ? plans[i].most : live;
		*rank = (struct rank){ .start = (uintptr_t)size,
				       .span = plans[i].span > pool.page ? plans[i].span
									 : pool.page,
				       .first = pool.count,
				       .count = i && plans[i].span <= pool.page ? 0 : 2 * live };
		pool.count += rank->count;
		size += (uint64_t)rank->count * (pool.page + rank->span);
	}
	return size + pool.page;
}

/* It gives new pages, which are zeros. Not mprotect, which a sandbox may forbid. */
static bool replace(struct range pages, int protection)
{
	return sys_map_anonymous(pages.start, pages.end - pages.start, protection,
				 MAP_FLAGS | MAP_FIXED);
}

bool guard_pool_open(uint32_t slots)
{
	const size_t size = (size_t)guard_pool_size(slots);
	const uintptr_t start = area_reserve(&pool.places, pool.count * sizeof(struct place))
					? sys_map_anonymous(0, size, PROT_NONE, MAP_FLAGS)
					: 0;

	if (!start)
		return false;
	for (struct rank *rank = pool.ranks; rank < pool.ranks + RANKS; rank++)
		rank->start += start;
	pool.slots = slots;
	guard_range = (struct guard_range){ start, size };
	return true;
}

static struct rank *rank_for(size_t size)
{
	for (struct rank *rank = pool.ranks; rank < pool.ranks + RANKS; rank++)
		if (rank->count && size <= rank->span)
			return rank;
	return NULL;
}

static uint32_t room_in(const struct rank *rank)
{
	const uint32_t own = rank->count / 2 - rank->live, all = pool.slots - pool.live;

	return own < all ? own : all;
}

bool guard_pool_has_room(size_t size, size_t alignment)
{
	const struct rank *rank = rank_for(size);

	return rank && alignment <= pool.page && room_in(rank);
}

/* A block of no bytes still has a page, on which a write to it is found. */
static struct range pages_of(uintptr_t block, size_t size)
{
	return (struct range){ block & -pool.page,
			       (block + size + !size + pool.page - 1) & -pool.page };
}

static struct range padded(const struct place *place)
{
	const uintptr_t end = place->block + place->size;
	struct range range = pages_of(place->block, place->size);

	if (place->block - range.start > MOST_PADDING)
		range.start = place->block - MOST_PADDING;
	if (range.end - end > MOST_PADDING)
		range.end = end + MOST_PADDING;
	return range;
}

uintptr_t guard_pool_find_damage(const struct place *place)
{
	const struct range range = padded(place);
	const uintptr_t end = place->block + place->size;

	/* The program may have protected the pages of its block. */
	if (range.start == place->block && range.end == end)
		return 0;
	if (!sys_readable(range.start) || !sys_readable(range.end - 1))
		return 0;

	const uintptr_t after = guard_padding_find_damage(end, range.end);

	return after ? after : guard_padding_find_damage(range.start, place->block);
}

/* Long-lived blocks mostly come from a few stacks, which would otherwise take every slot. */
static bool is_crowded_by(const struct rank *rank, uint32_t origin)
{
	const uint32_t room = room_in(rank);

	return room * 4 <= rank->count / 2 && place_at(origin)->from_origin * CROWDED_SHARE >= room;
}

struct place *guard_pool_take(size_t size, size_t alignment, bool at_end, uint32_t origin)
{
	struct rank *rank = rank_for(size);

	origin = (uint16_t)origin % pool.count;
	if (!guard_pool_has_room(size, alignment) || is_crowded_by(rank, origin))
		return NULL;

	const uint32_t index =
		rank->used < rank->count ? rank->first + rank->used : rank->oldest - 1;
	const uintptr_t start =
		rank->start + (index - rank->first) * (pool.page + rank->span) + pool.page;
	const uintptr_t block = at_end ? (start + rank->span - size - !size) & -alignment : start;
	const struct range pages = pages_of(block, size);
	struct place *place = place_at(index);

	if (!replace(pages, PROT_READ | PROT_WRITE)) {
		/* A failure can leave a hole, in which the kernel would put other memory. */
		replace(pages, PROT_NONE);
		return NULL;
	}
	if (rank->used < rank->count)
		rank->used++;
	else
		rank->oldest = place->next;
	place->block = block;
	place->size = (uint32_t)size;
	place->origin = (uint16_t)origin;
	place->rank = (uint8_t)(rank - pool.ranks);
	place->state = PLACE_LIVE;
	place_at(origin)->from_origin++;
	rank->live++;
	pool.live++;
	guard_padding_fill(padded(place).start, block);
	guard_padding_fill(block + size, padded(place).end);
	return place;
}

void guard_pool_give_back(struct place *place)
{
	struct rank *rank = &pool.ranks[place->rank];

	place->state = PLACE_FREED;
	place_at(place->origin)->from_origin--;
	rank->live--;
	pool.live--;
	/* This fails only beyond the limit of mappings, and the block then stays accessible. */
	replace(pages_of(place->block, place->size), PROT_NONE);
	place->next = 0;
	*(rank->oldest ? &place_at(rank->newest - 1)->next : &rank->oldest) = index_of(place) + 1;
	rank->newest = index_of(place) + 1;
}

struct place *guard_pool_place_of(uintptr_t address)
{
	for (const struct rank *rank = pool.ranks; rank < pool.ranks + RANKS; rank++) {
		const size_t stride = pool.page + rank->span;

		if (address - rank->start < rank->count * stride)
			return place_at(rank->first + (uint32_t)((address - rank->start) / stride));
	}
	return place_at(pool.count - 1);
}

bool guard_pool_is_open(uintptr_t address)
{
	const struct place *place = guard_pool_place_of(address);
	const struct range pages = pages_of(place->block, place->size);

	return place->state == PLACE_LIVE && address >= pages.start && address < pages.end;
}

static size_t distance_to(const struct place *place, uintptr_t address)
{
	if (place->state == PLACE_UNUSED)
		return SIZE_MAX;
	if (address < place->block)
		return place->block - address;
	return address - place->block < place->size ? 0 : address - place->block - place->size;
}

/* A guard page lies between two blocks, so one of them must be clearly the nearer. */
struct place *guard_pool_blame(uintptr_t address)
{
	const uint32_t own = index_of(guard_pool_place_of(address));
	size_t nearest = SIZE_MAX, second = SIZE_MAX;
	struct place *found = NULL;

	for (uint32_t index = own ? own - 1 : 0; index <= own + 1 && index < pool.count; index++) {
		const size_t distance = distance_to(place_at(index), address);

		if (distance < second)
			second = distance < nearest ? nearest : distance;
		if (distance < nearest) {
			nearest = distance;
			found = place_at(index);
		}
	}
	return nearest <= 2 * pool.page && nearest < second / 2 ? found : NULL;
}

struct place *guard_pool_next(struct place *place)
{
	const uint32_t index = place ? index_of(place) + 1 : 0;

	for (const struct rank *rank = pool.ranks; rank < pool.ranks + RANKS; rank++)
		if (rank->used && index < rank->first + rank->used)
			return place_at(index > rank->first ? index : rank->first);
	return NULL;
}
