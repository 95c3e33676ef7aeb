/* Checked reading of binary data. Reading past the end sets `bad`, which stays set, and yields
 * zeros, so a parser checks once when it is done. */
#pragma once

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

/* Takes the next `size` bytes, or none. */
struct bytes cursor_bytes(struct cursor *in, uint64_t size);

/* `size` is from 1 to 8. */
uint64_t cursor_unsigned(struct cursor *in, size_t size);
int64_t cursor_signed(struct cursor *in, size_t size);

uint64_t cursor_uleb(struct cursor *in);
int64_t cursor_sleb(struct cursor *in);

/* Text that ends with a NUL. Empty if it does not. */
const char *cursor_string(struct cursor *in);

bool bytes_equal(struct bytes a, struct bytes b);
