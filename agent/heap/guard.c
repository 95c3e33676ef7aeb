#include "heap/guard.h"

#include "core/lock.h"
#include "core/service.h"
#include "heap/thread.h"

#define FORK_PATIENCE MS(200)
/* The kernel hands a lock with priority inheritance to a sleeper, for whom all others must then
 * wait. A holder on another processor is usually done sooner. */
#define SPINS 2000

__thread struct thread this_thread __attribute__((tls_model("initial-exec")));

static struct {
	atomic_int lock, forks;
	atomic_bool overdue; /* The fork that is under way has kept a thread waiting too long. */
	long pid;
} guard;

void guard_init(void)
{
	guard.pid = sys(getpid);
}

static enum guard wait_for_turn(void)
{
	if (!this_thread.tid)
		this_thread.tid = (int)sys(gettid);

	const int self = this_thread.tid;

	if (lock_try(&guard.lock, self))
		return GUARD_TAKEN;
	if (lock_holder(&guard.lock) == self)
		return GUARD_INTERRUPTED;
	for (int spins = 0; spins < SPINS; spins++)
		if (!atomic_load_explicit(&guard.lock, memory_order_relaxed) &&
		    lock_try(&guard.lock, self))
			return GUARD_TAKEN;
	while (guard.pid == sys(getpid))
		if (lock_wait(&guard.lock, self, MS(100)))
			return GUARD_TAKEN;
	return GUARD_LOST;
}

static void wait_for_forks(void)
{
	uint64_t since = sys_now();

	for (int forks; (forks = guard.forks) && !guard.overdue;) {
		sys_wait(&guard.forks, forks, MS(20));
		if (guard.forks && sys_now() - since > FORK_PATIENCE)
			guard.overdue = true;
	}
}

enum guard guard_take(void)
{
	for (;;) {
		enum guard result = wait_for_turn();

		if (result != GUARD_TAKEN || !guard.forks || guard.overdue || this_thread.forking)
			return result;
		guard_release();
		wait_for_forks();
	}
}

void guard_release(void)
{
	lock_release(&guard.lock, this_thread.tid);
}

/* Under qemu, the steps may be taken by one of the program's threads. */
static int service_id(void)
{
	return service_tid() ? service_tid() : (int)sys(gettid);
}

bool guard_try_for_service(void)
{
	if (!lock_try(&guard.lock, service_id()))
		return false;
	if (!guard.forks)
		return true;
	guard_release_for_service();
	return false;
}

void guard_release_for_service(void)
{
	lock_release(&guard.lock, service_id());
}

bool guard_fork_under_way(void)
{
	return guard.forks;
}

void guard_before_fork(void)
{
	this_thread.forking = true;
	guard.overdue = false;
	guard.forks++;
	if (wait_for_turn() == GUARD_TAKEN)
		guard_release();
}

void guard_after_fork_in_parent(void)
{
	this_thread.forking = false;
	guard.forks--;
	sys_wake(&guard.forks);
}

bool guard_after_fork_in_child(void)
{
	/* A thread that has only looked in, and is about to leave for the fork, changes nothing. */
	const int holder = lock_holder(&guard.lock);
	const bool foreign = holder != this_thread.tid;
	bool intact = !foreign || !holder || !guard.overdue;

	this_thread.tid = (int)sys(gettid);
	this_thread.forking = false;
	guard.lock = foreign ? 0 : this_thread.tid;
	guard.forks = 0;
	guard_init();
	return intact;
}
