/* What the model keeps of single stacks, and of the moment at which a process's were taken. */
#pragma once

#include "base/memory.h"
#include "shared/crash_records.h"
#include "shared/stack_record.h"

/* Why a process's stacks were taken. In a recording of any other kind, it is all zeros. */
struct stop_facts {
	struct stop_record record;           /* Its cause is 0 if the file has lost it. */
	struct invalid_access_record access; /* Its kind is 0 if there is none. */
	int64_t modified;                    /* When its file was, in seconds, or 0. */
	bool is_cut, is_damaged;             /* Of its file. */
};

enum trace_role {
	TRACE_THREAD, /* The thread's stack at the time of a crash or a backtrace. */
	TRACE_ALLOCATION,
	TRACE_FREE,
	TRACE_DEEPEST, /* Of a profile's samples on one stack, the one that reaches lowest. */
};

/* Why a stack ends where it does. */
enum trace_end {
	TRACE_WHOLE,
	TRACE_NO_SNAPSHOT,
	TRACE_NO_CODE,   /* Its last frame is in no mapping, or in one whose file is missing. */
	TRACE_NO_RULE,   /* No method knows its last frame. */
	TRACE_NO_CALLER, /* The return address was not saved, or failed a check. */
};

/* What a location, which all processes share, cannot say of one frame. */
struct trace_frame {
	uint64_t pc; /* In its own process. */
	uint64_t sp; /* 0 if the frame is not on the stack, as after a tail call. */
	bool is_signal_frame;
};

/* One stack of one thread, which is kept apart from all others. */
struct trace {
	enum trace_role role;
	enum trace_end end;
	bool is_refuted; /* With TRACE_NO_CALLER: the return address is code, but failed a check. */
	uint32_t recording, thread, stack, labels;
	uint32_t flags;       /* enum sample_flag */
	uint32_t sample;      /* With TRACE_THREAD, the index of the sample that counts it. */
	uint32_t system_call; /* The location that names the call that it is in, plus one, or 0. */
	uint32_t link;    /* The location of the `link` of struct unwound_stack, plus one, or 0. */
	uint64_t time_us; /* As in its sample. */
	/* The innermost locations of `stack` that are the kernel's. They are not in `frames`. */
	size_t kernel_depth;
	/* One for each further location, innermost first, but for [incomplete]. */
	VECTOR(struct trace_frame) frames;
	/* The frames before this index are on another stack, such as a signal handler's. */
	size_t first_on_stack;
	uint64_t sp; /* That of the frame at that index, or 0 with no snapshot. */
	/* A very deep recursion lacks this many frames, before the one at this index. */
	size_t omitted, omitted_at;
};

/* What a recording says of one thread's stack. */
struct stack_usage {
	uint32_t recording, thread;
	struct stack_record record;
};
