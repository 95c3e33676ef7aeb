/* Signal masks, clones and scheduling use raw system calls. A libc hides its own signals from
 * sigprocmask, knows nothing of a process that it did not fork, and may lack sched_setscheduler. */
#include "launcher/keeper.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define WATCH_INTERVAL_MS 100

struct keeper {
	const struct payload *payloads;
	size_t count;
	/* The program's /proc/PID/status. Unlike a pid, it never comes to mean another process, and
	 * unlike a pidfd, every kernel and seccomp filter allows it. */
	int status;
	int report; /* A pipe to the launcher, for the keeper's pid or a negated errno. */
};

static bool is_needed(const struct keeper *keeper, int fd)
{
	for (size_t i = 0; i < keeper->count; i++)
		if (fd == keeper->payloads[i].fd)
			return true;
	return fd == keeper->status || fd == keeper->report;
}

/*
 * Closes inherited descriptors, or a pipe, socket or lock that the program closes would stay open.
 */
static bool close_others(const struct keeper *keeper)
{
	DIR *list = opendir("/proc/self/fd");

	if (!list)
		return false;
	for (const struct dirent *entry; (entry = readdir(list));) {
		int fd = (int)strtol(entry->d_name, NULL, 10);

		if (*entry->d_name != '.' && fd != dirfd(list) && !is_needed(keeper, fd))
			close(fd);
	}
	closedir(list);
	return true;
}

/*
 * It checks for a seccomp filter first, which may kill a process that changes its policy, as
 * systemd's ~@resources does.
 */
static void drop_real_time(void)
{
	const struct sched_param none = { 0 };
	long policy = syscall(SYS_sched_getscheduler, 0);

	if (policy != SCHED_FIFO && policy != SCHED_RR)
		return;

	int seccomp = prctl(PR_GET_SECCOMP, 0, 0, 0, 0);

	if (seccomp == 0 || (seccomp < 0 && errno == EINVAL))
		syscall(SYS_sched_setscheduler, 0, SCHED_OTHER, &none);
}

static bool has_ended(int status)
{
	char text[4096];
	ssize_t size = pread(status, text, sizeof(text) - 1, 0);

	if (size < 0)
		return errno != ENOMEM;
	text[size] = '\0';
	/* A process whose main thread has exited shows as a zombie while the others still run. */
	return strstr(text, "\nState:\tZ") && strstr(text, "\nThreads:\t1\n");
}

/* The result differs from getpid's if /proc belongs to an outer pid namespace. */
static pid_t pid_in_proc(void)
{
	char text[16] = "";

	return readlink("/proc/self", text, sizeof(text) - 1) < 0 ? -errno
								  : (pid_t)strtol(text, NULL, 10);
}

static void report(const struct keeper *keeper, pid_t result)
{
	/* If this fails the launcher is dead, and the keeper is about to notice. */
	(void)!write(keeper->report, &result, sizeof(result));
	close(keeper->report);
}

static _Noreturn void keep(const struct keeper *keeper)
{
	if (setsid() < 0 || chdir("/") != 0 || !close_others(keeper)) {
		report(keeper, -errno);
		_exit(EXIT_FAILURE);
	}
	prctl(PR_SET_NAME, "crossprof-keep", 0, 0, 0);
	report(keeper, pid_in_proc());
	/*
	 * This comes after the report, so a real-time launcher never waits for an ordinary process.
	 */
	drop_real_time();
	while (!has_ended(keeper->status))
		poll(NULL, 0, WATCH_INTERVAL_MS);
	for (size_t i = 0; i < keeper->count; i++)
		payload_remove(&keeper->payloads[i]);
	_exit(EXIT_SUCCESS);
}

/*
 * Like fork. With `exit_signal` 0, the parent gets no SIGCHLD and a plain wait ignores the child.
 */
static pid_t clone_process(int exit_signal)
{
	return (pid_t)syscall(SYS_clone, exit_signal, 0, 0, 0, 0);
}

/* Leaves the keeper an orphan, which init or a subreaper adopts. */
static _Noreturn void keep_in_grandchild(const struct keeper *keeper)
{
	pid_t child = clone_process(SIGCHLD);

	if (child == 0)
		keep(keeper);
	if (child < 0)
		report(keeper, -errno);
	_exit(EXIT_SUCCESS);
}

static bool adopts_orphans(void)
{
	int subreaper = 0;

	prctl(PR_GET_CHILD_SUBREAPER, &subreaper, 0, 0, 0);
	return subreaper || getpid() == 1;
}

/* For qemu-user, which allows no exit signal but SIGCHLD. The resulting signal is consumed here. */
static bool spawn_by_fork(const struct keeper *keeper)
{
	sigset_t pending, child_ended;

	sigpending(&pending);

	pid_t child = clone_process(SIGCHLD);

	if (child < 0)
		return false;
	if (child == 0)
		keep_in_grandchild(keeper);
	waitpid(child, NULL, 0);
	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	if (!sigismember(&pending, SIGCHLD))
		sigtimedwait(&child_ended, NULL, &(struct timespec){ 0 });
	return true;
}

static bool spawn(const struct keeper *keeper)
{
	/*
	 * If this process adopts orphans, an orphaned keeper would come back as an ordinary child
	 * that wait can see. It then stays a direct child, with no exit signal.
	 */
	bool direct = adopts_orphans();
	pid_t child = clone_process(0);

	if (child < 0)
		return spawn_by_fork(keeper);
	if (child == 0 && direct)
		keep(keeper);
	if (child == 0)
		keep_in_grandchild(keeper);
	if (!direct)
		waitpid(child, NULL, (int)__WCLONE);
	return true;
}

/* Returns the keeper's pid, or a negated errno. */
static pid_t spawn_and_listen(struct keeper *keeper)
{
	const uint64_t all = UINT64_MAX;
	uint64_t before;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) != 0)
		return -errno;
	keeper->report = ends[1];
	/* The keeper inherits this mask, and never changes it. */
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all, &before, sizeof(all));

	pid_t result = spawn(keeper) ? 0 : -errno;

	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof(before));
	close(ends[1]);
	if (!result && read(ends[0], &result, sizeof(result)) != sizeof(result))
		result = -ESRCH;
	close(ends[0]);
	return result;
}

pid_t keeper_start(const struct payload *payloads, size_t count)
{
	struct keeper keeper = { payloads, count, open("/proc/self/status", O_RDONLY | O_CLOEXEC),
				 -1 };

	if (keeper.status < 0)
		return -1;

	pid_t result = spawn_and_listen(&keeper);

	close(keeper.status);
	if (result > 0)
		return result;
	errno = -result;
	return -1;
}
