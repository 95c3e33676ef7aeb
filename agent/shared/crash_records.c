#include "shared/crash_records.h"

/* These are the same on every processor that we support. */
enum {
	SIGNAL_ILL = 4,
	SIGNAL_TRAP = 5,
	SIGNAL_BUS = 7,
	SIGNAL_FPE = 8,
	SIGNAL_SEGV = 11,
	CODE_USER = 0,
	CODE_QUEUE = -1,
	CODE_TKILL = -6,
	CODE_KERNEL = 0x80,
};

uint8_t *stop_record_put(uint8_t *out, const struct stop_record *record)
{
	const uint64_t numbers[] = { record->cause,  record->flags,   record->tid,
				     record->signal, record->code,    record->address,
				     record->sender, record->threads, record->skipped };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool stop_record_get(struct wire_in *in, struct stop_record *record)
{
	record->cause = wire_get(in);
	record->flags = wire_get(in);
	record->tid = wire_get(in);
	record->signal = wire_get(in);
	record->code = wire_get(in);
	record->address = wire_get(in);
	record->sender = wire_get(in);
	record->threads = wire_get(in);
	record->skipped = wire_get(in);
	return !in->bad;
}

void stop_record_set_signal(struct stop_record *record, int signal, int code, uint64_t address,
			    uint32_t sender)
{
	const bool is_fault = signal == SIGNAL_ILL || signal == SIGNAL_TRAP ||
			      signal == SIGNAL_BUS || signal == SIGNAL_FPE || signal == SIGNAL_SEGV;

	record->signal = (uint32_t)signal;
	record->code = (uint32_t)code;
	record->flags |= STOP_HAS_CODE;
	if (code == CODE_USER || code == CODE_QUEUE || code == CODE_TKILL) {
		record->flags |= STOP_HAS_SENDER;
		record->sender = sender;
	} else if (is_fault && code > 0 && code < CODE_KERNEL) {
		record->flags |= STOP_HAS_ADDRESS;
		record->address = address;
	}
}

uint8_t *invalid_access_record_put(uint8_t *out, const struct invalid_access_record *record)
{
	const uint64_t numbers[] = { record->kind,  record->way,  record->address,
				     record->block, record->size, record->interval };

	return wire_put_numbers(out, numbers, sizeof(numbers) / sizeof(*numbers));
}

bool invalid_access_record_get(struct wire_in *in, struct invalid_access_record *record)
{
	record->kind = wire_get(in);
	record->way = wire_get(in);
	record->address = wire_get(in);
	record->block = wire_get(in);
	record->size = wire_get(in);
	record->interval = wire_get(in);
	return !in->bad;
}
