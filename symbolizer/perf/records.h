/* The layouts of the kernel's records. What is decoded points into the record. Each function
 * returns false if the record is too short for its layout. */
#pragma once

#include "perf/events.h"

struct perf_sample {
	const struct perf_event *event;
	enum perf_mode mode;
	uint64_t ip, time, period;
	uint32_t pid, tid;
	struct bytes counts;    /* What perf_shares_next() reads. */
	struct bytes chain;     /* 64-bit addresses, with markers between their parts. */
	enum perf_abi abi;      /* Of the user registers. */
	struct bytes registers; /* 64 bits for each bit of the event's mask. */
	struct bytes stack;     /* The part of the copy that is real. */
	size_t stack_room;      /* The most that the copy could have held. */
};

bool perf_sample_decode(const struct perf_events *events, const struct perf_record *record,
			struct perf_sample *sample);

/* Stores the register with perf's number `number`. Returns false if it was not recorded. */
static inline bool perf_sample_register(const struct perf_sample *sample, unsigned number,
					uint64_t *value)
{
	const size_t offset = 8 * (size_t)sample->event->register_places[number];
	const bool is_there = sample->event->register_mask >> number & 1 && sample->registers.size;

	*value = is_there ? little64(sample->registers.data + offset) : 0;
	return is_there;
}

/* Goes through the events that a sample counts for. That is its own, unless it reads the counters
 * of its group, as with `-e '{a,b}:S'`. Then it is each that has risen since the last sample. */
struct perf_shares {
	const struct perf_events *events;
	struct map *last_counts; /* Kept from sample to sample. */
	const struct perf_sample *sample;
	size_t taken; /* Start at 0. */
};

/* Returns null after the last. */
struct perf_event *perf_shares_next(struct perf_shares *shares, uint64_t *period);

struct perf_mmap {
	uint32_t pid;
	uint64_t start, end, offset;
	uint64_t inode;        /* Or 0. */
	struct bytes build_id; /* It may be empty. */
	const char *path;
};

bool perf_mmap_decode(const struct perf_record *record, struct perf_mmap *mmap);

/* A record of a fork, an exit or a new name. */
struct perf_task {
	uint32_t pid, tid, parent_pid, parent_tid;
	uint64_t time;    /* Of a fork or an exit. */
	const char *name; /* Of the third kind. */
};

bool perf_task_decode(const struct perf_record *record, struct perf_task *task);

/* The time of a record that is no sample, or 0 if it has none. */
uint64_t perf_record_time(const struct perf_events *events, const struct perf_record *record);
