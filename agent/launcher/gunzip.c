/* The section numbers are those of RFC 1951. */
#include "launcher/gunzip.h"

#include <stdbool.h>

#include "runtime/allocate.h"
#include "shared/instructions.h"

#define HEADER_SIZE 10 /* With no file name. */
#define LONGEST_CODE 15
#define END_OF_BLOCK 256
#define SYMBOLS 288
#define DISTANCES 32
#define LENGTH_SYMBOLS 19

enum block_type {
	BLOCK_STORED,
	BLOCK_FIXED,
};

struct input {
	const uint8_t *at;
	uint32_t bits, count;
};

/* A canonical Huffman code (3.2.2): how many codes have each length, and their symbols in order. */
struct code {
	uint16_t counts[LONGEST_CODE + 1], symbols[SYMBOLS];
};

/* The trailer that follows the blocks makes it safe to read ahead. */
static void look_ahead(struct input *in)
{
	for (; in->count < 16; in->count += 8)
		in->bits |= (uint32_t)*in->at++ << in->count;
}

static unsigned take_bits(struct input *in, unsigned count)
{
	look_ahead(in);

	const unsigned value = in->bits & ((1u << count) - 1);

	in->bits >>= count;
	in->count -= count;
	return value;
}

static void make_code(struct code *code, const uint8_t *lengths, unsigned count)
{
	uint16_t *next = code->symbols;

	*code = (struct code){ 0 };
	for (unsigned length = 1; length <= LONGEST_CODE; length++) {
		for (unsigned symbol = 0; symbol < count; symbol++) {
			if (lengths[symbol] == length) {
				code->counts[length]++;
				*next++ = (uint16_t)symbol;
			}
		}
	}
}

static unsigned take_symbol(struct input *in, const struct code *code)
{
	const uint16_t *symbols = code->symbols;
	unsigned length = 1;

	look_ahead(in);

	/* `place` counts from the first code of the present length. */
	uint32_t bits = in->bits, place = bits & 1;

	for (; place >= code->counts[length]; length++) {
		symbols += code->counts[length];
		bits >>= 1;
		place = 2 * (place - code->counts[length]) + (bits & 1);
	}
	in->bits = bits >> 1;
	in->count -= length;
	return symbols[place];
}

/* 3.2.6 */
static void make_fixed_codes(struct code *symbols, struct code *distances)
{
	uint8_t lengths[SYMBOLS];

	for (unsigned i = 0; i < SYMBOLS; i++)
		lengths[i] = i < 144 || i >= 280 ? 8 : i < END_OF_BLOCK ? 9 : 7;
	make_code(symbols, lengths, SYMBOLS);
	__builtin_memset(lengths, 5, DISTANCES);
	make_code(distances, lengths, DISTANCES);
}

/* 3.2.7 */
static void take_codes(struct input *in, struct code *symbols, struct code *distances)
{
	static const uint8_t order[LENGTH_SYMBOLS] = { 16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
						       11, 4,  12, 3, 13, 2, 14, 1, 15 };
	const unsigned symbol_count = take_bits(in, 5) + 257, distance_count = take_bits(in, 5) + 1;
	uint8_t lengths[SYMBOLS + DISTANCES] = { 0 }, length = 0;

	for (unsigned i = 0, count = take_bits(in, 4) + 4; i < count; i++)
		lengths[order[i]] = (uint8_t)take_bits(in, 3);
	make_code(symbols, lengths, LENGTH_SYMBOLS);
	for (unsigned i = 0; i < symbol_count + distance_count;) {
		const unsigned symbol = take_symbol(in, symbols);
		const unsigned repeats = symbol < 16   ? 1
					 : symbol < 18 ? 3 + take_bits(in, symbol - 14)
						       : 11 + take_bits(in, 7);

		length = symbol < 16 ? (uint8_t)symbol : symbol == 16 ? length : 0;
		__builtin_memset(lengths + i, length, repeats);
		i += repeats;
	}
	make_code(symbols, lengths, symbol_count);
	make_code(distances, lengths + symbol_count, distance_count);
}

/* 3.2.5. The ranges of lengths and distances double after every `1 << shift` symbols. */
static unsigned take_in_range(struct input *in, unsigned symbol, unsigned shift)
{
	const unsigned group = 1u << shift;

	if (symbol < 2 * group)
		return symbol;

	const unsigned extra = (symbol >> shift) - 1;

	return ((group + (symbol & (group - 1))) << extra) + take_bits(in, extra);
}

static uint8_t *expand_coded(struct input *in, uint8_t *out, bool is_fixed)
{
	struct code symbols, distances;

	if (is_fixed)
		make_fixed_codes(&symbols, &distances);
	else
		take_codes(in, &symbols, &distances);
	for (unsigned symbol; (symbol = take_symbol(in, &symbols)) != END_OF_BLOCK;) {
		if (symbol < END_OF_BLOCK) {
			*out++ = (uint8_t)symbol;
			continue;
		}

		unsigned length = symbol == 285 ? 258 : 3 + take_in_range(in, symbol - 257, 2);
		const uint8_t *from = out - 1 - take_in_range(in, take_symbol(in, &distances), 1);

		while (length--)
			*out++ = *from++;
	}
	return out;
}

/* 3.2.4 */
static uint8_t *expand_stored(struct input *in, uint8_t *out)
{
	take_bits(in, in->count % 8);

	unsigned size = take_bits(in, 16);

	take_bits(in, 16);
	while (size--)
		*out++ = (uint8_t)take_bits(in, 8);
	return out;
}

uint8_t *gunzip(const uint8_t *start, const uint8_t *end, size_t *size)
{
	struct input in = { .at = start + HEADER_SIZE };
	uint8_t *const result = allocate(*size = little32(end - 4)), *out = result;

	for (bool is_last = false; !is_last;) {
		is_last = take_bits(&in, 1);

		const unsigned type = take_bits(&in, 2);

		out = type == BLOCK_STORED ? expand_stored(&in, out)
					   : expand_coded(&in, out, type == BLOCK_FIXED);
	}
	return result;
}
