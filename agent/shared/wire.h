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

uint64_t wire_get(struct wire_in *in);
struct wire_bytes wire_get_bytes(struct wire_in *in);

/* zlib's CRC-32. Start with 0, and pass the result back in to continue. */
uint32_t wire_crc(uint32_t crc, const void *data, size_t size);

/* What goes before and after a payload to make a record. */
struct wire_frame {
	uint8_t head[1 + WIRE_MAX_VARINT], check[WIRE_CHECK_SIZE];
	size_t head_size;
};

static inline struct wire_frame wire_frame(uint8_t type, const uint8_t *payload, size_t size)
{
	struct wire_frame frame;

	*frame.head = type;
	frame.head_size = (size_t)(wire_put(frame.head + 1, size) - frame.head);

	uint32_t crc = wire_crc(wire_crc(0, frame.head, frame.head_size), payload, size);

	frame.check[0] = (uint8_t)crc;
	frame.check[1] = (uint8_t)(crc >> 8);
	frame.check[2] = (uint8_t)(crc >> 16);
	frame.check[3] = (uint8_t)(crc >> 24);
	return frame;
}

enum wire_record {
	WIRE_RECORD_OK,
	WIRE_RECORD_CUT,
	WIRE_RECORD_DAMAGED,
};

/* Takes the next record from `in`, which moves only if the record is whole. */
enum wire_record wire_get_record(struct wire_in *in, uint8_t *type, struct wire_in *payload);
