/* The three ways to take a live thread's stack. Each drafts it in the still, and none judges
 * whether it is safe. */
#pragma once

#include "core/stack_facts.h"
#include "recorder/backtrace_hold.h"
#include "recorder/backtrace_locks.h"
#include "recorder/perf_once.h"
#include "recorder/ptrace_status.h"

/* How long a thread that is not asleep for good is watched at a time. */
#define WATCHING_US 100000

struct attempt {
	struct still *still;
	struct holder *holder;
	int task;          /* The thread's directory in /proc. */
	uint32_t switches; /* As in struct live_thread. */
	const struct census *census;
	struct lock_look surveyed;
	/* What the last look found. */
	struct task_status status;
	struct blocked_call call;
	bool is_blocked;
	bool was_safe;   /* A stop was allowed at some time. */
	unsigned misses; /* The samples by perf events that lacked a part of the stack. */
	/* The draft is of `thread`, and is right, though it may lack something. */
	bool has_draft;
	struct still_thread thread;
	struct stack_copy copy;
	const char *failure; /* Why there is no stack, if that is known already. */
};

/* For LABEL_STATE, from the letter in /proc. */
const char *attempt_state_name(char state);

/* False if the thread is not blocked. */
bool attempt_read_call(const struct attempt *attempt, struct blocked_call *call);

/* Whether it still runs, or is still blocked in the same place, as at the last look. */
bool attempt_is_unchanged(const void *attempt);

/* ptrace gives every register and all of the stack. */
bool attempt_by_stop(struct attempt *attempt);

/* For a blocked thread, /proc gives sp, pc and the call's arguments. False if it has woken. */
bool attempt_in_place(struct attempt *attempt);

/* It gives every register, and up to 64 KiB of the stack. With ONCE_MISSED, there may be a draft
 * that lacks a part. */
enum once_result attempt_by_perf(struct attempt *attempt, enum once_trigger trigger);
