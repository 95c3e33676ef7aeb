/* What a profiler costs the program, for measuring. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

#include "common.h"

#define PAINT 0xa5
#define PAINTED 16384

NOINLINE static void count_down(unsigned long count)
{
	while (count--)
		sink = sink * 3 + 1;
}

NOINLINE static void descend(int depth, unsigned long count)
{
	if (depth)
		descend(depth - 1, count);
	else
		count_down(count);
	KEEP_FRAME();
}

/* A fixed amount of work, 32 frames below the start of the process. */
static void deep(char **arguments)
{
	descend(25, strtoul(*arguments, NULL, 10));
	KEEP_FRAME();
}

#define LINK(name, words)                                                                          \
	NOINLINE static void name(int depth, unsigned path)                                        \
	{                                                                                          \
		volatile unsigned locals[words];                                                   \
                                                                                                   \
		locals[0] = path;                                                                  \
		follow(depth - 1, locals[0] >> 1);                                                 \
		KEEP_FRAME();                                                                      \
	}

static inline void follow(int depth, unsigned path);

LINK(go_left, 1)
LINK(go_right, 5)

static inline __attribute__((always_inline)) void follow(int depth, unsigned path)
{
	if (!depth)
		count_down(20000);
	else if (path & 1)
		go_left(depth, path);
	else
		go_right(depth, path);
}

/* As deep, but the inner eight frames are others in nearly every sample. */
static void wandering(char **arguments)
{
	for (unsigned long left = strtoul(*arguments, NULL, 10) / 20000; left; left--)
		follow(26, 0x2a5a5 | (unsigned)left << 18);
	KEEP_FRAME();
}

/* Stacks that seldom repeat take turns with stacks that stay the same for many samples. */
static void scattered(char **arguments)
{
	const double end = seconds_on(CLOCK_PROCESS_CPUTIME_ID) + strtod(*arguments, NULL);

	for (unsigned round = 0; seconds_on(CLOCK_PROCESS_CPUTIME_ID) < end; round++) {
		follow(32, (unsigned)random());
		if (round % 200 == 0)
			descend((int)(round / 200 % 3), 2000000);
	}
	KEEP_FRAME();
}

static void *burn(void *seconds)
{
	spin(*(double *)seconds);
	return NULL;
}

/* Prints the CPU seconds used, and the resident KiB while the threads still run. */
static void threads(char **arguments)
{
	double seconds = strtod(arguments[1], NULL);
	long count = strtol(*arguments, NULL, 10), pages = 0;
	pthread_t started[16];
	char line[256];

	for (long i = 1; i < count; i++)
		CHECK(pthread_create(&started[i], NULL, burn, &seconds) == 0);
	burn(&seconds);

	FILE *rollup = fopen("/proc/self/smaps_rollup", "r");

	while (fgets(line, sizeof(line), rollup))
		if (strncmp(line, "Rss:", 4) == 0)
			pages = strtol(line + 4, NULL, 10);
	fclose(rollup);
	for (long i = 1; i < count; i++)
		pthread_join(started[i], NULL);
	printf("%f %ld\n", seconds_on(CLOCK_PROCESS_CPUTIME_ID), pages);
}

static void do_nothing(int number, siginfo_t *info, void *context)
{
}

/* Prints how far below its sp the stack gets written. With an argument, by an empty handler. */
NOINLINE static void stack_use(char **arguments)
{
	if (*arguments) {
		sigaction(SIGVTALRM,
			  &(struct sigaction){ .sa_sigaction = do_nothing, .sa_flags = SA_SIGINFO },
			  NULL);
		setitimer(ITIMER_VIRTUAL, &(struct itimerval){ { 0, 4000 }, { 0, 4000 } }, NULL);
	}

	volatile unsigned char *top = __builtin_alloca((size_t)sink + 8), *at;

	for (at = top - PAINTED; at < top - 64; at++)
		*at = PAINT;
	count_down(100000000);
	for (at = top - PAINTED; *at == PAINT;)
		at++;
	printf("%d\n", (int)(top - at));
}

RUN_CASES(CASE(deep), CASE(wandering), CASE(scattered), CASE(threads), CASE(stack_use))
