/* Takes signals that the program has no use for. Signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>

typedef void signal_handler(int signal, siginfo_t *info, void *context);

/* Installs `handler`, unless the program handles `signal` or the signal means something else.
 * True if it is installed, now or from before. It runs with every signal blocked. */
bool signals_claim(int signal, signal_handler *handler);

bool signals_is_ours(int signal, signal_handler *handler);

/* Claims `preferred`, or if that is 0 or taken, the first free signal of our own list.
 * Returns it, or 0 if none is free. */
int signals_choose(int preferred, signal_handler *handler);
