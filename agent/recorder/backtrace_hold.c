#include "recorder/backtrace_hold.h"

#include <signal.h>

#include "recorder/ptrace_machine.h"
#include "runtime/system.h"

#define PATIENCE_US MS(500)
#define POLL_US MS(5)

static bool is_stopped(enum hold_state state)
{
	return state == HOLD_STOPPED || state == HOLD_STOPPED_OTHERWISE;
}

/* The thread may have entered another call in the moment before the stop. */
static bool read_registers(const struct holder *holder, const struct still *still,
			   enum hold_state state, struct snapshot *snapshot)
{
	const struct stopped_thread stopped = { holder->hold.tid, still->view.word_size,
						still->memory.fd };
	const enum thread_place place =
		holder->hold.has_run_exec ? PLACE_UNKNOWN : ptrace_machine_read(&stopped, snapshot);

	if (state == HOLD_STOPPED && place == PLACE_BROKEN_CALL)
		ptrace_machine_restart(&stopped);
	return place != PLACE_UNKNOWN;
}

void holder_release(struct holder *holder, const struct still *still)
{
	const enum hold_state state = hold_poll(&holder->hold);
	struct snapshot unused;

	if (is_stopped(state)) {
		read_registers(holder, still, state, &unused);
		hold_release(&holder->hold);
	}
}

static enum hold_state await_stop(struct holder *holder)
{
	const uint64_t end_us = sys_now() + PATIENCE_US;
	enum hold_state state;

	while ((state = hold_poll(&holder->hold)) == HOLD_AWAITED && sys_now() < end_us) {
		guard_raise(&holder->guard);
		sys_wait_for_signal_for(SYS_SIGNAL_BIT(SIGCHLD), POLL_US);
	}
	return state;
}

bool holder_draft(struct holder *holder, struct still *still, struct still_thread *thread,
		  bool (*is_unchanged)(const void *arg), const void *arg)
{
	enum hold_state state = HOLD_NONE;
	struct task_stat stat;

	holder->hold.pid = still->process->pid;
	if (holder->hold.tid || ptrace_machine_obstacle(still->view.word_size) ||
	    !proc_read_stat(holder->hold.pid, thread->tid, &stat))
		return false;
	guard_init(&holder->guard);
	guard_outrank(&holder->guard, stat.real_time_priority);
	guard_raise(&holder->guard);
	if (is_unchanged(arg) && !hold_begin(&holder->hold, thread->tid))
		state = await_stop(holder);

	const bool is_taken =
		is_stopped(state) && read_registers(holder, still, state, &thread->snapshot);

	if (is_taken) {
		thread->copy = NULL;
		still_draft(still, thread);
	}
	if (is_stopped(state))
		hold_release(&holder->hold);
	guard_deinit(&holder->guard);
	return is_taken;
}
