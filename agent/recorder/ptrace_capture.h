/* Copies what a sample needs while its thread is stopped, and records it after the release. */
#pragma once

#include "recorder/ptrace_machine.h"
#include "recorder/recording.h"

/* What is kept for one process. It starts as zeros. */
struct capture_target {
	/* These are open from capture_prepare to capture_finish. On kernels before 5.7, opening
	 * them later could wait for an exec that waits for us. */
	struct stopped_thread thread;
	int maps;
	char name[TASK_NAME_SIZE]; /* The thread's. */
	/* New code cannot run without a page fault. This is their count when the table of processes
	 * was last found to have the right mappings, or 0. */
	uint64_t faults;
};

struct seen_mapping;

/* One sample, between its stop and the journal. */
struct capture {
	struct recording *recording;
	struct taken_sample sample;
	uint8_t *stack;
	uint64_t stack_start, stack_end, faults;
	bool has_read_maps;
	struct seen_mapping *code;
	size_t code_count, code_capacity;
};

void capture_init(struct capture *capture, struct recording *recording);
void capture_deinit(struct capture *capture);

/* Comes before the stop. Returns a negative errno as access_open does, and then needs no finish. */
long capture_prepare(struct capture_target *target, uint32_t tid, const char *name);
void capture_finish(struct capture_target *target);

/* For a stopped thread. Nothing is copied unless the place is user code or after a call. */
enum thread_place capture_take(struct capture *capture, struct capture_target *target,
			       uint32_t pid);

/* Updates the table of processes. False if it cannot be made to show the code as it was at the
 * stop, so that the sample could get wrong names. */
bool capture_match_code(struct capture *capture, struct capture_target *target, uint32_t pid);

/* For a sample whose code has been matched. */
void capture_record(struct capture *capture, const struct capture_target *target, uint64_t weight);
