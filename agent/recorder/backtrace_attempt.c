#include "recorder/backtrace_attempt.h"

#include "recorder/blocked.h"
#include "recorder/stop_safety.h"

#define COPY_BYTES (64u << 10)

const char *attempt_state_name(char state)
{
	switch (state) {
	case 'R':
		return "running";
	case 'D':
		return "in an uninterruptible wait";
	case 'T':
		return "stopped";
	case 't':
		return "stopped by a tracer";
	default:
		return "sleeping";
	}
}

bool attempt_read_call(const struct attempt *attempt, struct blocked_call *call)
{
	return blocked_read_call(attempt->task, attempt->still->view.word_size, call);
}

bool attempt_is_unchanged(const void *arg)
{
	const struct attempt *attempt = arg;
	struct blocked_call call;
	const bool is_blocked = attempt_read_call(attempt, &call);

	return is_blocked == attempt->is_blocked &&
	       (!is_blocked || (call.sp == attempt->call.sp && call.pc == attempt->call.pc &&
				call.number == attempt->call.number));
}

/* A thread that has woken is running, or else has left its processor once more. */
static bool has_stood_still(const struct attempt *attempt)
{
	struct task_status status;

	return attempt_is_unchanged(attempt) && task_status_read(attempt->thread.tid, &status) &&
	       task_switches(&status) == task_switches(&attempt->status);
}

/* The survey's look counts if the thread is still at that place. Otherwise this takes a new one. */
static struct futex_labels futex_of(const struct attempt *attempt)
{
	const struct lock_look *surveyed = &attempt->surveyed;
	const struct blocked_call *call = &attempt->call;

	if (!attempt->is_blocked || attempt->status.state == 'T')
		return (struct futex_labels){ 0 };
	if (surveyed->sp == call->sp && surveyed->pc == call->pc &&
	    surveyed->labels.address == call->arguments[0])
		return surveyed->labels;

	const struct lock_look look = locks_look(attempt->still, attempt->census, call);

	return look.labels.address && has_stood_still(attempt) ? look.labels
							       : (struct futex_labels){ 0 };
}

/* /proc does not give a stopped thread's call on every processor, but its registers do. */
static void add_futex_of_stopped(struct attempt *attempt)
{
	struct futex_labels *futex = &attempt->thread.futex;

	*futex = locks_look_stopped(attempt->still, attempt->census, &attempt->thread.snapshot);
	if (!futex->address)
		return;
	if (task_switches(&attempt->status) == attempt->switches)
		futex->flags |= FUTEX_STOOD_STILL;
	still_draft(attempt->still, &attempt->thread);
}

bool attempt_by_stop(struct attempt *attempt)
{
	attempt->thread.futex = futex_of(attempt);
	attempt->was_safe = true;
	attempt->thread.state = attempt_state_name(attempt->status.state);
	if (attempt->status.tracer ||
	    !holder_draft(attempt->holder, attempt->still, &attempt->thread, attempt_is_unchanged,
			  attempt))
		return false;
	if (attempt->status.state == 'T')
		add_futex_of_stopped(attempt);
	return attempt->has_draft = true;
}

static void draft(struct attempt *attempt, const char *state, struct snapshot snapshot,
		  const struct wire_bytes *stack)
{
	attempt->thread.state = state;
	attempt->thread.snapshot = snapshot;
	attempt->thread.copy = stack ? &attempt->copy : NULL;
	if (stack)
		attempt->copy = (struct stack_copy){ snapshot.sp, { *stack } };
	still_draft(attempt->still, &attempt->thread);
	attempt->has_draft = true;
}

static struct wire_bytes copy_stack(const struct attempt *attempt, uint64_t sp)
{
	static uint8_t bytes[COPY_BYTES];
	const struct live_memory *memory = &attempt->still->memory;
	const struct live_region *found = live_memory_find(memory, sp);
	const uint64_t room = found ? found->region.end - sp : 0;

	return (struct wire_bytes){ bytes, live_memory_read(memory, sp, bytes,
							    room < COPY_BYTES ? (size_t)room
									      : COPY_BYTES) };
}

static struct snapshot snapshot_of(const struct blocked_call *call)
{
	return blocked_snapshot(call, safety_knows_call_numbers());
}

/* A copy is quick enough for a thread that sleeps only briefly, but may not reach the top. */
bool attempt_in_place(struct attempt *attempt)
{
	const struct blocked_call *call = &attempt->call;
	const struct wire_bytes stack = copy_stack(attempt, call->sp);

	if (!has_stood_still(attempt))
		return false;

	const struct snapshot snapshot = snapshot_of(call);
	const char *state = attempt_state_name(attempt->status.state);

	attempt->thread.futex = futex_of(attempt);
	draft(attempt, state, snapshot, &stack);
	if (!attempt->thread.is_cut)
		return true;
	draft(attempt, state, snapshot, NULL);
	if (!has_stood_still(attempt))
		draft(attempt, state, snapshot, &stack);
	return true;
}

enum once_result attempt_by_perf(struct attempt *attempt, enum once_trigger trigger)
{
	struct user_state user;
	const enum once_result result = perf_once(attempt->thread.tid, trigger, WATCHING_US, &user);

	if (result != ONCE_TAKEN)
		return result;

	/* A thread also leaves its processor when it is preempted, so elsewhere its state is
	 * unknown. */
	const bool is_in_place = trigger == ONCE_SWITCHING && user.snapshot.pc == attempt->call.pc;
	const char *state = trigger == ONCE_RUNNING ? attempt_state_name('R')
			    : is_in_place           ? attempt_state_name(attempt->status.state)
						    : NULL;

	if (is_in_place && user.snapshot.sp == attempt->call.sp && !user.snapshot.system_call)
		user.snapshot.system_call = snapshot_of(&attempt->call).system_call;
	/* This is a later wait, so a look counts only if it was made together with the others. */
	attempt->thread.futex = is_in_place && user.snapshot.sp == attempt->surveyed.sp &&
						user.snapshot.pc == attempt->surveyed.pc
					? attempt->surveyed.labels
					: (struct futex_labels){ 0 };
	user.snapshot.flags |= user.is_copy_full ? SAMPLE_COPY_FULL : 0;
	draft(attempt, state, user.snapshot, user.stack);
	if (!attempt->thread.is_cut)
		return ONCE_TAKEN;
	/* The kernel's copy ends at a page that was never touched. Reading maps zeros there. */
	copy_stack(attempt, user.snapshot.sp);
	attempt->misses++;
	return ONCE_MISSED;
}
