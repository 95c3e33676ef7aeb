/* crowded_calls THREADS: profiles a little work among so many idle threads. Starting and stopping
 * take the agent long then, and the caller waits for it. Prints the CPU time between the calls. */
#include <gperftools/profiler.h>
#include <pthread.h>
#include <unistd.h>

#include "common.h"

SPINNER(work)

static void *idle(void *unused)
{
	while (pause())
		continue;
	return unused;
}

int main(int count, char **arguments)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(count == 2);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32768);
	for (long left = number(arguments[1]); left; left--)
		CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
	usleep(500000);
	CHECK(ProfilerStart("cpu.prof"));

	const double start = seconds_on(CLOCK_THREAD_CPUTIME_ID);

	work(0.2);
	printf("%f\n", seconds_on(CLOCK_THREAD_CPUTIME_ID) - start);
	ProfilerStop();
	return 0;
}
