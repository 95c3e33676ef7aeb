#include "recorder/perf_ring.h"
#include "unit.h"

#define CAPACITY 16

struct record {
	struct perf_event_header header;
	uint64_t padding;
	struct perf_record_end end;
};

static struct perf_event_mmap_page control;
static struct record records[CAPACITY];
static struct perf_ring ring = { .control = &control,
				 .data = (const uint8_t *)records,
				 .size = sizeof(records),
				 .largest_record = sizeof(struct record) };

/* Like the kernel, it never fills the last byte, and silently drops what does not fit. The time of
 * a record is its number. */
static void write_records(size_t count)
{
	while (count-- &&
	       control.data_head - control.data_tail + sizeof(*records) < sizeof(records)) {
		const uint64_t index = control.data_head / sizeof(*records);

		records[index % CAPACITY] =
			(struct record){ .header = { PERF_RECORD_SWITCH, 0, sizeof(*records) },
					 .end.time = index + 1 };
		control.data_head += sizeof(*records);
	}
}

static void drop_all(void)
{
	while (!perf_ring_is_empty(&ring))
		perf_ring_drop(&ring);
}

TEST(perf_ring_with_room_has_no_loss)
{
	for (size_t round = 0; round < 3 * CAPACITY; round++) {
		write_records(CAPACITY / 2 - 1);
		perf_ring_refresh(&ring);
		CHECK(!ring.is_full && !ring.loss_time);
		write_records(round % 2);
		drop_all();
	}
}

TEST(perf_ring_is_full_until_the_next_record)
{
	write_records(2 * CAPACITY);
	perf_ring_refresh(&ring);
	drop_all();
	perf_ring_refresh(&ring);
	CHECK(ring.is_full);
	CHECK_EQUAL(ring.loss_time, CAPACITY - 1);
	write_records(1);
	perf_ring_refresh(&ring);
	CHECK(!ring.is_full);
}

TEST(perf_ring_that_fills_while_it_is_read_is_full)
{
	write_records(CAPACITY / 2);
	perf_ring_refresh(&ring);
	perf_ring_drop(&ring);
	write_records(2 * CAPACITY);
	drop_all();
	perf_ring_refresh(&ring);
	CHECK(ring.is_full);
	CHECK_EQUAL(ring.loss_time, CAPACITY);
}
