/* The model that every reader fills and every report reads. Starts as zeros.
 * Its parts refer to each other by index, and its strings live in its pool. */
#pragma once

#include "base/error.h"
#include "base/pool.h"
#include "shared/format.h"

#define NO_MAPPING UINT32_MAX
#define NO_STACK UINT32_MAX

/* One input file. */
struct recording {
	const char *path;
	bool is_gperftools; /* It has addresses only: no snapshots, threads or build ids. */
	bool wall_clock;
	uint16_t machine; /* 0 if the file does not say. */
	uint8_t word_size;
	bool big_endian;
	uint64_t period_us, stack_bytes, stack_words, signal, pid;
	uint64_t elapsed_us, process_us, agent_us; /* All 0 if they are not known. */
	uint64_t clocked_periods;                  /* Sampled or lost by the time of those three. */
	uint64_t periods, interrupts;
	uint64_t lost[LOSS_REASONS]; /* In periods. */
	uint64_t blocking_tid;       /* One of the threads that blocked the signal. */
};

/* One executable mapping of a process. */
struct mapping {
	uint64_t start, end, offset;
	const char *path; /* Of the file on the board, or a region's name in brackets. */
	bool is_region, is_program, has_vaddr, has_fingerprint;
	uint64_t vaddr;
	uint32_t fingerprint, recording;
	struct bytes build_id, image;
	/* What a gperftools file offers in place of a build id. */
	uint64_t inode, file_end;
	address_list returns, leaves; /* Distinct, as offsets from `start`. */
};

struct function {
	const char *name; /* Short, yet apart from every other function's. */
	const char *system_name;
	bool inlined;
};

struct frame {
	uint32_t function;
	unsigned line;    /* 0 if it is not known. */
	const char *file; /* Null if it is not known. */
};

struct location {
	uint32_t mapping;
	bool is_return; /* `pc` is a return address, not the interrupted instruction. */
	bool thumb;
	uint64_t pc;
	uint64_t vaddr;                    /* In its file. The file offset, if that is missing. */
	uint32_t first_frame, frame_count; /* Innermost inlined call first. */
};

/* The root of each stack that could not be followed to its thread's start has this pc, and no
 * mapping. */
#define PC_INCOMPLETE UINT64_MAX
/* Stands for code that was unloaded before it could be identified. */
#define PC_UNKNOWN (UINT64_MAX - 1)

/* Stacks share their callers, as a tree. A caller comes before its callees in the list. */
struct stack {
	uint32_t caller, location;
};

struct thread {
	uint64_t pid, tid;
	const char *name;
};

struct sample {
	uint32_t stack, thread;
	uint64_t time_us;   /* Since its recording began. 0 unless each sample is kept. */
	uint64_t weight_us; /* The time that it stands for. */
	uint64_t count;     /* The same in periods, once the profile is finished. */
};

struct profile {
	bool keep_each; /* Do not merge the samples that have one stack and thread. */
	uint64_t period_us, total;
	VECTOR(struct recording) recordings;
	VECTOR(struct mapping) mappings;
	VECTOR(struct function) functions;
	VECTOR(struct frame) frames;
	VECTOR(struct location) locations;
	VECTOR(struct stack) stacks;
	VECTOR(struct thread) threads;
	VECTOR(struct sample) samples;
	struct pool pool;
	struct map location_index, stack_index, thread_index, sample_index;
};

/* Each returns the index of an equal one, or else of a new one. */
uint32_t profile_location(struct profile *profile, struct location location);
uint32_t profile_stack(struct profile *profile, uint32_t caller, uint32_t location);
uint32_t profile_thread(struct profile *profile, uint64_t pid, uint64_t tid, const char *name);

void profile_add_sample(struct profile *profile, struct sample sample);

/* Counts every sample in the shortest period of all recordings. */
void profile_finish(struct profile *profile);

void profile_deinit(struct profile *profile);
