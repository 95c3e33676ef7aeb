#include "heap/guard.h"

#include <linux/futex.h>

#include "heap/thread.h"

#define SERVICE 1
#define FORK_PATIENCE MS(200)

__thread struct thread this_thread __attribute__((tls_model("initial-exec")));

static struct {
	atomic_uintptr_t holder;
	atomic_int contended, forks;
	atomic_bool overdue; /* The fork that is under way has kept a thread waiting too long. */
	long pid;
} guard;

void guard_init(void)
{
	guard.pid = sys(getpid);
}

static bool claim(uintptr_t holder)
{
	uintptr_t nobody = 0;

	return atomic_compare_exchange_strong(&guard.holder, &nobody, holder);
}

static enum guard wait_for_turn(void)
{
	uintptr_t self = (uintptr_t)&this_thread;

	if (claim(self))
		return GUARD_TAKEN;
	if (guard.holder == self)
		return GUARD_INTERRUPTED;
	for (;;) {
		guard.contended = 1;
		if (claim(self))
			return GUARD_TAKEN;
		if (guard.pid != sys(getpid))
			return GUARD_LOST;
		sys_wait(&guard.contended, 1, MS(100));
	}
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
	guard.holder = 0;
	if (guard.contended && atomic_exchange(&guard.contended, 0))
		sys(futex, &guard.contended, FUTEX_WAKE, 1);
}

bool guard_try(void)
{
	if (!claim(SERVICE))
		return false;
	if (!guard.forks)
		return true;
	guard_release();
	return false;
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
	bool foreign = guard.holder != (uintptr_t)&this_thread;
	bool intact = !foreign || !guard.holder || !guard.overdue;

	if (foreign)
		guard.holder = 0;
	this_thread.forking = false;
	guard.forks = guard.contended = 0;
	guard_init();
	return intact;
}
