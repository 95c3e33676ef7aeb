#include "shared/wire.h"

#include <stdatomic.h>

#define CRC_POLYNOMIAL 0xedb88320u

uint8_t *wire_put(uint8_t *out, uint64_t value)
{
	for (; value > UINT32_MAX; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);

	uint32_t rest = (uint32_t)value; /* Quicker on a 32-bit board. */

	for (; rest >= 0x80; rest >>= 7)
		*out++ = (uint8_t)(rest | 0x80);
	*out++ = (uint8_t)rest;
	return out;
}

uint8_t *wire_put_bytes(uint8_t *out, const void *data, size_t size)
{
	out = wire_put(out, size);
	if (size)
		__builtin_memcpy(out, data, size);
	return out + size;
}

uint8_t *wire_put_numbers(uint8_t *out, const uint64_t *numbers, size_t count)
{
	while (count--)
		out = wire_put(out, *numbers++);
	return out;
}

uint8_t *wire_put_flagged(uint8_t *out, uint64_t value, bool flag)
{
	const bool has_more = value >> 6;

	*out++ = (uint8_t)((unsigned)has_more << 7 | ((unsigned)value & 0x3f) << 1 | flag);
	return has_more ? wire_put(out, value >> 6) : out;
}

uint64_t wire_get_flagged(struct wire_in *in, bool *flag)
{
	const unsigned first = in->at < in->end ? *in->at++ : (in->bad = true, 0u);

	*flag = first & 1;
	return (first >> 1 & 0x3f) | (first >> 7 ? wire_get_long(in) << 6 : 0);
}

uint64_t wire_get(struct wire_in *in)
{
	const uint8_t *first = in->at, *last = first;

	if (first < in->end && *first < 0x80) {
		in->at = first + 1;
		return *first;
	}
	while (last < in->end && *last >= 0x80)
		last++;
	if (last == in->end || last - first >= WIRE_MAX_VARINT) {
		in->at = last;
		in->bad = true;
		return 0;
	}
	in->at = last + 1;

	/* The top four bytes fit in 32 bits, which is quicker on a 32-bit board. */
	uint32_t top = *last;

	for (const uint8_t *stop = last - first > 3 ? last - 3 : first; last > stop;)
		top = top << 7 | (*--last & 0x7f);

	uint64_t value = top;

	while (last > first)
		value = value << 7 | (*--last & 0x7f);
	return value;
}

struct wire_bytes wire_get_bytes(struct wire_in *in)
{
	uint64_t size = wire_get(in);
	struct wire_bytes bytes = { in->at, 0 };

	if (size > (size_t)(in->end - in->at))
		in->bad = true;
	else
		bytes.size = (size_t)size;
	in->at += bytes.size;
	return bytes;
}

/* It is worked out on first use, which keeps it out of the board's files. Threads that do so at the
 * same time store the same values. */
static _Atomic uint32_t crc_table[256];
static atomic_bool has_crc_table;

static SELDOM void fill_crc_table(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
		atomic_store_explicit(&crc_table[byte], crc, memory_order_relaxed);
	}
	atomic_store_explicit(&has_crc_table, true, memory_order_release);
}

uint32_t wire_crc(uint32_t crc, const void *data, size_t size)
{
	if (!atomic_load_explicit(&has_crc_table, memory_order_acquire))
		fill_crc_table();
	crc = ~crc;
	for (const uint8_t *at = data, *end = at + size; at < end; at++)
		crc = atomic_load_explicit(&crc_table[(uint8_t)(crc ^ *at)], memory_order_relaxed) ^
		      crc >> 8;
	return ~crc;
}

enum wire_record wire_get_record(struct wire_in *in, uint8_t *type, struct wire_in *payload)
{
	struct wire_in head = { in->at, in->end, false };

	if (head.at == head.end)
		return WIRE_RECORD_CUT;
	*type = *head.at++;

	uint64_t size = wire_get(&head);

	if (!*type || size > JOURNAL_MAX_PAYLOAD || (head.bad && head.at < head.end))
		return WIRE_RECORD_DAMAGED;
	if (head.bad || size + WIRE_CHECK_SIZE > (size_t)(head.end - head.at))
		return WIRE_RECORD_CUT;

	const uint8_t *check = head.at + size;
	uint32_t stored = check[0] | (uint32_t)check[1] << 8 | (uint32_t)check[2] << 16 |
			  (uint32_t)check[3] << 24;

	if (stored != wire_crc(0, in->at, (size_t)(check - in->at)))
		return WIRE_RECORD_DAMAGED;
	*payload = (struct wire_in){ head.at, check, false };
	in->at = check + WIRE_CHECK_SIZE;
	return WIRE_RECORD_OK;
}
