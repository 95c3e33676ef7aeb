#include "shared/records.h"

uint8_t *event_record_put(uint8_t *out, const struct event_record *record)
{
	out = wire_put(out, record->number);
	out = wire_put(out, record->period);
	return wire_put_bytes(out, record->name.data, record->name.size);
}

bool event_record_get(struct wire_in *in, struct event_record *record)
{
	record->number = wire_get(in);
	record->period = wire_get(in);
	record->name = wire_get_bytes(in);
	return !in->bad && record->period && record->period <= UINT32_MAX &&
	       record->name.size <= JOURNAL_MAX_NAME;
}

struct event_record event_of_clock(uint64_t clock, uint64_t period)
{
	static const char names[][11] = { [SAMPLING_CPU] = "cpu-clock",
					  [SAMPLING_WALL] = "wall-clock",
					  [SAMPLING_HEAP] = "heap",
					  [SAMPLING_USER] = "user-clock" };
	const char *name = names[clock <= SAMPLING_USER ? clock : 0];
	struct event_record event = { .period = period, .name.data = (const uint8_t *)name };

	while (name[event.name.size])
		event.name.size++;
	return event;
}

uint8_t *process_record_put(uint8_t *out, const struct process_record *record)
{
	out = wire_put(out, record->machine);
	out = wire_put(out, record->word_size);
	out = wire_put(out, record->pid);
	out = wire_put(out, record->identity);
	out = wire_put(out, record->unix_time_us);
	out = wire_put(out, record->stack_bytes);
	out = wire_put(out, record->stack_words);
	return wire_put(out, record->signal);
}

bool process_record_get(struct wire_in *in, struct process_record *record)
{
	record->machine = wire_get(in);
	record->word_size = wire_get(in);
	record->pid = wire_get(in);
	record->identity = wire_get(in);
	record->unix_time_us = wire_get(in);
	record->stack_bytes = wire_get(in);
	record->stack_words = wire_get(in);
	record->signal = wire_get(in);
	return !in->bad && (record->word_size == 4 || record->word_size == 8);
}

uint8_t *module_record_put(uint8_t *out, const struct module_record *record)
{
	out = wire_put(out, record->start);
	out = wire_put(out, record->size);
	out = wire_put(out, record->offset);
	out = wire_put(out, record->flags);
	out = wire_put(out, record->vaddr);
	out = wire_put(out, record->fingerprint);
	out = wire_put_bytes(out, record->path.data, record->path.size);
	out = wire_put_bytes(out, record->build_id.data, record->build_id.size);
	return wire_put_bytes(out, record->image.data, record->image.size);
}

bool module_record_get(struct wire_in *in, struct module_record *record)
{
	record->start = wire_get(in);
	record->size = wire_get(in);
	record->offset = wire_get(in);
	record->flags = wire_get(in);
	record->vaddr = wire_get(in);
	record->fingerprint = wire_get(in);
	record->path = wire_get_bytes(in);
	record->build_id = wire_get_bytes(in);
	record->image = wire_get_bytes(in);
	return !in->bad && record->start + record->size > record->start &&
	       record->build_id.size <= JOURNAL_MAX_BUILD_ID;
}

bool module_fingerprint(fingerprint_reader *read, void *file, uint64_t offset, uint64_t size,
			uint64_t headers_end, uint32_t *fingerprint)
{
	uint64_t end = offset + size, stride = FINGERPRINT_BLOCK;

	/* At most a megabyte is read, spread over the segment, to spare the board's flash. */
	while (size >> 8 > stride)
		stride *= 2;
	*fingerprint = (uint32_t)size;
	for (uint64_t at = offset > headers_end ? offset : headers_end; at < end; at += stride) {
		size_t part = end - at < FINGERPRINT_BLOCK ? (size_t)(end - at) : FINGERPRINT_BLOCK;
		const uint8_t *block = read(file, at, part);

		if (!block)
			return false;
		*fingerprint = wire_crc(*fingerprint, block, part);
	}
	return true;
}
