/* Takes a millisecond over each sample, as a slow board would, and prints how long it then ran. */
#include <gperftools/profiler.h>
#include <time.h>

#include "common.h"

SPINNER(work)

static double wall_clock(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int dawdle(void *unused)
{
	for (double until = wall_clock() + 0.001; wall_clock() < until;)
		continue;
	return unused == NULL;
}

int main(void)
{
	CHECK(ProfilerStartWithOptions("cpu.prof", &(struct ProfilerOptions){ dawdle, NULL }));

	double start = wall_clock();

	work(1);
	printf("%f\n", wall_clock() - start);
	ProfilerStop();
	return 0;
}
