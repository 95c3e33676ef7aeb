#include "core/signals.h"

#include "core/sys.h"

#define FIRST_REALTIME 32
#define HAS_RESTORER 0x04000000
/* This flag has an effect only for SIGCHLD, so it can mark the actions of any copy of the agent. */
#define AGENT_MARK SA_NOCLDSTOP
#define SHARERS 2

void signals_return(void);

/* The handlers of SIGNALS_LIBC that ours has replaced, latest first: libc's, and libpsx's. */
static _Atomic(signal_handler *) sharers[SHARERS];
static struct kernel_sigaction displaced; /* The whole action of sharers[0]. */

static bool is_reserved(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE ||
	       signal == SIGABRT || signal == SIGCHLD ||
	       (signal >= FIRST_REALTIME && signal <= SIGNALS_BROADCAST);
}

static struct kernel_sigaction action_of(int signal)
{
	struct kernel_sigaction action;

	/* This is what a number that is no signal gives. Clearing all of it would take a call. */
	action.handler = NULL;
	action.flags = 0;
	sys(rt_sigaction, signal, NULL, &action, SYS_SIGSET_SIZE);
	return action;
}

static bool is_function(signal_handler *handler)
{
	return (uintptr_t)handler > (uintptr_t)SIG_IGN;
}

struct kernel_sigaction signals_action(signal_handler *handler)
{
	/* A goroutine's stack has no room for a signal, so Go takes these two on an alternate
	 * stack. Other programs' alternate stacks serve only crashes, and may be tiny or long
	 * freed. */
	unsigned long stack = (action_of(SIGURG).flags | action_of(SIGPIPE).flags) & SA_ONSTACK;

	return (struct kernel_sigaction){
		.handler = handler,
		.flags = SA_SIGINFO | SA_RESTART | HAS_RESTORER | AGENT_MARK | stack,
		.restorer = signals_return,
		.mask = { UINT32_MAX, UINT32_MAX },
	};
}

/* False, with no change, unless the handler is still `seen`. */
static bool replace(int signal, signal_handler *seen, signal_handler *handler)
{
	const struct kernel_sigaction ours = signals_action(handler);
	struct kernel_sigaction old;

	if (sys(rt_sigaction, signal, &ours, &old, SYS_SIGSET_SIZE))
		return false;
	if (old.handler != seen)
		sys(rt_sigaction, signal, &old, NULL, SYS_SIGSET_SIZE);
	return old.handler == seen;
}

bool signals_claim(int signal, signal_handler *handler)
{
	signal_handler *old = action_of(signal).handler;
	/* Ignoring these is their default too, so our handler changes nothing. */
	bool harmless = signal == SIGURG || signal == SIGWINCH;

	if (is_reserved(signal) || (old && old != handler && (is_function(old) || !harmless)))
		return false;
	return replace(signal, old, handler);
}

static bool share_with_libc(signal_handler *handler)
{
	for (int tries = 0; tries < 2; tries++) {
		const struct kernel_sigaction old = action_of(SIGNALS_LIBC);

		if (is_function(old.handler) && old.handler != handler) {
			if (old.flags & AGENT_MARK)
				return false;
			if (sharers[0] != old.handler)
				sharers[1] = sharers[0];
			sharers[0] = old.handler;
			displaced = old;
		}
		if (replace(SIGNALS_LIBC, old.handler, handler))
			return true;
	}
	return false;
}

static bool take(int signal, signal_handler *handler)
{
	if (signal == SIGNALS_CANCEL) {
		signal_handler *old = action_of(signal).handler;

		return (old == handler || !is_function(old)) && replace(signal, old, handler);
	}
	return signal == SIGNALS_LIBC ? share_with_libc(handler) : signals_claim(signal, handler);
}

enum signals_hold signals_keep(int signal, signal_handler *handler)
{
	const struct kernel_sigaction now = action_of(signal);

	if (now.handler == handler && now.flags & SA_SIGINFO)
		return SIGNALS_HELD;
	if (!signal || !take(signal, handler))
		return SIGNALS_LOST;
	return is_function(now.handler) ? SIGNALS_HELD : SIGNALS_REGAINED;
}

int signals_choose(int preferred, signal_handler *handler)
{
	/* The last two are ignored by default, so a program that resets them survives. */
	const int choices[] = { preferred, SIGNALS_CANCEL, SIGNALS_LIBC, SIGURG, SIGWINCH };

	for (size_t i = 0; i < sizeof(choices) / sizeof(*choices); i++)
		if (choices[i] && take(choices[i], handler))
			return choices[i];
	return 0;
}

void signals_give_back(signal_handler *handler)
{
	if (displaced.handler && action_of(SIGNALS_LIBC).handler == handler)
		sys(rt_sigaction, SIGNALS_LIBC, &displaced, NULL, SYS_SIGSET_SIZE);
}

void signals_pass_on(int signal, siginfo_t *info, void *context)
{
	/* libpsx hands what is not its own back to us. This unused field counts the rounds. */
	unsigned round = (unsigned)info->si_errno++;
	signal_handler *next = signal == SIGNALS_LIBC && round < SHARERS ? sharers[round] : NULL;

	if (next)
		next(signal, info, context);
}
