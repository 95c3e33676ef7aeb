#include "profile/kind.h"

#include <string.h>

#include "base/memory.h"

const struct profile_kind kind_cpu = {
	.name = "CPU",
	.tag = "cpu",
	.types = { { "samples", "count" }, { "cpu", "microseconds" } },
	.type_count = 2,
	.default_type = TIME_PERIODS,
	.period_type = { "cpu", "nanoseconds" },
	.is_time = true,
};

const struct profile_kind kind_heap = {
	.name = "heap",
	.tag = "heap",
	.types = { { "alloc_objects", "count" },
		   { "alloc_space", "bytes" },
		   { "inuse_objects", "count" },
		   { "inuse_space", "bytes" } },
	.type_count = 4,
	.default_type = HEAP_INUSE_SPACE,
	.period_type = { "space", "bytes" },
	.things = "objects",
	.is_allocations = true,
	.is_cumulative = true,
};

static const struct event events[] = {
	{ "cpu-clock", &kind_cpu, false },
	{ "user-clock", &kind_cpu, false },
	{ "wall-clock", &kind_cpu, true },
	{ "heap", &kind_heap, false },
};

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

const struct event *event_called(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(events); i++)
		if (strcmp(events[i].name, name) == 0)
			return &events[i];
	return NULL;
}
