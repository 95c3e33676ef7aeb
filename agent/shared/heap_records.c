#include "shared/heap_records.h"

uint8_t *heap_record_put(uint8_t *out, const struct heap_record *record)
{
	out = wire_put(out, record->number);
	out = wire_put(out, record->time_us);
	out = wire_put(out, record->peak_bytes);
	out = wire_put(out, record->sample_interval);
	out = wire_put(out, record->dropped_objects);
	out = wire_put(out, record->dropped_bytes);
	return wire_put(out, record->is_leak_check);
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
	return !in->bad;
}
