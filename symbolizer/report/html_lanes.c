#include "report/html_lanes.h"

#include "report/html_lane_totals.h"
#include "report/html_quota.h"

#define MOST_LANES 5000u
#define MOST_SINGLES 30000
/* A thread may keep this many waits that concern locks for each one of another kind. */
#define LOCK_WEIGHT 4
/* A thread is idle if it is busy for less than this share of its life. */
#define IDLE_SHARE 0.005

static uint64_t process_key(const struct lanes *lanes, uint32_t recording, uint32_t thread)
{
	return (uint64_t)lanes->locks->file_of[recording] << 32 ^
	       lanes->report->profile->threads.at[thread].pid;
}

static uint64_t tid_of(const struct lanes *lanes, uint32_t thread)
{
	return lanes->report->profile->threads.at[thread].tid;
}

ptrdiff_t lanes_find(const struct lanes *lanes, uint32_t recording, uint32_t thread)
{
	return (ptrdiff_t)map_get(&lanes->index, process_key(lanes, recording, thread),
				  tid_of(lanes, thread))
		       .number -
	       1;
}

static void add_lane(struct lanes *lanes, uint32_t recording, uint32_t thread)
{
	union map_value *slot = map_slot(&lanes->index, process_key(lanes, recording, thread),
					 tid_of(lanes, thread));

	if (!slot->number) {
		*PUSH(lanes->list) = (struct lane){ .recording = recording, .thread = thread };
		slot->number = lanes->list.count;
	}
}

/* With --focus or --ignore, a thread needs a sample or a wait that they keep. */
static void add_lanes(struct lanes *lanes)
{
	const struct profile *profile = lanes->report->profile;
	const struct view *view = &lanes->report->view;
	const struct filter *filter = &lanes->report->options->filter;
	struct map kept = { 0 };

	EACH (entry, view->entries) {
		const struct thread *thread = &profile->threads.at[entry->sample->thread];

		if (!profile->recordings.at[entry->sample->recording].is_base)
			map_add(&kept, thread->pid, thread->tid);
	}
	EACH (times, profile->waits.threads) {
		const struct thread *thread = &profile->threads.at[times->thread];
		const bool is_chosen = !filter->focus && !filter->ignore &&
				       view->chosen_threads[times->thread] &&
				       view->chosen_processes[times->process];

		if (!profile->recordings.at[times->recording].is_base &&
		    (is_chosen || map_find(&kept, thread->pid, thread->tid)))
			add_lane(lanes, times->recording, times->thread);
	}
	map_deinit(&kept);
}

/* Null if it has none. */
static struct lane *lane_of(struct lanes *lanes, uint32_t recording, uint32_t thread)
{
	const ptrdiff_t index = lanes_find(lanes, recording, thread);

	if (index < 0)
		return NULL;

	struct lane *lane = &lanes->list.at[index];

	if (recording > lane->recording) {
		lane->recording = recording;
		lane->thread = thread;
	}
	return lane;
}

/* A thread that waits for any of these is being held up. It is not waiting for work. */
static bool holds_up(enum wait_kind kind)
{
	return kind == WAIT_KIND_LOCK || kind == WAIT_KIND_DISK || kind == WAIT_KIND_PAGE_FAULT;
}

static void add_wait(struct lanes *lanes, struct lane *lane, const struct wait *wait)
{
	const uint64_t last_us =
		lane->waits.count ? lane->waits.at[lane->waits.count - 1].to_us : 0;
	uint64_t held_us = 0;
	const bool holds_lock = locks_held_during(lanes->locks, wait, &held_us);
	const struct lane_wait added = {
		.from_us = MAX(wait->start_us, last_us),
		.woken_us = MAX(wait_woken_us(wait), last_us),
		.to_us = MAX(wait_resumed_us(wait), last_us),
		.wait = wait,
		.is_filtered = !report_locks_keep(lanes->all, wait),
		.concerns_lock = holds_lock || wait->kind == WAIT_KIND_LOCK,
	};

	*PUSH(lane->waits) = added;
	if (!added.is_filtered && wait->kind != WAIT_KIND_LOCK)
		lane->busy_us += (double)(holds_up(wait->kind) ? wait->blocked_us : held_us);
}

static void add_stretch(struct lane *lane, const struct thread_time_record *record)
{
	const uint64_t last_us =
		lane->stretches.count ? lane->stretches.at[lane->stretches.count - 1].to_us : 0;

	*PUSH(lane->stretches) = (struct lane_stretch){ .from_us = MAX(record->from_us, last_us),
							.to_us = MAX(record->to_us, last_us),
							.record = record };
}

