/* The coding of a whole stack's words, against bytes worked out from docs/file-format.md. */
#include <stdlib.h>
#include <string.h>

#include "shared/stack_coding.h"
#include "unit.h"

#define WORD sizeof(board_word)
#define DEPTH 100000

static const struct snapshot snapshot = { .pc = 0x400000, .sp = 0x7000000 };
static struct stack_token history[STACK_CODING_HISTORY];

/* Returns how many bytes the words took. All those that had room must be read back. */
static size_t round_trip(const struct stack_word *words, size_t count, size_t room, size_t *kept)
{
	uint8_t *out = malloc(room);
	struct stack_words read = { .at = calloc(count, sizeof(*words)) };
	struct stack_coder coder;

	stack_coder_begin(&coder, out, out + room, history, &snapshot, WORD, snapshot.sp);
	for (*kept = 0; *kept < count &&
			stack_coder_add(&coder, words[*kept], words[*kept].value >= snapshot.sp);)
		++*kept;

	const struct wire_in in = { .at = out, .end = stack_coder_end(&coder) };
	const size_t size = (size_t)(in.end - in.at);

	CHECK(stack_coding_read(in, &snapshot, WORD, &read));
	CHECK_EQUAL(read.count, *kept);
	CHECK(!memcmp(read.at, words, *kept * sizeof(*words)));
	free(read.at);
	free(out);
	return size;
}

TEST(stack_coding_reads_each_kind_of_token)
{
	/* It starts 16 bytes below sp. Then code, a near pointer, a far one, and two repeats. */
	static const uint8_t bytes[] = { 31, 4 | 2, 8, 3, 32, 8 | 1, 64, 2 << 2, 3 };
	const board_word start = snapshot.sp - 16;
	const struct stack_word wanted[] = {
		{ start + WORD, snapshot.pc + 4 },
		{ start + 2 * WORD, start + 2 * WORD + 16 },
		{ start + 5 * WORD, snapshot.sp + 32 },
		{ start + 7 * WORD, snapshot.pc + 8 },
		{ start + 8 * WORD, start + 8 * WORD + 16 },
	};
	struct stack_word got[COUNT(wanted)];
	struct stack_words words = { .at = got };

	CHECK(stack_coding_read((struct wire_in){ .at = bytes, .end = bytes + sizeof(bytes) },
				&snapshot, WORD, &words));
	CHECK_EQUAL(words.count, COUNT(wanted));
	CHECK(!memcmp(got, wanted, sizeof(wanted)));
}

TEST(stack_coding_refuses_a_repeat_of_nothing_and_one_without_end)
{
	static const uint8_t early[] = { 0, 2, 0, 4, 2 };
	static const uint8_t endless[] = { 0, 2, 0, 0xfc, 0xff, 0xff, 0xff, 0x7f, 1 };
	struct stack_words words = { 0 };

	CHECK(!stack_coding_read((struct wire_in){ .at = early, .end = early + sizeof(early) },
				 &snapshot, WORD, &words));
	CHECK_EQUAL(words.count, 1);
	CHECK(!stack_coding_read(
		(struct wire_in){ .at = endless, .end = endless + sizeof(endless) }, &snapshot,
		WORD, &words));
	CHECK_EQUAL(words.count, STACK_CODING_MAX_WORDS);
}

/* Each frame has a frame pointer, a pointer to an object at the top, and a return address. */
TEST(stack_coding_counts_a_recursion_of_any_period)
{
	static struct stack_word words[DEPTH];
	size_t kept;

	for (size_t period = 1; period <= 40; period += 13) {
		for (size_t i = 0; i < DEPTH; i++) {
			const board_word address = snapshot.sp + 2 * i * WORD;
			const board_word values[] = { address + 48, snapshot.sp + (8 << 20),
						      snapshot.pc +
							      4 * (i / 3 % period ? 1u : 99u) };

			words[i] = (struct stack_word){ address, values[i % 3] };
		}
		CHECK(round_trip(words, DEPTH, 1024, &kept) < 100);
		CHECK_EQUAL(kept, DEPTH);
	}
}

TEST(stack_coding_stays_within_its_room)
{
	static struct stack_word words[2000];
	size_t kept;

	for (size_t room = 128; room < 4096; room += 97) {
		for (size_t i = 0; i < COUNT(words); i++)
			words[i] = (struct stack_word){ snapshot.sp + 2 * i * WORD,
							random_below(4) ? snapshot.pc
									: random_bits() };
		CHECK(round_trip(words, COUNT(words), room, &kept) <= room);
		CHECK(kept && kept < COUNT(words));
	}
}
