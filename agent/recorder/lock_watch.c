#include "recorder/lock_watch.h"

#include "recorder/lock_holder.h"
#include "runtime/allocate.h"
#include "runtime/start.h"

#define FIRST_INTERVAL_US 2000u
#define LONGEST_INTERVAL_US 16000000u
#define NOTABLE_US MS(4)
#define MOST_TRIALS 20
/* A read costs about as much as a sample. */
#define MOST_READS_AT_ONCE 16

static void make_due(struct lock_watch *watch, struct watched_lock *lock)
{
	lock->next_read_us = watch->next_read_us = 0;
	lock->interval_us = FIRST_INTERVAL_US;
}

static struct lock_trial *trial_of(struct lock_watch *watch, const struct watched_lock *lock)
{
	const uint32_t hash = ((uint32_t)lock->futex.address + lock->pid) * 0x9e3779b1u;
	struct lock_trial *trial = &watch->trials[(hash >> 16) % COUNT(watch->trials)];

	if (trial->pid != lock->pid || trial->address != lock->futex.address)
		*trial = (struct lock_trial){ lock->pid, MOST_TRIALS, lock->futex.address, false };
	return trial;
}

/* A wait that times out ends with no release, and another process's release has another address.
 * While a waiter that was woken has not run yet, a holder releases the lock with no call. */
static bool may_lack_release(const struct watched_lock *lock)
{
	return lock->futex.is_timed || lock->is_crowded || futex_is_shared(&lock->futex);
}

/* A wait that was long enough to matter suggests that more will follow. */
static void judge_urgency(struct lock_watch *watch, const struct watched_lock *lock,
			  uint64_t time_us)
{
	struct lock_trial *trial = trial_of(watch, lock);

	if (trial->waits_left || (!trial->is_join && may_lack_release(lock)))
		watch->last_urgent_us = time_us;
	trial->waits_left -= trial->waits_left != 0;
}

struct watched_lock *lock_watch_join(struct lock_watch *watch, const struct taken_sample *sample)
{
	const struct wait_facts *facts = sample->wait;
	struct watched_lock *found = NULL;

	if (!(facts->flags & WAIT_ON_FUTEX) || !futex_may_have_owner(&facts->futex))
		return NULL;
	for (struct watched_lock *lock = watch->locks; lock; lock = lock->next) {
		if (lock->pid == sample->process->pid &&
		    lock->futex.address == facts->futex.address)
			found = lock;
		/* Only a read from now on can show that this wait has closed a cycle. */
		if (lock->holder == sample->tid)
			make_due(watch, lock);
	}
	if (!found) {
		found = allocate(sizeof(*found));
		found->next = watch->locks;
		watch->locks = found;
	}
	found->pid = sample->process->pid;
	found->reader = sample->tid;
	found->word_size = sample->user.word_size;
	found->futex = facts->futex;
	found->is_crowded |= ++found->waiters > 1;
	make_due(watch, found);
	return found;
}

void lock_watch_leave(struct lock_watch *watch, struct watched_lock *lock, uint64_t from_us,
		      uint64_t to_us)
{
	struct watched_lock **link = &watch->locks;

	if (to_us - from_us >= NOTABLE_US)
		judge_urgency(watch, lock, to_us);
	/* The thread that leaves is likely to take the lock. */
	if (--lock->waiters) {
		make_due(watch, lock);
		return;
	}
	while (*link != lock)
		link = &(*link)->next;
	*link = lock->next;
	release(lock);
}

static void write_holder(const struct lock_watch *watch, struct process *process,
			 struct holder_record record)
{
	uint8_t payload[HOLDER_RECORD_MAX];

	record.time_us = recording_time(watch->recording, record.time_us);
	recording_write(watch->recording, process, RECORD_HOLDER, payload,
			holder_record_put(payload, &record));
}

void lock_watch_release(struct lock_watch *watch, const struct watched_lock *lock, uint32_t tid,
			uint64_t time_us)
{
	struct process *process = processes_find(&watch->recording->processes, lock->pid);

	if (process)
		write_holder(watch, process,
			     (struct holder_record){ .address = lock->futex.address,
						     .time_us = time_us,
						     .flags = HOLDER_RELEASED,
						     .tid = tid });
}

/* A waiter that has been woken but has not run yet was waiting for an earlier holder. */
static bool may_have_woken(const struct watched_lock *lock)
{
	struct task_stat stat;

	return lock->waiters == 1 &&
	       (!proc_read_stat(lock->pid, lock->reader, &stat) || stat.state == 'R');
}

static void read_lock(struct lock_watch *watch, struct watched_lock *lock)
{
	struct process *process = processes_find(&watch->recording->processes, lock->pid);
	const uint64_t before = sys_now();

	lock->next_read_us = before + lock->interval_us;
	if (lock->interval_us < LONGEST_INTERVAL_US)
		lock->interval_us *= 2;
	if (!process)
		return;

	struct holder_record record = lock_holder_read(process, &lock->futex, lock->word_size);

	record.time_us = before;
	record.span_us = sys_now() + 1 - before;
	lock->holder = (uint32_t)record.tid;
	if (record.type != FUTEX_UNKNOWN)
		*trial_of(watch, lock) = (struct lock_trial){ lock->pid, 0, lock->futex.address,
							      record.type == FUTEX_JOIN };
	if (lock->holder && watch->is_out_of_date &&
	    watch->is_out_of_date(watch->arg, lock->holder))
		lock->next_read_us = before;
	else if (record.type != FUTEX_UNKNOWN && !(watch->checks_waiters && may_have_woken(lock)))
		write_holder(watch, process, record);
}

/* Each lock that is read goes to the end of the list, so that all get their turn. */
void lock_watch_read(struct lock_watch *watch, bool all)
{
	const uint64_t now = sys_now();
	struct watched_lock **link = &watch->locks, *done = NULL;
	unsigned count = 0;

	if (!all && now < watch->next_read_us)
		return;
	watch->next_read_us = UINT64_MAX;
	for (struct watched_lock *lock; (lock = *link);) {
		if (all || (now >= lock->next_read_us && count++ < MOST_READS_AT_ONCE)) {
			read_lock(watch, lock);
			*link = lock->next;
			lock->next = done;
			done = lock;
		} else {
			link = &lock->next;
		}
		if (lock->next_read_us < watch->next_read_us)
			watch->next_read_us = lock->next_read_us;
	}
	*link = done;
}
