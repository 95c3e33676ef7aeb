#include "cpu/alarm.h"

#include <time.h>

#include "core/service.h"
#include "cpu/timers.h"

static struct {
	bool is_set;
	int timer;
} wake_up;

/* The program may install another handler while the thread sleeps, and that would then run on a
 * thread that libc does not know. So only libc's own signals will do, whose handlers return at once
 * from a timer's. musl's first looks into the descriptor of the thread that started the service,
 * and only the first thread's is sure to be there. */
static bool is_safe(int signal)
{
	return signal == SIGNALS_LIBC ? service_is_first_threads() : signal == SIGNALS_CANCEL;
}

bool alarm_set(int signal)
{
	if (!signal || !is_safe(signal) || !service_tid() ||
	    timers_create(CLOCK_PROCESS_CPUTIME_ID, service_tid(), 0, &wake_up.timer))
		return false;
	wake_up.is_set = true;
	sys_restore_signals(~SYS_SIGNAL_BIT(signal));
	/* It repeats, since a handler of libc's does not tell the thread if it rang too early. */
	return !sys_set_timer(wake_up.timer, ALARM_TIME, ALARM_TIME);
}

void alarm_clear(void)
{
	if (!wake_up.is_set)
		return;
	/* First, so that a last signal is not left pending, to end the next sleep. */
	sys(timer_delete, wake_up.timer);
	sys_block_signals();
	wake_up.is_set = false;
}

bool alarm_takes(const siginfo_t *info, void *context)
{
	if (!service_tid() || (uintptr_t)context - (uintptr_t)service_stack() >= SERVICE_STACK_SIZE)
		return false;
	/* A signal to every thread stays pending and blocked, for process_follow to find. */
	if (info->si_code == SI_TKILL) {
		const long pid = sys(getpid);

		__builtin_memset(&((ucontext_t *)context)->uc_sigmask, 0xff, SYS_SIGSET_SIZE);
		sys(tgkill, pid, service_tid(), info->si_signo);
	}
	service_wake();
	return true;
}

void alarm_after_fork(void)
{
	wake_up.is_set = false;
}
