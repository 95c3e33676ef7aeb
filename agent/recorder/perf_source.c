/* Samples by perf events: it waits for the rings, and takes their records in the order of time. */
#include <poll.h>

#include "recorder/perf_refusals.h"
#include "recorder/perf_samples.h"
#include "recorder/perf_setup.h"
#include "recorder/perf_wait_turns.h"
#include "recorder/proc_waits.h"
#include "runtime/allocate.h"
#include "runtime/messages.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define LATE_PERIODS 3 /* A clock may be this far behind for no fault. */
/* Reading a count interrupts the core that it is on. */
#define COUNTS_PER_SECOND 32

struct perf {
	struct perf_tracker tracker; /* It comes first, for its `drain`. */
	struct perf_events events;
	struct perf_samples samples;
	/* With --waits, one of these is set. The second is for a kernel that gives no switches. */
	struct perf_waits *waits;
	struct proc_waits *estimates;
	uint64_t next_turn_us;
	struct pollfd *requests;
	bool knows_clock;
	/* Tracking records may have been lost from the first time on. Everything was read afresh
	 * by the second. */
	uint64_t blind_from, blind_until;
	bool must_recover;
	uint64_t start_us, next_count_us, unsampled;
};

static void go_blind(struct perf *perf, uint64_t time)
{
	if (!perf->blind_from || time < perf->blind_from)
		perf->blind_from = time;
	perf->blind_until = UINT64_MAX;
	perf->must_recover = true;
}

/* Returns the time of the latest record that is waiting, or 0. */
static uint64_t refresh_rings(struct perf *perf)
{
	uint64_t latest = 0;

	for (size_t i = 0; i < perf->events.ring_count; i++) {
		struct perf_ring *ring = &perf->events.rings[i];

		perf_ring_refresh(ring);
		if (!perf_ring_is_empty(ring) && ring->latest_time > latest &&
		    ring->role != RING_SWITCH_STACKS)
			latest = ring->latest_time;
		if (ring->role == RING_TRACKING && ring->loss_time)
			go_blind(perf, ring->loss_time);
		ring->loss_time = 0;
	}
	return latest;
}

static struct perf_ring *earliest_ring(const struct perf_events *events, uint64_t limit)
{
	struct perf_ring *earliest = NULL;

	for (size_t i = 0; i < events->ring_count; i++) {
		struct perf_ring *ring = &events->rings[i];

		/* A switch's stack is taken together with its record. */
		if (!perf_ring_is_empty(ring) && ring->time <= limit &&
		    ring->role != RING_SWITCH_STACKS && (!earliest || ring->time < earliest->time))
			earliest = ring;
	}
	return earliest;
}

/* Before Linux 4.1 the records have a clock of their own. No record is newer than now. */
static void match_clock(struct perf *perf, uint64_t latest)
{
	if (perf->events.sampling.use_clockid)
		return;

	const uint64_t offset = sys_now() - latest / 1000;

	if (!perf->knows_clock || (int64_t)(offset - perf->samples.clock_offset) < 0)
		perf->samples.clock_offset = offset;
	perf->knows_clock = true;
}

/*
 * A record can depend on an earlier one in another core's ring. Whatever led to the records of the
 * first look has been written by the time of the second.
 */
static void drain(struct perf_tracker *tracker)
{
	struct perf *perf = (struct perf *)tracker;
	const uint64_t limit = refresh_rings(perf);

	if (!limit)
		return;
	match_clock(perf, limit);
	refresh_rings(perf);
	for (struct perf_ring *ring; (ring = earliest_ring(&perf->events, limit));) {
		if (ring->time > perf->blind_until)
			perf->blind_from = perf->blind_until = 0;
		perf->samples.is_blind = perf->blind_from && ring->time >= perf->blind_from;
		if (perf->waits)
			perf_waits_make_room(perf->waits, perf_microseconds(ring->time));
		if (ring->role == RING_TRACKING && perf->waits)
			perf_waits_notice(perf->waits, ring);
		if (ring->role == RING_SAMPLES)
			perf_samples_take(&perf->samples, ring);
		else if (ring->role == RING_SWITCHES)
			perf_waits_take(perf->waits, ring);
		else
			perf_tracker_take(tracker, ring);
		perf_ring_drop(ring);
	}
	if (perf->waits)
		perf_waits_check_rings(perf->waits);
}

static void recover(struct perf *perf)
{
	perf->must_recover = false;
	perf->tracker.recording->totals.notes |= OUTSIDE_LOST_MAPPINGS;
	perf_tracker_recover(&perf->tracker);
	if (perf->waits)
		perf_waits_prune(perf->waits);

	const uint64_t latest = refresh_rings(perf);

	if (!perf->must_recover)
		perf->blind_until = latest;
}

