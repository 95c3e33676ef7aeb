#include "base/cursor.h"

#include <string.h>

static int64_t extend(uint64_t value, size_t bits)
{
	uint64_t sign = bits && bits < 64 ? (uint64_t)1 << (bits - 1) : 0;

	return (int64_t)((value ^ sign) - sign);
}

int64_t cursor_signed(struct cursor *in, size_t size)
{
	return extend(cursor_unsigned(in, size), 8 * size);
}

uint64_t cursor_long_uleb(struct cursor *in)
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

unsigned cursor_enter_unit(struct cursor *in)
{
	uint64_t length = cursor_unsigned(in, 4);
	unsigned offset_size = length == UINT32_MAX ? 8 : 4;

	length = offset_size == 8 ? cursor_unsigned(in, 8) : length;
	in->bad |= length > cursor_remaining(in);
	in->bytes.size = in->offset + (in->bad ? 0 : (size_t)length);
	return offset_size;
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
