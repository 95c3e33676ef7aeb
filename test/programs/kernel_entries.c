/* Enters the kernel in the ways that leave a thread's registers odd: signals and their returns, new
 * threads and processes, exec and page faults. With no argument it runs `traced` once, for
 * single-stepping. With one, it does them all for that many seconds, to be sampled. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define STACK_SIZE 65536

NOINLINE static void on_signal(int signal_number)
{
	sink += (unsigned)signal_number;
}

NOINLINE static void on_signal_with_info(int signal_number, siginfo_t *info, void *context)
{
	sink += (unsigned)signal_number + (info != context);
}

NOINLINE static void signals(void)
{
	raise(SIGUSR1);
	raise(SIGUSR2);
	KEEP_FRAME();
}

NOINLINE static int in_clone(void *arg)
{
	return arg != NULL;
}

/* The child's stack lies in the parent's, so the parent's frames are right above it. */
NOINLINE static void clones(void)
{
	char stack[8192] __attribute__((aligned(16)));

	CHECK(waitpid(clone(in_clone, stack + sizeof(stack), SIGCHLD, NULL), NULL, 0) > 0);
}

NOINLINE static void *in_thread(void *arg)
{
	return arg;
}

NOINLINE static void threads(void)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, in_thread, NULL) == 0);
	CHECK(pthread_join(thread, NULL) == 0);
}

NOINLINE static void forks(void)
{
	const pid_t child = fork();

	if (!child)
		_exit(0);
	CHECK(waitpid(child, NULL, 0) == child);
}

NOINLINE static void spawns(char *program)
{
	pid_t child;

	CHECK(posix_spawn(&child, program, NULL, NULL, (char *[]){ program, "0", NULL }, NULL) ==
	      0);
	CHECK(waitpid(child, NULL, 0) == child);
}

NOINLINE static void faults(void)
{
	volatile char *pages =
		mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (size_t at = 0; at < STACK_SIZE; at += 4096)
		pages[at] = 1;
	CHECK(munmap((void *)pages, STACK_SIZE) == 0);
}

/* It saves a floating-point register, and also plays the part of the vdso. */
NOINLINE static double keeps_a_float(double value)
{
	return in_clone(NULL) + value;
}

NOINLINE static void like_clock_gettime(double (*function)(double))
{
	sink = (unsigned)function(sink);
}

NOINLINE int traced(void)
{
	signals();
	like_clock_gettime(keeps_a_float);
	clones();
	return 0;
}

NOINLINE static void repeat(char *program, double seconds)
{
	for (double end = seconds_on(CLOCK_MONOTONIC) + seconds;
	     seconds_on(CLOCK_MONOTONIC) < end;) {
		for (int i = 0; i < 50; i++)
			signals();
		for (int i = 0; i < 10; i++)
			threads();
		clones();
		forks();
		spawns(program);
		faults();
	}
}

int main(int argc, char **argv)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL);
	sigaction(
		SIGUSR2,
		&(struct sigaction){ .sa_sigaction = on_signal_with_info, .sa_flags = SA_SIGINFO },
		NULL);
	if (argc > 1) {
		repeat(argv[0], strtod(argv[1], NULL));
	} else {
		print_maps();
		sink = (unsigned)traced();
	}
	return 0;
}
