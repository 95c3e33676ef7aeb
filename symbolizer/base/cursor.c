#include "base/cursor.h"

#include <string.h>

struct bytes cursor_bytes(struct cursor *in, uint64_t size)
{
	if (size > cursor_remaining(in) || !in->bytes.data) {
		in->bad |= size != 0;
		in->offset = in->bytes.size;
		return (struct bytes){ 0 };
	}
	in->offset += (size_t)size;
	return (struct bytes){ in->bytes.data + in->offset - size, (size_t)size };
}

uint64_t cursor_unsigned(struct cursor *in, size_t size)
{
	struct bytes bytes = cursor_bytes(in, size);
	uint64_t value = 0;

	for (size_t i = 0; i < bytes.size; i++)
		value = value << 8 | bytes.data[in->big_endian ? i : size - 1 - i];
	return value;
}

static int64_t extend(uint64_t value, size_t bits)
{
	uint64_t sign = bits && bits < 64 ? (uint64_t)1 << (bits - 1) : 0;

	return (int64_t)((value ^ sign) - sign);
}

int64_t cursor_signed(struct cursor *in, size_t size)
{
	return extend(cursor_unsigned(in, size), 8 * size);
}

uint64_t cursor_uleb(struct cursor *in)
{
	uint64_t value = 0, byte;
	size_t shift = 0;

	do {
		byte = cursor_unsigned(in, 1);
		value |= shift < 64 ? (byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return value;
}

int64_t cursor_sleb(struct cursor *in)
{
	size_t start = in->offset;
	uint64_t value = cursor_uleb(in);

	return in->bad ? 0 : extend(value, 7 * (in->offset - start));
}

const char *cursor_string(struct cursor *in)
{
	size_t left = cursor_remaining(in);
	size_t length = left ? strnlen((const char *)in->bytes.data + in->offset, left) : 0;
	struct bytes text = cursor_bytes(in, length + 1);

	return text.size ? (const char *)text.data : "";
}

bool bytes_equal(struct bytes a, struct bytes b)
{
	return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}
