#include "shared/sample_record.h"

bool sample_record_get(struct wire_in *in, struct sample_record *record)
{
	record->event = wire_get_short(in);
	record->tid = wire_get_long(in);
	record->time_us = wire_get_long(in);
	record->weight = wire_get_short(in);
	record->values = record->labels = record->kernel_chain = (struct wire_in){ 0 };
	record->snapshot.system_call = record->snapshot.vector_bytes = 0;
	for (uint64_t part; !in->bad && (part = wire_get_short(in)) != PART_END;) {
		struct wire_in contents = wire_over(wire_get_bytes(in));

		if (part == PART_VALUES)
			record->values = contents;
		else if (part == PART_LABELS)
			record->labels = contents;
		else if (part == PART_KERNEL_CHAIN)
			record->kernel_chain = contents;
		else if (part == PART_SYSTEM_CALL)
			record->snapshot.system_call = (uint32_t)wire_get(&contents) + 1;
		else if (part == PART_VECTOR_BYTES)
			record->snapshot.vector_bytes = (uint32_t)wire_get(&contents);
	}
	record->has_snapshot = in->at < in->end;
	return !in->bad &&
	       (!record->has_snapshot || (snapshot_get_flags(in, &record->snapshot) &&
					  snapshot_get_registers(in, &record->snapshot)));
}

uint32_t sample_record_get_weight(struct wire_in *in)
{
	const uint8_t *at = in->at;

	/* This passes the process, the event, the thread and the time. */
	for (int left = 4; at < in->end && (*at++ >= 0x80 || --left);)
		continue;
	in->at = at;

	const uint32_t weight = (uint32_t)wire_get_word(in);

	while (wire_get_word(in) != PART_END)
		wire_get_bytes(in);
	return weight;
}

bool sample_record_get_frame(struct wire_in *in, uint32_t wanted, struct snapshot *snapshot)
{
	enum {
		FLAGS,
		CONTEXT,
		PC,
		SP,
		KNOWN,
		SNAPSHOT_NUMBERS
	};
	board_word numbers[SNAPSHOT_NUMBERS];
	bool in_stack;

	wire_get_words(in, numbers, SNAPSHOT_NUMBERS);
	snapshot->flags = (uint32_t)numbers[FLAGS];
	snapshot->context = (uint32_t)numbers[CONTEXT] >> 4;
	snapshot->pc = numbers[PC];
	snapshot->sp = numbers[SP];
	snapshot->known = (uint32_t)numbers[KNOWN] & wanted;
	for (uint32_t left = (uint32_t)numbers[KNOWN]; left; left &= left - 1) {
		if (!(left & -left & wanted)) {
			wire_get_word(in);
			continue;
		}

		const uint64_t coded = wire_get_flagged(in, &in_stack);

		snapshot->registers[__builtin_ctz(left)] =
			wire_add_difference(in_stack ? snapshot->sp : snapshot->pc, coded);
	}
	return !in->bad;
}
