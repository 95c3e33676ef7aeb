/* Crashes in fault < doomed, in the circumstances that the case names. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

static pthread_barrier_t started;
static int *volatile nowhere = (int *)8;

NOINLINE static void fault(void)
{
	*nowhere = 1;
}

NOINLINE static void doomed(void)
{
	volatile char secret[64];

	for (size_t i = 0; i < sizeof(secret); i++)
		secret[i] = "SECRET!"[i % 7];
	fault();
	KEEP_FRAME();
}

/* The argument is a name for the process. */
static void plain(char **arguments)
{
	if (*arguments)
		prctl(PR_SET_NAME, *arguments);
	doomed();
	KEEP_FRAME();
}

NOINLINE static void *bystander(void *arg)
{
	prctl(PR_SET_NAME, "bystander");
	seconds_on(CLOCK_MONOTONIC);
	pthread_barrier_wait(&started);
	for (;;)
		sleep(100);
	return arg;
}

NOINLINE static void *culprit(void *first)
{
	prctl(PR_SET_NAME, "culprit");
	pthread_barrier_wait(&started);
	if (first)
		pthread_join(*(pthread_t *)first, NULL);
	usleep(100000);
	doomed();
	return NULL;
}

static pthread_t start_threads(unsigned bystanders, pthread_t *first)
{
	pthread_attr_t attributes;
	pthread_t thread;

	pthread_attr_init(&attributes);
	if (bystanders > 100)
		pthread_attr_setstacksize(&attributes, 128 << 10);
	pthread_barrier_init(&started, NULL, bystanders + 1);
	while (bystanders--)
		CHECK(!pthread_create(&thread, &attributes, bystander, NULL));
	CHECK(!pthread_create(&thread, &attributes, culprit, first));
	return thread;
}

/* The argument is how many there are in all. */
static void threads(char **arguments)
{
	pthread_join(start_threads((unsigned)number(*arguments) - 2, NULL), NULL);
	KEEP_FRAME();
}

static void orphan(char **arguments)
{
	static pthread_t first;

	(void)arguments;
	first = pthread_self();
	start_threads(1, &first);
	pthread_exit(NULL);
}

static void deleted(char **arguments)
{
	char path[256] = "";

	CHECK(readlink("/proc/self/exe", path, sizeof(path) - 1) > 0);
	CHECK(!rename(*arguments, path));
	doomed();
	KEEP_FRAME();
}

static void other_user(char **arguments)
{
	CHECK(!setuid(65534));
	plain(arguments);
}

static void contained(char **arguments)
{
	CHECK(!unshare(CLONE_NEWPID | CLONE_NEWNS) && !chroot(*arguments));
	if (!fork())
		threads((char *[]){ "3" });
	wait(NULL);
}

NOINLINE static int recurse(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile int kept = depth;

	return !nowhere ? 0 : recurse(depth + 1) + kept;
}

static void overflow(char **arguments)
{
	sink = (unsigned)recurse(arguments != NULL);
}

static void handle(int signal)
{
	(void)signal;
	doomed();
	KEEP_FRAME();
}

static void in_handler(char **arguments)
{
	const stack_t stack = { .ss_sp = malloc(65536), .ss_size = 65536 };

	(void)arguments;
	sigaltstack(&stack, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = handle, .sa_flags = SA_ONSTACK },
		  NULL);
	raise(SIGUSR1);
	KEEP_FRAME();
}

RUN_CASES(CASE(plain), CASE(threads), CASE(orphan), CASE(deleted), CASE(other_user),
	  CASE(contained), CASE(overflow), CASE(in_handler))
