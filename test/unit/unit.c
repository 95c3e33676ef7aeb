/* Usage: run [WORD]
 * Runs every test, or those whose names contain WORD. */
#include "unit.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Only a test that hangs takes this long. */
#define TIMEOUT_SECONDS 300
#define MAX_THREADS 32

struct worker {
	pthread_t thread;
	size_t index;
	void (*run)(size_t index);
	pthread_barrier_t *start;
};

static struct test *tests, **last_test = &tests;
static __thread uint64_t random_state;

const char *asan_options(void) __asm__("__asan_default_options");
const char *tsan_options(void) __asm__("__tsan_default_options");

const char *asan_options(void)
{
	return "detect_leaks=0:detect_stack_use_after_return=1";
}

const char *tsan_options(void)
{
	return "halt_on_error=1:atexit_sleep_ms=0";
}

void test_register(struct test *test)
{
	*last_test = test;
	last_test = &test->next;
}

void fail_at(const char *file, int line, const char *format, ...)
{
	va_list args;

	fprintf(stderr, "%s:%d: ", file, line);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	_exit(1);
}

void check_equal(const char *file, int line, const char *what, uint64_t got, uint64_t wanted)
{
	if (got != wanted)
		fail_at(file, line, "%s is %" PRIu64 ", not %" PRIu64, what, got, wanted);
}

void check_text(const char *file, int line, const char *what, const char *got, const char *wanted)
{
	if (!got || strcmp(got, wanted) != 0)
		fail_at(file, line, "%s is \"%s\", not \"%s\"", what, got ? got : "(null)", wanted);
}

/* SplitMix64 */
uint64_t random_bits(void)
{
	uint64_t bits = random_state += 0x9e3779b97f4a7c15u;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
	return bits ^ bits >> 31;
}

size_t random_below(size_t limit)
{
	return (size_t)(random_bits() % limit);
}

static void *start_worker(void *arg)
{
	const struct worker *worker = arg;

	random_state = worker->index + 1;
	pthread_barrier_wait(worker->start);
	worker->run(worker->index);
	return NULL;
}

void run_threads(size_t count, void (*run)(size_t index))
{
	struct worker workers[MAX_THREADS];
	pthread_barrier_t start;

	CHECK(count <= MAX_THREADS && !pthread_barrier_init(&start, NULL, (unsigned)count));
	for (size_t i = 0; i < count; i++) {
		workers[i] = (struct worker){ .index = i, .run = run, .start = &start };
		CHECK(!pthread_create(&workers[i].thread, NULL, start_worker, &workers[i]));
	}
	for (size_t i = 0; i < count; i++)
		CHECK(!pthread_join(workers[i].thread, NULL));
}

static bool passes(const struct test *test)
{
	pid_t child = fork();
	int status;

	if (!child) {
		alarm(TIMEOUT_SECONDS);
		test->run();
		_exit(0);
	}
	CHECK(child > 0 && waitpid(child, &status, 0) == child);
	if (status)
		fprintf(stderr, "FAILED %s %s\n", test->name,
			WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "");
	return !status;
}

int main(int argc, char **argv)
{
	unsigned passed = 0, failed = 0;

	for (const struct test *test = tests; test; test = test->next) {
		if (argc > 1 && !strstr(test->name, argv[1]))
			continue;
		if (passes(test))
			passed++;
		else
			failed++;
	}
	printf("%u passed, %u failed\n", passed, failed);
	return failed || !passed;
}
