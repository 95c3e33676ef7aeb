#include "recorder/polled_thread.h"

#include "recorder/identify.h"

#define CLOCK_SINCE_BOOT 7

static bool read_schedule(const struct proc_waits *waits, uint32_t pid, uint32_t tid,
			  struct task_schedule *schedule)
{
	struct task_status status;
	struct task_stat stat;

	if (waits->has_schedstat)
		return task_schedule_read(pid, tid, schedule);
	if (!proc_read_stat(pid, tid, &stat) || !task_status_read(tid, &status))
		return false;
	*schedule = (struct task_schedule){ (stat.user_ticks + stat.system_ticks) * PROC_TICK_US, 0,
					    task_switches(&status) };
	return true;
}

static bool has_run(const struct task_schedule *before, const struct task_schedule *after)
{
	return before->turns != after->turns || before->running_us != after->running_us;
}

bool polled_thread_has_left_wait(void *arg, uint32_t tid)
{
	struct proc_waits *waits = arg;
	const struct polled_thread *thread =
		(struct polled_thread *)waiters_find(&waits->waiters, tid);
	struct task_schedule schedule;

	return thread && thread->waiter.state == WAITER_BLOCKED &&
	       read_schedule(waits, thread->waiter.pid, tid, &schedule) &&
	       has_run(&thread->schedule, &schedule);
}

/* New code cannot run without a page fault. */
static void update_mappings(const struct look *look)
{
	struct process *process = look->process;
	struct task_stat stat;

	if (!look->waits->reads_mappings || !proc_read_stat(process->pid, 0, &stat) ||
	    stat.faults == process->mapped_faults)
		return;
	process->mapped_faults = stat.faults;
	processes_read(&look->waits->waiters.recording->processes, process->pid);
	for (size_t i = 0; i < process->mapping_count; i++) {
		struct code_mapping *known = &process->mappings[i];

		if (known->is_recorded && identify_is_stale(process, known))
			known->is_identified = known->is_read = known->is_recorded = false;
	}
}

/* Leaves its sample in the reader if the result is BLOCKED_TAKEN. A wait that has ended meanwhile
 * counts with no stack, or else its time would go to the longer ones. */
static enum blocked_result capture(const struct look *look, uint32_t tid,
				   const struct task_schedule *before)
{
	struct blocked_reader *reader = &look->waits->waiters.reader;
	const enum blocked_result result = blocked_read(reader, look->process, tid);
	struct task_schedule after;

	if (result == BLOCKED_TAKEN &&
	    (!read_schedule(look->waits, look->process->pid, tid, &after) ||
	     has_run(before, &after))) {
		reader->sample.user.word_size = 0;
		reader->facts = (struct wait_facts){ 0 };
	}
	if (result == BLOCKED_TAKEN && reader->sample.user.word_size)
		update_mappings(look);
	return result;
}

static void end_wait(struct waiters *waiters, struct waiter *waiter, uint64_t time_us)
{
	waiter->woken_us = time_us;
	waiter_change(waiters, waiter, WAITER_UNSEEN, time_us, 0);
}

static void begin_wait(struct waiters *waiters, struct waiter *waiter, uint64_t time_us)
{
	waiter->state = WAITER_BLOCKED;
	if (waiter->since_us < time_us)
		waiter->since_us = time_us;
	waiter_write_wait(waiters, waiter, &waiters->reader.sample);
}

/*
 * The time for which it was blocked before the last look belongs to the wait that it was in. What
 * came after is shared between that wait and the one that it is in now. If it has had others in
 * between, each of the two gets at most half of the time between the looks.
 */
static void share_out(const struct look *look, struct polled_thread *thread, uint64_t blocked_us,
		      uint32_t sleeps, bool is_blocked)
{
	struct waiters *waiters = &look->waits->waiters;
	struct waiter *waiter = &thread->waiter;
	const bool was_blocked = waiter->state == WAITER_BLOCKED;
	const uint64_t gap_us =
		look->now_us - (was_blocked && look->waits->looked_us > thread->settled_us
					? look->waits->looked_us
					: thread->settled_us);
	const uint64_t known_us = look->now_us - gap_us - thread->settled_us;
	const uint64_t rest_us = blocked_us > known_us ? blocked_us - known_us : 0;
	const uint64_t recent_us = rest_us < gap_us ? rest_us : gap_us;
	const uint32_t ends = (uint32_t)was_blocked + is_blocked,
		       others = sleeps - (sleeps && is_blocked);
	const uint64_t even_us = ends ? recent_us >> (ends - 1) : 0;
	const uint64_t each_us = others && even_us > gap_us / 2 ? gap_us / 2 : even_us;

	if (was_blocked)
		end_wait(waiters, waiter, thread->settled_us + blocked_us - recent_us + each_us);
	if (is_blocked)
		begin_wait(waiters, waiter, look->now_us - each_us);
	waiter->time.blocked.count += others;
	waiter->time.blocked.time_us += others ? recent_us - ends * each_us : 0;
}

