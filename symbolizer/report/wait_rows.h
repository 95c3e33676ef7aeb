/* A view's waits, added up by stack and kind, for --waits and --json. */
#pragma once

#include "report/report.h"

/* What one thread has of a row. */
struct wait_share {
	const struct thread *thread;
	const struct thread_times *times; /* Null if there are none. */
	int64_t time_us, count;
};

struct wait_row {
	enum wait_kind kind;
	const char *call;                    /* Or null. */
	const struct process_facts *process; /* Each process in the row has this name. */
	/* The innermost user frame, and the innermost kernel frame of the largest part. Either may
	 * be NO_STEP. */
	uint32_t user_step, kernel_step;
	uint32_t user_stack;  /* The model's stack that `user_step` is from, or NO_STACK. */
	bool has_lines;       /* All its waits are at the same lines. */
	bool follows_wake_up; /* It waits for a CPU, but was not preempted. */
	bool is_of_kernel_thread, is_whole;
	bool holds_lock, is_estimate;     /* As in struct wait_tally. */
	bool is_idle;                     /* By the rule in docs/waits.md. */
	int64_t time_us, count;           /* The base's are subtracted. */
	uint64_t longest_us;              /* Without the base. 0 if it is not known. */
	VECTOR(struct wait_share) shares; /* The largest first. */
	/* The rest is private. */
	uint64_t largest_us, gross_us, unfinished_us;
};

struct wait_rows {
	VECTOR(struct wait_row) list; /* The longest first. */
	int64_t count;                /* Of waits, each of which can be in two rows. */
	bool is_estimate;
};

/* The view must be of the time waited. With `by_line`, also a difference keeps lines apart. */
struct wait_rows wait_rows_of(const struct view *view, bool by_line);
void wait_rows_deinit(struct wait_rows *rows);

/* The next frame outward that is the kernel's, or NO_STEP. */
uint32_t wait_rows_kernel_caller(const struct view *view, uint32_t step);
