#include "shared/wire.h"

uint8_t *wire_put(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = (uint8_t)(value | 0x80);
	*out++ = (uint8_t)value;
	return out;
}

uint8_t *wire_put_bytes(uint8_t *out, const void *data, size_t size)
{
	out = wire_put(out, size);
	if (size)
		__builtin_memcpy(out, data, size);
	return out + size;
}

uint64_t wire_get(struct wire_in *in)
{
	uint64_t value = 0;

	if (in->at < in->end && *in->at < 0x80)
		return *in->at++;
	for (unsigned shift = 0; shift < 64 && in->at < in->end; shift += 7) {
		uint8_t byte = *in->at++;

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	in->bad = true;
	return 0;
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

/* CRC-32 is linear, so the usual table of 256 entries is the XOR of one table per nibble. */
#define CRC_BIT(n, bit, value) ((n) & (bit) ? (value) : 0u)
#define CRC_NIBBLE(n, a, b, c, d)                                                                  \
	(CRC_BIT(n, 1, a) ^ CRC_BIT(n, 2, b) ^ CRC_BIT(n, 4, c) ^ CRC_BIT(n, 8, d))
#define CRC_LOW(n) CRC_NIBBLE(n, 0x77073096u, 0xee0e612cu, 0x076dc419u, 0x0edb8832u)
#define CRC_HIGH(n) CRC_NIBBLE(n, 0x1db71064u, 0x3b6e20c8u, 0x76dc4190u, 0xedb88320u)
#define FOUR(f, n) f(n), f((n) + 1), f((n) + 2), f((n) + 3)
#define SIXTEEN(f) FOUR(f, 0), FOUR(f, 4), FOUR(f, 8), FOUR(f, 12)

uint32_t wire_crc(uint32_t crc, const void *data, size_t size)
{
	static const uint32_t low[] = { SIXTEEN(CRC_LOW) }, high[] = { SIXTEEN(CRC_HIGH) };
	const uint8_t *at = data;

	crc = ~crc;
	while (size--) {
		crc ^= *at++;
		crc = low[crc & 15] ^ high[crc >> 4 & 15] ^ crc >> 8;
	}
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
