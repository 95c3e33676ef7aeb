#include "core/signals.h"

#include "core/sys.h"

#define FIRST_REALTIME 32
#define LAST_LIBC_SIGNAL 34

static bool is_reserved(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT || signal == SIGCHLD ||
#ifdef __GLIBC__
	       (signal >= FIRST_REALTIME && signal < LAST_LIBC_SIGNAL);
#else
	       (signal >= FIRST_REALTIME && signal <= LAST_LIBC_SIGNAL);
#endif
}

bool signals_is_ours(int signal, signal_handler *handler)
{
	struct kernel_sigaction now;

	return !sys(rt_sigaction, signal, NULL, &now, SYS_SIGSET_SIZE) && now.handler == handler &&
	       now.flags & SA_SIGINFO;
}

bool signals_claim(int signal, signal_handler *handler)
{
	const struct kernel_sigaction ours = signals_action(handler);
	struct kernel_sigaction old;

	if (is_reserved(signal) || sys(rt_sigaction, signal, NULL, &old, SYS_SIGSET_SIZE))
		return false;
	/* Ignoring SIGURG is its default too, so our handler changes nothing. */
	if (old.handler && old.handler != handler &&
	    !(signal == SIGURG && (uintptr_t)old.handler == (uintptr_t)SIG_IGN))
		return false;

	signal_handler *seen = old.handler;

	if (sys(rt_sigaction, signal, &ours, &old, SYS_SIGSET_SIZE))
		return false;
	if (old.handler == seen)
		return true;
	/* The program installed its own in between. */
	sys(rt_sigaction, signal, &old, NULL, SYS_SIGSET_SIZE);
	return false;
}

int signals_choose(int preferred, signal_handler *handler)
{
	/* SIGURG comes first because by default it is ignored. A daemon that resets every signal
	 * would be killed by the next SIGPROF, and a program with its own use of SIGPROF keeps it.
	 */
	const int choices[] = { preferred, SIGURG, SIGPROF, SIGSTKFLT, SIGVTALRM };

	for (size_t i = 0; i < sizeof(choices) / sizeof(*choices); i++)
		if (choices[i] && signals_claim(choices[i], handler))
			return choices[i];
	return 0;
}
