#include "report/lock_words.h"

#include <inttypes.h>

#include "profile/sizes.h"
#include "report/threads.h"

const char *lock_text(const struct lock *lock, struct pool *pool)
{
	return lock->sort == LOCK_JOIN
		       ? lock->name.text
		       : pool_format(pool, "the %s %s%s", lock_sort_name(lock->sort),
				     lock->name.is_symbol ? "" : "at ", lock->name.text);
}

const char *holder_text(const struct locks *locks, const struct hold *hold, struct pool *pool)
{
	const struct thread *thread =
		hold->thread == NO_THREAD ? NULL : &locks->profile->threads.at[hold->thread];
	const char *text = thread ? pool_format(pool, "thread %s", thread_text(thread, pool))
				  : pool_format(pool, "thread %" PRIu64, hold->tid);

	if (hold->has_ended)
		return pool_format(pool, "%s, which has ended", text);
	if (!thread)
		return pool_format(pool, "%s, which is not in this file", text);
	return thread->pid == locks->list.at[hold->lock].pid
		       ? text
		       : pool_format(pool, "%s of process %" PRIu64, text, thread->pid);
}

static const char *wait_text(const struct locks *locks, const struct wait *wait,
			     const struct hold *hold, struct pool *pool)
{
	const struct lock *lock = locks_lock_of(locks, wait);
	const char *waits = wait->flags & WAIT_TIMED ? "waits, with a timeout," : "waits";

	if (lock->sort == LOCK_JOIN)
		return pool_format(pool, "%s for the end of %s", waits,
				   hold->doubt ? "a thread" : holder_text(locks, hold, pool));
	if (hold->doubt)
		return pool_format(pool, "%s for %s, whose holder is unknown, since %s", waits,
				   lock_text(lock, pool), holder_doubt_text(hold->doubt));
	if (hold->tid == locks->profile->threads.at[wait->thread].tid)
		return pool_format(pool, "%s for %s, which it holds itself", waits,
				   lock_text(lock, pool));
	return pool_format(pool, "%s for %s, held by %s", waits, lock_text(lock, pool),
			   holder_text(locks, hold, pool));
}

const char *lock_wait_text(const struct locks *locks, const struct wait *wait, struct pool *pool)
{
	uint64_t held_us;

	if (!locks_lock_of(locks, wait))
		return NULL;

	const struct hold hold = locks_main_holder(locks, wait, &held_us);

	return wait_text(locks, wait, &hold, pool);
}

void lock_advice_print(FILE *out, unsigned doubts, bool is_backtrace)
{
	if (doubts & 1u << HOLDER_NOT_STORED)
		fputs("\nA deadlock on musl's default mutex cannot be proven. Give the mutex the "
		      "type "
		      "PTHREAD_MUTEX_ERRORCHECK, which stores its owner. Without a rebuild, "
		      "crossprof-agent --waits sees who releases it, if it runs as root.\n",
		      out);
	if (doubts & 1u << HOLDER_OUT_OF_SIGHT)
		fputs("\nIf processes share a lock, give all of them to crossprof-agent --pid.\n",
		      out);
	if (doubts & (1u << HOLDER_NO_MUTEX | 1u << HOLDER_MAY_BE_READERS) && !is_backtrace)
		fputs("\nIf a lock stores no owner, only a release that wakes a waiter shows who "
		      "held it, and a busy lock changes hands many times between those. Seeing "
		      "them needs root and a kernel with tracepoints.\n",
		      out);
}

static const char *waiter_text(const struct locks *locks, const struct wait *wait,
			       struct pool *pool)
{
	return thread_text(&locks->profile->threads.at[wait->thread], pool);
}

const char *stuck_text(const struct locks *locks, const struct stuck_wait *stuck, struct pool *pool)
{
	const struct wait *wait = stuck->wait;

	if (stuck->is_refused)
		return pool_format(pool, "Thread %s waits for a mutex that it was refused",
				   waiter_text(locks, wait, pool));

	const struct lock_thread *owner = locks_thread(locks, wait->recording, stuck->holder);
	const struct hold hold = { .tid = stuck->holder,
				   .thread = owner ? owner->thread : NO_THREAD,
				   .lock = locks_word_of(locks, wait)->lock,
				   .doubt = stuck->holder ? HOLDER_KNOWN : HOLDER_ERASED,
				   .has_ended = stuck->has_holder_ended };

	return pool_format(pool, "Thread %s %s", waiter_text(locks, wait, pool),
			   wait_text(locks, wait, &hold, pool));
}

