/* Varints, byte strings and checked records: the journal's building blocks. Freestanding. */
#pragma once

#include "shared/format.h"

#define WIRE_MAX_VARINT 10
#define WIRE_CHECK_SIZE 4

/* Reading past `end` sets `bad`, which stays set, and yields zeros. */
struct wire_in {
	const uint8_t *at, *end;
	bool bad;
};

struct wire_bytes {
	const uint8_t *data;
	size_t size;
};

/* Writers return the end of what they wrote. The caller provides the room. */
uint8_t *wire_put(uint8_t *out, uint64_t value);
uint8_t *wire_put_bytes(uint8_t *out, const void *data, size_t size);

uint8_t *wire_put_numbers(uint8_t *out, const uint64_t *numbers, size_t count);

/* The number 2 * value + flag, which can need 65 bits. */
uint8_t *wire_put_flagged(uint8_t *out, uint64_t value, bool flag);
uint64_t wire_get_flagged(struct wire_in *in, bool *flag);

uint64_t wire_get(struct wire_in *in);
struct wire_bytes wire_get_bytes(struct wire_in *in);

/* For numbers that fit in a board_word, or of which the rest does not matter. They are quicker on a
 * 32-bit board. `count` is not 0. */
void wire_get_words(struct wire_in *in, board_word *out, size_t count);
board_word wire_get_word(struct wire_in *in);

/* Two forms of wire_get(), for numbers that mostly have one byte and for those of any length. They
 * are quicker on the host, which reads hours of samples, and take no room on the board. */
#if defined(CROSSPROF_HOST) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
static inline uint64_t wire_get_short(struct wire_in *in)
{
	return in->at < in->end && *in->at < 0x80 ? *in->at++ : wire_get(in);
}

static inline uint64_t wire_get_long(struct wire_in *in)
{
	uint64_t bytes;

	if (in->end - in->at < (ptrdiff_t)sizeof(bytes))
		return wire_get(in);
	__builtin_memcpy(&bytes, in->at, sizeof(bytes));

	const uint64_t last_bytes = ~bytes & 0x8080808080808080u;

	if (!last_bytes)
		return wire_get(in);
	in->at += __builtin_ctzll(last_bytes) / 8 + 1;
	bytes &= last_bytes ^ (last_bytes - 1);
	/* Each step closes the gaps between pairs of groups. */
	bytes = (bytes & 0x007f007f007f007fu) | (bytes & 0x7f007f007f007f00u) >> 1;
	bytes = (bytes & 0x00003fff00003fffu) | (bytes & 0x3fff00003fff0000u) >> 2;
	return (bytes & 0x0fffffffu) | bytes >> 32 << 28;
}
#else
#define wire_get_short wire_get_word
#define wire_get_long wire_get
#endif

static inline struct wire_in wire_over(struct wire_bytes bytes)
{
	return (struct wire_in){ bytes.data, bytes.data + bytes.size, false };
}

/* A difference as a number: 2d if it is not negative, and else -2d - 1. It wraps at 64 bits. */
static inline uint64_t wire_difference(board_word value, board_word base)
{
	const uint64_t difference = (uint64_t)value - base;

	return difference << 1 ^ -(difference >> 63);
}

static inline board_word wire_add_difference(board_word base, uint64_t coded)
{
	return base + (board_word)(coded >> 1 ^ -(coded & 1));
}

/* zlib's CRC-32. Start with 0, and pass the result back in to continue. */
uint32_t wire_crc(uint32_t crc, const void *data, size_t size);

enum wire_record {
	WIRE_RECORD_OK,
	WIRE_RECORD_CUT,
	WIRE_RECORD_DAMAGED,
};

/* Reads the next record. `in` advances only if the record is intact. */
enum wire_record wire_get_record(struct wire_in *in, uint8_t *type, struct wire_in *payload);

/* The same, for bytes that are known to be intact. It does not check the CRC. */
enum wire_record wire_split_record(struct wire_in *in, uint8_t *type, struct wire_in *payload);
