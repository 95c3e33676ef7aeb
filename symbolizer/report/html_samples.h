/* The samples in the HTML report's data. */
#pragma once

#include "profile/profile.h"

/* page-model.js calls these Column. All before `slot` are numbers that the page gives. */
struct page_sample {
	uint32_t function_node, line_node, thread, process;
	uint32_t is_base, is_in_kernel;
	uint32_t slot;
	uint32_t span; /* It has the same values in this many slots. */
	int64_t values[MAX_VALUES];
};

typedef VECTOR(struct page_sample) page_sample_list;

/*
 * A thread that waits has a sample in every slot, however idle it is. This joins those that repeat,
 * and if too many are left, makes the slots longer. Each span must be 1. Returns how many of the
 * old slots a new one covers.
 */
uint32_t page_samples_shrink(page_sample_list *samples);

/* Prints the member `samples`, after a comma. */
void page_samples_print(FILE *out, page_sample_list samples, size_t type_count);
