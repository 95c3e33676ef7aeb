#include "shared/wait_records.h"

uint8_t *wait_end_record_put(uint8_t *out, const struct wait_end_record *record)
{
	const uint64_t numbers[] = { record->tid, record->flags, record->blocked_us,
				     record->runnable_us };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool wait_end_record_get(struct wire_in *in, struct wait_end_record *record)
{
	record->tid = wire_get(in);
	record->flags = wire_get(in);
	record->blocked_us = wire_get(in);
	record->runnable_us = wire_get(in);
	return !in->bad;
}

uint8_t *thread_time_record_put(uint8_t *out, const struct thread_time_record *record)
{
	const uint64_t numbers[] = { record->tid,
				     record->from_us,
				     record->to_us,
				     record->running_us,
				     record->blocked.count,
				     record->blocked.time_us,
				     record->preempted.count,
				     record->preempted.time_us };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool thread_time_record_get(struct wire_in *in, struct thread_time_record *record)
{
	record->tid = wire_get(in);
	record->from_us = wire_get(in);
	record->to_us = wire_get(in);
	record->running_us = wire_get(in);
	record->blocked.count = wire_get(in);
	record->blocked.time_us = wire_get(in);
	record->preempted.count = wire_get(in);
	record->preempted.time_us = wire_get(in);
	return !in->bad && record->from_us <= record->to_us;
}

uint8_t *holder_record_put(uint8_t *out, const struct holder_record *record)
{
	const uint64_t numbers[] = { record->address, record->time_us, record->span_us,
				     record->type,    record->flags,   record->tid };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool holder_record_get(struct wire_in *in, struct holder_record *record)
{
	record->address = wire_get(in);
	record->time_us = wire_get(in);
	record->span_us = wire_get(in);
	record->type = wire_get(in);
	record->flags = wire_get(in);
	record->tid = wire_get(in);
	return !in->bad;
}