static void settle(struct look *look, struct polled_thread *thread,
		   const struct task_schedule *schedule, bool is_blocked)
{
	struct thread_time_record *time = &thread->waiter.time;
	const uint64_t running_us = schedule->running_us - thread->schedule.running_us;
	const uint64_t runnable_us = schedule->waiting_us - thread->schedule.waiting_us;
	const int64_t left_us =
		(int64_t)(look->now_us - thread->settled_us - running_us - runnable_us) +
		thread->carried_us;
	struct task_status status = { .sleeps = thread->sleeps,
				      .preemptions = thread->preemptions };

	if (schedule->turns != thread->schedule.turns || is_blocked)
		task_status_read(thread->waiter.tid, &status);

	const uint32_t sleeps = status.sleeps > thread->sleeps ? status.sleeps - thread->sleeps : 0;
	const bool has_slept = sleeps || is_blocked || thread->waiter.state == WAITER_BLOCKED;

	time->running_us += running_us;
	time->preempted.time_us += runnable_us;
	if (status.preemptions > thread->preemptions)
		time->preempted.count += status.preemptions - thread->preemptions;
	thread->carried_us = left_us < 0 || !has_slept ? left_us : 0;
	if (thread->carried_us > 0 && !look->waits->has_schedstat) {
		time->preempted.time_us += (uint64_t)left_us;
		thread->carried_us = 0;
	}
	if (has_slept)
		share_out(look, thread, left_us > 0 ? (uint64_t)left_us : 0, sleeps, is_blocked);
	look->explained_us += running_us;
	thread->schedule = *schedule;
	thread->sleeps += sleeps;
	thread->preemptions = status.preemptions;
	thread->settled_us = look->now_us;
	thread->waiter.has_changed = true;
}

/* /proc gives a thread's start to the tick. */
static uint64_t age_of(uint32_t pid, uint32_t tid, const struct task_schedule *schedule)
{
	const uint64_t least_us = schedule->running_us + schedule->waiting_us;
	const uint64_t now_us = sys_clock(CLOCK_SINCE_BOOT);
	struct task_stat stat;

	if (!proc_read_stat(pid, tid, &stat))
		return least_us;

	const uint64_t start_us = stat.start_ticks * PROC_TICK_US + PROC_TICK_US / 2;

	return now_us > start_us + least_us ? now_us - start_us : least_us;
}

/* One that was there at the start counts from then, and any other from its own start. */
static struct polled_thread *add_thread(const struct look *look, uint32_t tid,
					const struct task_schedule *schedule)
{
	struct proc_waits *waits = look->waits;
	const uint64_t age_us = waits->looked_us ? age_of(look->process->pid, tid, schedule) : 0;
	const bool is_old = !waits->looked_us || age_us > look->now_us - waits->start_us;
	const uint64_t start_us =
		!waits->looked_us ? waits->start_us : look->now_us - (is_old ? 0 : age_us);
	struct polled_thread *thread = (struct polled_thread *)waiters_add(
		&waits->waiters, look->process->pid, tid, start_us);
	struct task_status status;

	process_thread(look->process, tid);
	thread->settled_us = start_us;
	thread->waiter.began_earlier = is_old;
	if (is_old && task_status_read(tid, &status)) {
		thread->schedule = *schedule;
		thread->sleeps = status.sleeps;
		thread->preemptions = status.preemptions;
	}
	return thread;
}

void polled_thread_remove(struct proc_waits *waits, struct waiter *waiter)
{
	struct process *process = processes_find(&waits->waiters.recording->processes, waiter->pid);
	const uint64_t end_us = (waits->looked_us + (waits->changed_us = sys_now())) / 2;
	const uint32_t tid = waiter->tid;

	if (waiter->state == WAITER_BLOCKED)
		end_wait(&waits->waiters, waiter, end_us);
	waiters_remove(&waits->waiters, waiter, ((struct polled_thread *)waiter)->settled_us);
	if (process && waits->reads_mappings && tid != process->pid)
		process_remove_thread(process, tid);
}

void polled_thread_look(int number, void *arg)
{
	struct look *look = arg;
	struct waiters *waiters = &look->waits->waiters;
	const uint32_t tid = (uint32_t)number;
	struct polled_thread *thread = (struct polled_thread *)waiters_find(waiters, tid);
	struct task_schedule schedule;

	if (!read_schedule(look->waits, look->process->pid, tid, &schedule)) {
		if (thread)
			polled_thread_remove(look->waits, &thread->waiter);
		return;
	}
	/* Another thread has taken over its id by exec, with its own counters. */
	if (thread && (schedule.running_us < thread->schedule.running_us ||
		       schedule.waiting_us < thread->schedule.waiting_us)) {
		thread->schedule = schedule;
		thread->schedule.turns--;
	}

	const bool is_same = thread && !has_run(&thread->schedule, &schedule);

	/* A wait that has lasted from one look to the next would have been found in any case. */
	if (is_same && (thread->is_quiet = waiter_has_sample(waiters, &thread->waiter))) {
		thread->waiter.is_long = true;
		return;
	}
	if (is_same && (thread->is_quiet = !waiters_have_room_for_old(waiters)))
		return;
	look->now_us = sys_now();

	const bool has_room = look->waits->looked_us ? waiters_have_room(waiters)
						     : waiters_have_room_for_old(waiters);
	const enum blocked_result result =
		has_room ? capture(look, tid, &schedule) : BLOCKED_RUNNABLE;

	if (result == BLOCKED_GONE) {
		if (thread)
			polled_thread_remove(look->waits, &thread->waiter);
	} else if (is_same && thread->waiter.state == WAITER_BLOCKED) {
		/* The same wait goes on in a new file. */
		if (result == BLOCKED_TAKEN)
			begin_wait(waiters, &thread->waiter, 0);
	} else {
		thread = thread ?: add_thread(look, tid, &schedule);
		thread->is_quiet = false;
		look->waits->changed_us = look->now_us;
		settle(look, thread, &schedule, result == BLOCKED_TAKEN);
		if (thread->waiter.lock)
			lock_watch_read(&waiters->locks, false);
	}
}
