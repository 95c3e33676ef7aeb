/* Finds where a sampled stack ends, since a copy runs on into whatever memory follows it. */
#pragma once

#include "recorder/recording.h"
#include "shared/stack_gauge.h"

/*
 * Returns the address up to which values count as addresses of the sample's stack, and trims the
 * copy to that stack. Sets SAMPLE_COPY_FULL or SAMPLE_COPY_SHORT if the copy may end before
 * the stack does, and SAMPLE_OTHER_STACK if the thread is not on its own stack.
 */
uint64_t stack_bounds_find(struct taken_sample *sample, struct thread *thread);

/* Whether the sample's copy may lack the outer part of its stack. */
bool stack_bounds_is_cut(const struct taken_sample *sample);

/* Sets the gauge from the thread's descriptor, if the sample's copy holds that. */
bool stack_bounds_search_copy(struct stack_gauge *gauge, const struct taken_sample *sample);
