#include "recorder/proc_waits.h"

#include "recorder/jitter.h"
#include "recorder/polled_thread.h"

#define STRETCH_US SECONDS(1)
#define LONGEST_PAUSE_US MS(100)
/* The looks take this part of a processor at most. Where that would leave them further apart than
 * USEFUL_PAUSE_US, they take up to half a processor, or a quarter of the only one. */
#define TIME_FOR_COST 28
#define USEFUL_PAUSE_US MS(30)
/* Each thread's time is rounded down to a microsecond, and the process's too. */
#define ROUNDING_US 8

void proc_waits_init(struct proc_waits *waits, struct recording *recording)
{
	waits->own_pid = (uint32_t)sys(getpid);
	waiters_init(&waits->waiters, recording, sizeof(struct polled_thread));
	waits->waiters.locks.checks_waiters = true;
	waits->waiters.locks.is_out_of_date = polled_thread_has_left_wait;
	waits->waiters.locks.arg = waits;
	waits->has_schedstat = task_has_schedule();
	waits->cores = proc_visit_cores(NULL, NULL);
	waits->random = (uint32_t)sys_now();
	recording->totals.notes |= OUTSIDE_WAITS_ESTIMATED;
}

static void look_if_active(struct waiter *waiter, void *arg)
{
	struct look *look = arg;

	if (waiter->pid == look->process->pid && !((struct polled_thread *)waiter)->is_quiet)
		polled_thread_look((int)waiter->tid, look);
}

static void remove_if_gone(struct waiter *waiter, void *arg)
{
	const struct look *look = arg;

	if (waiter->pid == look->process->pid && !((struct polled_thread *)waiter)->is_listed)
		polled_thread_look((int)waiter->tid, arg);
	((struct polled_thread *)waiter)->is_listed = false;
}

static void look_if_quiet(int tid, void *arg)
{
	struct look *look = arg;
	struct polled_thread *thread =
		(struct polled_thread *)waiters_find(&look->waits->waiters, (uint32_t)tid);

	if (!thread || thread->is_quiet)
		polled_thread_look(tid, look);
	if ((thread = (struct polled_thread *)waiters_find(&look->waits->waiters, (uint32_t)tid)))
		thread->is_listed = true;
}

/* The process's CPU clock tells when a thread has run that is not among the active ones. */
static void look_at_process(struct process *process, void *arg)
{
	struct proc_waits *waits = arg;
	struct look look = { waits, process, 0, 0 };

	if (process->ended_us)
		proc_waits_forget(waits, process->pid);
	if (process->ended_us || !process->pid || process->pid > INT32_MAX ||
	    process->pid == waits->own_pid ||
	    (waits->awaited_pid && process->pid == *waits->awaited_pid))
		return;

	const uint64_t clock_us = task_process_time(process->pid);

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
		polled_thread_remove(waits, waiter);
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
	return waits->looked_us + pause_us / 2 + jitter_below(&waits->random, pause_us);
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
		polled_thread_remove(forgetting->waits, waiter);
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
