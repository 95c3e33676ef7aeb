#include <string.h>

#include "shared/heap_records.h"
#include "shared/records.h"
#include "unit.h"

/* Writes a record into exactly `room` bytes and reads it into `copy`. Every cut must be refused,
 * except one between the numbers of the last `optional` bytes. */
#define ROUND_TRIP(kind, record, copy, room) ROUND_TRIP_WITH_TAIL(kind, record, copy, room, 0)
#define ROUND_TRIP_WITH_TAIL(kind, record, copy, room, optional)                                   \
	do {                                                                                       \
		static uint8_t bytes[room];                                                        \
		const uint8_t *whole = kind##_record_put(bytes, record);                           \
                                                                                                   \
		for (const uint8_t *end = bytes; end <= whole; end++) {                            \
			struct wire_in in = { .at = bytes, .end = end };                           \
                                                                                                   \
			CHECK_EQUAL(kind##_record_get(&in, copy),                                  \
				    whole - end <= (optional) &&                                   \
					    (whole - end) % WIRE_MAX_VARINT == 0);                 \
		}                                                                                  \
	} while (0)

/* Each takes the most bytes that a number can. */
static void fill_with_large_numbers(void *record, size_t size)
{
	for (size_t i = 0; i < size / sizeof(uint64_t); i++)
		((uint64_t *)record)[i] = random_bits() | (uint64_t)1 << 63;
}

static struct wire_bytes bytes_of(const char *text)
{
	return (struct wire_bytes){ (const uint8_t *)text, strlen(text) };
}

static bool holds(struct wire_bytes bytes, const char *text)
{
	return bytes.size == strlen(text) && !memcmp(bytes.data, text, bytes.size);
}

TEST(records_of_a_process_and_a_heap_dump_round_trip)
{
	struct process_record process, process_copy;
	struct heap_record heap, heap_copy;

	fill_with_large_numbers(&process, sizeof(process));
	process.word_size = 4;
	ROUND_TRIP_WITH_TAIL(process, &process, &process_copy, PROCESS_RECORD_MAX, WIRE_MAX_VARINT);
	CHECK(!memcmp(&process, &process_copy, sizeof(process)));
	fill_with_large_numbers(&heap, sizeof(heap));
	heap.is_leak_check = 1;
	ROUND_TRIP_WITH_TAIL(heap, &heap, &heap_copy, HEAP_RECORD_MAX, 6L * WIRE_MAX_VARINT);
	CHECK(!memcmp(&heap, &heap_copy, sizeof(heap)));
}

TEST(records_of_a_module_and_an_event_round_trip)
{
	struct module_record module = { .path = bytes_of("/lib/a.so"),
					.build_id = bytes_of("id"),
					.image = bytes_of("code") },
			     module_copy = { 0 };
	struct event_record event = event_of_clock(SAMPLING_WALL, 250), event_copy = { 0 };

	fill_with_large_numbers(&module, offsetof(struct module_record, path));
	module.size = 4096;
	ROUND_TRIP(module, &module, &module_copy, MODULE_RECORD_FIXED + 15);
	CHECK(!memcmp(&module, &module_copy, offsetof(struct module_record, path)));
	CHECK(holds(module_copy.path, "/lib/a.so") && holds(module_copy.build_id, "id") &&
	      holds(module_copy.image, "code"));
	ROUND_TRIP(event, &event, &event_copy, EVENT_RECORD_MAX);
	CHECK(event_copy.period == 250 && holds(event_copy.name, "wall-clock"));
}
