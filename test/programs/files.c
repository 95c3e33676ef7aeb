/* Programs that get in the way of the agents' files. */
#include <dlfcn.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

SPINNER(work)

static void *volatile kept;

static void with_child(char **arguments)
{
	umask(0);
	kept = malloc(10);
	if (fork())
		wait(NULL);
	work(0.2);
	puts("worked");
}

static void forbid_descriptors(char **arguments)
{
	kept = malloc(10);
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
	work(0.1);
}

/* remove_folder FILE FOLDER */
static void remove_folder(char **arguments)
{
	work(0.1);
	CHECK(unlink(arguments[0]) == 0 && rmdir(arguments[1]) == 0);
	work(0.1);
}

static volatile int in_hook, hook_is_slow;

static void delay_fork(void)
{
	in_hook = 1;
	if (hook_is_slow)
		usleep(800000);
}

/* A hook from before the agent's runs after the agent's. */
static void register_hook(void)
{
	pthread_atfork(delay_fork, NULL, NULL);
}

__attribute__((section(".preinit_array"), used)) static void (*early)(void) = register_hook;

static void *fork_once(void *unused)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
	return unused;
}

static void dump_during_fork(char **arguments)
{
	void (*dump)(const char *) =
		(void (*)(const char *))dlsym(RTLD_DEFAULT, "HeapProfilerDump");
	pthread_t thread;

	hook_is_slow = 1;
	CHECK(pthread_create(&thread, NULL, fork_once, NULL) == 0);
	while (!in_hook)
		usleep(1000);
	dump("during");
	pthread_join(thread, NULL);
}

/* Prints the time at which it returns from main. */
static void timed_exit(char **arguments)
{
	work(strtod(*arguments, NULL));
	printf("%f\n", seconds_on(CLOCK_BOOTTIME));
}

RUN_CASES(CASE(with_child), CASE(forbid_descriptors), CASE(remove_folder), CASE(dump_during_fork),
	  CASE(timed_exit))
