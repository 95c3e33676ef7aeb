/* Lays out a trace as numbered lines, innermost first, with its recursion folded. */
#pragma once

#include "report/report.h"

/* One frame of the source, or else a run of frames that are left out. */
struct trace_line {
	const struct frame *frame; /* Null for a run. */
	size_t number;             /* Of the frame, or of the run's first. It counts from 0. */
	uint64_t pc;
	uint64_t bytes; /* Of stack. An inlined call has none of its own. */
	bool is_signal_frame;
	bool is_on_other_stack; /* As a signal handler may be. */
	size_t count;           /* Of a run's frames. */
	/* The run repeats this many frames before it. If 0, it has no such regular order. */
	size_t cycle;
};

typedef VECTOR(struct trace_line) trace_lines;

/* It leaves out [incomplete], the frames of --hide, and those of the allocator. With --stacks it
 * folds nothing. The caller frees the list. */
trace_lines trace_lines_of(const struct report *report, const struct trace *trace);

/* What a run stands for, as a phrase in `pool`. */
const char *trace_line_describe_run(const struct trace_line *line, struct pool *pool);
