#include "recorder/ptrace_hold.h"

#include <signal.h>
#include <sys/wait.h>

#include "recorder/ptrace_calls.h"
#include "recorder/ptrace_status.h"

/* A stop that is no signal has one of these in the second byte of its code. */
#define EVENT_EXEC 4
#define EVENT_STOP 128
#define WAIT_FOR_THREADS 0x40000000

long hold_begin(struct hold *hold, uint32_t tid)
{
	const long result = sys(ptrace, TRACE_SEIZE, tid, 0, 1 << EVENT_EXEC);

	if (result)
		return result;
	sys(ptrace, TRACE_INTERRUPT, tid);
	hold->tid = tid;
	hold->has_run_exec = false;
	return 0;
}

/* Hands an ended thread on to its parent. False if the other threads must end first. */
static bool collect(const struct hold *hold, uint32_t tid)
{
	/* There we are the parent, and the launcher wants the status. */
	if (tid == hold->pid && hold->is_own_child)
		return true;
	return sys(wait4, tid, NULL, WNOHANG | WAIT_FOR_THREADS) != 0;
}

/* The thread's state, with Z for one that has ended. It is 0 unless we are its tracer. */
static char traced_state(uint32_t tid)
{
	struct task_status status;

	if (!task_status_read(tid, &status) || status.tracer != (uint32_t)sys(getpid))
		return 0;
	return status.state == 'X' ? 'Z' : status.state;
}

/*
 * In an exec, a thread takes the id of the process. The kernel then refuses every request until we
 * have waited for its stop, which holds no signal that could be lost.
 */
static void follow_exec(struct hold *hold)
{
	const char state = traced_state(hold->pid);
	siginfo_t info;

	hold->tid = state && !(state == 'Z' && hold->traces_zombie) ? hold->pid : 0;
	if (state == 't' && sys(ptrace, TRACE_GET_SIGNAL, hold->pid, 0, &info))
		sys(waitid, P_PID, hold->pid, &info, WSTOPPED | WNOHANG);
}

static void poll_running(struct hold *hold)
{
	const char state = traced_state(hold->tid);
	const bool is_first = hold->tid == hold->pid;

	if (state == 'Z') {
		const bool is_collected = collect(hold, hold->tid);

		if (is_first) {
			hold->traces_zombie = !is_collected;
			hold->tid = 0;
			return;
		}
	}
	if (!state || state == 'Z' || (is_first && state == 't'))
		follow_exec(hold);
}

enum hold_state hold_poll(struct hold *hold)
{
	siginfo_t info = { 0 };

	if (!hold->tid) {
		hold->traces_zombie = hold->traces_zombie && !collect(hold, hold->pid);
		return HOLD_NONE;
	}
	if (sys(ptrace, TRACE_GET_SIGNAL, hold->tid, 0, &info)) {
		poll_running(hold);
		if (!hold->tid || sys(ptrace, TRACE_GET_SIGNAL, hold->tid, 0, &info))
			return hold->tid ? HOLD_AWAITED : HOLD_NONE;
	}

	const int event = info.si_code >> 8;

	hold->has_run_exec = event == EVENT_EXEC;
	hold->signal = event == EVENT_STOP || event == EVENT_EXEC ? 0 : info.si_signo;
	return event == EVENT_STOP && info.si_signo == SIGTRAP ? HOLD_STOPPED
							       : HOLD_STOPPED_OTHERWISE;
}

/* The kernel puts a thread back into the stop of its process, if there is one. */
void hold_release(struct hold *hold)
{
	if (!sys(ptrace, TRACE_DETACH, hold->tid, 0, hold->signal))
		hold->tid = 0;
}
