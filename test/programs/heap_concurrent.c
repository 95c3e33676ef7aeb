/* Cases in which the heap profiler meets threads, forks, signals and the CPU profiler. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap_sites.h"

static atomic_bool done;

static void *allocate_on(void *rounds)
{
	for (long i = 0; rounds ? i < (long)rounds : !done; i++) {
		void *volatile block = realloc(malloc(24), 100);

		free(block);
	}
	return NULL;
}

static void run_threads(long rounds, void (*meanwhile)(long), long count)
{
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		CHECK(pthread_create(&threads[i], NULL, allocate_on, (void *)rounds) == 0);
	for (long i = 0; i < count; i++)
		meanwhile(i);
	done = true;
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

static void threads(char **arguments)
{
	run_threads(number(arguments[0]), NULL, 0);
}

/* One child in 50 leaves by exit, and so writes a dump. */
static void fork_one(long index)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		other_site();
		(index % 50 ? _exit : exit)(0);
	}
	CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static void forks(char **arguments)
{
	run_threads(0, fork_one, number(arguments[0]));
}

static void restart(long index)
{
	HeapProfilerStart("again");
	churn(10);
	if (index % 10 == 0)
		HeapProfilerDump("");
	HeapProfilerStop();
}

static void restarts(char **arguments)
{
	run_threads(0, restart, number(arguments[0]));
}

static pthread_mutex_t library_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_library(void)
{
	pthread_mutex_lock(&library_lock);
	churn(1);
}

static void unlock_library(void)
{
	churn(2);
	pthread_mutex_unlock(&library_lock);
}

/* Registered before the agent's, so that they run while it is ready for the fork. */
static void register_hooks(int count, char **arguments, char **environment)
{
	if (count > 1 && strcmp(arguments[1], "fork_hooks") == 0)
		pthread_atfork(lock_library, unlock_library, unlock_library);
}

#ifdef __GLIBC__
__attribute__((section(".preinit_array"), used)) static __typeof__(&register_hooks) preinit =
	register_hooks;
#endif

static void *use_library(void *arg)
{
	while (!done) {
		lock_library();
		usleep(20000);
		unlock_library();
		usleep(100);
	}
	return NULL;
}

static void fork_hooks(char **arguments)
{
	pthread_t thread;

	pthread_create(&thread, NULL, use_library, NULL);
	for (int i = 1; i < 4; i++) {
		usleep(10000);
		fork_one(i);
	}
	done = true;
	pthread_join(thread, NULL);
}

/* The child closes every descriptor, moves away, and starts threads. */
static void daemonize(char **arguments)
{
	int status;

	by_malloc();
	if (fork() == 0) {
		for (int fd = 3; fd < 1024; fd++)
			close(fd);
		CHECK(chdir("/") == 0 && open("/dev/null", O_RDONLY) == 3);
		other_site();
		run_threads(10, NULL, 0);
		HeapProfilerDump("");
		CHECK(open("/dev/null", O_RDONLY) == 4);
		exit(0);
	}
	CHECK(wait(&status) > 0 && status == 0);
}

static void leave(int signal)
{
	exit(7); /* NOLINT: unsafe, and common. */
}

static void exit_in_handler(char **arguments)
{
	by_malloc();
	signal(SIGALRM, leave);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 30000 }, NULL);
	for (;;)
		churn(8);
}

SPINNER(compute)

static void both(char **arguments)
{
	compute(0.4);
	daemonize(arguments);
}

static void *outlive(void *arg)
{
	usleep(500000);
	by_malloc();
	KEEP_FRAME();
	return arg;
}

static void main_leaves_first(char **arguments)
{
	pthread_t thread;

	pthread_create(&thread, NULL, outlive, NULL);
	pthread_exit(NULL);
}

/* Allocates 100 times, and then until the agents' threads have used 0.4 s between them. */
static void keep_agents_busy(char **arguments)
{
	for (int i = 0; i < 100; i++)
		churn(9000);
	while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.4) {
		CHECK(seconds_on(CLOCK_THREAD_CPUTIME_ID) < 20);
		churn(9000);
	}
}

RUN_CASES(CASE(threads), CASE(forks), CASE(restarts), CASE(fork_hooks), CASE(daemonize),
	  CASE(exit_in_handler), CASE(both), CASE(main_leaves_first), CASE(keep_agents_busy))
