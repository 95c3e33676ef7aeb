/* The heap profiler's tables, each against a plain array that gets the same operations. */
#include <string.h>

#include "core/sys.h"
#include "heap/blocks.h"
#include "heap/table.h"
#include "kernel.h"
#include "unit.h"

#define ADDRESSES 12000
#define SIDE 20

struct item {
	struct table_key key;
	uint32_t payload;
};

static struct block model[ADDRESSES]; /* A block is live if it has an address. */
static struct table table = TABLE_OF(struct item);
static struct area areas[3];

/* They rise with the index. */
static uintptr_t address_of(size_t index)
{
	return 0x10000 + index * index * 8;
}

static bool add_block(size_t index)
{
	const uint32_t bits = (uint32_t)random_bits();
	const struct block block = { .address = address_of(index),
				     .size = (size_t)random_bits(),
				     .site = bits & BLOCK_MAX_SITE,
				     .slack = (uint8_t)(bits >> 24),
				     .counted = true };

	if (!blocks_add(block))
		return false;
	model[index] = block;
	return true;
}

static void check_block(const struct block *block, const struct block *wanted)
{
	CHECK_EQUAL(block->address, wanted->address);
	CHECK_EQUAL(block->size, wanted->size);
	CHECK(block->site == wanted->site && block->slack == wanted->slack &&
	      block->counted == wanted->counted);
}

static void remove_block(size_t index)
{
	const bool is_live = model[index].address;
	struct block block;

	CHECK(!is_live || *blocks_filter_slot(address_of(index)));
	CHECK_EQUAL(blocks_remove(address_of(index), &block), is_live);
	if (is_live)
		check_block(&block, &model[index]);
	model[index].address = 0;
}

static void churn(size_t percent_live)
{
	for (size_t step = 0; step < 4 * ADDRESSES; step++) {
		const size_t index = random_below(ADDRESSES);

		remove_block(index);
		if (random_below(100) < percent_live)
			CHECK(add_block(index));
	}
	CHECK(!blocks_are_changing());
}

static void remove_all_blocks(void)
{
	for (size_t i = 0; i < ADDRESSES; i++)
		remove_block(i);
}

TEST(blocks_match_a_model_while_the_table_grows_and_shrinks)
{
	area_set_cap(SIZE_MAX);
	churn(95);
	churn(1);
	churn(50);
	remove_all_blocks();
	CHECK(kernel.mapped < kernel.most_mapped / 4);
	for (size_t i = 0; i < sizeof(blocks_filter); i++)
		CHECK_EQUAL(blocks_filter[i], 0);
}

TEST(blocks_are_sorted_by_address)
{
	area_set_cap(SIZE_MAX);
	for (size_t most = 0; most < ADDRESSES; most = 3 * most + 1) {
		size_t count, seen = 0;

		for (size_t i = 0; i < most; i++)
			CHECK(add_block(i * 7919 % ADDRESSES));

		const struct block *sorted = blocks_sort(&count);

		CHECK_EQUAL(count, most);
		for (size_t i = 0; i < ADDRESSES; i++)
			if (model[i].address)
				check_block(&sorted[seen++], &model[i]);
		blocks_clear();
		memset(model, 0, sizeof(model));
		CHECK_EQUAL(kernel.mapped, 0);
	}
}

TEST(blocks_survive_a_full_table_and_a_restart)
{
	size_t added = 0;

	area_set_cap(100 << 10);
	while (add_block(added))
		CHECK(++added < ADDRESSES);
	CHECK(added > 1000 && kernel.most_mapped <= 100 << 10);
	blocks_discount();
	for (size_t i = 0; i < added; i++)
		model[i].counted = false;
	remove_all_blocks();
	CHECK(add_block(added));
}

TEST(blocks_filter_hides_no_block_when_a_count_overflows)
{
	const uint8_t *slot = blocks_filter_slot(8);
	uintptr_t addresses[300];
	struct block block;

	area_set_cap(SIZE_MAX);
	for (uintptr_t address = 8, count = 0; count < COUNT(addresses); address += 8) {
		if (blocks_filter_slot(address) == slot) {
			addresses[count++] = address;
			CHECK(blocks_add((struct block){ .address = address }));
		}
	}
	for (size_t i = 0; i < COUNT(addresses); i++)
		CHECK(*slot && blocks_remove(addresses[i], &block));
}

