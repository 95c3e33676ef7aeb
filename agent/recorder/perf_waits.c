#include "recorder/perf_waits.h"

#include "recorder/family.h"
#include "recorder/perf_wait_stacks.h"

/* No other waits stand in for one as long as this. */
#define SINGLE_US MS(100)

void perf_waits_init(struct perf_waits *waits, struct perf_samples *samples)
{
	waits->samples = samples;
	waits->events = samples->tracker->events;
	waiters_init(&waits->waiters, samples->tracker->recording, sizeof(struct perf_waiter));
	waits->waiters.locks.checks_waiters = !waits->events->wake_ups.id;
}

/* Null for a thread that is not watched. */
static struct waiter *waiter_of(struct perf_waits *waits, struct perf_record_end end,
				uint64_t time_us)
{
	struct perf_tracker *tracker = waits->samples->tracker;
	struct waiter *waiter = waiters_find(&waits->waiters, end.tid);

	if (waiter && waiter->pid == end.pid)
		return waiter;
	if (waiter) /* The record of its exit was lost. */
		waiters_remove(&waits->waiters, waiter, waiter->since_us);
	if (!end.pid || end.pid > INT32_MAX || end.tid > INT32_MAX || end.pid == tracker->own_pid ||
	    end.pid == tracker->awaited_pid)
		return NULL;

	struct process *process = perf_tracker_process(tracker, end.pid);

	if (!process || process_thread(process, end.tid)->has_ended)
		return NULL;
	waiter = waiters_add(&waits->waiters, end.pid, end.tid, time_us);
	waiter->state = WAITER_RUNNING;
	return waiter;
}

static void switch_out(struct perf_waits *waits, struct waiter *waiter, uint64_t time_us,
		       bool is_preempted)
{
	/* Its return from the last wait was not recorded, so that wait's length is unknown. */
	if (waiter->state == WAITER_BLOCKED || waiter->state == WAITER_PREEMPTED)
		waiter_change(&waits->waiters, waiter, WAITER_UNSEEN, 0, WAIT_END_UNFINISHED);
	else
		waiter->state = WAITER_RUNNING;
	waiter_change(&waits->waiters, waiter, is_preempted ? WAITER_PREEMPTED : WAITER_BLOCKED,
		      time_us, 0);
	waits->switches++;
}

static void switch_in(struct perf_waits *waits, struct waiter *waiter, uint64_t time_us)
{
	/* Had it been blocked, its wake-up would have been seen. */
	if (waiter->state == WAITER_UNSEEN)
		waiter->state = waits->events->wake_ups.id ? WAITER_PREEMPTED : WAITER_BLOCKED;
	else if (waiter->state == WAITER_RUNNING)
		waiter->state = WAITER_UNSEEN;
	waiter->is_long |= time_us > waiter->since_us + SINGLE_US;
	waiter_change(&waits->waiters, waiter, WAITER_RUNNING, time_us, 0);
}

