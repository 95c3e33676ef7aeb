/* Programs with threads, none of which registers. */
#include <errno.h>
#include <gperftools/profiler.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

SPINNER(first)
SPINNER(second)
SPINNER(third)
SPINNER(fourth)

static pthread_barrier_t go;
static double duration = 0.5;

static pthread_t start(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, run, argument) == 0);
	return thread;
}

static double used(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* If a signal arrives during clone, qemu-user starts the thread with all signals blocked, until its
 * next change of mask. This is one that changes nothing. */
static void settle_signal_mask(void)
{
	sigset_t none;

	sigemptyset(&none);
	pthread_sigmask(SIG_BLOCK, &none, NULL);
}

static void *worker(void *number)
{
	static void (*const work[])(double) = { first, second, third, fourth };
	char name[16];

	settle_signal_mask();
	snprintf(name, sizeof(name), "worker %d", (int)(long)number);
	prctl(PR_SET_NAME, name);
	printf("%s\t%ld\n", name, syscall(SYS_gettid));
	pthread_barrier_wait(&go);
	work[(long)number % 4](duration);
	return NULL;
}

/* Half of them are made before the start. Prints the CPU time from the start to the stop. */
static void equal(char **arguments)
{
	long count = strtol(arguments[1], NULL, 10);
	pthread_t threads[64];
	double before = 0;

	duration = strtod(arguments[2], NULL);
	pthread_barrier_init(&go, NULL, (unsigned)count);
	for (long i = 0; i < count; i++) {
		if (i == count / 2) {
			CHECK(ProfilerStart(*arguments));
			before = used();
		}
		threads[i] = start(worker, (void *)i);
	}
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("used\t%f\n", used() - before);
	ProfilerStop();
}

static volatile int finished;

static void *busy(void *unused)
{
	settle_signal_mask();
	first(duration);
	finished = 1;
	return unused;
}

static void idle_beside_busy(char **arguments)
{
	pthread_t thread = start(busy, NULL);
	int interrupted = 0;

	while (!finished) {
		interrupted += poll(NULL, 0, 100) != 0;
		interrupted += nanosleep(&(struct timespec){ 0, 100000000 }, NULL) != 0;
	}
	printf("%d\n", interrupted);
	pthread_join(thread, NULL);
}

static void *brief(void *unused)
{
	second(duration);
	return unused;
}

/* The figure in /proc/self/status lags by up to 64 pages for each thread. This one is counted. */
static long resident_kib(void)
{
	char line[256];
	long size = 0;
	FILE *status = fopen("/proc/self/smaps_rollup", "r");

	while (fgets(line, sizeof(line), status))
		if (strncmp(line, "Anonymous:", 10) == 0)
			size = strtol(line + 10, NULL, 10);
	fclose(status);
	return size;
}

static void churn(char **arguments)
{
	duration = 0.003;
	for (int i = 0; i < 1000; i++) {
		pthread_join(start(brief, NULL), NULL);
		if (i == 400 || i == 999)
			printf("%ld\n", resident_kib());
	}
	first(0.3);
}

static void *blocking(void *unblock)
{
	sigset_t all;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	second(1);
	if (unblock)
		pthread_sigmask(SIG_UNBLOCK, &all, NULL);
	return NULL;
}

static void blocked(char **arguments)
{
	pthread_t thread = start(blocking, *arguments);

	first(0.5);
	pthread_join(thread, NULL);
}

/* The kernel's signal frame holds the vector registers, which on x86-64 can take 3.5 KiB. */
#ifdef __x86_64__
#define FILLER 6000
#else
#define FILLER 9000
#endif

NOINLINE static void *nearly_full(void *unused)
{
	volatile char filler[FILLER];

	filler[0] = 1;
	first(0.3);
	return filler[0] ? unused : NULL;
}

static void small_stack(char **arguments)
{
	pthread_attr_t attributes;
	pthread_t thread;

	first(0.001); /* Binds clock_gettime, which takes more stack than the handler does. */
	pthread_attr_init(&attributes);
	CHECK(pthread_attr_setstacksize(&attributes, (size_t)sysconf(_SC_THREAD_STACK_MIN)) == 0);
	CHECK(pthread_create(&thread, &attributes, nearly_full, NULL) == 0);
	pthread_join(thread, NULL);
}

NOINLINE static void *sleeper(void *unused)
{
	for (struct timespec left = { 1, 0 }; nanosleep(&left, &left) != 0;)
		CHECK(errno == EINTR);
	return unused;
}

static void sleep_beside_work(char **arguments)
{
	pthread_t thread = start(sleeper, NULL);

	first(0.3);
	pthread_join(thread, NULL);
}

static void only_sleep(char **arguments)
{
	sleeper(NULL);
}

static void main_leaves_first(char **arguments)
{
	start(busy, NULL);
	pthread_exit(NULL);
}

static void last_thread_skips_libc(char **arguments)
{
	first(0.2);
	syscall(SYS_exit, 0);
}

static int unknown_to_libc(void *unused)
{
	settle_signal_mask();
	for (unsigned i = 0; !finished; i++)
		sink = i;
	return 0;
}

/* As Go's runtime does, with no call of pthread_create that could be wrapped. */
static void raw_clone(char **arguments)
{
	static _Alignas(16) char stack[65536];

	settle_signal_mask(); /* Binds its calls: the loader must not run on a borrowed TLS. */
	CHECK(clone(unknown_to_libc, stack + sizeof(stack),
		    CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
			    CLONE_SYSVSEM,
		    NULL) > 0);
	while (used() < 0.8)
		usleep(100000);
	finished = 1;
}

RUN_CASES(CASE(equal), CASE(idle_beside_busy), CASE(churn), CASE(blocked), CASE(small_stack),
	  CASE(sleep_beside_work), CASE(only_sleep), CASE(main_leaves_first),
	  CASE(last_thread_skips_libc), CASE(raw_clone))
