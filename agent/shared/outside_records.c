#include "shared/outside_records.h"

uint8_t *scope_record_put(uint8_t *out, const struct scope_record *record)
{
	out = wire_put(out, record->method);
	out = wire_put(out, record->is_whole_board);
	out = wire_put(out, record->cores);
	return wire_put_bytes(out, record->release.data, record->release.size);
}

bool scope_record_get(struct wire_in *in, struct scope_record *record)
{
	record->method = wire_get(in);
	record->is_whole_board = wire_get(in);
	record->cores = wire_get(in);
	record->release = wire_get_bytes(in);
	return !in->bad && record->release.size <= JOURNAL_MAX_NAME;
}

uint8_t *totals_record_put(uint8_t *out, const struct totals_record *record)
{
	const uint64_t numbers[] = { record->from_us, record->to_us,     record->idle, record->own,
				     record->lost,    record->unsampled, record->notes };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool totals_record_get(struct wire_in *in, struct totals_record *record)
{
	record->from_us = wire_get(in);
	record->to_us = wire_get(in);
	record->idle = wire_get(in);
	record->own = wire_get(in);
	record->lost = wire_get(in);
	record->unsampled = wire_get(in);
	record->notes = wire_get(in);
	return !in->bad && record->from_us <= record->to_us;
}

uint8_t *process_name_record_put(uint8_t *out, const struct process_name_record *record)
{
	out = wire_put(out, record->flags);
	out = wire_put(out, record->parent);
	return wire_put_bytes(out, record->name.data, record->name.size);
}

bool process_name_record_get(struct wire_in *in, struct process_name_record *record)
{
	record->flags = wire_get(in);
	record->parent = wire_get(in);
	record->name = wire_get_bytes(in);
	return !in->bad && record->name.size <= JOURNAL_MAX_NAME;
}

uint8_t *kernel_symbol_record_put(uint8_t *out, const struct kernel_symbol_record *record)
{
	out = wire_put(out, record->start);
	out = wire_put(out, record->size);
	out = wire_put_bytes(out, record->name.data, record->name.size);
	return wire_put_bytes(out, record->module.data, record->module.size);
}

bool kernel_symbol_record_get(struct wire_in *in, struct kernel_symbol_record *record)
{
	record->start = wire_get(in);
	record->size = wire_get(in);
	record->name = wire_get_bytes(in);
	record->module = wire_get_bytes(in);
	return !in->bad && record->start + record->size > record->start &&
	       record->name.size <= KERNEL_MAX_NAME && record->module.size <= JOURNAL_MAX_NAME;
}
