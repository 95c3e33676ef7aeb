#include "recorder/proc_waits.h"

#include "recorder/identify.h"
#include "recorder/ptrace_status.h"

#define CLOCK_SINCE_BOOT 7
#define STRETCH_US SECONDS(1)
#define LONGEST_PAUSE_US MS(100)
/* The looks take this part of a processor at most. Where that would leave them further apart than
 * USEFUL_PAUSE_US, they take up to half a processor, or a quarter of the only one. */
#define TIME_FOR_COST 28
#define USEFUL_PAUSE_US MS(30)
/* Each thread's time is rounded down to a microsecond, and the process's too. */
#define ROUNDING_US 8

struct polled_thread {
	struct waiter waiter;
	/* Its counters at `settled_us`, up to which its time has been shared out. */
	struct task_schedule schedule;
	uint32_t sleeps, preemptions;
	uint64_t settled_us;
	/* The counters lag while a thread is runnable. This is the error that will cancel. */
	int64_t carried_us;
	bool is_quiet; /* The last look found it in the same wait. */
	bool is_listed;
};

struct look {
	struct proc_waits *waits;
	struct process *process;
	uint64_t now_us;
	uint64_t explained_us; /* The CPU time that the threads have used since their last look. */
};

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

static bool has_left_wait(void *arg, uint32_t tid)
{
	struct proc_waits *waits = arg;
	const struct polled_thread *thread =
		(struct polled_thread *)waiters_find(&waits->waiters, tid);
	struct task_schedule schedule;

	return thread && thread->waiter.state == WAITER_BLOCKED &&
	       read_schedule(waits, thread->waiter.pid, tid, &schedule) &&
	       has_run(&thread->schedule, &schedule);
}

