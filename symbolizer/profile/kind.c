#include "profile/kind.h"

#include <string.h>

#include "base/memory.h"
#include "shared/crash_records.h"

const struct profile_kind kind_cpu = {
	.name = "CPU",
	.tag = "cpu",
	.types = { { "samples", "count" }, { "cpu", "microseconds" } },
	.type_count = 2,
	.default_type = TIME_PERIODS,
	.period_type = { "cpu", "nanoseconds" },
	.is_time = true,
};

const struct profile_kind kind_waits = {
	.name = "CPU",
	.tag = "cpu",
	.types = { { "samples", "count" },
		   { "cpu", "microseconds" },
		   { "waits", "count" },
		   { "wait", "microseconds" } },
	.type_count = 4,
	.default_type = TIME_PERIODS,
	.period_type = { "cpu", "nanoseconds" },
	.is_time = true,
	.has_waits = true,
};

/* `moment` names the two values that count what was in use at one moment. */
#define HEAP_KIND(moment)                                                                          \
	.tag = "heap",                                                                             \
	.types = { { "alloc_objects", "count" },                                                   \
		   { "alloc_space", "bytes" },                                                     \
		   { moment "_objects", "count" },                                                 \
		   { moment "_space", "bytes" } },                                                 \
	.type_count = 4, .default_type = HEAP_INUSE_SPACE, .period_type = { "space", "bytes" },    \
	.things = "objects", .is_allocations = true, .is_cumulative = true

const struct profile_kind kind_heap = { .name = "heap", HEAP_KIND("inuse") };
const struct profile_kind kind_peak = { .name = "peak heap",
					HEAP_KIND("peak"),
					.is_at_peak = true };

const struct profile_kind kind_backtrace = {
	.name = "backtrace",
	.tag = "backtrace",
	.types = { { "threads", "count" } },
	.type_count = 1,
	.period_type = { "threads", "count" },
	.is_backtrace = true,
};

struct profile_kind kind_of_counter(const char *event)
{
	return (struct profile_kind){ .name = event,
				      .tag = "counter",
				      .types = { { "samples", "count" }, { event, "count" } },
				      .type_count = 2,
				      .default_type = COUNTER_EVENTS,
				      .period_type = { event, "count" },
				      .is_counter = true };
}

struct profile_kind kind_of_values(const struct value_type *types, size_t count)
{
	struct profile_kind kind = { .name = types->name,
				     .tag = "other",
				     .type_count = count,
				     .default_type = count - 1,
				     .period_type = *types };

	memcpy(kind.types, types, count * sizeof(*types));
	return kind;
}

bool kind_equals(const struct profile_kind *a, const struct profile_kind *b)
{
	bool same = strcmp(a->tag, b->tag) == 0 && a->type_count == b->type_count;

	for (size_t i = 0; same && i < a->type_count; i++)
		same = strcmp(a->types[i].name, b->types[i].name) == 0 &&
		       strcmp(a->types[i].unit, b->types[i].unit) == 0;
	return same;
}

static bool is_counter(const char *name)
{
	static const char *const names[] = { "cycles", "instructions", "cache-misses",
					     "branch-misses", "page-faults" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (strcmp(names[i], name) == 0)
			return true;
	return *name == 'r' && name[1] && !name[1 + strspn(name + 1, "0123456789abcdefABCDEF")];
}

bool event_find(const char *name, struct event *event)
{
	*event = (struct event){ .is_wall_clock = strcmp(name, "wall-clock") == 0 };
	if (event->is_wall_clock || strcmp(name, "cpu-clock") == 0 ||
	    strcmp(name, "user-clock") == 0)
		event->kind = kind_cpu;
	else if (strcmp(name, "heap") == 0)
		event->kind = kind_heap;
	else if (strcmp(name, EVENT_BACKTRACE) == 0)
		event->kind = kind_backtrace;
	else if (is_counter(name))
		event->kind = kind_of_counter(name);
	return event->kind.name;
}
