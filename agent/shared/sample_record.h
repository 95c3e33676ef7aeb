/* Decodes a sample record, which journal_writer.h writes. Freestanding. */
#pragma once

#include "shared/snapshot.h"

/* The lists point into the input, and any of them may be empty. */
struct sample_record {
	uint64_t event, tid, time_us;
	uint64_t weight; /* Its first value. */
	struct wire_in values, labels, kernel_chain;
	bool has_snapshot;
	struct snapshot snapshot; /* Its own thread, time and weight are not set. */
};

/* `in` is past the process number, and is left at the snapshot's stack words. */
bool sample_record_get(struct wire_in *in, struct sample_record *record);

/* These two are a quicker form for an agent's own journal, and read only what unwinding needs. The
 * first starts at the process number, and stops at the snapshot. The second stores its flags,
 * context, pc, sp, and the registers in the mask `wanted`. It returns false if there is none. */
uint32_t sample_record_get_weight(struct wire_in *in);
bool sample_record_get_frame(struct wire_in *in, uint32_t wanted, struct snapshot *snapshot);
