/*
 * Lets a test program keep its own account of its waits, and print it at the end. Times are
 * nanoseconds, and moments are on CLOCK_MONOTONIC. The lines are:
 *
 *   thread NAME TID FROM TO CPU_CLOCK RUNNING RUNNABLE BLOCKS PREEMPTIONS
 *   wait SITE TID FROM TO
 *   hold LOCK TID FROM TO
 *   disturbed INTERRUPTED SHORT SIGNALS
 *   epoch CLOCK_REALTIME_LESS_MONOTONIC
 *
 * RUNNING and RUNNABLE are from schedstat. A hold lies just inside the time that the lock was held.
 * If $GO is set, the program starts once there is a file of that name.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define MS 1000000LL
#define MAX_SPANS 100000
#define MAX_THREADS 512

typedef long long nanoseconds;

static struct span {
	const char *type, *name;
	int tid;
	nanoseconds from, to;
} spans[MAX_SPANS];

static struct life {
	const char *name;
	void (*run)(void *argument);
	void *argument;
	pthread_t handle;
	int tid;
	nanoseconds from, to, cpu, running, runnable;
	long blocks, preemptions;
} lives[MAX_THREADS];

static atomic_int span_count, life_count, interrupted, cut_short, signals_seen;
static __thread int own_tid;

static inline nanoseconds time_on(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000 * MS + time.tv_nsec;
}

static inline nanoseconds now(void)
{
	return time_on(CLOCK_MONOTONIC);
}

static inline void note_span(const char *type, const char *name, nanoseconds from, nanoseconds to)
{
	int index = span_count++;

	CHECK(index < MAX_SPANS);
	spans[index] = (struct span){ type, name, own_tid, from, to };
}

#define TIMED(site, statement)                                                                     \
	do {                                                                                       \
		nanoseconds began = now();                                                         \
                                                                                                   \
		statement;                                                                         \
		note_span("wait", site, began, now());                                             \
	} while (0)

/* Gives the moment to pass to give_back. It is a macro so that reports name the caller. */
#define TAKE(lock, site)                                                                           \
	({                                                                                         \
		TIMED(site, CHECK(pthread_mutex_lock(lock) == 0));                                 \
		now();                                                                             \
	})

static inline __attribute__((always_inline)) void give_back(pthread_mutex_t *lock, const char *name,
							    nanoseconds taken)
{
	note_span("hold", name, taken, now());
	CHECK(pthread_mutex_unlock(lock) == 0);
}

/* Counts a call that did not return what it should have. */
static inline void expect(long result, long wanted)
{
	if (result == wanted)
		return;
	CHECK(result >= 0 || errno == EINTR);
	++*(result < 0 ? &interrupted : &cut_short);
}

#define REST(length)                                                                               \
	expect(nanosleep(&(struct timespec){ (length) / (1000 * MS), (length) % (1000 * MS) },     \
			 NULL),                                                                    \
	       0)

static inline void rest(nanoseconds length)
{
	REST(length);
}

/* From half of `mean` to one and a half times it. */
static inline nanoseconds about(nanoseconds mean, unsigned *seed)
{
	return mean / 2 + mean * (rand_r(seed) % 1000) / 1000;
}

static inline __attribute__((always_inline)) void count_to(long steps)
{
	for (long i = 0; i < steps; i++)
		__asm__ volatile("" : "+r"(i));
}

static inline void *live(void *argument)
{
	struct life *life = argument;
	struct rusage usage;
	char text[80] = "";
	int file;

	life->tid = own_tid = (int)syscall(SYS_gettid);
	prctl(PR_SET_NAME, life->name);
	life->run(life->argument);
	file = open("/proc/thread-self/schedstat", O_RDONLY);
	life->cpu = time_on(CLOCK_THREAD_CPUTIME_ID); /* This brings schedstat up to date. */
	if (read(file, text, sizeof(text) - 1) > 0)
		CHECK(sscanf(text, "%lld %lld", &life->running, &life->runnable) == 2);
	getrusage(RUSAGE_THREAD, &usage);
	life->blocks = usage.ru_nvcsw;
	life->preemptions = usage.ru_nivcsw;
	life->to = now();
	close(file);
	return NULL;
}

static inline struct life *start_thread(const char *name, void (*run)(void *), void *argument)
{
	int index = life_count++;
	struct life *life = &lives[index];
	pthread_attr_t attributes;

	CHECK(index < MAX_THREADS);
	*life = (struct life){ .name = name, .run = run, .argument = argument, .from = now() };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 256 << 10);
	CHECK(pthread_create(&life->handle, &attributes, live, life) == 0);
	return life;
}

static inline void count_signal(int signal __attribute__((unused)))
{
	signals_seen++;
}

/* Without SA_RESTART, so that a stray signal also shows as EINTR. */
static inline void begin_account(void)
{
	static const int strays[] = {
		SIGPROF, SIGALRM, SIGVTALRM, SIGTRAP, SIGCONT, SIGIO, SIGURG
	};
	struct sigaction action = { .sa_handler = count_signal };

	own_tid = getpid();
	for (size_t i = 0; i < sizeof(strays) / sizeof(*strays); i++)
		sigaction(strays[i], &action, NULL);
	while (getenv("GO") && access(getenv("GO"), F_OK) != 0)
		rest(20 * MS);
}

NOINLINE static void join_all(void)
{
	for (int i = 0; i < life_count; i++)
		CHECK(pthread_join(lives[i].handle, NULL) == 0);
}

static inline void print_account(void)
{
	static char buffer[1 << 16];

	setvbuf(stdout, buffer, _IOFBF, sizeof(buffer));
	for (const struct life *it = lives; it < lives + life_count; it++)
		if (it->to)
			printf("thread %s %d %lld %lld %lld %lld %lld %ld %ld\n", it->name, it->tid,
			       it->from, it->to, it->cpu, it->running, it->runnable, it->blocks,
			       it->preemptions);
	for (const struct span *it = spans; it < spans + span_count; it++)
		printf("%s %s %d %lld %lld\n", it->type, it->name, it->tid, it->from, it->to);
	printf("disturbed %d %d %d\n", interrupted, cut_short, signals_seen);
	printf("epoch %lld\n", time_on(CLOCK_REALTIME) - now());
	fflush(stdout);
}

/* A new file with no name in $DISK, or else in the current folder. */
static inline int scratch_file(void)
{
	char path[4096];
	int file;

	snprintf(path, sizeof(path), "%s/scratch.XXXXXX", getenv("DISK") ? getenv("DISK") : ".");
	CHECK((file = mkstemp(path)) >= 0);
	unlink(path);
	return file;
}

/* Any other `type` than those below gives the default mutex. */
static inline void make_mutex(pthread_mutex_t *lock, const char *type)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	if (strcmp(type, "recursive") == 0)
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
	else if (strcmp(type, "errorcheck") == 0)
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
#ifdef __GLIBC__
	else if (strcmp(type, "adaptive") == 0)
		pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ADAPTIVE_NP);
#endif
	else if (strcmp(type, "robust") == 0)
		CHECK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0);
	else if (strcmp(type, "inherit") == 0)
		CHECK(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT) == 0);
	else if (strcmp(type, "shared") == 0)
		pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	CHECK(pthread_mutex_init(lock, &attributes) == 0);
}
