/* The journal's numbers, records and snapshots: what the writer writes reads back the same. */
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "shared/journal_writer.h"
#include "shared/sample_record.h"
#include "unit.h"

#define CONTEXTS 3
#define WORDS 40
#define THREADS 5
#define STACK_TOP 0x7ff000

struct buffer {
	uint8_t bytes[1 << 14];
	size_t size;
};

static uint64_t random_number(void)
{
	uint64_t bits = random_bits();

	return bits >> random_below(64);
}

static void collect(void *arg, const void *data, size_t size)
{
	struct buffer *buffer = arg;

	CHECK(size <= sizeof(buffer->bytes) - buffer->size);
	memcpy(buffer->bytes + buffer->size, data, size);
	buffer->size += size;
}

static struct wire_in reading(const struct buffer *buffer)
{
	return wire_over((struct wire_bytes){ buffer->bytes, buffer->size });
}

static void begin(struct journal_writer *writer, struct buffer *buffer, uint64_t max_size)
{
	static void *room;

	room = malloc(journal_writer_room(CONTEXTS, WORDS));
	journal_writer_init(writer, collect, buffer, room, CONTEXTS, WORDS);
	journal_writer_begin(writer, 0, max_size);
	CHECK(buffer->size == JOURNAL_HEADER_SIZE && !memcmp(buffer->bytes, "\x89XPROF\r\n\2", 9));
	buffer->size = 0;
}

TEST(numbers_are_leb128)
{
	uint8_t bytes[WIRE_MAX_VARINT];

	/* The example of DWARF 5, section 7.6. */
	CHECK(wire_put(bytes, 12857) == bytes + 2 && bytes[0] == 0x80 + 57 && bytes[1] == 100);
	CHECK(wire_put_flagged(bytes, 6428, true) == bytes + 2 && bytes[0] == 0x80 + 57 &&
	      bytes[1] == 100);
	CHECK_EQUAL(wire_difference(7, 4), 6);
	CHECK_EQUAL(wire_difference(4, 7), 5);
}

TEST(numbers_read_back_and_cut_ones_are_noticed)
{
	for (int round = 0; round < 20000; round++) {
		const uint64_t value = round ? random_number() : UINT64_MAX, base = random_number();
		uint8_t bytes[2 * WIRE_MAX_VARINT];
		const uint8_t *end = wire_put_flagged(wire_put(bytes, value), value, round % 2);
		struct wire_in in = { bytes, end, false }, cut = { bytes, end - 1, false };
		bool flag;

		CHECK_EQUAL(wire_get(&in), value);
		CHECK_EQUAL(wire_get_flagged(&in, &flag), value);
		CHECK(flag == round % 2 && in.at == end && !in.bad);
		wire_get(&cut);
		wire_get_flagged(&cut, &flag);
		CHECK(cut.bad);
		CHECK_EQUAL(wire_add_difference(base, wire_difference(value, base)), value);
	}
}

TEST(a_record_has_zlibs_checksum_and_no_changed_bit_passes)
{
	static struct buffer buffer;
	struct journal_writer writer;
	struct wire_in payload;
	uint8_t type;

	begin(&writer, &buffer, 0);
	journal_write_text(&writer, 300, "some text");

	const size_t body = buffer.size - WIRE_CHECK_SIZE;
	const uint8_t *check = buffer.bytes + body;

	CHECK_EQUAL((uint32_t)(check[0] | check[1] << 8 | check[2] << 16) | (uint32_t)check[3]
										    << 24,
		    crc32(0, buffer.bytes, (uInt)body));
	for (size_t bit = 0; bit <= 8 * buffer.size; bit++) {
		struct wire_in in = reading(&buffer);

		buffer.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
		CHECK_EQUAL(wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK,
			    bit == 8 * buffer.size);
		buffer.bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
	}
}

