#include "recorder/perf_events.h"

#include <asm/errno.h>

#include "core/text.h"
#include "recorder/family.h"
#include "recorder/perf_refusals.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"

#define CLOCK_STEADY 1
#define OPEN_FILES_LIMIT 7
#define TRACKING_RING (64u << 10)
#define LARGEST_TRACKING_RECORD (SYS_PATH_MAX + 256)
#define LEAST_RING (128u << 10) /* It must hold a sample while another is being read. */
#define MOST_RING (8u << 20)
/* How long the recorder may be kept from running before a core's samples fill its ring. */
#define RING_US 80000
#define LEAST_RING_SAMPLES 8
#define SAMPLE_WITHOUT_COPY 1536u
#define SILENCES_PER_READ 10
#define SET_NAME 15
#define MOST_CORES 1024

static int open_event(const struct perf_event_attr *attr, int tid, int core)
{
	return (int)sys(perf_event_open, attr, tid, core, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Returns 0 if such an event can be opened, or a negative errno. */
static long probe(const struct perf_event_attr *attr, int tid, int core)
{
	const int fd = open_event(attr, tid, core);

	return fd < 0 ? fd : sys(close, fd);
}

static bool is_denial(long result)
{
	return result == -EACCES || result == -EPERM;
}

static struct perf_event_attr dummy_event(void)
{
	return (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
					 .size = sizeof(struct perf_event_attr),
					 .config = PERF_COUNT_SW_DUMMY,
					 .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					 .read_format = PERF_FORMAT_BOTH_TIMES,
					 .exclude_kernel = 1,
					 .sample_id_all = 1 };
}

/* It tries each newer feature on ourselves. Returns the error if even the oldest is missing. */
static long choose_tracking(struct perf_event_attr *attr)
{
	*attr = dummy_event();
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;

	const long result = probe(attr, 0, -1);

	if (result)
		return result;
	attr->build_id = 1;
	attr->build_id = !probe(attr, 0, -1);
	attr->use_clockid = 1;
	attr->clockid = CLOCK_STEADY;
	if (probe(attr, 0, -1)) {
		attr->use_clockid = 0;
		attr->clockid = 0;
	}
	return 0;
}

/* It tries them with the dummy event, so that an error is not the counter's. */
static long choose_sample_fields(struct perf_events *events, uint32_t stack_bytes)
{
	struct perf_event_attr *attr = &events->sampling;
	long result = 0;

	*attr = dummy_event();
	attr->disabled = attr->exclude_callchain_user = 1;
	attr->use_clockid = events->tracking.use_clockid;
	attr->clockid = events->tracking.clockid;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			     PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user =
		stack_bytes < PERF_MAX_STACK_COPY ? stack_bytes & ~7u : PERF_MAX_STACK_COPY;
	for (size_t i = 0; i < COUNT(family.perf_masks) && family.perf_masks[i]; i++) {
		attr->sample_regs_user = family.perf_masks[i];
		if (!(result = probe(attr, 0, -1)))
			break;
	}
	attr->exclude_kernel = 0;
	attr->exclude_kernel = !result && is_denial(probe(attr, 0, -1));
	return result;
}

static void choose_rate(struct perf_events *events, const struct recorder_settings *settings)
{
	struct perf_event_attr *attr = &events->sampling;

	attr->type = events->counter.type;
	attr->config = events->counter.config;
	attr->inherit = events->tracking.inherit = !events->is_per_core;
	if (events->counter.is_clock) {
		attr->sample_period = settings->period_us * 1000ull;
	} else if (settings->period) {
		attr->sample_period = settings->period;
	} else {
		attr->freq = 1;
		attr->sample_period = 1000000 / settings->period_us;
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	}
}

static uint32_t largest_sample(const struct perf_events *events)
{
	const uint32_t size = events->sampling.sample_stack_user + SAMPLE_WITHOUT_COPY;

	return size < PERF_MAX_STACK_COPY ? size : PERF_MAX_STACK_COPY;
}

static uint32_t wanted_ring_size(const struct perf_events *events,
				 const struct recorder_settings *settings)
{
	const uint32_t samples = RING_US / settings->period_us;
	const uint64_t bytes = (uint64_t)largest_sample(events) *
			       (samples > LEAST_RING_SAMPLES ? samples : LEAST_RING_SAMPLES);
	uint32_t size = LEAST_RING;

	/* With a fixed period, there is no telling how fast the samples will come. */
	while (size < MOST_RING && (size < bytes || settings->period))
		size *= 2;
	return size;
}

static void close_rings(struct perf_events *events)
{
	while (events->ring_count)
		perf_ring_close(&events->rings[--events->ring_count]);
}

/* The rings belong to events on ourselves, so they outlast every sampled thread. */
static long map_rings(struct perf_events *events, uint32_t sample_size)
{
	long result = 0;

	while (!result && events->ring_count < 2 * events->core_count) {
		const size_t index = events->ring_count++;
		const uint32_t size = index % 2 ? TRACKING_RING : sample_size;
		struct perf_event_attr owner = dummy_event();

		owner.use_clockid = events->tracking.use_clockid;
		owner.clockid = events->tracking.clockid;
		owner.disabled = owner.watermark = owner.comm = 1;
		owner.wakeup_watermark = size / 8 * 3;
		result = perf_ring_map(&events->rings[index],
				       open_event(&owner, 0, events->cores[index / 2].number), size,
				       index % 2 == 0);
		events->rings[index].largest_record =
			index % 2 ? LARGEST_TRACKING_RECORD : largest_sample(events);
	}
	if (result)
		close_rings(events);
	return result;
}

static bool provide_rings(struct perf_events *events, struct recording *recording)
{
	const uint32_t wanted = wanted_ring_size(events, recording->settings);
	uint32_t size = wanted;
	long result;

	events->rings = allocate(2 * events->core_count * sizeof(*events->rings));
	while ((result = map_rings(events, size)) && size > LEAST_RING)
		size /= 2;
	if (result)
		perf_refuse_rings(result, events->core_count *
						  (size + TRACKING_RING + 2 * perf_page_size()));
	else if (size < wanted)
		recording->totals.notes |= OUTSIDE_SMALL_BUFFERS;
	return !result;
}

static void add_core(int core, void *arg)
{
	struct perf_events *events = arg;

	events->cores = reallocate(events->cores, events->core_count + 1, sizeof(*events->cores));
	events->cores[events->core_count++] = (struct perf_core){ .number = core };
}

/* The list is like 0-3,6. Without /sys, only the cores that are online can be found. */
static void find_cores(struct perf_events *events)
{
	char text[256];

	proc_read(text, sizeof(text), "/sys/devices/system/cpu/present");
	for (const char *at = text; text_is_digit(*at); at += *at == ',') {
		int core = (int)text_parse(&at, 10), last = core;

		if (*at == '-') {
			at++;
			last = (int)text_parse(&at, 10);
		}
		while (core <= last)
			add_core(core++, events);
	}
	if (!events->core_count)
		proc_visit_cores(add_core, events);
}

static int own_core(void)
{
	unsigned core = 0;

	sys(getcpu, &core);
	return (int)core;
}

static void raise_file_limit(void)
{
	uint64_t limits[2] = { 0 };

	if (sys(prlimit64, 0, OPEN_FILES_LIMIT, NULL, limits))
		return;
	limits[0] = limits[1];
	sys(prlimit64, 0, OPEN_FILES_LIMIT, limits);
}

enum source_verdict perf_events_open(struct perf_events *events, struct recording *recording,
				     struct source_offer *offer)
{
	const struct recorder_settings *settings = recording->settings;
	long result = choose_tracking(&events->tracking)
			      ?: choose_sample_fields(events, settings->stack_bytes);

	if (result) {
		perf_explain_absence(result, offer);
		return SOURCE_UNAVAILABLE;
	}
	if (perf_could_panic(offer))
		return SOURCE_UNAVAILABLE;
	find_cores(events);
	if (!settings->pid_count || !family.is_desktop) {
		result = probe(&events->sampling, PERF_ALL_THREADS, own_core());
		events->is_per_core = !result;
	}
	if (result && !settings->pid_count) {
		perf_refuse_whole_board(result);
		return SOURCE_REFUSED;
	}
	counter_find(settings->event, &events->counter);
	choose_rate(events, settings);
	result = probe(&events->sampling, 0, own_core());
	if (result) {
		perf_refuse_counter(result, settings, &events->sampling);
		return SOURCE_REFUSED;
	}
	raise_file_limit();
	return provide_rings(events, recording) ? SOURCE_READY : SOURCE_REFUSED;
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

	pair->tracker = open_event(&events->tracking, tid, number);
	pair->sampler = pair->tracker < 0 ? pair->tracker : open_event(&sampling, tid, number);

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
	const struct perf_event_attr uninherited = dummy_event();

	events->pairs[events->pair_count++] =
		(struct perf_pair){ -1, open_event(&uninherited, tid, -1) };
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
	close_rings(events);
}
