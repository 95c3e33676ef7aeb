#include "shared/stack_record.h"

uint8_t *stack_record_put(uint8_t *out, const struct stack_record *record)
{
	const uint64_t numbers[] = { record->tid, record->flags, record->top, record->size,
				     record->touched };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool stack_record_get(struct wire_in *in, struct stack_record *record)
{
	record->tid = wire_get(in);
	record->flags = wire_get(in);
	record->top = wire_get(in);
	record->size = wire_get(in);
	record->touched = wire_get(in);
	return !in->bad;
}
