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

/* These records begin with numbers, in the order of their structures' members. */
#define PROCESS_NUMBERS (sizeof(struct process_record) / sizeof(uint64_t))
#define MODULE_NUMBERS (offsetof(struct module_record, path) / sizeof(uint64_t))

static uint8_t *put_members(uint8_t *out, const void *record, size_t count)
{
	return wire_put_numbers(out, record, count);
}

static void get_members(struct wire_in *in, void *record, size_t count)
{
	for (uint64_t *member = record; count; count--)
		*member++ = wire_get(in);
}

uint8_t *process_record_put(uint8_t *out, const struct process_record *record)
{
	return put_members(out, record, PROCESS_NUMBERS - !record->has_history);
}

bool process_record_get(struct wire_in *in, struct process_record *record)
{
	get_members(in, record, PROCESS_NUMBERS - 1);
	record->has_history = in->at < in->end ? wire_get(in) : 0;
	return !in->bad && (record->word_size == 4 || record->word_size == 8);
}

uint8_t *module_record_put(uint8_t *out, const struct module_record *record)
{
	out = put_members(out, record, MODULE_NUMBERS);
	out = wire_put_bytes(out, record->path.data, record->path.size);
	out = wire_put_bytes(out, record->build_id.data, record->build_id.size);
	return wire_put_bytes(out, record->image.data, record->image.size);
}

bool module_record_get(struct wire_in *in, struct module_record *record)
{
	get_members(in, record, MODULE_NUMBERS);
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
