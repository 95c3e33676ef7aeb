/* Keeps single stacks in the model, with each frame's own address and sp. */
#pragma once

#include "profile/read.h"
#include "resolve/binder.h"
#include "unwind/frames.h"

/* A sample that has just been unwound and stored. */
struct traced_sample {
	const struct raw_sample *raw;
	const struct unwound_stack *unwound;
	uint32_t user_stack, stack; /* Without and with the kernel's frames. */
};

/* Remembers which traces are the deepest so far. A zeroed one is empty. */
struct depths {
	struct map traces; /* From a thread and the root of a stack to an index. */
	struct map roots;  /* From a thread to how many roots it has. */
};

/* What a sample of a crash file or a backtrace stands for. */
enum trace_role traces_role_of(const struct profile *profile, const struct raw_sample *sample);

/* False for a thread that has faulted, which stands at an instruction of its own even if that
 * follows a system call. */
bool traces_may_be_in_call(const struct profile *profile, const struct raw_sample *sample);

/* The result lasts until the next trace is added. */
struct trace *traces_add(const struct binder *binder, struct traced_sample sample,
			 enum trace_role role);

/* Keeps a profile's sample if no earlier one of its thread reaches lower on the same stack. */
void traces_keep_deepest(struct depths *depths, const struct binder *binder,
			 struct traced_sample sample);

void depths_deinit(struct depths *depths);