TEST(the_cap_leaves_room_for_the_end)
{
	static struct buffer buffer;
	const uint64_t longest[] = { UINT64_MAX, UINT64_MAX, UINT64_MAX };
	struct journal_writer writer;

	begin(&writer, &buffer, 1000);
	while (journal_write_text(&writer, 1, "some text"))
		;
	CHECK(writer.full && writer.size > 800);
	CHECK(journal_write_numbers(&writer, RECORD_CLOCK, 0, longest, 3) &&
	      journal_write_end(&writer));
	CHECK(writer.size <= 1000 && writer.size == buffer.size + JOURNAL_HEADER_SIZE);
}

/* A slot that holds 0 is no word. Mostly the inner ones change, as on a real stack. */
static size_t change_stack(board_word slots[WORDS], struct stack_word *words, board_word sp,
			   unsigned word_size)
{
	size_t count = 0;

	for (size_t changes = random_below(5); changes--;)
		slots[random_below(1 + random_below(WORDS))] =
			random_below(3) ? random_number() : random_below(2) * (STACK_TOP - 8);
	for (size_t i = 0; i < WORDS; i++) {
		const board_word address = STACK_TOP - (WORDS - i) * word_size;

		if (slots[i] && address >= sp)
			words[count++] = (struct stack_word){ address, slots[i] };
	}
	return count;
}

TEST(samples_of_more_threads_than_contexts_read_back)
{
	static struct buffer buffer;
	static board_word slots[THREADS][WORDS];
	static struct stack_word kept[CONTEXTS][WORDS];
	size_t kept_count[CONTEXTS] = { 0 }, shared = 0;
	struct journal_writer writer;

	begin(&writer, &buffer, 0);
	for (int round = 0; round < 5000; round++, buffer.size = 0) {
		const uint32_t thread = (uint32_t)random_below(1 + random_below(THREADS));
		const unsigned word_size = thread % 2 ? 4 : 8;
		struct snapshot snapshot = { .pc = random_number(),
					     .sp = STACK_TOP -
						   (WORDS - random_below(8)) * word_size,
					     .known = (uint32_t)random_number() };
		struct stack_word words[WORDS], read[WORDS];
		struct journal_sample sample = { .process = thread % 2,
						 .tid = thread / 2,
						 .time_us = random_number(),
						 .weight = random_number(),
						 .snapshot = &snapshot,
						 .words = { words,
							    change_stack(slots[thread], words,
									 snapshot.sp, word_size) },
						 .stack_top = STACK_TOP,
						 .word_size = word_size };

		for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
			snapshot.registers[i] = random_below(4) ? random_number() : snapshot.sp + i;
		CHECK(journal_write_sample(&writer, &sample));

		struct wire_in in = reading(&buffer), payload;
		struct sample_record record;
		const struct snapshot *got = &record.snapshot;
		struct stack_words found = { read, 0 };
		board_word same_from;
		uint8_t type;

		CHECK(wire_get_record(&in, &type, &payload) == WIRE_RECORD_OK &&
		      type == RECORD_SAMPLE);
		CHECK_EQUAL(wire_get(&payload), sample.process);
		CHECK(sample_record_get(&payload, &record) && got->context < CONTEXTS);
		CHECK(record.tid == sample.tid && record.time_us == sample.time_us &&
		      record.weight == sample.weight);
		CHECK(got->pc == snapshot.pc && got->sp == snapshot.sp &&
		      got->known == snapshot.known);
		for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
			CHECK(!(got->known >> i & 1) || got->registers[i] == snapshot.registers[i]);

		const struct stack_words previous = {
			kept[got->context], got->flags & SAMPLE_FRESH ? 0 : kept_count[got->context]
		};

		CHECK(snapshot_get_words(&payload, got, word_size, previous, &found, WORDS,
					 &same_from));
		CHECK_EQUAL(found.count, sample.words.count);
		CHECK(!memcmp(read, words, found.count * sizeof(*read)));
		memcpy(kept[got->context], read, found.count * sizeof(*read));
		kept_count[got->context] = found.count;
		shared += same_from < STACK_TOP - 8 * word_size;
	}
	CHECK(shared > 2000);
}