static void fill_lanes(struct lanes *lanes)
{
	const struct wait_history *history = &lanes->report->profile->history;
	struct lane *lane;

	EACH (wait, history->waits)
		if ((lane = lane_of(lanes, wait->recording, wait->thread)))
			add_wait(lanes, lane, wait);
	EACH (stretch, history->stretches)
		if ((lane = lane_of(lanes, stretch->recording, stretch->thread)))
			add_stretch(lane, &stretch->record);
}

bool lane_is_idle(const struct lane *lane)
{
	return lane->busy_us < IDLE_SHARE * (double)(lane->to_us - lane->from_us);
}

static int by_busy_time(const void *left, const void *right)
{
	const struct lane *a = left, *b = right;

	if (lane_is_idle(a) != lane_is_idle(b))
		return COMPARE(lane_is_idle(a), lane_is_idle(b));
	if (a->busy_us != b->busy_us)
		return COMPARE(b->busy_us, a->busy_us);
	return a->thread != b->thread ? COMPARE(a->thread, b->thread)
				      : COMPARE(a->recording, b->recording);
}

static void release_lane(struct lane *lane)
{
	RELEASE(lane->waits);
	RELEASE(lane->stretches);
}

static void rank_lanes(struct lanes *lanes)
{
	size_t kept = 0;

	SORT(lanes->list, by_busy_time);
	map_deinit(&lanes->index);
	EACH (lane, lanes->list) {
		const bool has_time = lane->waits.count || lane->stretches.count;

		if (!has_time || kept == MOST_LANES) {
			lanes->omitted += has_time;
			release_lane(lane);
			continue;
		}
		lanes->list.at[kept++] = *lane;
		map_slot(&lanes->index, process_key(lanes, lane->recording, lane->thread),
			 tid_of(lanes, lane->thread))
			->number = kept;
	}
	lanes->list.count = kept;
}

/* Each lane has a claim for each kind of wait, so that long sleeps do not crowd out the rest. */
#define CLAIMS ((size_t)2 * WAIT_KINDS)

static size_t claim_of(const struct lane_wait *wait)
{
	return 2 * (size_t)wait->wait->kind + wait->concerns_lock;
}

static size_t weight_of(size_t claim)
{
	return claim % 2 ? LOCK_WEIGHT : 1;
}

static size_t singles_quota(const struct lanes *lanes)
{
	claim_list claims = { 0 };

	EACH (lane, lanes->list) {
		size_t wanted[CLAIMS] = { 0 };

		EACH (wait, lane->waits)
			wanted[claim_of(wait)] += !wait->is_filtered;
		for (size_t i = 0; i < CLAIMS; i++)
			if (wanted[i])
				*PUSH(claims) = (struct claim){ wanted[i], weight_of(i) };
	}

	const size_t quota = quota_for(claims, MOST_SINGLES);

	RELEASE(claims);
	return quota;
}

static int by_length(const void *left, const void *right)
{
	const struct lane_wait *a = *(struct lane_wait *const *)left,
			       *b = *(struct lane_wait *const *)right;
	const uint64_t a_us = a->to_us - a->from_us, b_us = b->to_us - b->from_us;

	return a_us != b_us ? COMPARE(b_us, a_us) : COMPARE(a, b);
}

static void choose_singles(struct lane *lane, size_t quota)
{
	VECTOR(struct lane_wait *) longest = { 0 };
	size_t taken[CLAIMS] = { 0 };

	EACH (wait, lane->waits)
		if (!wait->is_filtered)
			*PUSH(longest) = wait;
	SORT(longest, by_length);
	EACH (wait, longest) {
		const size_t claim = claim_of(*wait);

		(*wait)->is_single = taken[claim]++ < weight_of(claim) * quota;
		lane->singles += (*wait)->is_single;
	}
	RELEASE(longest);
}

void lanes_build(struct lanes *lanes, const struct report_locks *all)
{
	*lanes = (struct lanes){ .report = all->report, .all = all, .locks = &all->locks };
	add_lanes(lanes);
	fill_lanes(lanes);
	EACH (lane, lanes->list)
		lane_add_up(lane, all->report->options->filter.focus);
	rank_lanes(lanes);

	const size_t quota = singles_quota(lanes);

	EACH (lane, lanes->list)
		choose_singles(lane, quota);
}

void lanes_deinit(struct lanes *lanes)
{
	EACH (lane, lanes->list)
		release_lane(lane);
	RELEASE(lanes->list);
	map_deinit(&lanes->index);
}
