/* What a profile counts. Reports test only a kind's traits, so a new kind is added in kind.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MAX_VALUES 4

/* A value's name and unit, as in profile.proto. */
struct value_type {
	const char *name, *unit;
};

/* The values of a kind that has `is_time`. */
enum {
	TIME_PERIODS, /* Set once the profile is finished. */
	TIME_MICROSECONDS,
};

/* The values that follow those, if it has `has_waits`. A sample has only one of the two pairs. */
enum {
	WAITS_COUNT = TIME_MICROSECONDS + 1,
	WAITS_MICROSECONDS,
};

/* The values of a kind that has `is_counter`. */
enum {
	COUNTER_SAMPLES,
	COUNTER_EVENTS,
};

/* The values of a kind that has `is_allocations`. */
enum {
	HEAP_ALLOC_OBJECTS,
	HEAP_ALLOC_SPACE,
	HEAP_INUSE_OBJECTS,
	HEAP_INUSE_SPACE,
};

/* Profiles of different kinds do not add up. */
struct profile_kind {
	const char *name; /* In messages. */
	const char *tag;  /* In JSON. */
	struct value_type types[MAX_VALUES];
	size_t type_count, default_type;
	struct value_type period_type;
	const char *things; /* The noun for a count, or null to use the value's name. */
	/* A sample stands for a period of time, and recordings with different periods add up. */
	bool is_time;
	bool has_waits; /* It also has the time off the CPU, and adds up with plain CPU time. */
	/* A sample stands for a number of events, such as cycles, and `name` is the event's. */
	bool is_counter;
	/* Its stacks begin at a call to the allocator, whose own frames are hidden. */
	bool is_allocations;
	/* Each recording is a dump, which includes all the earlier dumps of its process. */
	bool is_cumulative;
	/* Its two HEAP_INUSE values are those of the moment when the heap was highest. */
	bool is_at_peak;
	/* A sample is one thread's stack at a crash or another single moment, and has a trace. */
	bool is_backtrace;
};

extern const struct profile_kind kind_cpu, kind_waits, kind_heap, kind_peak, kind_backtrace;

/* Makes the kind for any event that is counted. `event` must outlive it. */
struct profile_kind kind_of_counter(const char *event);

/* Makes a kind for values of which only the names and units are known. */
struct profile_kind kind_of_values(const struct value_type *types, size_t count);

bool kind_equals(const struct profile_kind *a, const struct profile_kind *b);

/* Whether the value with this index counts waits or their time. */
static inline bool kind_counts_waits(const struct profile_kind *kind, size_t type)
{
	return kind->has_waits && (type == WAITS_COUNT || type == WAITS_MICROSECONDS);
}

/* What a journal's samples can count. */
struct event {
	struct profile_kind kind;
	bool is_wall_clock;
};

/* Returns false if there is none of that name. `name` must outlive the event. */
bool event_find(const char *name, struct event *event);
