/* The events of a perf.data: their layouts, their names, and which of them a report is of. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/pool.h"
#include "perf/format.h"

#define PERF_MAX_EVENTS 4096
#define PERF_MAX_IDS (1 << 20)

struct perf_event {
	uint32_t type;
	uint64_t config;
	uint64_t period; /* For samples that do not give theirs. */
	uint64_t fields; /* enum perf_field */
	uint64_t read_format, branch_format, register_mask, stack_size;
	uint8_t register_places[64]; /* For each register, how many come before it in a sample. */
	bool is_inherited, excludes_kernel, excludes_user;
	bool has_trailers; /* Records other than samples end in some of `fields`. */
	const char *name;  /* As perf prints it. It is never null. */
	uint64_t samples, first_period;
	bool has_several_periods;
	bool is_chosen;
};

/* Set `pool`, which holds the names, and leave the rest zero. */
struct perf_events {
	struct pool *pool;
	VECTOR(struct perf_event) list;
	struct map ids; /* From an id to its event's index. */
};

void perf_events_deinit(struct perf_events *events);

/* Adds the event of a struct perf_event_attr. Returns false if that is too short, or past a limit.
 */
bool perf_events_add(struct perf_events *events, struct bytes attribute, struct bytes ids);

/* Null if no event has that id. */
struct perf_event *perf_event_with_id(const struct perf_events *events, uint64_t id);

/* The event whose layout a record of the kernel has, or null if that cannot be told. */
struct perf_event *perf_event_of(const struct perf_events *events,
				 const struct perf_record *record);

void perf_event_count(struct perf_event *event, uint64_t period);

/* Its period in microseconds, if each of its samples stands for the same CPU time. Otherwise 0, and
 * it is reported as a counter, since only that keeps both the samples and their sum. */
uint64_t perf_event_period_us(const struct perf_event *event);

/* Its name without PMU and modifiers, such as "cycles" for "cpu_core/cycles/u". */
const char *perf_event_plain_name(const struct perf_event *event, struct pool *pool);

/*
 * Marks the event called `wanted`, or if that is null the first that has samples. A plain name
 * marks that event on each PMU, for boards with two kinds of core. Returns the first that it has
 * marked, or null after setting `err`. The message names no file.
 */
const struct perf_event *perf_events_choose(struct perf_events *events, const char *wanted,
					    struct error *err);

/* "a (3 samples), b (0 samples)" for the events that are chosen, or are not. It may be empty. */
const char *perf_events_list(const struct perf_events *events, bool chosen);
