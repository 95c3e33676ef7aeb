/* Codes what sets the sample of a wait apart from any other. */
#pragma once

#include "recorder/recording.h"

struct wait_parts {
	uint64_t values[WAIT_VALUES];
	struct journal_label label;
};

/* Makes `record` refer to `parts`, and writes the texts and the module that those need. */
void wait_sample_describe(struct journal_sample *record, struct wait_parts *parts,
			  struct journal_writer *writer, const struct taken_sample *sample,
			  uint64_t repeat);
