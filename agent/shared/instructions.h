/* What the readers of every instruction set have in common. Freestanding. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum call_kind {
	CALL_NONE,
	CALL_DIRECT,
	CALL_INDIRECT,
};

/* How many bytes before a return address are read to recognise the call. */
#define CALL_WINDOW 8

static inline uint32_t sign_extend(uint32_t value, unsigned bits)
{
	uint32_t sign = 1u << (bits - 1);

	return ((value & (2 * sign - 1)) ^ sign) - sign;
}

static inline __attribute__((always_inline)) uint32_t little16(const uint8_t *bytes)
{
	return bytes[0] | (uint32_t)bytes[1] << 8;
}

static inline __attribute__((always_inline)) uint32_t little32(const uint8_t *bytes)
{
	return little16(bytes) | little16(bytes + 2) << 16;
}
