#include "recorder/perf_wait_turns.h"

#include "recorder/perf_wait_stacks.h"

/* Quick turns let a lock be read during a wait of 5 ms. Each turn may preempt the program. */
#define QUICK_TURN_US MS(3)
#define SLOW_TURN_US MS(100)
/* While switches are few, or a storm leaves waits with no stack, such turns are worth their cost.
 */
#define LIVELY_TURN_US MS(10)
#define FEW_SWITCHES_A_SECOND 400
#define LIVELY_AFTER_SWITCH_US SECONDS(1)
#define STRETCH_US SECONDS(1)
#define LONGEST_TURN_US MS(200)
#define LEAST_LONG_US MS(2)
/* On average, one stack is taken from /proc in this time. */
#define CAPTURE_COST_US MS(5)
#define CAPTURE_BURST_US SECONDS(1)
/* The rings are drained after this many. */
#define MOST_CAPTURES_AT_ONCE 16
/* In this time, the clock ticks of a running thread must have advanced. */
#define SECOND_LOOK_US MS(30)

struct turn {
	struct perf_waits *waits;
	uint64_t now_us;
	uint32_t pid;
	unsigned captures;
	bool is_unfinished, has_progressed;
};

static void add_thread(int tid, void *arg)
{
	const struct turn *turn = arg;
	struct waiters *waiters = &turn->waits->waiters;

	if (!waiters_find(waiters, (uint32_t)tid))
		waiters_add(waiters, turn->pid, (uint32_t)tid, turn->now_us)->began_earlier = true;
}

static void add_threads(struct process *process, void *arg)
{
	struct turn *turn = arg;
	const struct perf_tracker *tracker = turn->waits->samples->tracker;

	turn->pid = process->pid;
	if (process->pid && process->pid != tracker->own_pid &&
	    process->pid != tracker->awaited_pid)
		proc_visit_numbers(proc_open("/proc/%u/task", process->pid), add_thread, turn);
}

void wait_turns_start(struct perf_waits *waits, uint64_t time_us)
{
	waits->started_us = sys_now();
	processes_visit(&waits->waiters.recording->processes, add_threads,
			&(struct turn){ .waits = waits, .now_us = time_us });
	waits->may_lack_stacks = true;
	waits->long_us = LEAST_LONG_US;
	waits->next_stretch_us = time_us + STRETCH_US;
}

/* It has had no switch and is runnable, so it has either run or waited for all that time. */
static void settle_runnable(const struct turn *turn, struct perf_waiter *own)
{
	struct waiter *waiter = &own->waiter;
	struct task_stat stat;

	if (!proc_read_stat(waiter->pid, waiter->tid, &stat))
		return;

	const uint64_t ticks = stat.user_ticks + stat.system_ticks;

	if (own->looked_us && wait_stacks_has_stood_still(turn->waits, waiter->tid))
		waiter->state = ticks == own->ticks ? WAITER_PREEMPTED : WAITER_RUNNING;
	own->looked_us = turn->now_us;
	own->ticks = ticks;
}

/* Where long waits are many, only longer ones count as long. */
static bool pay_for_capture(struct perf_waits *waits, uint64_t now_us)
{
	if (waits->captures_paid_until_us < now_us)
		waits->captures_paid_until_us = now_us;
	if (waits->captures_paid_until_us > now_us + CAPTURE_BURST_US)
		return false;
	waits->captures_paid_until_us += CAPTURE_COST_US;
	return true;
}

static void capture(struct turn *turn, struct waiter *waiter, struct process *process)
{
	struct perf_waits *waits = turn->waits;
	struct blocked_reader *reader = &waits->waiters.reader;
	const enum blocked_result result = blocked_read(reader, process, waiter->tid);

	if (!wait_stacks_has_stood_still(waits, waiter->tid))
		return;
	turn->has_progressed = true;
	if (result == BLOCKED_GONE) {
		waiters_remove(&waits->waiters, waiter, waiter->since_us);
	} else if (result == BLOCKED_TAKEN) {
		waiter->state = WAITER_BLOCKED;
		waiter->is_long = true;
		waiter_write_wait(&waits->waiters, waiter, &reader->sample);
	} else if (waiter->state == WAITER_UNSEEN) {
		settle_runnable(turn, (struct perf_waiter *)waiter);
	} else {
		waiter->is_long = true; /* It has been woken, and waits for a processor. */
	}
}

/* A wait that has a sample is marked by the same rule, so that the short ones stay a fair pick. */
static void capture_if_long(struct waiter *waiter, void *arg)
{
	struct turn *turn = arg;
	struct perf_waits *waits = turn->waits;
	const uint64_t looked_us = ((struct perf_waiter *)waiter)->looked_us;
	const bool is_unseen = waiter->state == WAITER_UNSEEN;

	if (waiter->is_long ||
	    (!is_unseen && (waiter->state != WAITER_BLOCKED || waiter->woken_us)))
		return;

	const bool is_old = is_unseen ? turn->now_us >= looked_us + SECOND_LOOK_US
				      : turn->now_us >= waiter->since_us + waits->long_us;

	if (waiter_has_sample(&waits->waiters, waiter)) {
		waiter->is_long = is_old;
		return;
	}
	waits->may_lack_stacks = true;
	if (!is_old || waits->samples->is_blind)
		return;
	if (waiter->began_earlier ? !waiters_have_room_for_old(&waits->waiters)
				  : !waiters_have_room(&waits->waiters)) {
		waiter->is_long = waiter->began_earlier;
		return;
	}
	if (turn->captures == MOST_CAPTURES_AT_ONCE) {
		turn->is_unfinished = true;
		return;
	}
	if (!is_unseen && !waiter->began_earlier && !pay_for_capture(waits, turn->now_us))
		return;

	struct process *process = processes_find(&waits->waiters.recording->processes, waiter->pid);

	turn->captures++;
	if (!process)
		waiters_remove(&waits->waiters, waiter, waiter->since_us);
	else
		capture(turn, waiter, process);
}

