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
