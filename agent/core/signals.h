/* Takes signals that the program has no use for. Signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

struct kernel_sigaction {
	signal_handler *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint32_t mask[2];
};

void signals_return(void);

static inline struct kernel_sigaction signals_action(signal_handler *handler)
{
	const unsigned long has_restorer = 0x04000000;

	return (struct kernel_sigaction){ handler,
					  SA_SIGINFO | SA_RESTART | has_restorer,
					  signals_return,
					  { UINT32_MAX, UINT32_MAX } };
}

/* Installs `handler`, unless the program handles `signal` or the signal means something else.
 * True if it is installed, now or from before. It runs with every signal blocked. */
bool signals_claim(int signal, signal_handler *handler);

bool signals_is_ours(int signal, signal_handler *handler);

/* Claims `preferred`, or if that is 0 or taken, the first free signal of our own list.
 * Returns it, or 0 if none is free. */
int signals_choose(int preferred, signal_handler *handler);