static void capture_long_waits(struct perf_waits *waits)
{
	struct perf_tracker *tracker = waits->samples->tracker;

	for (bool goes_on = waits->may_lack_stacks; goes_on;) {
		struct turn turn = { .waits = waits, .now_us = sys_now() };

		waits->may_lack_stacks = false;
		waiters_visit(&waits->waiters, capture_if_long, &turn);
		if ((goes_on = turn.is_unfinished && turn.has_progressed &&
			       turn.now_us < waits->turn_began_us + LONGEST_TURN_US))
			tracker->drain(tracker);
	}
	blocked_forget(&waits->waiters.reader);
}

static void adjust_long(struct perf_waits *waits, uint64_t now_us)
{
	if (waits->captures_paid_until_us > now_us + CAPTURE_BURST_US / 2)
		waits->long_us += waits->long_us < SECONDS(1) ? waits->long_us / 8 : 0;
	else if (waits->long_us > LEAST_LONG_US)
		waits->long_us -= waits->long_us / 32;
}

static void write_if_changed(struct waiter *waiter, void *arg)
{
	const struct turn *turn = arg;

	if (waiter->has_changed || waiter->state == WAITER_RUNNING)
		waiter_write_time(&turn->waits->waiters, waiter, turn->now_us);
}

/* Each window stands only for the time since the last, however many stacks it has caught. */
static void write_if_represented(struct waiter *waiter, void *arg)
{
	const struct turn *turn = arg;

	if (waiter->has_representative)
		waiter_write_time(&turn->waits->waiters, waiter, turn->now_us);
}

static void follow_storm(struct perf_waits *waits, struct turn *turn)
{
	struct storm *storm = &waits->storm;
	const bool was_raging = storm->is_raging, was_off = storm->is_between_windows;

	storm_update(storm, waits->switches, turn->now_us);
	waits->switches = 0;
	if (storm->is_between_windows == was_off)
		return;
	if (was_off || !was_raging)
		waiters_visit(&waits->waiters, write_if_represented, turn);
	waits->waiters.recording->totals.notes |= OUTSIDE_WAITS_THINNED;

	const uint64_t before_us = sys_clock(sys_process_clock(CPU_CLOCK_EXACT));

	perf_events_take_stacks(waits->events, was_off);
	storm->change_cost_us = sys_clock(sys_process_clock(CPU_CLOCK_EXACT)) - before_us;
}

/* By the rate of switches since the last turn. A pause ends before the ring of stacks is half full.
 */
static uint64_t choose_pause(const struct perf_waits *waits, uint64_t now_us)
{
	const uint64_t since_us = now_us - waits->turn_began_us;
	const uint32_t apart_us = (uint32_t)(since_us < SLOW_TURN_US ? since_us : SLOW_TURN_US) /
				  (waits->switches ?: 1);
	const uint32_t pause_us = apart_us * (waits->events->stacks_in_ring / 2);

	if (!waits->events->wake_ups.id ||
	    now_us < waits->waiters.locks.last_urgent_us + LOCK_URGENCY_US)
		return QUICK_TURN_US;
	if (waits->storm.is_raging ||
	    (!waits->events->is_per_core && apart_us > SECONDS(1) / FEW_SWITCHES_A_SECOND))
		return LIVELY_TURN_US;
	return pause_us < QUICK_TURN_US  ? QUICK_TURN_US
	       : pause_us > SLOW_TURN_US ? SLOW_TURN_US
					 : pause_us;
}

static uint64_t plan_turn(const struct perf_waits *waits, uint64_t next_us)
{
	const uint64_t read_us = waits->waiters.locks.next_read_us;
	const struct storm *storm = &waits->storm;

	if (storm->is_raging)
		return storm->next_change_us < next_us ? storm->next_change_us : next_us;
	return waits->is_busy || read_us < next_us ? next_us : read_us;
}

uint64_t wait_turns_take(struct perf_waits *waits, uint64_t drained_us)
{
	struct turn turn = { .waits = waits, .now_us = drained_us };
	const uint64_t pause_us = choose_pause(waits, drained_us);

	perf_waits_make_room(waits, drained_us);
	waits->turn_began_us = drained_us;
	if (waits->switches)
		waits->switched_us = drained_us;
	lock_watch_read(&waits->waiters.locks, false);
	if (drained_us >= waits->next_stretch_us) {
		waits->next_stretch_us = drained_us + STRETCH_US;
		waiters_visit(&waits->waiters, write_if_changed, &turn);
	}
	capture_long_waits(waits);
	adjust_long(waits, drained_us);
	turn.now_us = sys_now();
	follow_storm(waits, &turn);
	/* Where a switch can wake us, there is no need to stay on the alert. */
	waits->is_busy =
		waits->may_lack_stacks || waits->storm.is_raging ||
		drained_us <= waits->switched_us + (perf_wakes_at_each_switch(waits->events)
							    ? 0
							    : LIVELY_AFTER_SWITCH_US);
	return plan_turn(waits, turn.now_us + pause_us);
}

void wait_turns_look_last(struct perf_waits *waits)
{
	waits->turn_began_us = sys_now();
	capture_long_waits(waits);
	lock_watch_read(&waits->waiters.locks, true);
}

void wait_turns_finish(struct perf_waits *waits, uint64_t time_us)
{
	waiters_cut(&waits->waiters, time_us);
}
