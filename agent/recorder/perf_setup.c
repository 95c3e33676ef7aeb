#include "recorder/perf_setup.h"

#include <asm/errno.h>

#include "core/text.h"
#include "recorder/family.h"
#include "recorder/perf_refusals.h"
#include "recorder/perf_switch_setup.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/start.h"

#define CLOCK_STEADY 1
#define OPEN_FILES_LIMIT 7
#define MANY_FILES 65536
#define TRACKING_RING (64u << 10)
#define LARGEST_TRACKING_RECORD (SYS_PATH_MAX + 256)
#define LARGEST_WAKE_UP 256
#define LEAST_RING (128u << 10) /* It must hold a sample while another is being read. */
#define MOST_RING (8u << 20)
/* How long the recorder may be kept from running before a core's samples fill its ring. */
#define RING_US 80000
#define LEAST_RING_SAMPLES 8
#define SAMPLE_WITHOUT_COPY 1536u

static bool is_denial(long result)
{
	return result == -EACCES || result == -EPERM;
}

/* It tries each newer feature on ourselves. Returns the error if even the oldest is missing. */
static long choose_tracking(struct perf_event_attr *attr)
{
	*attr = perf_dummy_event();
	attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = 1;

	const long result = perf_probe(attr, 0, -1);

	if (result)
		return result;
	attr->build_id = 1;
	attr->build_id = !perf_probe(attr, 0, -1);
	attr->use_clockid = 1;
	attr->clockid = CLOCK_STEADY;
	if (perf_probe(attr, 0, -1)) {
		attr->use_clockid = 0;
		attr->clockid = 0;
	}
	return 0;
}

/* It tries them with the dummy event, so that an error is not the counter's. */
long perf_choose_sample_fields(struct perf_events *events, uint32_t stack_bytes)
{
	struct perf_event_attr *attr = &events->sampling;
	long result = 0;

	*attr = perf_dummy_event();
	attr->disabled = attr->exclude_callchain_user = 1;
	attr->use_clockid = events->tracking.use_clockid;
	attr->clockid = events->tracking.clockid;
	attr->sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
			     PERF_SAMPLE_STACK_USER;
	attr->sample_stack_user =
		stack_bytes < PERF_MAX_STACK_COPY ? stack_bytes & ~7u : PERF_MAX_STACK_COPY;
	for (size_t i = 0; i < COUNT(family.perf_masks) && family.perf_masks[i]; i++) {
		attr->sample_regs_user = family.perf_masks[i];
		if (!(result = perf_probe(attr, 0, -1)))
			break;
	}
	attr->exclude_kernel = 0;
	attr->exclude_kernel = !result && is_denial(perf_probe(attr, 0, -1));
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

static uint32_t largest_record(const struct perf_events *events, enum ring_role role)
{
	return role == RING_TRACKING   ? LARGEST_TRACKING_RECORD
	       : role == RING_SWITCHES ? LARGEST_WAKE_UP
				       : largest_sample(events);
}

static uint32_t watermark_of(const struct perf_events *events, enum ring_role role, uint32_t size)
{
	if (role != RING_SWITCH_STACKS)
		return size / 8 * 3;
	return perf_wakes_at_each_switch(events) ? 1 : size / 8 * 5;
}

/* The rings belong to events on ourselves, so they outlast every sampled thread. */
static long map_rings(struct perf_events *events, const uint32_t sizes[RING_ROLES])
{
	const size_t roles = perf_rings_for_core(events);
	long result = 0;

	while (!result && events->ring_count < roles * events->core_count) {
		const size_t index = events->ring_count++;
		const enum ring_role role = (enum ring_role)(index % roles);
		struct perf_event_attr owner = perf_dummy_event();

		owner.use_clockid = events->tracking.use_clockid;
		owner.clockid = events->tracking.clockid;
		owner.disabled = owner.watermark = owner.comm = 1;
		owner.wakeup_watermark = watermark_of(events, role, sizes[role]);
		result = perf_ring_map(
			&events->rings[index],
			perf_open_event(&owner, 0, events->cores[index / roles].number),
			sizes[role], role);
		events->rings[index].largest_record = largest_record(events, role);
	}
	if (result)
		perf_events_close(events);
	return result;
}

/* Halves the largest ring. False if none can be smaller. */
static bool shrink(uint32_t sizes[RING_ROLES])
{
	uint32_t *largest = sizes;

	for (size_t i = 0; i < RING_ROLES; i++)
		if (sizes[i] >= *largest)
			largest = &sizes[i];
	return *largest > LEAST_RING && (*largest /= 2);
}

static bool provide_rings(struct perf_events *events, struct recording *recording)
{
	uint32_t sizes[RING_ROLES] = { wanted_ring_size(events, recording->settings),
				       TRACKING_RING };
	size_t total = 0;
	long result;

	if (events->has_switches)
		perf_size_switch_rings(events, sizes);
	events->rings = allocate(RING_ROLES * events->core_count * sizeof(*events->rings));
	while ((result = map_rings(events, sizes)) && shrink(sizes))
		recording->totals.notes |= OUTSIDE_SMALL_BUFFERS;
	for (size_t i = 0; i < perf_rings_for_core(events); i++)
		total += events->core_count * (sizes[i] + perf_page_size());
	if (result)
		perf_refuse_rings(result, total);
	events->stacks_in_ring =
		sizes[RING_SWITCH_STACKS] / (PERF_SHORT_COPY + SAMPLE_WITHOUT_COPY);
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
	/* Only root can raise the hard limit. */
	if (limits[1] < MANY_FILES &&
	    !sys(prlimit64, 0, OPEN_FILES_LIMIT, ((uint64_t[]){ MANY_FILES, MANY_FILES })))
		return;
	limits[0] = limits[1];
	sys(prlimit64, 0, OPEN_FILES_LIMIT, limits);
}

enum source_verdict perf_setup(struct perf_events *events, struct recording *recording,
			       struct source_offer *offer)
{
	const struct recorder_settings *settings = recording->settings;
	long result = choose_tracking(&events->tracking)
			      ?: perf_choose_sample_fields(events, settings->stack_bytes);

	if (result) {
		perf_explain_absence(result, !settings->pid_count, offer);
		return SOURCE_UNAVAILABLE;
	}
	if (perf_could_panic(offer))
		return SOURCE_UNAVAILABLE;
	find_cores(events);
	/* Events for each core would copy the stack at every other process's switches too. */
	if (!settings->pid_count || !(family.is_desktop || settings->waits)) {
		result = perf_probe(&events->sampling, PERF_ALL_THREADS, own_core());
		events->is_per_core = !result;
	}
	if (result && !settings->pid_count) {
		perf_refuse_whole_board(result);
		return SOURCE_REFUSED;
	}
	counter_find(settings->event, &events->counter);
	choose_rate(events, settings);
	result = perf_probe(&events->sampling, 0, own_core());
	if (result) {
		perf_refuse_counter(result, settings, &events->sampling);
		return SOURCE_REFUSED;
	}
	if (settings->waits)
		perf_choose_switches(events);
	raise_file_limit();
	return provide_rings(events, recording) ? SOURCE_READY : SOURCE_REFUSED;
}
