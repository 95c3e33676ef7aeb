/* Has a raw sample's user stack unwound, and adds it to the model. */
#pragma once

#include "profile/read.h"
#include "resolve/binder.h"
#include "unwind/frames.h"

struct stacker;

/* `binder` must outlive it. */
struct stacker *stacker_open(struct binder *binder);
void stacker_close(struct stacker *stacker);

/* Returns the stack's index, which is NO_STACK for a sample that has only kernel frames. `unwound`
 * describes it until the next call. */
uint32_t stacker_take(struct stacker *stacker, const struct raw_sample *sample,
		      struct unwound_stack *unwound);

/* The same for a CPU sample whose stack no report will show. `unwound` gets only its innermost
 * frame, and the model only a marker, so that nothing needs a name. */
uint32_t stacker_skip(struct stacker *stacker, const struct raw_sample *sample,
		      struct unwound_stack *unwound);

uint32_t stacker_location(struct stacker *stacker, const struct unwound_frame *frame);
