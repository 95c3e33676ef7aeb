/* The crashes and backtraces that a report shows, with equal crashes in groups. */
#pragma once

#include "report/report.h"

/* One process at one moment. */
struct stop {
	const struct recording *recording;
	const char *name;    /* The process's. */
	size_t thread_count; /* In the file, before any filter. */
	/* Those that the filters leave. The crashed one comes first, and equal stacks together. */
	VECTOR(const struct trace *) threads;
	/* Each may be null. These are set even if a filter leaves them out. */
	const struct trace *crashed, *allocation, *release;
};

struct stop_group {
	VECTOR(const struct stop *) members;       /* In the order of the input. */
	const struct stop *example, *first, *last; /* The last two are null if none has a time. */
};

struct stops {
	VECTOR(struct stop) list;
	VECTOR(struct stop_group) groups; /* The largest first. Only crashes are in a group. */
	size_t crashes;
	uint64_t skipped; /* Crashes that left no file. */
};

/* The report must be in the middle of report_write(). */
void stops_build(struct stops *stops, const struct report *report);
void stops_deinit(struct stops *stops);

static inline bool stop_is_crash(const struct stop *stop)
{
	const uint64_t cause = stop->recording->stop.record.cause;

	return cause == STOP_SIGNAL || cause == STOP_INVALID_ACCESS;
}

static inline bool stop_shows_crashed(const struct stop *stop)
{
	return stop->threads.count && *stop->threads.at == stop->crashed;
}

/* In seconds since 1970, or 0. It may be only the time at which the file was last modified. */
int64_t stop_time(const struct stop *stop);

/* Whether both print alike, so that one can refer to the other. */
bool traces_are_alike(const struct trace *a, const struct trace *b);
