#include "recorder/perf_events.h"

#include <asm/errno.h>

#include "core/sys.h"
#include "runtime/allocate.h"

#define SILENCES_PER_READ 10
#define SET_NAME 15
#define MOST_CORES 1024

int perf_open_event(const struct perf_event_attr *attr, int tid, int core)
{
	return (int)sys(perf_event_open, attr, tid, core, -1, PERF_FLAG_FD_CLOEXEC);
}

struct perf_event_attr perf_dummy_event(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(struct perf_event_attr),
					 .config = PERF_COUNT_SW_DUMMY,
					 .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					 .read_format = PERF_FORMAT_BOTH_TIMES,
					 .exclude_kernel = 1,
					 .sample_id_all = 1 };
}

static void close_pair(struct perf_pair *pair)
{
	if (pair->sampler >= 0)
		sys(close, pair->sampler);
	if (pair->tracker >= 0)
		sys(close, pair->tracker);
	*pair = (struct perf_pair){ -1, -1 };
}

/*
 * Each core's clock is off by a different fraction of a percent. In step with the kernel's tick, it
 * would always see the work that follows the tick, or never. In step with another core's clock, it
 * would see the recorder each time that the other one wakes it.
 */
static struct perf_event_attr sampling_on(const struct perf_events *events, size_t core)
{
	struct perf_event_attr attr = events->sampling;
	const uint64_t drift = (attr.sample_period >> 10) * (3 + core / 2 % 4);

	if (events->is_per_core && events->counter.is_clock)
		attr.sample_period += core % 2 ? -drift : drift;
	return attr;
}

/* The tracker comes first, so that a child cannot inherit a sampler alone. */
static long open_pair(const struct perf_events *events, struct perf_pair *pair, int tid,
		      size_t core)
{
	const struct perf_event_attr sampling = sampling_on(events, core);
	const int number = events->cores[core].number;

	pair->tracker = perf_open_event(&events->tracking, tid, number);
	pair->sampler = pair->tracker < 0 ? pair->tracker : perf_open_event(&sampling, tid, number);

	const long result = pair->sampler < 0 ? pair->sampler
			    : sys(ioctl, pair->tracker, PERF_EVENT_IOC_SET_OUTPUT, events->rings[2 * core + 1].fd)
			      ?: sys(ioctl, pair->sampler, PERF_EVENT_IOC_SET_OUTPUT, events->rings[2 * core].fd);

	if (result)
		close_pair(pair);
	else if (events->is_sampling)
		sys(ioctl, pair->sampler, PERF_EVENT_IOC_ENABLE);
	return result;
}

long perf_events_attach(struct perf_events *events, int tid)
{
	events->pairs = reallocate(events->pairs, events->pair_count + events->core_count + 1,
				   sizeof(*events->pairs));
	for (size_t core = 0; core < events->core_count; core++) {
		const long result =
			open_pair(events, &events->pairs[events->pair_count++], tid, core);

		if (result && result != -ENODEV) /* That core is offline. */
			return result;
	}
	if (events->is_per_core)
		return 0;

	/* Where a child has inherited all of a thread's events, the kernel swaps the two sets at a
	 * switch between them, and the thread's unfinished period ends with the child. */
	const struct perf_event_attr uninherited = perf_dummy_event();

	events->pairs[events->pair_count++] =
		(struct perf_pair){ -1, perf_open_event(&uninherited, tid, -1) };
	return 0;
}

static struct perf_count read_count(int fd)
{
	struct perf_count count = { 0 };

	if (fd >= 0)
		sys(read, fd, &count, sizeof(count));
	return count;
}

/* A read interrupts the core, so it is kept for one that has sent no sample of late. */
static bool has_stopped(struct perf_core *core, const struct perf_ring *ring, int tracker)
{
	const uint64_t before = core->enabled;

	core->silences = ring->latest_time == core->latest_time ? core->silences + 1 : 0;
	core->latest_time = ring->latest_time;
	if (!core->silences || (core->silences > 2 && core->silences % SILENCES_PER_READ))
		return false;
	core->enabled = read_count(tracker).enabled;
	return core->enabled == before;
}

bool perf_events_revive(struct perf_events *events)
{
	bool has_revived = false;

	for (size_t core = 0; events->is_per_core && core < events->core_count; core++) {
		struct perf_pair *pair = &events->pairs[core];

		if (pair->tracker >= 0 &&
		    !has_stopped(&events->cores[core], &events->rings[2 * core], pair->tracker))
			continue;
		close_pair(pair);
		has_revived |= !open_pair(events, pair, PERF_ALL_THREADS, core);
	}
	return has_revived;
}

void perf_events_sample(struct perf_events *events, bool is_on)
{
	events->is_sampling = is_on;
	for (size_t i = 0; i < events->pair_count; i++) {
		/* The cores' clocks start evenly spread over a period. */
		if (is_on && i && events->is_per_core && events->counter.is_clock)
			sys_sleep((uint32_t)(events->sampling.sample_period / 1000 /
					     events->core_count));
		sys(ioctl, events->pairs[i].sampler,
		    is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
	}
}

/* Any record will do, such as that of a new name for ourselves. */
void perf_events_ask_for_losses(const struct perf_events *events)
{
	for (size_t i = 0; i < events->core_count && events->cores[i].number < MOST_CORES; i++) {
		const size_t bits = 8 * sizeof(long), core = (size_t)events->cores[i].number;
		unsigned long mask[MOST_CORES / 8 / sizeof(long)] = { 0 };

		mask[core / bits] = 1ul << core % bits;
		if (events->rings[2 * i].is_full &&
		    !sys(sched_setaffinity, 0, sizeof(mask), mask) &&
		    !sys(ioctl, events->rings[2 * i].fd, PERF_EVENT_IOC_ENABLE))
			sys(prctl, SET_NAME, "crossprof-agent");
	}
}

struct perf_count perf_events_count(const struct perf_events *events)
{
	struct perf_count sum = { 0 };

	for (size_t i = 0; i < events->pair_count; i++) {
		const struct perf_count one = read_count(events->pairs[i].sampler);

		sum.events += one.events;
		sum.enabled += one.enabled;
		sum.running += one.running;
	}
	return sum;
}

void perf_events_close(struct perf_events *events)
{
	while (events->pair_count)
		close_pair(&events->pairs[--events->pair_count]);
	while (events->ring_count)
		perf_ring_close(&events->rings[--events->ring_count]);
}
