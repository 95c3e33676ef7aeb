/* Programs that sleep until the agent's thread does too, and then do something. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define SETTLING 0.7

SPINNER(after_sleep)

static void rest(double seconds)
{
	struct timespec left = { (time_t)seconds, (long)((seconds - (long)seconds) * 1e9) };

	/* Only sampling by the wall clock may interrupt it. */
	while (nanosleep(&left, &left))
		CHECK(getenv("CPUPROFILE_REALTIME"));
}

static void *wait_forever(void *unused)
{
	while (pause())
		continue;
	return unused;
}

/* asleep THREADS SECONDS: prints the wake-ups a second, apart from its own, and the share of a core
 * that the process has used. */
static void asleep(char **arguments)
{
	const double seconds = (double)number(arguments[1]);
	struct rusage before, after;
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 1 << 18);
	for (long left = number(*arguments); left; left--)
		CHECK(pthread_create(&thread, &attributes, wait_forever, NULL) == 0);
	rest(1);
	getrusage(RUSAGE_SELF, &before);

	double used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);

	rest(seconds);
	used = seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used;
	getrusage(RUSAGE_SELF, &after);
	printf("%f %f\n", (double)(after.ru_nvcsw - before.ru_nvcsw - 1) / seconds, used / seconds);
}

static void *work(void *unused)
{
	after_sleep(0.3);
	return unused;
}

/* The thread ends before the agent's would wake by the clock. */
static void new_thread(char **arguments)
{
	pthread_t thread;

	rest(SETTLING);
	CHECK(pthread_create(&thread, NULL, work, NULL) == 0);
	pthread_join(thread, NULL);
}

/* glibc then takes its signal back, while the agent's thread sleeps with that unblocked. */
static void cancels(char **arguments)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, wait_forever, NULL) == 0);
	rest(SETTLING);
	CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, NULL) == 0);
	work(NULL);
	new_thread(arguments);
}

static void killed(char **arguments)
{
	rest(SETTLING);
	after_sleep(0.03);
	rest(0.5);
	raise(SIGKILL);
}

static void exits_by_system_call(char **arguments)
{
	rest(SETTLING);
	syscall(SYS_exit, 7);
}

RUN_CASES(CASE(asleep), CASE(new_thread), CASE(cancels), CASE(killed), CASE(exits_by_system_call))
