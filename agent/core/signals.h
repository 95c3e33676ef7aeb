/* Takes signals that the program has no use for. Signal-safe. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* glibc and musl keep signals 32 and 33 for themselves. A program that goes through libc can
 * neither handle, reset, block nor wait for them, and Go's runtime leaves them alone too. libc's
 * handlers ignore what a timer sends, so the agent can share this signal with libc. */
#define SIGNALS_LIBC 33

/* With glibc, this signal is a better choice than SIGNALS_LIBC. glibc installs its handler for
 * SIGNALS_LIBC at the first pthread_create, and sampling then stops until the service thread
 * notices, which real-time threads can prevent. It takes this one only at the first pthread_cancel.
 * That handler unwinds, so it cannot be shared. musl uses the signal for something else. */
#ifdef __GLIBC__
#define SIGNALS_CANCEL 32
#else
#define SIGNALS_CANCEL 0
#endif

/* The signal with which libc reaches every thread. */
#ifdef __GLIBC__
#define SIGNALS_BROADCAST 33
#else
#define SIGNALS_BROADCAST 34
#endif

typedef void signal_handler(int signal, siginfo_t *info, void *context);

struct kernel_sigaction {
	signal_handler *handler;
	unsigned long flags;
	void (*restorer)(void);
	uint32_t mask[2];
};

/* The action that runs `handler` with every signal blocked. */
struct kernel_sigaction signals_action(signal_handler *handler);

/* Installs `handler`, unless the program handles `signal` or the signal means something else.
 * True if it is installed, now or from before. */
bool signals_claim(int signal, signal_handler *handler);

enum signals_hold {
	SIGNALS_HELD,
	SIGNALS_REGAINED, /* It had been reset or ignored, so timers may have stopped. */
	SIGNALS_LOST,
};

/* Checks that `handler` still has a signal that signals_choose gave, and claims it again if not.
 * `handler` must call signals_pass_on. */
enum signals_hold signals_keep(int signal, signal_handler *handler);

/* Takes `preferred`, or if that is 0 or taken, the first free signal of our own list.
 * Returns it, or 0 if none is free. */
int signals_choose(int preferred, signal_handler *handler);

/* Puts libc's handler back, if `handler` stands in front of it. The agent may be part of a library
 * that is about to be unloaded. */
void signals_give_back(signal_handler *handler);

/* Hands a signal that is not the agent's to libc, if libc has asked for it. */
void signals_pass_on(int signal, siginfo_t *info, void *context);
