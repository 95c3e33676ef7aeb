/* Follows how much of its stack each thread has used. For the service thread. */
#pragma once

#include "core/capture.h"
#include "core/stack_looks.h"
#include "shared/stack_gauge.h"

/* Starts as zeros. */
struct stack_use {
	struct stack_gauge gauge;
	struct look_schedule schedule;
	uint32_t searches;
	uint32_t written_file; /* The file that has its last record, */
	uintptr_t written;     /* and the sum of that record's figures. */
};

struct sampled_thread;

/* Once, at load time. */
void stack_use_init(void);

/* For each sample. */
void stack_use_see(struct sampled_thread *thread, const struct capture *capture);

/* Looks at the stacks that are due. With `is_last`, no tick may follow for long, so it looks at
 * once at the threads that have run or have had no look yet, and at no others. With thousands of
 * threads that takes seconds, so it returns false after a part, and must then be called again. */
bool stack_use_tick(uint64_t now, bool is_last);

/* Writes the thread's record, unless the file has it. `is_fresh` is as in stack_gauge_record. */
void stack_use_write(struct sampled_thread *thread, bool is_fresh);

/* Takes the last look at each live thread. */
void stack_use_finish(void);
