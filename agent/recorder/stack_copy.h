/* A copy of the top of a thread's stack, as a sample brings it. */
#pragma once

#include "shared/wire.h"

struct stack_copy {
	uint64_t start;
	struct wire_bytes pieces[2]; /* The second continues the first. */
};

/* Returns how many bytes it has copied. */
static inline size_t stack_copy_read(const struct stack_copy *copy, uint64_t address, void *out,
				     size_t size)
{
	uint64_t offset = address - copy->start;
	size_t done = 0;

	for (const struct wire_bytes *piece = copy->pieces; piece < copy->pieces + 2; piece++) {
		if (offset >= piece->size) {
			offset -= piece->size;
			continue;
		}

		const size_t room = piece->size - (size_t)offset;
		const size_t part = room < size - done ? room : size - done;

		__builtin_memcpy((char *)out + done, piece->data + offset, part);
		done += part;
		offset = 0;
	}
	return done;
}
