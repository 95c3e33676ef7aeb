/* The agent's reader of .eh_frame. */
#include <string.h>

#include "core/eh_frame.h"
#include "targets.h"

#define ADDRESSES 256

static bool read_input(const void *source, uintptr_t address, void *out, size_t size)
{
	const struct bytes *memory = source;

	if (address >= memory->size)
		return false;
	memset(out, 0, size);
	memcpy(out, memory->data + address, MIN(size, memory->size - address));
	return true;
}

/* The input is memory from address 0. Its first words are the addresses of the index, of the
 * section and of the code, and then the distance between the addresses that are looked up. */
void fuzz_eh_frame(struct bytes input)
{
	uint32_t head[4];
	struct eh_rule rule;

	if (input.size < sizeof(head))
		return;
	memcpy(head, input.data, sizeof(head));

	const struct eh_tables tables = { read_input, &input, head[0], head[1], input.size };

	for (uintptr_t i = 0; i < ADDRESSES; i++)
		eh_frame_find(&tables, head[2] + i * head[3], &rule);
}
