/* Reduces a sample's registers and stack copy to those that point into code or into the stack. No
 * other word of the program's memory gets past this. */
#pragma once

#include "recorder/recording.h"

struct sieve {
	struct journal_writer *writer; /* It gets each mapping that a kept value points into. */
	struct stack_word *words;      /* Room for `capacity`. */
	size_t capacity;
};

/* Values up to `top` are addresses of the stack. It changes the snapshot, and may be repeated. */
struct stack_words sift(const struct sieve *sieve, struct taken_sample *sample, uint64_t top);

/* It takes a pointer authentication code off an address of the sample's process. */
uint64_t sift_code_mask(const struct taken_sample *sample);