const char *deadlock_title(const struct locks *locks, const struct deadlock *deadlock,
			   struct pool *pool)
{
	const struct wait *first = deadlock->members.at->wait;
	const size_t count = deadlock->members.count;

	switch (deadlock->kind) {
	case DEADLOCK_REFUSED:
		return "Deadlock: the kernel has refused a thread a priority-inheriting mutex";
	case DEADLOCK_ABANDONED:
		return pool_format(pool, "Abandoned lock: the owner of %s has ended",
				   lock_text(locks_lock_of(locks, first), pool));
	case DEADLOCK_UNPROVEN:
		return "Unproven cycle: its threads did not all stand still";
	default:
		return pool_format(
			pool, "Deadlock%s: %s", deadlock->is_timed ? " until a timeout" : "",
			count == 1 ? "a thread waits for itself"
				   : pool_format(pool, "%zu threads wait for each other", count));
	}
}

static const char *span_text(const struct deadlock *deadlock, struct pool *pool)
{
	const struct amount length = time_text((int64_t)(deadlock->to_us - deadlock->from_us));
	bool began_earlier = true;

	EACH (member, deadlock->members)
		began_earlier &= (member->wait->flags & WAIT_BEGAN_EARLIER) != 0;

	const char *start = began_earlier ? "before the recording"
					  : pool_format(pool, "%.3f s into the recording",
							(double)deadlock->from_us / 1e6);

	if (deadlock->is_unfinished)
		return pool_format(pool, "It began %s, and had lasted %s%s at the end.", start,
				   began_earlier ? "at least " : "", length.text);
	if (deadlock->ends_with_threads)
		return pool_format(pool,
				   "It began %s, and lasted %s, until the threads' records end, "
				   "as when their process is killed.",
				   start, length.text);
	return pool_format(pool,
			   "It began %s. A wait ended %s later, by %sa signal, the end of the "
			   "process, or an unlock by a thread that was not the owner.",
			   start, length.text, deadlock->is_timed ? "its timeout, " : "");
}

static const char *explanation(const struct locks *locks, const struct deadlock *deadlock)
{
	const struct stop_record *stop =
		&locks->profile->recordings.at[deadlock->members.at->wait->recording].stop.record;

	switch (deadlock->kind) {
	case DEADLOCK_REFUSED:
		return "The kernel does that if the wait would close a cycle, or if the owner has "
		       "ended. libc then blocks the thread for good, or until its timeout. Which "
		       "mutex it asked for is not recorded; see the call in its stack.";
	case DEADLOCK_ABANDONED:
		return stop->flags & STOP_FROM_CORE && stop->cause == STOP_REQUEST
			       ? "No thread of the core has that id. It has left without "
				 "unlocking, "
				 "or held the lock when the process forked, or else the debugger "
				 "ran in another pid namespace."
			       : "That thread has left without unlocking, or held the lock when "
				 "the "
				 "process forked.";
	case DEADLOCK_UNPROVEN:
		return "They were looked at one after another, so this may be mere contention. "
		       "Take "
		       "another backtrace, or record with crossprof-agent --waits.";
	default:
		return deadlock->is_timed
			       ? "A wait has a timeout, so the cycle breaks when that expires."
			       : NULL;
	}
}

string_list deadlock_findings(const struct locks *locks, const struct deadlock *deadlock,
			      struct pool *pool)
{
	const char *why = explanation(locks, deadlock);
	string_list lines = { 0 };

	if (why)
		*PUSH(lines) = why;
	if (deadlock->times > 1)
		*PUSH(lines) = pool_format(pool, "It was found %zu times, and this is the longest.",
					   deadlock->times);
	if (!locks->traces.count)
		*PUSH(lines) = span_text(deadlock, pool);
	return lines;
}
