#include "heap/heap_lock.h"

#include <linux/futex.h>

#include "core/lock.h"
#include "core/priority.h"
#include "core/service.h"
#include "heap/worker.h"

#define FORK_PATIENCE MS(200)
/* The kernel hands a lock with priority inheritance to a sleeper, for whom all others must then
 * wait, and that makes busy threads several times slower. So a thread that is known not to be
 * real-time lends its priority only to a holder that has kept the lock for this long. */
#define HOLDER_STALL MS(10)

__thread struct thread this_thread __attribute__((tls_model("initial-exec")));

struct heap_lock heap_lock;

void heap_lock_init(void)
{
	heap_lock.pid = sys(getpid);
}

struct policy_query {
	int tid;
	bool is_real_time;
};

static void read_policy(void *argument)
{
	struct policy_query *query = argument;

	query->is_real_time = priority_is_real_time(query->tid);
}

/* The service thread reads the policy, since a sandbox may kill this thread for asking. */
static void learn_policy(void)
{
	struct policy_query query = { .tid = this_thread.tid };

	if (this_thread.policy == POLICY_UNKNOWN && service_alive() &&
	    worker_run(read_policy, &query))
		this_thread.policy = query.is_real_time ? POLICY_REAL_TIME : POLICY_ORDINARY;
}

/* False if the holder has stalled. */
static bool wait_plainly(int self)
{
	for (;;) {
		const unsigned turn = heap_lock.turns;
		const uint64_t since = sys_now();

		heap_lock.contended = 1;
		if (lock_try(&heap_lock.word, self))
			return true;
		sys_wait(&heap_lock.contended, 1, HOLDER_STALL);
		if (turn == heap_lock.turns && sys_now() - since >= HOLDER_STALL)
			return false;
	}
}

static enum heap_lock_result wait_for_turn(void)
{
	if (!this_thread.tid)
		this_thread.tid = (int)sys(gettid);

	const int self = this_thread.tid;

	if (lock_try(&heap_lock.word, self))
		return HEAP_LOCK_TAKEN;
	if (lock_holder(&heap_lock.word) == self)
		return HEAP_LOCK_INTERRUPTED;
	if (this_thread.policy == POLICY_ORDINARY) {
		if (wait_plainly(self))
			return HEAP_LOCK_TAKEN;
		/* It may have become real-time since. */
		this_thread.policy = POLICY_UNKNOWN;
	}
	while (heap_lock.pid == sys(getpid)) {
		if (lock_wait(&heap_lock.word, self, MS(100))) {
			learn_policy();
			return HEAP_LOCK_TAKEN;
		}
	}
	return HEAP_LOCK_LOST;
}

static void wait_for_forks(void)
{
	uint64_t since = sys_now();

	for (int forks; (forks = heap_lock.forks) && !heap_lock.overdue;) {
		sys_wait(&heap_lock.forks, forks, MS(20));
		if (heap_lock.forks && sys_now() - since > FORK_PATIENCE)
			heap_lock.overdue = true;
	}
}

enum heap_lock_result heap_lock_take(void)
{
	for (;;) {
		enum heap_lock_result result = wait_for_turn();

		if (result != HEAP_LOCK_TAKEN || !heap_lock.forks || heap_lock.overdue ||
		    this_thread.forking)
			return result;
		heap_lock_release();
		wait_for_forks();
	}
}

static HOT void release_as(int holder)
{
	const unsigned turn = atomic_load_explicit(&heap_lock.turns, memory_order_relaxed);

	atomic_store_explicit(&heap_lock.turns, turn + 1, memory_order_relaxed);
	lock_release(&heap_lock.word, holder);
	if (heap_lock.contended && atomic_exchange(&heap_lock.contended, 0))
		sys_futex((uintptr_t)&heap_lock.contended, FUTEX_WAKE, 1, 0);
}

HOT void heap_lock_release(void)
{
	release_as(this_thread.tid);
}

/* Under qemu, the steps may be taken by one of the program's threads. */
static int service_id(void)
{
	return service_tid() ? service_tid() : (int)sys(gettid);
}

bool heap_lock_try_for_service(void)
{
	if (!lock_try(&heap_lock.word, service_id()))
		return false;
	if (!heap_lock.forks)
		return true;
	heap_lock_release_for_service();
	return false;
}

void heap_lock_release_for_service(void)
{
	release_as(service_id());
}

void heap_lock_before_fork(void)
{
	this_thread.forking = true;
	heap_lock.overdue = false;
	heap_lock.forks++;
	if (wait_for_turn() == HEAP_LOCK_TAKEN)
		heap_lock_release();
}

void heap_lock_after_fork_in_parent(void)
{
	this_thread.forking = false;
	heap_lock.forks--;
	sys_wake(&heap_lock.forks);
}

bool heap_lock_after_fork_in_child(void)
{
	/* Unless the fork was overdue, another thread that holds the lock was only about to release
	 * it and wait, so it has changed nothing. */
	const int holder = lock_holder(&heap_lock.word);
	const bool foreign = holder != this_thread.tid;
	bool intact = !foreign || !holder || !heap_lock.overdue;

	this_thread.tid = (int)sys(gettid);
	this_thread.forking = false;
	heap_lock.word = foreign ? 0 : this_thread.tid;
	heap_lock.forks = heap_lock.contended = 0;
	heap_lock_init();
	return intact;
}
