/* What programs do to their own process. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <gperftools/profiler.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#pragma weak ProfilerStop

SPINNER(parent_work)
SPINNER(child_work)
SPINNER(other_work)

static void nap(double seconds)
{
	double end = seconds_on(CLOCK_MONOTONIC) + seconds;

	while (seconds_on(CLOCK_MONOTONIC) < end)
		usleep(50000);
}

static void wait_for(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void work(char **arguments)
{
	printf("%d\n", getpid());
	fflush(stdout);
	other_work(strtod(*arguments, NULL));
}

/* After its work it idles, and then ends by the signal with this number, or by _exit for 0. */
static void die(char **arguments)
{
	int number = (int)strtol(*arguments, NULL, 10);

	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	parent_work(0.4);
	nap(1);
	if (number)
		kill(getpid(), number);
	_exit(7);
}

static void copy_live(char **arguments)
{
	static char bytes[1 << 20];

	parent_work(0.4);
	nap(1);

	FILE *from = fopen(arguments[0], "r"), *to = fopen(arguments[1], "w");

	CHECK(fwrite(bytes, fread(bytes, 1, sizeof(bytes), from), 1, to) == 1 && fclose(to) == 0);
	fclose(from);
	other_work(0.2);
}

static void then_exec(char **arguments)
{
	parent_work(0.5);
	execv(*arguments, arguments);
	CHECK(!"exec");
}

static void fork_then_exec(char **arguments)
{
	pid_t child = fork();

	if (!child)
		then_exec(arguments);
	wait_for(child);
}

static void fork_stop_then_exec(char **arguments)
{
	pid_t child = fork();

	if (!child) {
		parent_work(0.5);
		ProfilerStop();
		execv(*arguments, arguments);
		CHECK(!"exec");
	}
	wait_for(child);
}

static void daemon_with_workers(char **arguments)
{
	parent_work(0.2);
	if (fork())
		return;
	setsid();
	if (fork())
		_exit(0);
	CHECK(chdir("/") == 0);
	for (int i = 0; i < 2; i++) {
		if (fork() == 0) {
			printf("%d %s\n", getpid(), i ? "other_work" : "child_work");
			(i ? other_work : child_work)(0.4);
			return;
		}
	}
	while (wait(NULL) > 0)
		continue;
}

/* A slow board can take 0.2 s to find a new thread. */
static double briefly = 0.3, at_length = 1;

static void *thread_work(void *seconds)
{
	other_work(*(const double *)seconds);
	return NULL;
}

static void fork_beside_thread(char **arguments)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, thread_work, &briefly) == 0);

	pid_t child = fork();

	if (!child) {
		printf("%d\n", getpid());
		child_work(0.2);
		for (int fd = 3; fd < 64; fd++)
			CHECK(close(fd) != 0);
		child_work(0.2);
		exit(0);
	}
	wait_for(child);
	pthread_join(thread, NULL);
}

static void thread_in_child(char **arguments)
{
	pid_t child = fork();
	pthread_t thread;

	if (child) {
		wait_for(child);
		parent_work(0.2);
		return;
	}
	printf("%d\n", getpid());
	CHECK(pthread_create(&thread, NULL, thread_work, &at_length) == 0);
	pthread_join(thread, NULL);
}

static void many_children(char **arguments)
{
	size_t size = 64 << 20;
	sigset_t before, after;
	char line[8];

	sink = *(char *)memset(malloc(size), 1, size);
	memset(&before, 0, sizeof(before));
	after = before;
	sigprocmask(SIG_BLOCK, NULL, &before);
	for (int i = 0; i < 15; i++) {
		pid_t child = fork();

		sigprocmask(SIG_BLOCK, NULL, &after);
		CHECK(memcmp(&before, &after, sizeof(before)) == 0);
		if (!child)
			_exit(0);
		wait_for(child);
		CHECK(system("exit 3") == 3 << 8); /* NOLINT(cert-env33-c) */

		FILE *pipe = popen("echo hello", "r"); /* NOLINT(cert-env33-c) */

		CHECK(fgets(line, sizeof(line), pipe) && !strcmp(line, "hello\n") && !pclose(pipe));
		parent_work(0.01);
	}
}

static void close_everything(char **arguments)
{
	parent_work(0.2);
	for (int fd = 0; fd < 1024; fd++)
		close(fd);
	for (int fd = 0; fd < 16; fd++) {
		char name[16];

		snprintf(name, sizeof(name), "own-%d", fd);
		CHECK(open(name, O_WRONLY | O_CREAT, 0666) == fd && write(fd, "mine", 4) == 4);
	}
	CHECK(mkdir("elsewhere", 0777) == 0 && chdir("elsewhere") == 0);
	other_work(0.2);
	exit(42);
}

