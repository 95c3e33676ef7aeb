#include "recorder/perf_waits.h"

#include "recorder/family.h"
#include "recorder/stack_bounds.h"

/* No other waits stand in for one as long as this. */
#define SINGLE_US MS(100)

void perf_waits_init(struct perf_waits *waits, struct perf_samples *samples)
{
	waits->samples = samples;
	waits->events = samples->tracker->events;
	waiters_init(&waits->waiters, samples->tracker->recording, sizeof(struct perf_waiter));
	waits->waiters.locks.checks_waiters = !waits->events->wake_ups.id;
}

static struct perf_record_end end_of(const struct perf_ring *ring)
{
	return perf_ring_ids(ring, ring->header.size - (uint32_t)sizeof(struct perf_record_end));
}

struct search {
	uint32_t tid;
	bool is_found;
};

static void look_for_switch(const struct perf_ring *ring, void *arg)
{
	struct search *search = arg;

	if (ring->header.type != PERF_RECORD_SAMPLE)
		search->is_found |=
			ring->header.type == PERF_RECORD_LOST || end_of(ring).tid == search->tid;
}

bool perf_waits_has_stood_still(struct perf_waits *waits, uint32_t tid)
{
	struct search search = { tid, false };

	for (size_t core = 0; core < waits->events->core_count; core++) {
		struct perf_ring *ring = perf_ring_of(waits->events, core, RING_SWITCHES);

		perf_ring_refresh(ring);
		search.is_found |= ring->is_full;
		perf_ring_visit(ring, ring == waits->taken_ring, look_for_switch, &search);
	}
	return !search.is_found;
}

/* The registers are as they were on entry to the kernel, so they hold any call's arguments. */
static void describe_call(const struct perf_waits *waits, const struct taken_sample *sample)
{
	const struct user_state *user = &sample->user;
	const uint64_t *registers = user->snapshot.registers;
	const unsigned call_register = family.call_registers[user->word_size == 8];
	const uint64_t number = registers[call_register];
	uint64_t arguments[FUTEX_ARGUMENTS];

	if (!user->word_size || !user->snapshot.known)
		return;
	for (size_t i = 0; i < FUTEX_ARGUMENTS; i++)
		arguments[i] = registers[family.argument_registers[i]];
	if (call_register && number < MACHINE_SYSTEM_CALLS)
		sample->wait->call = (uint32_t)number + 1;
	wait_facts_see_call(sample->wait, arguments,
			    call_register ? futex_is_call(family_machine(user->word_size), number)
					  : kernel_symbols_in_futex(
						    waits->waiters.recording->kernel,
						    sample->kernel_chain, sample->kernel_depth));
}

/* The kernel's copy has a limit, and a buffer for a read is often larger. While the thread still
 * waits, /proc has all of its stack. */
static void complete_stack(struct perf_waits *waits, struct taken_sample *sample)
{
	struct user_state *user = &sample->user;
	const struct user_state *read = &waits->waiters.reader.sample.user;

	if (waits->storm.is_raging || !perf_waits_has_stood_still(waits, sample->tid) ||
	    blocked_read(&waits->waiters.reader, sample->process, sample->tid) != BLOCKED_TAKEN ||
	    read->snapshot.sp != user->snapshot.sp ||
	    !perf_waits_has_stood_still(waits, sample->tid))
		return;
	user->stack[0] = read->stack[0];
	user->stack[1].size = 0;
	user->is_copy_full = read->is_copy_full;
}

static void take_stack(struct perf_waits *waits, struct waiter *waiter,
		       const struct perf_ring *stacks)
{
	uint64_t chain[JOURNAL_MAX_KERNEL_DEPTH];
	struct wait_facts facts = { 0 };
	struct taken_sample sample = { .weight = 1, .wait = &facts };

	if (!perf_samples_read_switch(waits->samples, stacks, &sample, chain))
		return;

	const bool is_cut = stack_bounds_is_cut(&sample);

	if (is_cut && sample.user.is_copy_full)
		perf_events_lengthen_copies(waits->events);
	if (waiter->state == WAITER_BLOCKED)
		describe_call(waits, &sample);
	if (waiter->state == WAITER_BLOCKED && is_cut)
		complete_stack(waits, &sample);
	waiter_write_wait(&waits->waiters, waiter, &sample);
}

/* The kernel writes a switch's sample just before its record, on the same core. */
static void take_stacks_until(struct perf_waits *waits, struct perf_ring *ring,
			      struct waiter *waiter)
{
	struct perf_ring *stacks = ring + (RING_SWITCH_STACKS - RING_SWITCHES);

	for (; !perf_ring_is_empty(stacks) && stacks->time <= ring->time; perf_ring_drop(stacks)) {
		if (!waiter || stacks->header.type != PERF_RECORD_SAMPLE ||
		    stacks->time < ring->dropped_time)
			continue;
		if (perf_ring_sample_start(stacks).tid == waiter->tid &&
		    !waiter_has_sample(&waits->waiters, waiter))
			take_stack(waits, waiter, stacks);
	}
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
	struct waiter *waiter = waiter_of(waits, end_of(ring), time_us);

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
	take_stacks_until(waits, ring, waiter);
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

	if (waits->waiters.recording->settings->max_size && !waiters_have_room(&waits->waiters))
		perf_waits_rotate(waits, time_us);
	waits->taken_ring = ring;
	if (ring->header.type == PERF_RECORD_SAMPLE)
		take_wake_up(waits, ring, time_us);
	else if (ring->header.type == PERF_RECORD_LOST)
		perf_waits_lose_track(waits, perf_microseconds(ring->dropped_time), time_us);
	else if (ring->header.type == PERF_RECORD_SWITCH ||
		 ring->header.type == PERF_RECORD_SWITCH_CPU_WIDE)
		take_switch(waits, ring, time_us);
	waits->taken_ring = NULL;
}

void perf_waits_rotate(struct perf_waits *waits, uint64_t time_us)
{
	waiters_cut(&waits->waiters, time_us);
	recording_rotate(waits->waiters.recording, time_us);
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
	const struct perf_record_end end = end_of(ring);
	struct waiter *waiter;

	if (ring->header.type == PERF_RECORD_EXIT || ring->header.type == PERF_RECORD_FORK) {
		struct perf_task task;

		perf_ring_copy(ring, sizeof(ring->header), &task, sizeof(task));
		if ((waiter = waiters_find(&waits->waiters, task.tid)))
			waiters_remove(&waits->waiters, waiter, time_us);
		if (ring->header.type == PERF_RECORD_FORK && waits->has_started && task.pid &&
		    task.tid && processes_find(&waits->waiters.recording->processes, task.ppid)) {
			waiter = waiters_add(&waits->waiters, task.pid, task.tid, time_us);
			waiter->state = WAITER_PREEMPTED;
			waiter->is_new = waiter->is_long = true;
		}
	} else if (waits->has_started && ring->header.type == PERF_RECORD_COMM &&
		   ring->header.misc & PERF_RECORD_MISC_COMM_EXEC &&
		   processes_find(&waits->waiters.recording->processes, end.pid)) {
		waiters_visit(&waits->waiters, end_if_of_process,
			      &(struct ending){ &waits->waiters, end.pid, time_us });
		waiters_add(&waits->waiters, end.pid, end.pid, time_us)->state = WAITER_RUNNING;
	}
}
