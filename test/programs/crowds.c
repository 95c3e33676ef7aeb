/* Programs with very many threads, timers or libraries. */
#include <dlfcn.h>
#include <gperftools/profiler.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

SPINNER(work)

static void *volatile kept;

static void nap(double seconds)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + seconds; seconds_on(CLOCK_MONOTONIC) < end;)
		usleep(50000);
}

NOINLINE static void *idle(void *unused)
{
	void *volatile own = malloc(24);

	while (pause())
		continue;
	free(own);
	return unused;
}

static int samples_so_far(void)
{
	void (*get)(struct ProfilerState *) = dlsym(RTLD_DEFAULT, "ProfilerGetCurrentState");
	struct ProfilerState state;

	CHECK(get);
	get(&state);
	return state.samples_gathered;
}

/* After thousands of new threads, the agent's next scan can be many seconds away. */
NOINLINE static void *latecomer(void *unused)
{
	const int enough = samples_so_far() + 300;

	for (int left = 60; left && samples_so_far() < enough; left--)
		work(1);
	return unused;
}

NOINLINE static void *works_briefly(void *unused)
{
	work(4);
	return unused;
}

static void start_idle_threads(long count)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 32768);
	while (count--)
		CHECK(pthread_create(&thread, &attributes, idle, NULL) == 0);
}

static void run_thread(void *(*function)(void *))
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, function, NULL) == 0);
	pthread_join(thread, NULL);
}

static void many_threads(char **arguments)
{
	start_idle_threads(number(*arguments));
	nap(1);
	if (arguments[1])
		run_thread(latecomer);
}

static void wakes_among_threads(char **arguments)
{
	start_idle_threads(number(*arguments));
	nap(2);
	work(1);
}

/* Prints how many timers it can have, of the 400 that a small board allows. */
static void many_timers(char **arguments)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGALRM };
	timer_t timers[400];
	int count = 0;

	CHECK(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){ 400, 400 }) == 0);
	nap(0.6);
	start_idle_threads(420);
	run_thread(works_briefly);
	while (count < 400 && timer_create(CLOCK_MONOTONIC, &event, &timers[count]) == 0)
		count++;
	printf("%d\n", count);
}

/* many_libraries PLUGIN COUNT: loads that many copies of it, and works in every hundredth. */
static void many_libraries(char **arguments)
{
	static char bytes[1 << 16];
	static void *plugins[8192];
	FILE *original = fopen(*arguments, "r");
	size_t size = fread(bytes, 1, sizeof(bytes), original);
	long count = number(arguments[1]);

	fclose(original);
	for (long i = 0; i < count; i++) {
		char path[256];

		snprintf(path, sizeof(path), "%s/copy-%ld.so", arguments[2], i);

		FILE *copy = fopen(path, "w");

		CHECK(copy && fwrite(bytes, size, 1, copy) == 1 && fclose(copy) == 0);
		CHECK((plugins[i] = dlopen(path, RTLD_NOW)));
		if (i % 100 == 99)
			kept = ((void *(*)(double))dlsym(plugins[i], "plugin_work"))(0.05);
		unlink(path);
	}
}

RUN_CASES(CASE(many_threads), CASE(wakes_among_threads), CASE(many_timers), CASE(many_libraries))
