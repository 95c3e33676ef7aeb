#include "shared/heap_records.h"

uint8_t *heap_record_put(uint8_t *out, const struct heap_record *record)
{
	const uint64_t numbers[] = { record->number,          record->time_us,
				     record->peak_bytes,      record->sample_interval,
				     record->dropped_objects, record->dropped_bytes,
				     record->is_leak_check,   record->flags,
				     record->peak_time_us,    record->resident,
				     record->anonymous,       record->highest_resident,
				     record->own_resident };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

static uint64_t get_optional(struct wire_in *in)
{
	return in->at < in->end ? wire_get(in) : 0;
}

bool heap_record_get(struct wire_in *in, struct heap_record *record)
{
	record->number = wire_get(in);
	record->time_us = wire_get(in);
	record->peak_bytes = wire_get(in);
	record->sample_interval = wire_get(in);
	record->dropped_objects = wire_get(in);
	record->dropped_bytes = wire_get(in);
	record->is_leak_check = wire_get(in);
	record->flags = get_optional(in);
	record->peak_time_us = get_optional(in);
	record->resident = get_optional(in);
	record->anonymous = get_optional(in);
	record->highest_resident = get_optional(in);
	record->own_resident = get_optional(in);
	return !in->bad;
}
