/* Checked reading of binary data. Reading past the end sets `bad`, which stays set, and yields
 * zeros, so a parser checks once when it is done. */
#pragma once

#include <endian.h>
#include <stdbool.h>

#include "base/memory.h"

struct cursor {
	struct bytes bytes;
	size_t offset;
	bool big_endian, bad;
};

static inline size_t cursor_remaining(const struct cursor *in)
{
	return in->bytes.size - in->offset;
}

/* Takes the next `size` bytes. Returns none if there are not so many. */
static inline struct bytes cursor_bytes(struct cursor *in, uint64_t size)
{
	if (size > cursor_remaining(in) || !in->bytes.data) {
		in->bad |= size != 0;
		in->offset = in->bytes.size;
		return (struct bytes){ 0 };
	}
	in->offset += (size_t)size;
	return (struct bytes){ in->bytes.data + in->offset - size, (size_t)size };
}

static inline uint64_t little64(const uint8_t *at)
{
	uint64_t value;

	__builtin_memcpy(&value, at, sizeof(value));
	return le64toh(value);
}

/* `size` is from 1 to 8. */
static inline uint64_t cursor_unsigned(struct cursor *in, size_t size)
{
	struct bytes bytes = cursor_bytes(in, size);
	const uint8_t *at = bytes.data;
	uint64_t value = 0;

	if (bytes.size == 4 && !in->big_endian)
		return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 |
		       (uint32_t)at[3] << 24;
	if (bytes.size == 8 && !in->big_endian)
		return little64(at);
	for (size_t i = 0; i < bytes.size; i++)
		value = value << 8 | at[in->big_endian ? i : size - 1 - i];
	return value;
}

int64_t cursor_signed(struct cursor *in, size_t size);

uint64_t cursor_long_uleb(struct cursor *in);

static inline uint64_t cursor_uleb(struct cursor *in)
{
	if (cursor_remaining(in) && in->bytes.data[in->offset] < 0x80)
		return in->bytes.data[in->offset++];
	return cursor_long_uleb(in);
}

int64_t cursor_sleb(struct cursor *in);

/* Reads the length at the start of a DWARF unit, and limits the cursor to that unit. Returns the
 * size of the unit's offsets: 4 or 8. */
unsigned cursor_enter_unit(struct cursor *in);

/* Reads a NUL-terminated string. Returns "" if the NUL is missing. */
const char *cursor_string(struct cursor *in);

bool bytes_equal(struct bytes a, struct bytes b);