/* With events for each thread, what a thread has counted since its last sample ends with it. */
static void count_unsampled(struct perf *perf, uint64_t counted)
{
	const struct perf_samples *samples = &perf->samples;
	struct totals_record *totals = &perf->tracker.recording->totals;
	const uint64_t mean = samples->count ? samples->weight / samples->count : 0;
	const uint64_t seen = samples->weight + samples->lost * mean;

	if (perf->events.counter.is_clock)
		counted /= perf->events.sampling.sample_period;

	const uint64_t unsampled = counted > seen ? counted - seen : 0;

	totals->unsampled = totals->unsampled + unsampled > perf->unsampled
				    ? totals->unsampled + unsampled - perf->unsampled
				    : 0;
	perf->unsampled = unsampled;
}

/* For the whole board, the host finds the gap from the file's own figures. */
static bool has_missed_periods(const struct perf *perf)
{
	const uint64_t periods =
		(sys_now() - perf->start_us) / perf->tracker.recording->settings->period_us;
	const uint64_t seen = perf->samples.count + perf->samples.lost;
	uint64_t due = 0;

	for (size_t i = 0; i < perf->events.set_count; i++)
		due += perf->events.sets[i].fds[RING_SAMPLES] >= 0 && periods > LATE_PERIODS
			       ? periods - LATE_PERIODS
			       : 0;
	return perf->tracker.is_filtering && perf->events.counter.is_clock && seen < due - due / 10;
}

static void review_counts(struct perf *perf)
{
	const struct perf_events *events = &perf->events;
	struct totals_record *totals = &perf->tracker.recording->totals;

	perf->next_count_us = sys_now() + SECONDS(1 + events->set_count / COUNTS_PER_SECOND);
	totals->notes &= ~(uint64_t)(OUTSIDE_NEVER_FIRED | OUTSIDE_MISSED_PERIODS);
	if (has_missed_periods(perf))
		totals->notes |= OUTSIDE_MISSED_PERIODS;
	if (!events->counter.is_clock && !perf->samples.count)
		totals->notes |= OUTSIDE_NEVER_FIRED;
	if (events->is_per_core && !events->counter.is_hardware)
		return;

	const struct perf_count count = perf_events_count(events);
	/* A thread's events are enabled on every core, and run on one. */
	const uint64_t due = count.enabled / (events->is_per_core ? 1 : events->core_count);

	if (events->counter.is_hardware && count.running < due - due / 8)
		totals->notes |= OUTSIDE_SHARED_COUNTER;
	if (events->is_per_core)
		return;
	drain(&perf->tracker);
	count_unsampled(perf, count.events);
}

static void wait_for_rings(struct perf *perf, uint64_t now, uint64_t end)
{
	const struct perf_events *events = &perf->events;

	if (events->is_sampling && perf->next_turn_us < end)
		end = perf->next_turn_us > now ? perf->next_turn_us : now;
	for (size_t i = 0; i < events->ring_count; i++) {
		const struct perf_ring *ring = &events->rings[i];
		const bool is_muted = ring->role == RING_SWITCH_STACKS && perf->waits &&
				      perf->waits->is_busy && perf_wakes_at_each_switch(events);

		perf->requests[i] = (struct pollfd){ is_muted ? -1 : ring->fd, POLLIN, 0 };
	}
	sys_poll_for(perf->requests, events->ring_count, (uint32_t)(end - now));
}

static void take_turn(struct perf *perf, uint64_t drained_us)
{
	if (perf->waits)
		perf->next_turn_us = wait_turns_take(perf->waits, drained_us);
	else if (!perf->estimates)
		perf->next_turn_us = UINT64_MAX;
	else if (drained_us >= perf->next_turn_us)
		perf->next_turn_us = proc_waits_look(perf->estimates);
}

static bool step(void *state, uint32_t microseconds)
{
	struct perf *perf = state;
	const uint64_t end = sys_now() + microseconds;

	if (perf_events_revive(&perf->events)) {
		go_blind(perf, 1);
		if (perf->waits && perf->events.is_sampling)
			perf_waits_lose_track(perf->waits, end - microseconds, end - microseconds);
	}
	for (uint64_t now; (now = sys_now()) < end;) {
		wait_for_rings(perf, now, end);
		now = sys_now();
		drain(&perf->tracker);
		if (perf->must_recover)
			recover(perf);
		if (perf->events.is_sampling)
			take_turn(perf, now);
	}
	if (perf->events.is_sampling && end >= perf->next_count_us)
		review_counts(perf);
	if (perf_tracker_sweep(&perf->tracker) || !perf->tracker.recording->settings->pid_count)
		return true;
	/* The last process may have forked just before it ended. */
	drain(&perf->tracker);
	return perf->must_recover || perf_tracker_sweep(&perf->tracker);
}

