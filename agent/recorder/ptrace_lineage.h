/* The processes that the ptrace source follows. It finds their children in /proc, and adds up the
 * CPU time of all, including those that began and ended between two looks. */
#pragma once

#include "recorder/ptrace_capture.h"
#include "recorder/ptrace_hold.h"
#include "recorder/ptrace_threads.h"
#include "recorder/settings.h"

struct member {
	uint32_t pid, parent;
	uint64_t start_ticks;
	/* A child from before the recording. It is not sampled, and its time must not count as that
	 * of an unseen child when its parent waits for it. */
	bool is_bystander;
	bool has_ended, is_gone; /* A zombie has ended, but is not gone. */
	uint64_t clock_us, cpu_us, read_us;
	/* The time of the children that it has waited for, the part that is counted elsewhere or
	 * came before the recording, and the rest. */
	uint64_t children_us, seen_children_us, unseen_us;
	struct thread_meters threads;
	struct hold hold;
	struct capture_target target;
	struct member *next;
};

/* Starts as zeros. */
struct lineage {
	struct member *members;
	struct meter meter;
	uint64_t cpu_us; /* Of all that were sampled, or should have been. */
	bool adopts_orphans, has_started;
	bool skips_threads; /* The members' `threads` stay empty. */
	/* All processes at the last search, in rising order, and the newest id before it. */
	uint32_t *pids;
	size_t pid_count;
	uint64_t newest_pid, searched_us;
	bool was_forking;
};

/* Notes which processes exist already. */
void lineage_init(struct lineage *lineage, const struct recorder_settings *settings);
void lineage_deinit(struct lineage *lineage);

/*
 * Finds new members, and reads the times of all. Until `has_started` is set, none counts.
 * With `is_gap`, the time since the last call counts, but no sample will stand for it.
 */
void lineage_update(struct lineage *lineage, bool is_gap);

/* Removes the members that are gone, after showing each to `forget`. False if none is alive. */
bool lineage_prune(struct lineage *lineage, void (*forget)(uint32_t pid, void *arg), void *arg);
