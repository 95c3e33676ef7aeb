#include "report/stops.h"

#include "report/stop_keys.h"

int64_t stop_time(const struct stop *stop)
{
	const uint64_t time_us = stop->recording->unix_time_us;

	return time_us ? (int64_t)(time_us / 1000000) : stop->recording->stop.modified;
}

bool traces_are_alike(const struct trace *a, const struct trace *b)
{
	return a->stack == b->stack && a->end == b->end && a->omitted == b->omitted &&
	       a->end != TRACE_NO_SNAPSHOT && (a->end == TRACE_WHOLE || a->flags == b->flags);
}

struct ranked {
	uint64_t rank;
	const struct trace *trace;
};

/* Keeps the file's order, but for the crashed thread and for stacks that have come before. */
static void order_threads(struct stop *stop)
{
	VECTOR(struct ranked) order = { 0 };
	struct map firsts = { 0 };

	if (stop->crashed)
		map_add(&firsts, stop->crashed->stack, 0);
	EACH (trace, stop->threads) {
		const uint64_t index = (uint64_t)(trace - stop->threads.at) + 1;
		bool is_new;
		union map_value *first = map_insert(&firsts, (*trace)->stack, 0, &is_new);

		first->number = is_new ? index : first->number;
		*PUSH(order) =
			(struct ranked){ *trace == stop->crashed ? 0 : first->number << 32 | index,
					 *trace };
	}
	SORT(order, compare_first_u64);
	EACH (each, order)
		stop->threads.at[each - order.at] = each->trace;
	RELEASE(order);
	map_deinit(&firsts);
}

static void add_trace(struct stop *stop, const struct profile *profile, const struct trace *trace,
		      const bool *is_chosen)
{
	if (trace->role == TRACE_ALLOCATION)
		stop->allocation = trace;
	if (trace->role == TRACE_FREE)
		stop->release = trace;
	if (trace->role != TRACE_THREAD)
		return;
	stop->thread_count++;
	stop->name = profile->processes.at[profile->samples.at[trace->sample].process].name;
	if (!stop->crashed && stop_is_crash(stop) &&
	    profile->threads.at[trace->thread].tid == stop->recording->stop.record.tid)
		stop->crashed = trace;
	if (is_chosen[trace->sample])
		*PUSH(stop->threads) = trace;
}

static void list_stops(struct stops *stops, const struct report *report)
{
	const struct profile *profile = report->profile;
	const struct filter *filter = &report->options->filter;
	const bool is_filtered =
		filter->focus || filter->thread || filter->process || filter->only_thread;
	bool *is_chosen = allocate(profile->samples.count, sizeof(*is_chosen));
	size_t kept = 0;

	EACH (entry, report->view.entries)
		is_chosen[entry->sample - profile->samples.at] = true;
	EACH (recording, profile->recordings)
		*PUSH(stops->list) = (struct stop){ .recording = recording,
						    .name = recording->name && *recording->name
								    ? recording->name
								    : UNNAMED_PROCESS };
	EACH (trace, profile->traces)
		add_trace(&stops->list.at[trace->recording], profile, trace, is_chosen);
	EACH (stop, stops->list) {
		if (!stop->recording->is_base)
			stops->skipped += stop->recording->stop.record.skipped;
		order_threads(stop);
		/* A file that has lost all its stacks still tells of a crash. */
		if (!stop->recording->is_base &&
		    (stop->threads.count || (!stop->thread_count && !is_filtered)))
			stops->list.at[kept++] = *stop;
		else
			RELEASE(stop->threads);
	}
	stops->list.count = kept;
	free(is_chosen);
}

/* An intact file comes first, and then the latest. */
static bool is_better_example(const struct stop *stop, const struct stop *other)
{
	const struct stop_facts *a = &stop->recording->stop, *b = &other->recording->stop;

	if ((a->is_cut || a->is_damaged) != (b->is_cut || b->is_damaged))
		return b->is_cut || b->is_damaged;
	return stop_time(stop) > stop_time(other);
}

static void join(struct stop_group *group, const struct stop *stop)
{
	*PUSH(group->members) = stop;
	if (!group->example || is_better_example(stop, group->example))
		group->example = stop;
	if (!stop_time(stop))
		return;
	if (!group->first || stop_time(stop) < stop_time(group->first))
		group->first = stop;
	if (!group->last || stop_time(stop) >= stop_time(group->last))
		group->last = stop;
}

static int by_frequency(const void *left, const void *right)
{
	const struct stop_group *a = left, *b = right;

	return a->members.count != b->members.count ? COMPARE(b->members.count, a->members.count)
						    : COMPARE(*a->members.at, *b->members.at);
}

void stops_build(struct stops *stops, const struct report *report)
{
	struct pool keys = { 0 };
	struct map indexes = { 0 };

	*stops = (struct stops){ 0 };
	list_stops(stops, report);
	EACH (stop, stops->list) {
		bool is_new;

		if (!stop_is_crash(stop))
			continue;

		union map_value *index = map_insert(
			&indexes, (uintptr_t)stop_key(report->profile, stop, &keys), 0, &is_new);

		if (is_new) {
			index->number = stops->groups.count;
			(void)PUSH(stops->groups);
		}
		join(&stops->groups.at[index->number], stop);
		stops->crashes++;
	}
	SORT(stops->groups, by_frequency);
	map_deinit(&indexes);
	pool_deinit(&keys);
}

void stops_deinit(struct stops *stops)
{
	EACH (stop, stops->list)
		RELEASE(stop->threads);
	EACH (group, stops->groups)
		RELEASE(group->members);
	RELEASE(stops->list);
	RELEASE(stops->groups);
}
