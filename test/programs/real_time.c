/* Programs with real-time threads. They need root. */
#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "common.h"

#define ROUNDS 2000

SPINNER(urgent_work)

static void *volatile kept;
static volatile int finished, bursting;
static double delays[ROUNDS];

static void set_priority(int priority)
{
	CHECK(pthread_setschedparam(pthread_self(), priority ? SCHED_FIFO : SCHED_OTHER,
				    &(struct sched_param){ priority }) == 0);
}

static void keep_to_last_processor(void)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sysconf(_SC_NPROCESSORS_ONLN) - 1, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

static pthread_t start(void *(*run)(void *), int priority)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
	pthread_attr_setschedpolicy(&attributes, priority ? SCHED_FIFO : SCHED_OTHER);
	pthread_attr_setschedparam(&attributes, &(struct sched_param){ priority });
	CHECK(pthread_create(&thread, &attributes, run, NULL) == 0);
	return thread;
}

/* pinned PRIORITY PROGRAM ARGS...: as taskset and chrt together. */
static void pinned(char **arguments)
{
	keep_to_last_processor();
	set_priority((int)strtol(*arguments, NULL, 10));
	execv(arguments[1], arguments + 1);
	CHECK(!"exec");
}

static void *work_for_two_seconds(void *unused)
{
	urgent_work(2);
	return unused;
}

/* Prints the policy of each thread that is left. */
static void busy_thread(char **arguments)
{
	DIR *tasks = opendir("/proc/self/task");

	pthread_join(start(work_for_two_seconds, 50), NULL);
	usleep(100000);
	for (struct dirent *entry; (entry = readdir(tasks));)
		if (*entry->d_name != '.')
			printf("%d\n", sched_getscheduler((pid_t)strtol(entry->d_name, NULL, 10)));
	closedir(tasks);
}

/* It gives up in the end, so that a failure does not take the board with it. */
static void *never_yield(void *unused)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + 30; seconds_on(CLOCK_MONOTONIC) < end;)
		continue;
	_exit(98);
	return unused;
}

/* Returns from main beside a thread of this priority, and prints the time of that. */
static void exit_beside_spinner(char **arguments)
{
	set_priority(50);
	kept = malloc(1234);
	start(never_yield, (int)strtol(*arguments, NULL, 10));
	urgent_work(0.5);
	printf("%f\n", seconds_on(CLOCK_BOOTTIME));
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* The 99th percentile and the worst, in microseconds. */
static void print_delays(size_t count)
{
	qsort(delays, count, sizeof(*delays), compare);
	printf("%.0f %.0f\n", delays[count * 99 / 100] * 1e6, delays[count - 1] * 1e6);
}

static void *allocate_meekly(void *unused)
{
	while (!finished) {
		void *volatile block = malloc(32);

		free(block);
	}
	return unused;
}

static volatile int stalls;

/* Holds the processor until the urgent thread is through, or for two seconds. */
static void *burst(void *unused)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + 2; bursting;)
		if (seconds_on(CLOCK_MONOTONIC) > end) {
			stalls++;
			break;
		}
	return unused;
}

/* An urgent thread allocates just after one of middle priority has stopped a meek one, which is
 * usually inside the allocator. Prints how often it had to wait for the middle one. */
static void inversion(char **arguments)
{
	const size_t rounds = 200;

	keep_to_last_processor();
	set_priority(80);

	pthread_t meek = start(allocate_meekly, 0);

	for (size_t round = 0; round < rounds && stalls < 3; round++) {
		usleep(3000);
		bursting = 1;

		/* This allocates too, but only the first time. */
		pthread_t middle = start(burst, 40);
		double before = seconds_on(CLOCK_MONOTONIC);

		kept = malloc(32);
		free(kept);
		delays[round] = seconds_on(CLOCK_MONOTONIC) - before;
		bursting = 0;
		pthread_join(middle, NULL);
	}
	finished = 1;
	pthread_join(meek, NULL);
	printf("%d ", stalls);
	print_delays(rounds);
}

/* A control loop at 1 kHz. Prints how late it woke up. */
static void control_loop(char **arguments)
{
	struct timespec due;

	clock_gettime(CLOCK_MONOTONIC, &due);
	due = (struct timespec){ due.tv_sec + 1, 0 };
	for (size_t round = 0; round < ROUNDS; round++) {
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL))
			continue;

		double woke = seconds_on(CLOCK_MONOTONIC);

		delays[round] = woke - (double)due.tv_sec - (double)due.tv_nsec / 1e9;
		while (seconds_on(CLOCK_MONOTONIC) < woke + 0.0002)
			continue;
		due.tv_nsec = (due.tv_nsec + 1000000) % 1000000000;
		due.tv_sec += !due.tv_nsec;
	}
	print_delays(ROUNDS);
}

RUN_CASES(CASE(pinned), CASE(busy_thread), CASE(exit_beside_spinner), CASE(inversion),
	  CASE(control_loop))