static void start(void *state)
{
	struct perf *perf = state;

	sys_raise_priority();
	perf->start_us = sys_now();
	perf->next_count_us = perf->start_us + SECONDS(1);
	perf_events_sample(&perf->events, true);
	if (perf->waits)
		wait_turns_start(perf->waits, perf->start_us);
}

static void close_source(void *state)
{
	struct perf *perf = state;
	const struct recording *recording = perf->tracker.recording;

	if (perf->events.is_sampling) {
		drain(&perf->tracker);
		if (perf->waits)
			wait_turns_look_last(perf->waits);
		if (perf->estimates)
			proc_waits_finish(perf->estimates);

		const uint64_t end_us = sys_now();

		perf_events_sample(&perf->events, false);
		drain(&perf->tracker);
		if (perf->waits)
			wait_turns_finish(perf->waits, end_us);
		perf_events_ask_for_losses(&perf->events);
		drain(&perf->tracker);
		review_counts(perf);
	}
	if (recording->totals.notes & OUTSIDE_NEVER_FIRED)
		say("%s never fired: there was no such event%s.", recording->settings->event,
		    perf->events.counter.is_hardware
			    ? ", or this processor or emulator does not count it, or the counter's "
			      "interrupt does not arrive"
			    : " in that time");
	perf_events_close(&perf->events);
}

static void describe(const struct perf *perf, struct recording *recording,
		     struct source_offer *offer)
{
	const struct recorder_settings *settings = recording->settings;
	const struct perf_events *events = &perf->events;
	const bool is_user_only = settings->user_only || events->sampling.exclude_kernel;

	offer->event = events->counter.is_clock
			       ? event_of_clock(is_user_only ? SAMPLING_USER : SAMPLING_CPU,
						settings->period_us)
			       : (struct event_record){ .period = 1,
							.name = { (const uint8_t *)settings->event,
								  text_length(settings->event) } };
	recording->stack_bytes = events->sampling.sample_stack_user;
	recording->sees_whole_board = !settings->pid_count && !proc_is_in_container();
	if (!settings->pid_count && !recording->sees_whole_board)
		say("only the processes of this pid namespace are sampled. For the whole board, "
		    "run "
		    "crossprof-agent outside the container.");
	if (events->sampling.exclude_kernel && !settings->user_only)
		recording->totals.notes |= OUTSIDE_KERNEL_DENIED;
	if (!events->is_per_core)
		recording->totals.notes |= OUTSIDE_CLOCK_PER_THREAD;
	if (!events->sampling.exclude_kernel)
		recording->kernel = kernel_symbols_open(&recording->totals.notes);
}

static void prepare_waits(struct perf *perf, struct recording *recording)
{
	if (perf->events.has_switches) {
		perf_waits_init(perf->waits = allocate(sizeof(*perf->waits)), &perf->samples);
		recording->totals.notes |= perf->events.wake_ups.id ? 0 : OUTSIDE_NO_WAKE_UPS;
		return;
	}
	proc_waits_init(perf->estimates = allocate(sizeof(*perf->estimates)), recording);
	perf->estimates->awaited_pid = &perf->tracker.awaited_pid;
}

static enum source_verdict open_source(struct recording *recording, struct source_offer *offer)
{
	struct perf *perf = offer->state = allocate(sizeof(*perf));
	const enum source_verdict verdict = perf_setup(&perf->events, recording, offer);

	if (verdict != SOURCE_READY)
		return verdict;
	describe(perf, recording, offer);
	perf->tracker = (struct perf_tracker){ .recording = recording,
					       .events = &perf->events,
					       .drain = drain };
	perf->samples.tracker = &perf->tracker;
	perf->requests = allocate(perf->events.ring_count * sizeof(*perf->requests));
	if (recording->settings->waits)
		prepare_waits(perf, recording);
	if (!perf_tracker_begin(&perf->tracker))
		return SOURCE_REFUSED;
	perf_warn(recording->totals.notes);
	return SOURCE_READY;
}

const struct source perf_source = { .method = OUTSIDE_PERF_EVENTS,
				    .open = open_source,
				    .follow = step,
				    .start = start,
				    .step = step,
				    .close = close_source };
