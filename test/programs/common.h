/* Shared by the test programs. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#ifdef __clang__
#define NOINLINE __attribute__((noinline))
#else
#define NOINLINE __attribute__((noipa))
#endif

#define CHECK(condition)                                                                           \
	do {                                                                                       \
		if (!(condition)) {                                                                \
			fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);    \
			_Exit(99);                                                                 \
		}                                                                                  \
	} while (0)

/* After a call, keeps it from becoming a tail call. */
#define KEEP_FRAME() __asm__ volatile("" ::: "memory")

static volatile unsigned sink;

static inline double seconds_on(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Uses this much of the thread's CPU time, nearly all of it in the function that it is put in.
 * It seldom reads the CPU clock. Each reading lets a busy kernel switch threads between two ticks,
 * and a thread that the ticks keep missing is not sampled. */
static inline __attribute__((always_inline)) void spin(double seconds)
{
	double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + seconds;
	unsigned value = 1;

	while (seconds > 0) {
		double soonest = seconds_on(CLOCK_MONOTONIC) + seconds;

		do {
			for (unsigned i = 0; i < 40000; i++) {
				value = value * 33 + i;
				__asm__ volatile("" : "+r"(value));
			}
		} while (seconds_on(CLOCK_MONOTONIC) < soonest);
		seconds = end - seconds_on(CLOCK_THREAD_CPUTIME_ID);
	}
}

/* True until the process has used this much CPU time since the first call. As spin, it seldom reads
 * the CPU clock. */
static inline int in_time(double seconds)
{
	static double end, soonest;
	double now = seconds_on(CLOCK_MONOTONIC);

	if (!end)
		end = seconds_on(CLOCK_PROCESS_CPUTIME_ID) + seconds;
	if (now >= soonest)
		soonest = now + end - seconds_on(CLOCK_PROCESS_CPUTIME_ID);
	return now < soonest;
}

#define SPINNER(name)                                                                              \
	NOINLINE static void name(double seconds)                                                  \
	{                                                                                          \
		spin(seconds);                                                                     \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

/* For the single-stepper. */
static inline void print_maps(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");

	for (int c; (c = getc(maps)) != EOF;)
		putchar(c);
	putchar('\n');
	fflush(stdout);
}

static inline long number(const char *text)
{
	return strtol(text, NULL, 0);
}

/* A program with several cases runs the one that its first argument names. */
struct test_case {
	const char *name;
	void (*run)(char **arguments);
};

#define CASE(name)                                                                                 \
	{                                                                                          \
#name, name                                                                        \
	}

#define RUN_CASES(...)                                                                             \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		static const struct test_case cases[] = { __VA_ARGS__ };                           \
		size_t i = 0;                                                                      \
                                                                                                   \
		CHECK(argc > 1);                                                                   \
		while (strcmp(cases[i].name, argv[1]) != 0)                                        \
			CHECK(++i < sizeof(cases) / sizeof(*cases));                               \
		cases[i].run(argv + 2);                                                            \
		return 0;                                                                          \
	}
