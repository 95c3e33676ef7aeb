/* The journal's numbers and framing, against bytes worked out from docs/file-format.md and zlib. */
#include <string.h>
#include <zlib.h>

#include "shared/wire.h"
#include "unit.h"

#define BYTES(text) ((struct wire_bytes){ (const uint8_t *)(text), sizeof(text) - 1 })

static void check_bytes(const uint8_t *start, const uint8_t *end, struct wire_bytes wanted)
{
	CHECK_EQUAL(end - start, wanted.size);
	CHECK(!memcmp(start, wanted.data, wanted.size));
}

TEST(wire_writes_numbers_as_leb128)
{
	uint8_t out[WIRE_MAX_VARINT];

	check_bytes(out, wire_put(out, 0), BYTES("\x00"));
	check_bytes(out, wire_put(out, 127), BYTES("\x7f"));
	check_bytes(out, wire_put(out, 624485), BYTES("\xe5\x8e\x26"));
	check_bytes(out, wire_put(out, (uint64_t)1 << 32), BYTES("\x80\x80\x80\x80\x10"));
	check_bytes(out, wire_put(out, UINT64_MAX),
		    BYTES("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"));
	check_bytes(out, wire_put_flagged(out, 64, true), BYTES("\x81\x01"));
	check_bytes(out, wire_put_flagged(out, UINT64_MAX, false),
		    BYTES("\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x03"));
	check_bytes(out, wire_put_bytes(out, "ab", 2), BYTES("\2ab"));
}

static void check_number(uint64_t value, bool is_flagged)
{
	uint8_t out[WIRE_MAX_VARINT];
	const uint8_t *whole =
		is_flagged ? wire_put_flagged(out, value, value % 3) : wire_put(out, value);

	for (const uint8_t *end = out; end <= whole; end++) {
		struct wire_in in = { .at = out, .end = end };
		bool flag = value % 3;
		const uint64_t got = is_flagged ? wire_get_flagged(&in, &flag) : wire_get(&in);

		CHECK(in.at == end && in.bad == (end < whole));
		CHECK(in.bad || (got == value && flag == (value % 3 != 0)));
		if (!is_flagged) {
			in = (struct wire_in){ .at = out, .end = end };
			CHECK_EQUAL(wire_get_word(&in), got);
			CHECK(in.at == end && in.bad == (end < whole));
		}
	}
}

TEST(wire_reads_numbers_of_every_length_and_notices_a_cut)
{
	for (unsigned bits = 0; bits < 64; bits++) {
		const uint64_t values[] = { UINT64_MAX >> bits, (uint64_t)1 << bits,
					    random_bits() >> bits };

		for (size_t i = 0; i < 2 * COUNT(values); i++)
			check_number(values[i / 2], i % 2);
	}
}

TEST(wire_refuses_an_endless_number_and_a_string_past_the_end)
{
	struct wire_in number = wire_over(BYTES("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"));
	struct wire_in string = wire_over(BYTES("\3ab"));

	CHECK(!wire_get(&number) && number.bad);
	CHECK(!wire_get_bytes(&string).size && string.bad);
}

TEST(wire_codes_differences_of_any_size)
{
	CHECK_EQUAL(wire_difference(13, 10), 6);
	CHECK_EQUAL(wire_difference(10, 13), 5);
	for (int i = 0; i < 1000; i++) {
		const board_word value = random_bits(), base = random_bits();

		CHECK_EQUAL(wire_add_difference(base, wire_difference(value, base)), value);
	}
}

TEST(wire_crc_is_that_of_zlib)
{
	uint8_t data[2000];

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = (uint8_t)random_bits();
	for (unsigned size = 0; size < sizeof(data); size += 37)
		CHECK_EQUAL(wire_crc(wire_crc(0, data, size / 3), data + size / 3, size - size / 3),
			    crc32(0, data, size));
}

static enum wire_record read_record(const uint8_t *record, size_t size)
{
	struct wire_in in = { .at = record, .end = record + size }, payload;
	uint8_t type;
	enum wire_record result = wire_get_record(&in, &type, &payload);

	CHECK(in.at == (result == WIRE_RECORD_OK ? in.end : record));
	if (result == WIRE_RECORD_OK)
		CHECK(type == RECORD_NOTE && payload.at == record + 3 && payload.end == in.end - 4);
	return result;
}

TEST(wire_accepts_a_record_only_if_it_is_whole)
{
	uint8_t record[3 + 130 + 4] = { RECORD_NOTE, 0x82, 0x01, 'a' };
	const uLong crc = crc32(0, record, sizeof(record) - 4);

	for (unsigned i = 0; i < 4; i++)
		record[sizeof(record) - 4 + i] = (uint8_t)(crc >> 8 * i);
	CHECK_EQUAL(read_record(record, sizeof(record)), WIRE_RECORD_OK);
	for (size_t size = 0; size < sizeof(record); size++)
		CHECK_EQUAL(read_record(record, size), WIRE_RECORD_CUT);
	for (size_t bit = 0; bit < 8 * sizeof(record); bit++) {
		record[bit / 8] ^= (uint8_t)(1 << bit % 8);
		CHECK(read_record(record, sizeof(record)) != WIRE_RECORD_OK);
		record[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}