static void take_switch(struct perf_waits *waits, struct perf_ring *ring, uint64_t time_us)
{
	struct waiter *waiter = waiter_of(waits, perf_ring_end(ring), time_us);

	if (!(ring->header.misc & PERF_RECORD_MISC_SWITCH_OUT)) {
		if (waiter)
			switch_in(waits, waiter, time_us);
		return;
	}

	const struct perf_ring *stacks = ring + (RING_SWITCH_STACKS - RING_SWITCHES);

	/* The scheduler has stopped charging the thread by the time that its sample is taken. */
	if (!perf_ring_is_empty(stacks) && stacks->time <= ring->time &&
	    stacks->time > ring->dropped_time)
		time_us = perf_microseconds(stacks->time);
	if (waiter)
		switch_out(waits, waiter, time_us,
			   ring->header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	wait_stacks_take(waits, ring, waiter);
	if (!waiter || waiter_has_sample(&waits->waiters, waiter))
		return;
	waits->may_lack_stacks = true;
	if (!waits->storm.is_raging && stacks->is_full)
		waits->waiters.recording->totals.notes |= OUTSIDE_LOST_WAIT_STACKS;
}

/* A waker that is in a futex call on the very lock has just released it. */
static void take_waker(struct perf_waits *waits, const struct perf_ring *ring, uint32_t offset,
		       const struct watched_lock *lock, uint64_t time_us)
{
	const struct perf_sample_start start = perf_ring_sample_start(ring);
	uint64_t abi, values[2], arguments[FUTEX_ARGUMENTS] = { 0 };

	perf_ring_copy(ring, offset, &abi, sizeof(abi));
	if (!abi || start.pid != lock->pid)
		return;
	perf_ring_copy(ring, offset + (uint32_t)sizeof(abi), values, sizeof(values));
	for (size_t i = 0; i < 2; i++) {
		/* A sample has its registers in the order of their numbers. */
		const uint64_t value = values[family.perf_arguments[i] > family.perf_arguments[!i]];

		arguments[i] = lock->word_size == 8 ? value : (uint32_t)value;
	}
	if (*arguments == lock->futex.address && futex_may_release(arguments))
		lock_watch_release(&waits->waiters.locks, lock, start.tid, time_us);
}

static void take_wake_up(struct perf_waits *waits, const struct perf_ring *ring, uint64_t time_us)
{
	const uint32_t size_at = sizeof(ring->header) + sizeof(struct perf_sample_start);
	const uint32_t data_at = size_at + sizeof(uint32_t);
	uint32_t size, tid;

	perf_ring_copy(ring, data_at + waits->events->wake_ups.tid_offset, &tid, sizeof(tid));

	struct waiter *waiter = waiters_find(&waits->waiters, tid);

	if (waiter && waiter->state == WAITER_UNSEEN)
		waiter->state = WAITER_BLOCKED;
	/* The events of the waker and of the woken thread may both have a record of it. */
	if (!waiter || waiter->state != WAITER_BLOCKED || waiter->woken_us)
		return;
	waiter->woken_us = time_us > waiter->since_us ? time_us : waiter->since_us;
	if (!waiter->lock)
		return;
	perf_ring_copy(ring, size_at, &size, sizeof(size));
	take_waker(waits, ring, data_at + size, waiter->lock, waiter->woken_us);
}

struct gap {
	struct perf_waits *waits;
	uint64_t from_us, to_us;
};

static void lose_waiter(struct waiter *waiter, void *arg)
{
	const struct gap *gap = arg;

	waiter_change(&gap->waits->waiters, waiter, WAITER_UNSEEN, gap->from_us,
		      WAIT_END_UNFINISHED);
	if (waiter->since_us < gap->to_us)
		waiter->since_us = gap->to_us;
	((struct perf_waiter *)waiter)->looked_us = 0;
}

void perf_waits_lose_track(struct perf_waits *waits, uint64_t from_us, uint64_t to_us)
{
	waits->waiters.recording->totals.notes |= OUTSIDE_LOST_SWITCHES;
	waiters_visit(&waits->waiters, lose_waiter, &(struct gap){ waits, from_us, to_us });
	waits->may_lack_stacks = true;
}

void perf_waits_take(struct perf_waits *waits, struct perf_ring *ring)
{
	const uint64_t time_us = perf_microseconds(ring->time);
	const bool has_told_loss = ring->has_told_loss;

	ring->has_told_loss = false;
	waits->taken_ring = ring;
	if (ring->header.type == PERF_RECORD_SAMPLE)
		take_wake_up(waits, ring, time_us);
	else if (ring->header.type == PERF_RECORD_LOST && !has_told_loss)
		perf_waits_lose_track(waits, perf_microseconds(ring->dropped_time), time_us);
	else if (ring->header.type == PERF_RECORD_SWITCH ||
		 ring->header.type == PERF_RECORD_SWITCH_CPU_WIDE)
		take_switch(waits, ring, time_us);
	waits->taken_ring = NULL;
}

void perf_waits_check_rings(struct perf_waits *waits)
{
	for (size_t core = 0; core < waits->events->core_count; core++) {
		struct perf_ring *ring = perf_ring_of(waits->events, core, RING_SWITCHES);

		if (!ring->is_full || !perf_ring_is_empty(ring))
			continue;
		ring->is_full = false;
		ring->has_told_loss = true;
		perf_waits_lose_track(waits, perf_microseconds(ring->dropped_time), sys_now());
	}
}

static void remove_if_gone(struct waiter *waiter, void *waiters)
{
	if (!proc_read_stat(waiter->pid, waiter->tid, &(struct task_stat){ 0 }))
		waiters_remove(waiters, waiter, waiter->since_us);
}

void perf_waits_prune(struct perf_waits *waits)
{
	waiters_visit(&waits->waiters, remove_if_gone, &waits->waiters);
}

static void begin_anew(struct waiter *waiter, void *arg)
{
	const struct gap *gap = arg;

	if (!waiter->journal || waiter_has_sample(&gap->waits->waiters, waiter))
		return;
	waiter->journal = 0;
	waiter->since_us = waiter->since_us > gap->to_us ? waiter->since_us : gap->to_us;
	waiter->began_earlier = true;
	waiter->is_long = false;
}

void perf_waits_make_room(struct perf_waits *waits, uint64_t time_us)
{
	struct recording *recording = waits->waiters.recording;

	if (!recording->settings->max_size)
		return;
	if (!waiters_have_room(&waits->waiters)) {
		waiters_cut(&waits->waiters, time_us);
		recording_rotate(recording, time_us);
	}
	if (waits->journal == recording->journal)
		return;
	/* A very large sample can also begin a new file, and leave the waits in the old one open.
	 */
	waiters_visit(&waits->waiters, begin_anew, &(struct gap){ waits, time_us, time_us });
	waits->journal = recording->journal;
	waits->may_lack_stacks = true;
}

struct ending {
	struct waiters *waiters;
	uint32_t pid;
	uint64_t time_us;
};

static void end_if_of_process(struct waiter *waiter, void *arg)
{
	const struct ending *ending = arg;

	if (waiter->pid == ending->pid)
		waiters_remove(ending->waiters, waiter, ending->time_us);
}

void perf_waits_notice(struct perf_waits *waits, const struct perf_ring *ring)
{
	const uint64_t time_us = perf_microseconds(ring->time);
	const struct perf_record_end end = perf_ring_end(ring);
	const bool is_early =
		time_us < waits->started_us; /* Its next switches may have no record. */
	struct waiter *waiter;

	waits->may_lack_stacks |= is_early;
	if (ring->header.type == PERF_RECORD_EXIT || ring->header.type == PERF_RECORD_FORK) {
		struct perf_task task;

		perf_ring_copy(ring, sizeof(ring->header), &task, sizeof(task));
		if ((waiter = waiters_find(&waits->waiters, task.tid)))
			waiters_remove(&waits->waiters, waiter, time_us);
		if (ring->header.type == PERF_RECORD_FORK && waits->started_us && task.pid &&
		    task.tid && processes_find(&waits->waiters.recording->processes, task.ppid)) {
			waiter = waiters_add(&waits->waiters, task.pid, task.tid, time_us);
			waiter->state = is_early ? WAITER_UNSEEN : WAITER_PREEMPTED;
			waiter->is_new = waiter->is_long = !is_early;
		}
	} else if (waits->started_us && ring->header.type == PERF_RECORD_COMM &&
		   ring->header.misc & PERF_RECORD_MISC_COMM_EXEC &&
		   processes_find(&waits->waiters.recording->processes, end.pid)) {
		waiters_visit(&waits->waiters, end_if_of_process,
			      &(struct ending){ &waits->waiters, end.pid, time_us });
		waiters_add(&waits->waiters, end.pid, end.pid, time_us)->state =
			is_early ? WAITER_UNSEEN : WAITER_RUNNING;
	}
}
