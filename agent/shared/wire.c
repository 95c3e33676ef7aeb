#include "shared/wire.h"

#include <stdatomic.h>

#include "shared/instructions.h"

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

static __attribute__((noinline)) uint64_t get_any(struct wire_in *in)
{
	const uint8_t *first = in->at, *last = first;

	while (last < in->end && *last >= 0x80)
		last++;
	if (last == in->end || last - first >= WIRE_MAX_VARINT) {
		in->at = last;
		in->bad = true;
		return 0;
	}
	in->at = last + 1;

	uint64_t value = *last;

	while (last > first)
		value = value << 7 | (*--last & 0x7f);
	return value;
}

uint64_t wire_get(struct wire_in *in)
{
	const uint8_t *at = in->at;

	if (at < in->end && *at < 0x80) {
		in->at = at + 1;
		return *at;
	}
	if (in->end - at < 5)
		return get_any(in);

	/* Up to five bytes, which hold any 32-bit address, need no loop and no test for the end. */
	uint32_t low = (at[0] & 0x7fu) | (uint32_t)at[1] << 7;
	uint32_t top = 0;

	if (*++at >= 0x80)
		low += ((uint32_t) * ++at - 1) << 14;
	if (*at >= 0x80)
		low += ((uint32_t) * ++at - 1) << 21;
	if (*at >= 0x80) {
		low -= 1u << 28;
		top = *++at;
		if (top >= 0x80)
			return get_any(in);
	}
	in->at = at + 1;
	return (uint64_t)top << 28 | low;
}

void wire_get_words(struct wire_in *in, board_word *out, size_t count)
{
	const uint8_t *at = in->at, *const end = in->end;

	do {
		board_word value, scale = 1, byte;

		if (at == end)
			goto cut;
		/* Subtracting 1 removes the previous byte's continuation bit. */
		for (value = byte = *at++; byte >= 0x80; value += (byte - 1) * (scale <<= 7)) {
			if (at == end)
				goto cut;
			byte = *at++;
		}
		*out++ = value;
	} while (--count);
	in->at = at;
	return;
cut:
	in->at = at;
	in->bad = true;
	__builtin_memset(out, 0, count * sizeof(*out));
}

board_word wire_get_word(struct wire_in *in)
{
	board_word value;

	if (in->at < in->end && *in->at < 0x80)
		return *in->at++;
	wire_get_words(in, &value, 1);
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

/* The CRC is linear, so each entry is the sum of those for its bits. */
static SELDOM void fill_crc_table(void)
{
	uint32_t crc = 1;

	for (unsigned bit = 128; bit; bit >>= 1) {
		crc = crc >> 1 ^ (crc & 1 ? CRC_POLYNOMIAL : 0);
		for (_Atomic uint32_t *at = crc_table; at < crc_table + 256; at += 2 * bit)
			atomic_store_explicit(at + bit,
					      crc ^ atomic_load_explicit(at, memory_order_relaxed),
					      memory_order_relaxed);
	}
	atomic_store_explicit(&has_crc_table, true, memory_order_release);
}

static inline uint32_t crc_step(uint32_t crc)
{
	return atomic_load_explicit(&crc_table[(uint8_t)crc], memory_order_relaxed) ^ crc >> 8;
}

uint32_t wire_crc(uint32_t crc, const void *data, size_t size)
{
	if (!atomic_load_explicit(&has_crc_table, memory_order_acquire))
		fill_crc_table();

	const uint8_t *at = data;

	for (crc = ~crc; size >= 4; size -= 4, at += 4)
		crc = crc_step(crc_step(crc_step(crc_step(crc ^ little32(at)))));
	while (size--)
		crc = crc_step(crc ^ *at++);
	return ~crc;
}

enum wire_record wire_split_record(struct wire_in *in, uint8_t *type, struct wire_in *payload)
{
	struct wire_in head = { in->at, in->end, false };

	if (head.at == head.end)
		return WIRE_RECORD_CUT;
	*type = *head.at++;

	const uint64_t stated =
		head.at < head.end && *head.at < 0x80 ? *head.at++ : wire_get(&head);
	const size_t size = (size_t)stated;

	if (!*type || stated > JOURNAL_MAX_PAYLOAD || (head.bad && head.at < head.end))
		return WIRE_RECORD_DAMAGED;
	if (head.bad || size + WIRE_CHECK_SIZE > (size_t)(head.end - head.at))
		return WIRE_RECORD_CUT;
	*payload = (struct wire_in){ head.at, head.at + size, false };
	in->at = payload->end + WIRE_CHECK_SIZE;
	return WIRE_RECORD_OK;
}

enum wire_record wire_get_record(struct wire_in *in, uint8_t *type, struct wire_in *payload)
{
	const uint8_t *start = in->at;
	const enum wire_record found = wire_split_record(in, type, payload);

	if (found != WIRE_RECORD_OK ||
	    little32(payload->end) == wire_crc(0, start, (size_t)(payload->end - start)))
		return found;
	in->at = start;
	return WIRE_RECORD_DAMAGED;
}
