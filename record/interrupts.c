#include "interrupts.h"

#include <signal.h>
#include <time.h>

/* `timeout` signals a command and then its group, which must count as one interrupt. */
#define SAME_INTERRUPT_SECONDS 0.05

static volatile sig_atomic_t interrupts;

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void on_signal(int number)
{
	static double latest;

	/* A terminal that closes can send two, and neither asks us to leave at once. */
	if (number == SIGHUP && interrupts)
		return;
	if (number == SIGPIPE || (interrupts && seconds_now() - latest < SAME_INTERRUPT_SECONDS))
		return;
	latest = seconds_now();
	interrupts++;
}

void interrupts_catch(void)
{
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };
	struct sigaction hangup;

	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	sigaction(SIGPIPE, &action, NULL);
	/* nohup must keep its effect. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);
}

unsigned interrupts_count(void)
{
	return (unsigned)interrupts;
}