/* Many keys differ in one word alone. */
static struct table_key key_of(size_t index)
{
	return (struct table_key){ { (uint32_t)(index % SIDE),
				     (uint32_t)(index / SIDE % SIDE) << 20,
				     (uint32_t)(index / SIDE / SIDE) } };
}

static void check_table_against_model(void)
{
	uint32_t numbers[SIDE * SIDE * SIDE] = { 0 }, count = 0;

	for (size_t step = 0; step < 2 * COUNT(numbers); step++) {
		const size_t index = random_below(COUNT(numbers));
		const struct table_key key = key_of(index);
		const bool is_new = !numbers[index];

		CHECK_EQUAL(table_find(&table, key), numbers[index]);
		if (is_new)
			numbers[index] = ++count;
		CHECK_EQUAL(table_intern(&table, key), numbers[index]);

		struct item *item = table_item(&table, numbers[index]);

		CHECK(!memcmp(&item->key, &key, sizeof(key)));
		CHECK_EQUAL(item->payload, is_new ? 0 : index + 1);
		item->payload = (uint32_t)index + 1;
	}
	CHECK_EQUAL(table.count, count);
}

TEST(table_matches_a_model_before_and_after_it_is_cleared)
{
	area_set_cap(SIZE_MAX);
	check_table_against_model();
	table_clear(&table);
	CHECK_EQUAL(kernel.mapped, 0);
	check_table_against_model();
}

TEST(table_keeps_its_items_when_it_is_full)
{
	for (size_t cap = 8 << 10; cap < 64 << 10; cap += SYS_PAGE) {
		size_t added = 0;

		area_set_cap(cap);
		while (table_intern(&table, key_of(added)))
			CHECK(++added < cap);
		CHECK(added && kernel.mapped <= cap && !table_find(&table, key_of(added)));
		for (size_t i = 0; i < added; i++)
			CHECK_EQUAL(table_intern(&table, key_of(i)), i + 1);
		table_clear(&table);
	}
}

static size_t listed_bytes(void)
{
	size_t bytes = 0;

	for (const struct area *area = area_list(); area; area = area->next)
		bytes += area->size;
	return bytes;
}

/* The area's first `filled` bytes are `byte`, and the rest must be zeros. */
struct contents {
	size_t filled;
	uint8_t byte;
};

static void check_and_refill(const struct area *area, struct contents *contents)
{
	for (size_t i = 0; i < area->size; i += 509)
		CHECK_EQUAL(((uint8_t *)area->at)[i], i < contents->filled ? contents->byte : 0);
	*contents = (struct contents){ area->size, (uint8_t)(1 + random_below(255)) };
	for (size_t i = 0; i < area->size; i += 509)
		((uint8_t *)area->at)[i] = contents->byte;
}

TEST(areas_keep_their_bytes_and_stay_under_the_cap)
{
	const size_t cap = 1 << 20;
	struct contents contents[COUNT(areas)] = { 0 };

	area_set_cap(cap);
	for (int step = 0; step < 400; step++) {
		const size_t i = random_below(COUNT(areas)), other = (i + 1) % COUNT(areas);
		const size_t size = random_below(cap * 3 / 4), choice = random_below(8);
		const bool fits = size <= areas[i].size + cap - kernel.mapped;

		if (choice == 0) {
			area_release(&areas[i]);
			contents[i].filled = 0;
		} else if (choice == 1) {
			area_move(&areas[i], &areas[other]);
			contents[i] = contents[other];
			contents[other].filled = 0;
		} else {
			CHECK_EQUAL(area_reserve(&areas[i], size), fits);
			CHECK(!fits || areas[i].size >= size);
		}
		CHECK(areas[i].size >= contents[i].filled && kernel.mapped <= cap);
		CHECK_EQUAL(listed_bytes(), kernel.mapped);
		check_and_refill(&areas[i], &contents[i]);
	}
}

TEST(area_is_unchanged_if_the_kernel_refuses)
{
	area_set_cap(SIZE_MAX);
	CHECK(area_reserve(areas, 100));
	memcpy(areas->at, "kept", 5);
	kernel.refuses_memory = true;
	CHECK(!area_reserve(areas, 100000));
	CHECK_EQUAL(areas->size, SYS_PAGE);
	CHECK_TEXT(areas->at, "kept");
}
