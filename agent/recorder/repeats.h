/*
 * Spares the sifting of a stack that was sifted before, as a thread tends to wait in the same few
 * places. If the pc, sp, registers and words that were kept then are all unchanged, each frame
 * leads to the same caller as it did then, whatever the other words have become.
 */
#pragma once

#include "recorder/sift.h"

/* Like sift. The result lasts until the next call. */
struct stack_words sift_unless_repeated(const struct sieve *sieve, struct taken_sample *sample,
					uint64_t top);
