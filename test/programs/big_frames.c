/* Stacks that are far larger than what a sample scans. Usage: CASE main|thread [allocate] */
#include <alloca.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define KIB 1024
#define HOLD(array) __asm__ volatile("" : : "r"(array) : "memory")

static int allocates;
static volatile size_t one = 1;

NOINLINE static void work(void)
{
	for (int i = 0; allocates && i < 10; i++)
		HOLD(malloc(100));
	if (!allocates)
		spin(0.3);
}

/* The array is not passed on, so no pointer to it need be on the stack. */
#define FIXED(name, size, callee)                                                                  \
	NOINLINE static void name(void)                                                            \
	{                                                                                          \
		volatile char array[size];                                                         \
                                                                                                   \
		array[0] = 0;                                                                      \
		callee();                                                                          \
		sink = array[0];                                                                   \
	}

#define ORDINARY(name, callee) FIXED(name, 40, callee)

#define WITH_ALLOCA(name, fixed_size, size, callee)                                                \
	NOINLINE static void name(void)                                                            \
	{                                                                                          \
		volatile char array[fixed_size], *room = alloca(one * (size));                     \
                                                                                                   \
		array[0] = room[0] = 0;                                                            \
		callee();                                                                          \
		sink = array[0] + room[0];                                                         \
	}

FIXED(huge, 4096 * KIB, work)

FIXED(fixed_4, 300 * KIB + 52, work)
ORDINARY(plain_3, fixed_4)
FIXED(fixed_3, 0x123458, plain_3)
FIXED(fixed_2, 70 * KIB, fixed_3)
ORDINARY(plain_2, fixed_2)
ORDINARY(plain_1, plain_2)
FIXED(fixed_1, 2048 * KIB, plain_1)
FIXED(nested, 20 * KIB, fixed_1)

WITH_ALLOCA(alloca_and_fixed, 200 * KIB, 500 * KIB, work)
ORDINARY(plain_5, alloca_and_fixed)
FIXED(variable_array, one * 900 * KIB, plain_5)
ORDINARY(plain_4, variable_array)
WITH_ALLOCA(with_alloca, 100, 1024 * KIB, plain_4)
FIXED(varying, 256 * KIB, with_alloca)

NOINLINE static void busy_leaf(void)
{
	volatile char array[700 * KIB];

	for (unsigned i = 0; i < 1000000; i++)
		array[i % 64] = (char)i;
	sink = array[0];
}

NOINLINE static void repeat_leaf(void)
{
	while (in_time(0.3))
		busy_leaf();
}

FIXED(leaf, 512 * KIB, repeat_leaf)

/* One word in eight looks like a code address, as floating-point numbers can. */
NOINLINE static void lookalikes(size_t size)
{
	const size_t count = one * size / sizeof(void *);
	const char *volatile *words = alloca(count * sizeof(*words));

	for (size_t i = 0; i < count; i++)
		words[i] = i % 8 ? NULL : (const char *)getpid + i % 4096;
	work();
	HOLD(words);
}

#define MANY_LOOKALIKES() lookalikes(400 * KIB)
#define FEWER_LOOKALIKES() lookalikes(100 * KIB)

FIXED(noisy, 300 * KIB, MANY_LOOKALIKES)
ORDINARY(crowded, FEWER_LOOKALIKES)

NOINLINE static void descend(int depth)
{
	volatile char array[12 * KIB];

	array[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		work();
	sink = array[0];
}

NOINLINE static void recursive(void)
{
	descend(24);
	KEEP_FRAME();
}

/* Prints how many of the array's pages are mapped, though it has touched none. */
NOINLINE static void untouched(void)
{
	static unsigned char present[1024];
	char array[4096 * KIB];
	const size_t page = (size_t)getpagesize(), size = sizeof(array) - page;
	unsigned count = 0;

	work();
	CHECK(mincore(array + -(size_t)array % page, size, present) == 0);
	for (size_t i = 0; i < size / page; i++)
		count += present[i] & 1;
	printf("%zu\n", count * page / KIB);
}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = { CASE(huge),  CASE(nested),  CASE(varying),   CASE(leaf),
	      CASE(noisy), CASE(crowded), CASE(recursive), CASE(untouched) };

NOINLINE static void *run_case(void *name)
{
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		if (strcmp(cases[i].name, name) == 0)
			cases[i].run();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(argc > 2);
	allocates = argc > 3;
	if (strcmp(argv[2], "main") == 0)
		return run_case(argv[1]) != NULL;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 7168 * KIB);
	CHECK(pthread_create(&thread, &attributes, run_case, argv[1]) == 0);
	return pthread_join(thread, NULL);
}
