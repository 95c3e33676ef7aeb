/* Both sides of crossprof-agent: cases that set the scene and then exec their arguments, and cases
 * that look at what they were given. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

SPINNER(launched_work)

static void become(char **arguments)
{
	fflush(stdout);
	CHECK(execvp(arguments[0], arguments) == 0);
}

static void exit_like(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status));
	exit(WEXITSTATUS(status));
}

static void subreaper(char **arguments)
{
	CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0);
	become(arguments);
}

/* /proc stays that of the outer namespace. */
static void pid_one(char **arguments)
{
	CHECK(unshare(CLONE_NEWPID) == 0);

	pid_t child = fork();

	if (child == 0)
		become(arguments);
	exit_like(child);
}

static void own_proc(char **arguments)
{
	CHECK(unshare(CLONE_NEWNS) == 0 && mount("proc", "/proc", "proc", 0, NULL) == 0);
	become(arguments);
}

static void blocking(char **arguments)
{
	/* 32 is one of libc's own, which sigprocmask leaves out. */
	const unsigned long long mask = 1ULL << (SIGCHLD - 1) | 1ULL << (SIGUSR1 - 1) | 1ULL << 31;

	CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof(mask)) == 0);
	become(arguments);
}

static void pending(char **arguments)
{
	CHECK(kill(getpid(), SIGCHLD) == 0 && kill(getpid(), SIGUSR1) == 0);
	become(arguments);
}

static void ignoring(char **arguments)
{
	signal(SIGCHLD, SIG_IGN);
	signal(SIGHUP, SIG_IGN);
	become(arguments);
}

static void real_time(char **arguments)
{
	CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }) == 0);
	become(arguments);
}

static void install(struct sock_filter *steps, unsigned short count)
{
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ count, steps }) ==
	      0);
}

static void deny(unsigned call, unsigned action)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install(steps, sizeof(steps) / sizeof(*steps));
}

static void no_memfd(char **arguments)
{
	deny(SYS_memfd_create, SECCOMP_RET_ERRNO | ENOSYS);
	become(arguments);
}

/* Refuses, as qemu-user does, a clone with no flags and no exit signal. */
static void no_quiet_clone(char **arguments)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EINVAL),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	install(steps, sizeof(steps) / sizeof(*steps));
	become(arguments);
}

/* The calls of systemd's @resources and @privileged that a daemon might make. */
static void confined(char **arguments)
{
	static const unsigned calls[] = {
		SYS_setpriority,
		SYS_setrlimit,
		SYS_ioprio_set,
		SYS_sched_setattr,
		SYS_sched_setparam,
		SYS_sched_setscheduler,
		SYS_sched_setaffinity,
		SYS_capset,
		SYS_chroot,
		SYS_vhangup,
#ifdef __arm__
		SYS_nice,
		SYS_fchown32,
		SYS_setgroups32,
		SYS_setuid32,
		SYS_setreuid32,
		SYS_setresuid32,
#endif
	};

	for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
		deny(calls[i], SECCOMP_RET_KILL_PROCESS);
	become(arguments);
}

static void close_all(void)
{
	for (int fd = 0; fd < 1024; fd++)
		close(fd);
}

static void no_streams(char **arguments)
{
	close_all();
	become(arguments);
}

static void identify(char **arguments)
{
	printf("%d %d %d %d\n", getpid(), getppid(), getpgrp(), getsid(0));
	if (*arguments)
		become(arguments);
}

/* Prints the signal state, and checks that there is no child. */
static void signal_state(char **arguments)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	usleep(300000);
	CHECK(status && wait(NULL) < 0 && errno == ECHILD);
	while (fgets(line, sizeof(line), status))
		if (strstr(line, "Pnd:") || strstr(line, "SigBlk:") || strstr(line, "SigIgn:"))
			fputs(line, stdout);
	fclose(status);
}

static void leader(char **arguments)
{
	pid_t child = fork();

	if (child != 0)
		exit_like(child);
	CHECK(setsid() > 0);
	become(arguments);
}

/* Has a child signal the group, and counts. Real-time signals queue, so no two can merge. */
static void count_signals(char **arguments)
{
	sigset_t counted;
	int count = 0;

	sigemptyset(&counted);
	sigaddset(&counted, SIGRTMIN);
	sigprocmask(SIG_BLOCK, &counted, NULL);
	if (fork() == 0)
		_exit(kill(0, SIGRTMIN));
	CHECK(wait(NULL) > 0);
	for (double end = seconds_on(CLOCK_MONOTONIC) + 1; seconds_on(CLOCK_MONOTONIC) < end;)
		count += sigtimedwait(&counted, NULL, &(struct timespec){ 0, 100000000 }) > 0;
	printf("%d\n", count);
}

static void work(char **arguments)
{
	CHECK(strstr(getenv("LD_PRELOAD") ?: "", arguments[0]));
	launched_work(0.3);
}

static void *exec_later(void *arguments)
{
	/* Long enough for a keeper that was going to end too soon to do so. */
	sleep(1);
	close_all();
	become(arguments);
	return NULL;
}

/* The first thread leaves, and a second one closes every descriptor and execs. */
static void later(char **arguments)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, exec_later, arguments) == 0);
	syscall(SYS_exit, 0);
}

static void no_descriptors(char **arguments)
{
	for (int fd = 0; fd < 1024; fd++)
		CHECK(fcntl(fd, F_GETFD) < 0);
	become(arguments);
}

/* Runs a program to its end, and then, while it is a zombie, the script that comes before it. */
static void never_reap(char **arguments)
{
	siginfo_t info;
	pid_t child = fork();

	if (child == 0)
		become(arguments + 1);
	CHECK(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT) == 0 && !info.si_status);
	child = fork();
	if (child == 0)
		become((char *[]){ "sh", "-c", arguments[0], NULL });
	exit_like(child);
}

RUN_CASES(CASE(subreaper), CASE(pid_one), CASE(own_proc), CASE(blocking), CASE(pending),
	  CASE(ignoring), CASE(real_time), CASE(no_memfd), CASE(no_quiet_clone), CASE(confined),
	  CASE(no_streams), CASE(identify), CASE(signal_state), CASE(leader), CASE(count_signals),
	  CASE(work), CASE(later), CASE(no_descriptors), CASE(never_reap))
