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
