/* Finds where a sampled stack ends, since a copy runs on into whatever memory follows it. */
#pragma once

#include "recorder/recording.h"

/*
 * Returns the address at which the words of the sample's stack end. Sets SAMPLE_COPY_FULL or
 * SAMPLE_COPY_SHORT if the copy is known to end before that.
 */
uint64_t stack_bounds_find(struct taken_sample *sample, struct thread *thread);