void proc_waits_init(struct proc_waits *waits, struct recording *recording)
{
	const uint32_t self = waits->own_pid = (uint32_t)sys(getpid);
	struct task_schedule schedule;

	waiters_init(&waits->waiters, recording, sizeof(struct polled_thread));
	waits->waiters.locks.checks_waiters = true;
	waits->waiters.locks.is_out_of_date = has_left_wait;
	waits->waiters.locks.arg = waits;
	waits->has_schedstat = task_schedule_read(self, self, &schedule) && schedule.turns;
	waits->cores = proc_visit_cores(NULL, NULL);
	waits->random = (uint32_t)sys_now();
	recording->totals.notes |= OUTSIDE_WAITS_ESTIMATED;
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

/* It has ended since the last look, and a wait is taken to have gone on for half that time. */
static void remove_thread(struct proc_waits *waits, struct waiter *waiter)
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

static void look_at_thread(int number, void *arg)
{
	struct look *look = arg;
	struct waiters *waiters = &look->waits->waiters;
	const uint32_t tid = (uint32_t)number;
	struct polled_thread *thread = (struct polled_thread *)waiters_find(waiters, tid);
	struct task_schedule schedule;

	if (!read_schedule(look->waits, look->process->pid, tid, &schedule)) {
		if (thread)
			remove_thread(look->waits, &thread->waiter);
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
	look->now_us = sys_now();

	const enum blocked_result result =
		waiters_have_room(waiters) ? capture(look, tid, &schedule) : BLOCKED_RUNNABLE;

	if (result == BLOCKED_GONE) {
		if (thread)
			remove_thread(look->waits, &thread->waiter);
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

static void look_if_active(struct waiter *waiter, void *arg)
{
	struct look *look = arg;

	if (waiter->pid == look->process->pid && !((struct polled_thread *)waiter)->is_quiet)
		look_at_thread((int)waiter->tid, look);
}

static void remove_if_gone(struct waiter *waiter, void *arg)
{
	const struct look *look = arg;

	if (waiter->pid == look->process->pid && !((struct polled_thread *)waiter)->is_listed)
		look_at_thread((int)waiter->tid, arg);
	((struct polled_thread *)waiter)->is_listed = false;
}

static void look_if_quiet(int tid, void *arg)
{
	struct look *look = arg;
	struct polled_thread *thread =
		(struct polled_thread *)waiters_find(&look->waits->waiters, (uint32_t)tid);

	if (!thread || thread->is_quiet)
		look_at_thread(tid, look);
	if ((thread = (struct polled_thread *)waiters_find(&look->waits->waiters, (uint32_t)tid)))
		thread->is_listed = true;
}

/* The process's CPU clock tells when a thread has run that is not among the active ones. */
static void look_at_process(struct process *process, void *arg)
{
	struct proc_waits *waits = arg;
	struct look look = { waits, process, 0, 0 };

	if (process->ended_us || !process->pid || process->pid > INT32_MAX ||
	    process->pid == waits->own_pid ||
	    (waits->awaited_pid && process->pid == *waits->awaited_pid))
		return;

	const uint64_t clock_us = sys_clock((int)(~process->pid << 3 | CPU_CLOCK_EXACT));

	if (clock_us && clock_us == process->polled_clock_us && !process->has_active_threads)
		return;
	waiters_visit(&waits->waiters, look_if_active, &look);
	process->unexplained_us +=
		(int64_t)(clock_us - process->polled_clock_us - look.explained_us);
	process->polled_clock_us = clock_us;
	process->has_active_threads = look.now_us;
	if (clock_us && process->unexplained_us <= ROUNDING_US && waits->looked_us)
		return;
	look.explained_us = 0;
	proc_visit_numbers(proc_open("/proc/%u/task", process->pid), look_if_quiet, &look);
	waiters_visit(&waits->waiters, remove_if_gone, &look);
	process->unexplained_us -= (int64_t)look.explained_us;
	if (process->unexplained_us > 0)
		process->unexplained_us = 0;
	process->has_active_threads = look.now_us;
}

static void write_if_changed(struct waiter *waiter, void *arg)
{
	struct proc_waits *waits = arg;

	if (!processes_find(&waits->waiters.recording->processes, waiter->pid))
		remove_thread(waits, waiter);
	else if (waiter->has_changed)
		waiter_write_time(&waits->waiters, waiter,
				  ((struct polled_thread *)waiter)->settled_us);
}

static void wake_waiter(struct waiter *waiter, void *arg)
{
	struct proc_waits *waits = arg;
	struct process *process = processes_find(&waits->waiters.recording->processes, waiter->pid);

	((struct polled_thread *)waiter)->is_quiet = false;
	if (process)
		process->has_active_threads = true;
}

static uint64_t pause_for_cost(const struct proc_waits *waits, uint64_t cost_us)
{
	const uint64_t least_us = (waits->cores > 1 ? 2 : 4) * cost_us;

	if (TIME_FOR_COST * cost_us < USEFUL_PAUSE_US)
		return TIME_FOR_COST * cost_us;
	return least_us > USEFUL_PAUSE_US ? least_us : USEFUL_PAUSE_US;
}

/* The looks come at uneven times, so that they cannot keep step with the program. */
static uint64_t plan_look(struct proc_waits *waits, uint64_t cost_us)
{
	const uint64_t period_us = waits->waiters.recording->settings->period_us;
	const uint64_t least_us =
		pause_for_cost(waits, cost_us < waits->cost_us ? cost_us : waits->cost_us);
	const uint64_t idle_us = waits->looked_us > waits->changed_us
					 ? (waits->looked_us - waits->changed_us) / 8
					 : 0;
	uint64_t pause_us = idle_us < LONGEST_PAUSE_US ? idle_us : LONGEST_PAUSE_US;

	pause_us = pause_us > period_us ? pause_us : period_us;
	pause_us = pause_us > least_us ? pause_us : least_us;
	waits->cost_us = cost_us;
	waits->random = waits->random * 1664525 + 1013904223;
	return waits->looked_us + pause_us / 2 + (waits->random * pause_us >> 32);
}

uint64_t proc_waits_look(struct proc_waits *waits)
{
	struct waiters *waiters = &waits->waiters;
	const int own_clock = sys_process_clock(CPU_CLOCK_EXACT);
	const uint64_t before_us = sys_clock(own_clock), now_us = sys_now();

	if (!waits->looked_us)
		waits->start_us = waits->changed_us = now_us;
	if (!waiters_have_room(waiters)) {
		waiters_cut(waiters, waits->looked_us);
		recording_rotate(waiters->recording, waits->looked_us);
		waiters_visit(waiters, wake_waiter, waits);
	}
	processes_visit(&waiters->recording->processes, look_at_process, waits);
	blocked_forget(&waiters->reader);
	lock_watch_read(&waiters->locks, false);
	waits->looked_us = now_us;
	if (now_us >= waits->next_stretch_us) {
		waits->next_stretch_us = now_us + STRETCH_US;
		waiters_visit(waiters, write_if_changed, waits);
	}
	return plan_look(waits, sys_clock(own_clock) - before_us);
}

struct forgetting {
	struct proc_waits *waits;
	uint32_t pid;
};

static void remove_if_of_process(struct waiter *waiter, void *arg)
{
	const struct forgetting *forgetting = arg;

	if (waiter->pid == forgetting->pid)
		remove_thread(forgetting->waits, waiter);
}

void proc_waits_forget(struct proc_waits *waits, uint32_t pid)
{
	waiters_visit(&waits->waiters, remove_if_of_process, &(struct forgetting){ waits, pid });
}

void proc_waits_finish(struct proc_waits *waits)
{
	proc_waits_look(waits);
	lock_watch_read(&waits->waiters.locks, true);
	waiters_cut(&waits->waiters, sys_now());
}
