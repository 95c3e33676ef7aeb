/* Waits of threads and processes that come and go. Each process that ends in order prints what
 * wait_truth.h describes. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "wait_truth.h"

#define LENGTH (120 * MS)

#define SLEEPER(name)                                                                              \
	NOINLINE static void name(void *unused __attribute__((unused)))                            \
	{                                                                                          \
		TIMED(#name, rest(LENGTH));                                                        \
	}

SLEEPER(in_thread)
SLEEPER(in_child)
SLEEPER(before_exec)
SLEEPER(after_exec)
SLEEPER(after_main)

NOINLINE static void until_killed(void *unused __attribute__((unused)))
{
	pause();
	CHECK(!"pause");
}

static pid_t in_new_process(void (*run)(void *), void *argument)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child)
		return child;
	own_tid = getpid();
	span_count = life_count = 0;
	run(argument);
	print_account();
	_exit(0);
}

static void reap(pid_t child, int wanted)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == wanted);
}

static void become_successor(void *unused)
{
	before_exec(unused);
	print_account();
	execl("/proc/self/exe", "wait_lives", "successor", NULL);
	CHECK(!"exec");
}

/* The thread takes over the id of the main thread, which dies in its wait. */
static void exec_from_thread(void *unused)
{
	start_thread("usurper", become_successor, NULL);
	until_killed(unused);
}

static void outlive_main(void *unused)
{
	rest(LENGTH / 4);
	after_main(unused);
	print_account();
	_exit(0);
}

static void end_main_thread(void *unused __attribute__((unused)))
{
	start_thread("survivor", outlive_main, NULL);
	syscall(SYS_exit, 0); /* pthread_exit would load libgcc_s. */
}

NOINLINE static void across_processes(void *lock)
{
	give_back(lock, "shared", TAKE(lock, "across_processes"));
}

NOINLINE static void hold_for_child(void)
{
	int flags = MAP_SHARED | MAP_ANONYMOUS;
	pthread_mutex_t *lock =
		mmap(NULL, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, flags, -1, 0);
	nanoseconds taken;
	pid_t child;

	make_mutex(lock, "shared");
	taken = TAKE(lock, "hold_for_child");
	child = in_new_process(across_processes, lock);
	rest(3 * LENGTH);
	give_back(lock, "shared", taken);
	reap(child, 0);
}

NOINLINE static void stop_here(void *unused __attribute__((unused)))
{
	signal(SIGCONT, SIG_DFL);
	TIMED("stop_here", raise(SIGSTOP));
}

static void stop_and_continue(void)
{
	pid_t child = in_new_process(stop_here, NULL);

	CHECK(waitpid(child, NULL, WUNTRACED) == child);
	rest(LENGTH);
	kill(child, SIGCONT);
	reap(child, 0);
}

/* One after the other, so that the accounts are not mixed. */
static void family(char **unused __attribute__((unused)))
{
	pid_t victim;

	begin_account();
	victim = in_new_process(until_killed, NULL);
	start_thread("thread", in_thread, NULL);
	join_all();
	reap(in_new_process(in_child, NULL), 0);
	reap(in_new_process(become_successor, NULL), 0);
	kill(victim, SIGKILL);
	reap(victim, SIGKILL);
	reap(in_new_process(exec_from_thread, NULL), 0);
	reap(in_new_process(end_main_thread, NULL), 0);
	hold_for_child();
	stop_and_continue();
	print_account();
}

static void successor(char **unused)
{
	begin_account();
	after_exec(unused);
	print_account();
}

RUN_CASES(CASE(family), CASE(successor))
