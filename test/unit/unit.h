/* The harness of the unit tests. Each test runs in a process of its own, so it finds the agent's
 * static state as it is at load time, and need not clean up. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct test {
	const char *name;
	void (*run)(void);
	struct test *next;
};

void test_register(struct test *test);

#define TEST(test_name)                                                                            \
	static void test_name(void);                                                               \
	__attribute__((constructor)) static void register_##test_name(void)                        \
	{                                                                                          \
		static struct test test = { .name = #test_name, .run = test_name };                \
		test_register(&test);                                                              \
	}                                                                                          \
	static void test_name(void)

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* A check that fails ends its test. Any thread may make one. */
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
#define CHECK_EQUAL(got, wanted)                                                                   \
	check_equal(__FILE__, __LINE__, #got, (uint64_t)(got), (uint64_t)(wanted))
#define CHECK_TEXT(got, wanted) check_text(__FILE__, __LINE__, #got, got, wanted)
#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void check_equal(const char *file, int line, const char *what, uint64_t got, uint64_t wanted);
void check_text(const char *file, int line, const char *what, const char *got, const char *wanted);

/* Each thread has its own sequence, which is the same in every run. */
uint64_t random_bits(void);
size_t random_below(size_t limit);

/* Runs `run` in `count` threads at once, with the indices from 0, and waits for them all. */
void run_threads(size_t count, void (*run)(size_t index));
