/* The processes and threads of a perf.data, followed through fork, exec and exit. */
#pragma once

#include "perf/build_ids.h"
#include "perf/code_map.h"

#define PERF_MAX_MAPPINGS (1u << 22) /* Of all processes together. */
#define PERF_KEPT_ENDED 1024

struct perf_process {
	uint32_t pid, parent;
	size_t other_threads; /* Of those whose beginning is in the file. */
	bool has_lost_first_thread;
	struct perf_code_map code;
	/* It has called exec, and the registers in its samples may still be the old program's. */
	bool is_starting;
	uint64_t starting_pc; /* The first user pc that was seen since then, or 0. */
	bool is_sampled;      /* It has a recording, which `space` names. */
	struct space space;
};

/* Set `profile` and `build_ids`, and leave the rest zero. */
struct perf_tasks {
	struct profile *profile;
	struct perf_build_ids *build_ids;
	bool has_too_many_mappings;
	/* The rest is private. */
	struct map processes, threads;
	VECTOR(uint32_t) pids;
	size_t mappings;
	/* A process is still sampled for a moment after its exit, so it is freed only later. */
	uint32_t ended[PERF_KEPT_ENDED];
	size_t ended_count;
};

void perf_tasks_deinit(struct perf_tasks *tasks);

/* Takes a record of a fork, an exit or a new name. */
void perf_tasks_take(struct perf_tasks *tasks, const struct perf_record *record);

/* Takes a mapping of user code. */
void perf_tasks_map(struct perf_tasks *tasks, const struct perf_mmap *mmap);

/* It is added if it is new, and lasts until the next record is taken. */
struct perf_process *perf_tasks_process(struct perf_tasks *tasks, uint32_t pid);

/* As perf has it, from the profile's pool: a thread that was never named is ":TID". */
const char *perf_tasks_thread_name(struct perf_tasks *tasks, uint32_t tid);
