/* The pool of guarded blocks and their stacks, against the kernel's view of the pages. */
#include <string.h>
#include <unistd.h>

#include "core/sys.h"
#include "heap/area.h"
#include "heap/guard_stacks.h"
#include "heap/sampling.h"
#include "unit.h"

#define SLOTS 32
#define TOP 0x100000

/* The pool needs the real mmap, and not kernel.c's. */
uintptr_t real_map(uintptr_t address, size_t size, int protection,
		   int flags) __asm__("__wrap_sys_map_anonymous");

uintptr_t real_map(uintptr_t address, size_t size, int protection, int flags)
{
	const long result = syscall(__NR_mmap, address, size, protection, flags, -1, 0);

	return result == -1 ? 0 : (uintptr_t)result;
}

static void open_pool(void)
{
	area_set_cap(SIZE_MAX);
	CHECK(guard_pool_open(SLOTS));
}

static void check_new_block(struct place *place, size_t alignment, bool at_end)
{
	const uintptr_t block = place->block, end = block + place->size + !place->size;
	const uintptr_t outside = at_end ? end + alignment - 1 : block - 1;

	CHECK(block % alignment == 0 && sys_readable(block) && sys_readable(end - 1));
	CHECK(!sys_readable(outside) && guard_pool_holds(outside) && !guard_pool_is_open(outside));
	CHECK(guard_pool_place_of(block) == place && guard_pool_blame(outside) == place);
	CHECK(!place->size || (!*(char *)block && !*(char *)(end - 1)));
	memset((void *)block, 1, place->size);
	CHECK_EQUAL(guard_pool_find_damage(place), 0);
}

TEST(guarded_blocks_of_any_size_lie_against_a_guard_page)
{
	struct place *live[SLOTS] = { 0 };
	unsigned taken = 0;

	open_pool();
	for (int round = 0; round < 4000; round++) {
		struct place **slot = &live[random_below(SLOTS)];
		const size_t size = random_below((size_t)1 << random_below(20)),
			     alignment = (size_t)16 << random_below(4);
		const bool at_end = random_below(2);

		if (*slot) {
			CHECK_EQUAL(guard_pool_find_damage(*slot), 0);
			guard_pool_give_back(*slot);
			CHECK(!sys_readable((*slot)->block) &&
			      guard_pool_blame((*slot)->block) == *slot);
		}
		*slot = guard_pool_take(size, alignment, at_end, (uint32_t)round);
		if (*slot)
			check_new_block(*slot, alignment, at_end);
		taken += *slot != NULL;
	}
	CHECK(taken > 2500);
}

TEST(guarded_blocks_show_a_write_to_any_byte_of_their_padding)
{
	open_pool();

	const struct place *place = guard_pool_take(13, 16, true, 0);

	for (uintptr_t at = place->block / SYS_PAGE * SYS_PAGE; at < place->block + 16; at++) {
		*(char *)at ^= 1;
		CHECK_EQUAL(guard_pool_find_damage(place), at - place->block < 13 ? 0 : at);
		*(char *)at ^= 1;
	}
}

TEST(guarded_places_are_used_again_in_the_order_of_their_frees)
{
	struct place *places[2 * SLOTS];

	open_pool();
	for (size_t i = 0; i < COUNT(places); i += 2) {
		places[i + 1] = guard_pool_take(8, 16, true, 0);
		places[i] = guard_pool_take(8, 16, true, 0);
		guard_pool_give_back(places[i]);
		guard_pool_give_back(places[i + 1]);
	}
	for (size_t i = 0; i < 3 * COUNT(places); i++) {
		CHECK(guard_pool_take(8, 16, true, 0) == places[i % COUNT(places)]);
		guard_pool_give_back(places[i % COUNT(places)]);
	}
}

TEST(guarded_neighbours_are_not_blamed_for_an_access_halfway_between_them)
{
	open_pool();

	const struct place *low = guard_pool_take(16, 16, true, 0),
			   *high = guard_pool_take(16, 16, false, 0);

	CHECK(guard_pool_blame(low->block + 1000) == low);
	CHECK(guard_pool_blame(high->block - 1000) == high);
	CHECK(!guard_pool_blame(low->block + SYS_PAGE / 2));
}

TEST(guarded_stacks_survive_their_neighbours_and_take_bounded_memory)
{
	static struct place places[SLOTS];
	static struct captured_word words[SLOTS][100], copy[100];
	size_t counts[SLOTS] = { 0 }, memory = 0;

	area_set_cap(SIZE_MAX);
	for (int round = 0; round < 20000; round++) {
		const size_t i = random_below(SLOTS);
		struct captured_stack stack = { .words = copy };
		struct guard_moment moment;

		CHECK_EQUAL(guard_stacks_expand(&places[i], PLACE_FREE, TOP, &stack, &moment),
			    counts[i] != 0);
		CHECK(!counts[i] ||
		      (stack.count == counts[i] && stack.sp == words[i]->address + 8));
		CHECK(!memcmp(copy, words[i], counts[i] * sizeof(*copy)));
		counts[i] = random_below(100);
		for (size_t at = counts[i], address = TOP; at--; address -= 8 * random_below(99))
			words[i][at] = (struct captured_word){ address, (uint32_t)random_below(3),
							       (uint32_t)random_bits() };
		stack = (struct captured_stack){ words[i], counts[i], .sp = words[i]->address + 8 };
		guard_stacks_keep(&places[i], PLACE_FREE, counts[i] ? &stack : NULL);
	}
	for (const struct area *area = area_list(); area; area = area->next)
		memory += area->size;
	CHECK(memory < sizeof(words));
}

TEST(guarded_allocations_are_one_in_the_interval)
{
	const uint32_t intervals[] = { 1, 2, 3, 10, 5000, 64 << 20 };

	this_thread.random = 1;
	for (size_t i = 0; i < COUNT(intervals); i++) {
		double mean = 0;

		for (int tries = 0; tries < 50000; tries++)
			mean += sampling_count(intervals[i]) / 50000.0;
		CHECK(mean > 0.96 * intervals[i] && mean < 1.04 * intervals[i]);
	}
}
