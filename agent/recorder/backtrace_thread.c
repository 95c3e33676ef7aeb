#include "recorder/backtrace_thread.h"

#include "recorder/backtrace_attempt.h"
#include "recorder/ptrace_machine.h"
#include "recorder/stop_safety.h"
#include "runtime/system.h"

#define PATIENCE_US MS(1500)
#define LEAST_ROUNDS 8
#define POLL_US 200

static const char has_ended[] = "it has ended";
static const char has_other_code[] = "its process unloaded code or ran exec at that moment";

struct live_thread live_thread_note(uint32_t tid)
{
	struct task_status status;

	task_status_read(tid, &status);
	return (struct live_thread){ .tid = tid, .switches = task_switches(&status) };
}

static bool take_blocked(struct attempt *attempt, unsigned round)
{
	const struct task_status *status = &attempt->status;

	if (status->state == 'T' && attempt_by_stop(attempt))
		return true;
	if (task_switches(status) == attempt->switches) {
		const bool is_safe =
			status->state == 'S' &&
			safety_of_call(attempt->thread.tid, attempt->still->view.word_size,
				       &attempt->call, &attempt->still->memory);

		return (is_safe && attempt_by_stop(attempt)) || attempt_in_place(attempt);
	}
	if (round >= 2 || attempt->misses)
		return attempt_in_place(attempt);

	/* It wakes now and then, so it could be in any other call by the time of a stop. */
	const uint64_t settled_us = sys_now() + WATCHING_US;

	if (attempt_by_perf(attempt, ONCE_SWITCHING) == ONCE_TAKEN)
		return true;

	const uint64_t now = sys_now();

	if (now < settled_us)
		sys_poll_for(NULL, 0, (uint32_t)(settled_us - now));
	attempt->switches = task_switches(status);
	return false;
}

static bool take_running(struct attempt *attempt)
{
	const uint32_t pid = attempt->still->process->pid, tid = attempt->thread.tid;
	const enum once_result result =
		attempt->misses < 2 ? attempt_by_perf(attempt, ONCE_RUNNING) : ONCE_UNAVAILABLE;

	if (result != ONCE_UNAVAILABLE)
		return result == ONCE_TAKEN;

	const struct thread_doings before = safety_read_doings(pid, tid);

	for (uint64_t end_us = sys_now() + WATCHING_US; sys_now() < end_us;) {
		if (!attempt_is_unchanged(attempt))
			return false;
		sys_poll_for(NULL, 0, POLL_US);
	}

	const struct thread_doings after = safety_read_doings(pid, tid);

	return safety_of_running(&before, &after) && attempt_by_stop(attempt);
}

/* The draft's addresses must still mean what the journal says they do. */
static bool check_code(struct attempt *attempt)
{
	struct still *still = attempt->still;
	const struct snapshot *snapshot = &attempt->thread.snapshot;
	const struct live_region *stack = live_memory_find(&still->memory, snapshot->sp);
	const bool was_placed = process_mapping_at(still->process, snapshot->pc) && stack &&
				stack->region.start <= snapshot->sp;
	const bool is_same = still_refresh(still, process_live_thread(still->process->pid));

	if (!is_same)
		attempt->failure = has_other_code;
	attempt->has_draft = is_same;
	return is_same && was_placed;
}

static bool is_alive(struct attempt *attempt)
{
	return task_status_read(attempt->thread.tid, &attempt->status) &&
	       attempt->status.state != 'Z' && attempt->status.state != 'X';
}

static void try_until_taken(struct attempt *attempt)
{
	const uint64_t end_us = sys_now() + PATIENCE_US;

	for (unsigned round = 0; round < LEAST_ROUNDS || sys_now() < end_us; round++) {
		holder_release(attempt->holder, attempt->still);
		if (!is_alive(attempt)) {
			attempt->failure = has_ended;
			break;
		}
		attempt->is_blocked = attempt_read_call(attempt, &attempt->call);
		if (attempt->is_blocked && attempt->status.state == 'R')
			continue;

		/* What has slept since before the mappings were read can be in no newer code. */
		const bool is_old = !round && attempt->is_blocked &&
				    task_switches(&attempt->status) == attempt->switches;

		if ((attempt->is_blocked ? take_blocked(attempt, round) : take_running(attempt)) &&
		    (is_old || check_code(attempt)))
			return;
	}
	if (attempt->has_draft)
		check_code(attempt);
}

/* For a thread that has lived through all attempts. */
static const char *explain(const struct attempt *attempt, const struct thread_doings *before)
{
	const struct still *still = attempt->still;
	const struct thread_doings after =
		safety_read_doings(still->process->pid, attempt->thread.tid);

	if (attempt->status.state != 'R' && after.sleeps == before->sleeps)
		return "the kernel would not say where it waits";
	if (after.sleeps == before->sleeps && after.user_ticks == before->user_ticks &&
	    after.system_ticks == before->system_ticks)
		return "it was ready to run, but was given no processor";
	if (attempt->status.tracer)
		return "it is traced, and perf events gave no sample of it";
	if (ptrace_machine_obstacle(still->view.word_size))
		return "only the aarch64 build of crossprof-agent can stop it";
	return attempt->was_safe ? "neither ptrace nor perf events could catch it"
				 : "it never stood still, and a stop could break a system call";
}

void live_thread_take(struct live_thread noted, struct still *still, struct holder *holder,
		      const struct census *census)
{
	struct attempt attempt = { .still = still,
				   .holder = holder,
				   .switches = noted.switches,
				   .census = census,
				   .surveyed = noted.surveyed,
				   .task = proc_open_task(still->process->pid, noted.tid),
				   .thread.tid = noted.tid };
	const struct thread_doings before = safety_read_doings(still->process->pid, noted.tid);

	if (attempt.task >= 0) {
		try_until_taken(&attempt);
		sys(close, attempt.task);
	}
	if (!attempt.has_draft) {
		const bool lives = attempt.task >= 0 && attempt.failure != has_ended;

		attempt.thread.state = lives ? attempt_state_name(attempt.status.state) : NULL;
		attempt.thread.no_stack =
			lives ? attempt.failure ?: explain(&attempt, &before) : has_ended;
		still_draft(still, &attempt.thread);
	}
	still_keep(still, &attempt.thread);
}