static void print_lines(int directory, const char *path, const char *prefix)
{
	FILE *file = fdopen(openat(directory, path, O_RDONLY), "r");
	char line[256];

	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, prefix, strlen(prefix)) == 0)
			fputs(line, stdout);
	if (file)
		fclose(file);
}

static void print_for_each_thread(DIR *tasks, const char *file, const char *prefix)
{
	char path[300];

	CHECK(tasks);
	rewinddir(tasks);
	for (struct dirent *entry; (entry = readdir(tasks));) {
		snprintf(path, sizeof(path), "%s/%s", entry->d_name, file);
		if (*entry->d_name != '.')
			print_lines(dirfd(tasks), path, prefix);
	}
}

static void drop_privileges(char **arguments)
{
	DIR *tasks = opendir("/proc/self/task");

	parent_work(0.2);
	CHECK(mkdir("jail", 0755) == 0 && chroot("jail") == 0);
	CHECK(setgroups(0, NULL) == 0 && setgid(4711) == 0 && setuid(4711) == 0);
	other_work(0.3);
	/* The routine check comes each second, so this is too soon for it. */
	nap(0.25);
	print_for_each_thread(tasks, "status", "Uid:");
	print_for_each_thread(tasks, "status", "Gid:");
}

/* Prints all that a program can see of the agent. */
static void look_around(char **arguments)
{
	struct itimerval timer;

	for (int number = 1; number <= 64; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN)
			printf("handler %d\n", number);
	}
	for (int fd = 3; fd < 2048; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("descriptor %d\n", fd);
	CHECK(getitimer(ITIMER_PROF, &timer) == 0 && !timer.it_interval.tv_usec);
	print_lines(AT_FDCWD, "/proc/self/timers", "ID:");
	print_for_each_thread(opendir("/proc/self/task"), "comm", "crossprof");
}

static void print_environment(char **arguments)
{
	for (char **entry = environ; *entry; entry++)
		puts(*entry);
}

static volatile sig_atomic_t own_signals;

static void count_signal(int number)
{
	own_signals++;
}

static void own_sigprof(char **arguments)
{
	signal(SIGPROF, count_signal);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 50000 }, { 0, 50000 } }, NULL);
	parent_work(0.5);
	printf("%d\n", own_signals);
}

static void own_sigurg(char **arguments)
{
	signal(SIGURG, count_signal);
	parent_work(0.2);
	nap(0.3);
	own_signals = 0;
	other_work(0.4);
	raise(SIGURG);
	printf("%d\n", own_signals);
}

static void reset_signals(char **arguments)
{
	for (int round = 0; round < 3; round++) {
		for (int number = 1; number < 64; number++)
			signal(number, SIG_DFL);
		parent_work(0.5);
	}
}

static void toggle(char **arguments)
{
	printf("%d\n", getpid());
	for (int round = 0; round < 2; round++) {
		parent_work(0.15);
		raise(SIGUSR2);
		nap(0.3);
		(round ? other_work : child_work)(0.3);
		raise(SIGUSR2);
		nap(0.3);
	}
}

/* Works in three phases of one second each, by the wall clock. */
static void phases(char **arguments)
{
	void (*const phase[])(double) = { parent_work, child_work, other_work };
	double start = seconds_on(CLOCK_MONOTONIC);

	for (int i = 0; i < 3; i++)
		while (seconds_on(CLOCK_MONOTONIC) < start + i + 1)
			phase[i](0.01);
}

static void limit_file_size(char **arguments)
{
	/* The first sample may bring the vdso's 3 KiB with it. */
	const off_t limit = 6000;
	struct stat file;

	CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ limit, limit }) == 0);
	while (stat("cpu.prof", &file) == 0 && file.st_size < limit &&
	       seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 20)
		parent_work(0.2);
	parent_work(0.3);
	exit(5);
}

static void break_stderr(char **arguments)
{
	int ends[2];

	CHECK(pipe(ends) == 0 && close(ends[0]) == 0 && dup2(ends[1], 2) == 2);
	execv(*arguments, arguments);
}

RUN_CASES(CASE(work), CASE(die), CASE(copy_live), CASE(then_exec), CASE(fork_then_exec),
	  CASE(fork_stop_then_exec), CASE(daemon_with_workers), CASE(fork_beside_thread),
	  CASE(thread_in_child), CASE(many_children), CASE(close_everything), CASE(drop_privileges),
	  CASE(look_around), CASE(print_environment), CASE(own_sigprof), CASE(own_sigurg),
	  CASE(reset_signals), CASE(toggle), CASE(phases), CASE(limit_file_size),
	  CASE(break_stderr))
