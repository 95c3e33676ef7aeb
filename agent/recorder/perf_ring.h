/* One of the kernel's ring buffers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "recorder/perf_abi.h"
#include "shared/wire.h"

/* A core's rings lie together, in this order. Only a recording of waits has the last two. */
enum ring_role {
	RING_SAMPLES,
	RING_TRACKING,
	RING_SWITCHES, /* With the wake-ups. */
	RING_SWITCH_STACKS,
	RING_ROLES,
};

/* Positions count bytes from the start, and wrap at 4 GiB. */
struct perf_ring {
	int fd; /* The event that owns it. */
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	uint32_t size;           /* A power of two. */
	uint32_t largest_record; /* The caller sets it. */
	uint32_t head, tail;
	uint32_t full_head; /* Where the kernel ran out of room, if that is beyond `head`. */
	enum ring_role role;
	/* The record before `head` left too little room for another. The kernel tells of what it
	 * has dropped only when it writes the next one. */
	bool is_full;
	bool has_told_loss;                 /* For the caller, which has acted on that already. */
	uint64_t latest_time, dropped_time; /* The second is that of the record before `tail`. */
	uint64_t loss_time; /* Records may have been lost after this time. The caller clears it. */
	/* The record at `tail`, if that is not `head`. */
	struct perf_event_header header;
	uint64_t time;
};

size_t perf_page_size(void);

/* Converts a record's time. */
uint64_t perf_microseconds(uint64_t nanoseconds);

/* Returns 0 or a negative errno. The ring owns `fd` either way. */
long perf_ring_map(struct perf_ring *ring, int fd, uint32_t size, enum ring_role role);
void perf_ring_close(struct perf_ring *ring);

/* Takes in what the kernel has added. */
void perf_ring_refresh(struct perf_ring *ring);

static inline bool perf_ring_is_empty(const struct perf_ring *ring)
{
	return ring->head == ring->tail;
}

/* These reach into the first record, at an offset from its start. */
uint64_t perf_ring_number(const struct perf_ring *ring, uint32_t offset);
void perf_ring_copy(const struct perf_ring *ring, uint32_t offset, void *to, size_t size);
void perf_ring_view(const struct perf_ring *ring, uint32_t offset, size_t size,
		    struct wire_bytes pieces[2]);

/* The result lies in the ring if it can, and otherwise in `room`. */
const uint64_t *perf_ring_numbers(const struct perf_ring *ring, uint32_t offset, size_t count,
				  uint64_t *room);

/* The pid and the tid that lie at an offset. */
static inline struct perf_record_end perf_ring_ids(const struct perf_ring *ring, uint32_t offset)
{
	const union {
		uint64_t number;
		uint32_t ids[2];
	} both = { perf_ring_number(ring, offset) };

	return (struct perf_record_end){ both.ids[0], both.ids[1], ring->time };
}

/* For any record but a sample. */
static inline struct perf_record_end perf_ring_end(const struct perf_ring *ring)
{
	return perf_ring_ids(ring, ring->header.size - (uint32_t)sizeof(struct perf_record_end));
}

static inline struct perf_sample_start perf_ring_sample_start(const struct perf_ring *ring)
{
	const struct perf_record_end ids =
		perf_ring_ids(ring, sizeof(ring->header) + sizeof(uint64_t));

	return (struct perf_sample_start){ perf_ring_number(ring, sizeof(ring->header)), ids.pid,
					   ids.tid, ids.time };
}

/* Shows each record that has been taken in, or all but the first, as the first of a copy. */
void perf_ring_visit(const struct perf_ring *ring, bool skips_first,
		     void (*visit)(const struct perf_ring *copy, void *arg), void *arg);

/* Gives the first record's room back to the kernel. */
void perf_ring_drop(struct perf_ring *ring);
