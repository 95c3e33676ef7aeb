#include "recorder/perf_events.h"

#include <asm/errno.h>

#include "core/sys.h"
#include "runtime/allocate.h"

#define SILENCES_PER_READ 10
#define SET_NAME 15
#define MOST_CORES 1024
#define LONG_COPIES RING_ROLES

int perf_open_event(const struct perf_event_attr *attr, int tid, int core)
{
	return (int)sys(perf_event_open, attr, tid, core, -1, PERF_FLAG_FD_CLOEXEC);
}

long perf_probe(const struct perf_event_attr *attr, int tid, int core)
{
	const int fd = perf_open_event(attr, tid, core);

	return fd < 0 ? fd : sys(close, fd);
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

static const struct perf_set closed_set = { { -1, -1, -1, -1, -1 } };

static void close_set(struct perf_set *set)
{
	for (size_t i = 0; i <= LONG_COPIES; i++)
		if (set->fds[i] >= 0)
			sys(close, set->fds[i]);
	*set = closed_set;
}

static void turn(int fd, bool is_on)
{
	if (fd >= 0)
		sys(ioctl, fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE);
}

static int stacks_of(const struct perf_events *events, const struct perf_set *set)
{
	return set->fds[events->takes_long_copies ? LONG_COPIES : RING_SWITCH_STACKS];
}

static void start_set(const struct perf_events *events, const struct perf_set *set)
{
	turn(set->fds[RING_SAMPLES], true);
	turn(set->fds[RING_SWITCHES], true);
	turn(stacks_of(events, set), events->takes_stacks);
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

static long open_event(const struct perf_events *events, struct perf_set *set, int tid, size_t core,
		       unsigned place)
{
	const enum ring_role role =
		place == LONG_COPIES ? RING_SWITCH_STACKS : (enum ring_role)place;
	struct perf_event_attr attr = role == RING_SAMPLES    ? sampling_on(events, core)
				      : role == RING_TRACKING ? events->tracking
				      : role == RING_SWITCHES ? events->switching
							      : events->switch_sampling;

	if (place == RING_SWITCH_STACKS && attr.sample_stack_user > PERF_SHORT_COPY)
		attr.sample_stack_user = PERF_SHORT_COPY;

	const int fd = set->fds[place] = perf_open_event(&attr, tid, events->cores[core].number);

	return fd < 0 ? fd
		      : sys(ioctl, fd, PERF_EVENT_IOC_SET_OUTPUT,
			    perf_ring_of(events, core, role)->fd);
}

/* The tracker comes first, so that a child cannot inherit a sampler alone. */
static long open_set(const struct perf_events *events, struct perf_set *set, int tid, size_t core)
{
	*set = closed_set;

	long result = open_event(events, set, tid, core, RING_TRACKING)
			      ?: open_event(events, set, tid, core, RING_SAMPLES);

	for (unsigned place = RING_SWITCHES;
	     !result && events->has_switches && place <= LONG_COPIES; place++)
		result = open_event(events, set, tid, core, place);
	if (result)
		close_set(set);
	else if (events->is_sampling)
		start_set(events, set);
	return result;
}

long perf_events_attach(struct perf_events *events, int tid)
{
	events->sets = reallocate(events->sets, events->set_count + events->core_count + 1,
				  sizeof(*events->sets));
	for (size_t core = 0; core < events->core_count; core++) {
		const long result = open_set(events, &events->sets[events->set_count++], tid, core);

		if (result && result != -ENODEV) /* That core is offline. */
			return result;
	}
	if (events->is_per_core || events->has_switches)
		return 0;

	/* Where a child has inherited all of a thread's events, the kernel swaps the two sets at a
	 * switch between them, and the thread's unfinished period ends with the child. For waits,
	 * it matters more that this swap makes a switch cheap. */
	const struct perf_event_attr uninherited = perf_dummy_event();

	events->sets[events->set_count] = closed_set;
	events->sets[events->set_count++].fds[RING_TRACKING] =
		perf_open_event(&uninherited, tid, -1);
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
		struct perf_set *set = &events->sets[core];
		const int tracker = set->fds[RING_TRACKING];

		if (tracker >= 0 && !has_stopped(&events->cores[core],
						 perf_ring_of(events, core, RING_SAMPLES), tracker))
			continue;
		close_set(set);
		has_revived |= !open_set(events, set, PERF_ALL_THREADS, core);
	}
	return has_revived;
}

void perf_events_sample(struct perf_events *events, bool is_on)
{
	events->is_sampling = is_on;
	/* Switches come first, so that no stack is taken for that of a later switch. */
	for (size_t i = 0; i < events->set_count; i++)
		turn(events->sets[i].fds[RING_SWITCHES], is_on);
	perf_events_take_stacks(events, is_on);
	for (size_t i = 0; i < events->set_count; i++) {
		/* The cores' clocks start evenly spread over a period. */
		if (is_on && i && events->is_per_core && events->counter.is_clock)
			sys_sleep((uint32_t)(events->sampling.sample_period / 1000 /
					     events->core_count));
		turn(events->sets[i].fds[RING_SAMPLES], is_on);
	}
}

void perf_events_take_stacks(struct perf_events *events, bool is_on)
{
	events->takes_stacks = is_on;
	for (size_t i = 0; i < events->set_count; i++)
		turn(stacks_of(events, &events->sets[i]), is_on);
}

void perf_events_lengthen_copies(struct perf_events *events)
{
	if (events->takes_long_copies)
		return;
	events->takes_long_copies = true;
	events->stacks_in_ring /= PERF_MAX_STACK_COPY / PERF_SHORT_COPY + 1;
	for (size_t i = 0; i < events->set_count; i++) {
		turn(events->sets[i].fds[LONG_COPIES], events->takes_stacks);
		turn(events->sets[i].fds[RING_SWITCH_STACKS], false);
	}
}

/* Any record will do, such as that of a new name for ourselves. */
void perf_events_ask_for_losses(const struct perf_events *events)
{
	for (size_t i = 0; i < events->core_count && events->cores[i].number < MOST_CORES; i++) {
		const size_t bits = 8 * sizeof(long), core = (size_t)events->cores[i].number;
		unsigned long mask[MOST_CORES / 8 / sizeof(long)] = { 0 };

		mask[core / bits] = 1ul << core % bits;
		if (perf_ring_of(events, i, RING_SAMPLES)->is_full &&
		    !sys(sched_setaffinity, 0, sizeof(mask), mask) &&
		    !sys(ioctl, perf_ring_of(events, i, RING_SAMPLES)->fd, PERF_EVENT_IOC_ENABLE))
			sys(prctl, SET_NAME, "crossprof-agent");
	}
}

struct perf_count perf_events_count(const struct perf_events *events)
{
	struct perf_count sum = { 0 };

	for (size_t i = 0; i < events->set_count; i++) {
		const struct perf_count one = read_count(events->sets[i].fds[RING_SAMPLES]);

		sum.events += one.events;
		sum.enabled += one.enabled;
		sum.running += one.running;
	}
	return sum;
}

void perf_events_close(struct perf_events *events)
{
	while (events->set_count)
		close_set(&events->sets[--events->set_count]);
	while (events->ring_count)
		perf_ring_close(&events->rings[--events->ring_count]);
}
