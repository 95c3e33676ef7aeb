#include "recorder/backtrace_locks.h"

#include "recorder/blocked.h"
#include "recorder/ptrace_status.h"
#include "recorder/stop_safety.h"
#include "runtime/allocate.h"
#include "runtime/system.h"

struct counting {
	struct census *census;
	uint32_t pid;
};

static bool read_if_alive(uint32_t tid, struct task_status *status)
{
	return task_status_read(tid, status) && status->state != 'Z' && status->state != 'X';
}

static void count_thread(int number, void *arg)
{
	const struct counting *counting = arg;
	struct census *census = counting->census;
	const uint32_t tid = (uint32_t)number;
	struct task_status status;

	if (!read_if_alive(tid, &status))
		return;
	census->at = reallocate(census->at, census->count + 1, sizeof(*census->at));
	census->at[census->count++] =
		(struct counted_thread){ counting->pid, tid, proc_inner_id(tid),
					 task_switches(&status) };
}

void census_take(struct census *census, const uint32_t *pids, size_t count)
{
	*census = (struct census){ .processes = count };
	for (size_t i = 0; i < count; i++)
		proc_visit_numbers(proc_open("/proc/%u/task", pids[i]), count_thread,
				   &(struct counting){ census, pids[i] });
}

/* Returns how many live threads have this id in their own namespace, and stores one of them. */
static size_t find_inner(const struct census *census, uint32_t pid, uint64_t inner, uint64_t *tid)
{
	struct task_status status;
	size_t found = 0;

	for (size_t i = 0; i < census->count; i++) {
		const struct counted_thread *thread = &census->at[i];

		if (thread->inner == inner && (!pid || thread->pid == pid) &&
		    read_if_alive(thread->tid, &status)) {
			*tid = thread->tid;
			found++;
		}
	}
	return found;
}

/* The owner may be newer than the census. */
static size_t find_among_present(uint32_t pid, uint64_t inner, uint64_t *tid)
{
	struct census present;

	census_take(&present, &pid, 1);

	const size_t found = find_inner(&present, pid, inner, tid);

	release(present.at);
	return found;
}

/* Gives the owner its id in our namespace. A lock that processes share does not say of which
 * namespace its id is, so that must fit only one thread. */
static struct futex_labels read_labels(struct still *still, const struct census *census,
				       const struct futex_call *call)
{
	const uint32_t pid = still->process->pid;
	struct futex_labels labels = futex_labels_read(call, &still->view);
	const bool is_shared = futex_labels_are_shared(&labels, call);
	const uint64_t inner = labels.owner;
	struct task_status status;

	if (!inner)
		return labels;

	const size_t found = find_inner(census, is_shared ? 0 : pid, inner, &labels.owner)
				     ?: find_among_present(pid, inner, &labels.owner);

	if (found == 1)
		return labels;
	if (found || (is_shared && proc_inner_id(pid) != pid))
		labels.owner = 0;
	else if (!is_shared || !read_if_alive((uint32_t)inner, &status))
		labels.flags |= FUTEX_OWNER_IS_GONE;
	/* It may have released the lock and ended since the read. */
	if (labels.flags & FUTEX_OWNER_IS_GONE &&
	    futex_labels_read(call, &still->view).owner != inner)
		return (struct futex_labels){ 0 };
	return labels;
}

struct lock_look locks_look(struct still *still, const struct census *census,
			    const struct blocked_call *call)
{
	const unsigned machine = still->view.machine;
	const bool has_number = safety_knows_call_numbers();
	struct futex_call futex = { .sp = call->sp,
				    .is_certain =
					    has_number && futex_is_call(machine, call->number) };
	struct lock_look look = { .sp = call->sp, .pc = call->pc };

	if (call->is_in_call &&
	    (futex.is_certain || !has_number || futex_is_restart(machine, call->number)) &&
	    futex_wait_of(call->arguments, &futex.wait))
		look.labels = read_labels(still, census, &futex);
	return look;
}

struct futex_labels locks_look_stopped(struct still *still, const struct census *census,
				       const struct snapshot *snapshot)
{
	struct futex_call call;

	return futex_call_in(still->view.machine, snapshot, &call)
		       ? read_labels(still, census, &call)
		       : (struct futex_labels){ 0 };
}

/* With several processes, each thread must have stood still since before the first was read. */
static uint32_t switches_before(const struct census *census, uint32_t tid)
{
	struct task_status status;

	if (census->processes == 1)
		return task_status_read(tid, &status) ? task_switches(&status) : UINT32_MAX;
	for (size_t i = 0; i < census->count; i++)
		if (census->at[i].tid == tid)
			return census->at[i].switches;
	return UINT32_MAX;
}

static bool read_call(struct still *still, uint32_t tid, struct blocked_call *call)
{
	const int task = proc_open_task(still->process->pid, tid);
	const bool is_blocked = task >= 0 && blocked_read_call(task, still->view.word_size, call);

	if (task >= 0)
		sys(close, task);
	return is_blocked;
}

struct lock_look *locks_survey(struct still *still, const struct census *census,
			       const uint32_t *tids, size_t count)
{
	struct lock_look *looks = allocate(count * sizeof(*looks));
	uint32_t *switches = allocate(count * sizeof(*switches));
	struct task_status status;
	struct blocked_call call;

	for (size_t i = 0; i < count; i++)
		switches[i] = switches_before(census, tids[i]);
	for (size_t i = 0; i < count; i++)
		if (read_call(still, tids[i], &call))
			looks[i] = locks_look(still, census, &call);
	/* The call is given only for a thread that is off its processor, and so has been counted.
	 */
	for (size_t i = 0; i < count; i++) {
		if (looks[i].labels.address && read_call(still, tids[i], &call) &&
		    task_status_read(tids[i], &status) && status.state != 'T' &&
		    task_switches(&status) == switches[i])
			looks[i].labels.flags |= FUTEX_STOOD_STILL;
		else
			looks[i] = (struct lock_look){ 0 };
	}
	release(switches);
	return looks;
}
