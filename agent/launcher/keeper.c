#include "launcher/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "runtime/start.h"
#include "runtime/strings.h"
#include "runtime/system.h"

#define WATCH_INTERVAL_US 100000

struct keeper {
	const struct payload *payloads;
	size_t count;
	/* The program's /proc/PID/status. Unlike a pid, it never comes to mean another process, and
	 * unlike a pidfd, every kernel and seccomp filter allows it. */
	int status;
	int report; /* A pipe to the launcher, for the keeper's pid or a negated errno. */
};

/* The rest are closed, or a pipe, socket or lock that the program closes would stay open. */
static bool is_needed(int fd, const void *arg)
{
	const struct keeper *keeper = arg;

	for (size_t i = 0; i < keeper->count; i++)
		if (fd == keeper->payloads[i].fd)
			return true;
	return fd == keeper->status || fd == keeper->report;
}

/*
 * It checks for a seccomp filter first, which may kill a process that changes its policy, as
 * systemd's ~@resources does.
 */
static void drop_real_time(void)
{
	const struct sched_param none = { 0 };
	long policy = sys(sched_getscheduler, 0);

	if (policy != SCHED_FIFO && policy != SCHED_RR)
		return;

	long seccomp = sys(prctl, PR_GET_SECCOMP);

	if (seccomp == 0 || seccomp == -EINVAL)
		sys(sched_setscheduler, 0, SCHED_OTHER, &none);
}

static bool has_ended(int status)
{
	char text[4096];
	long size = sys_pread(status, text, sizeof(text), 0);

	if (size < 0)
		return size != -ENOMEM;
	/* A process whose main thread has exited shows as a zombie while the others still run. */
	return text_search(text, (size_t)size, "\nState:\tZ") &&
	       text_search(text, (size_t)size, "\nThreads:\t1\n");
}

/* The result differs from getpid's if /proc belongs to an outer pid namespace. */
static int pid_in_proc(void)
{
	char text[16];
	const char *at = text;
	long result = sys_read_link("/proc/self", text, sizeof(text));

	return result < 0 ? (int)result : (int)text_parse(&at, 10);
}

static void report(const struct keeper *keeper, int result)
{
	/* If this fails the launcher is dead, and the keeper is about to notice. */
	sys(write, keeper->report, &result, sizeof(result));
	sys(close, keeper->report);
}

static _Noreturn void keep(const struct keeper *keeper)
{
	long result = sys(setsid);

	if (result >= 0)
		result = sys(chdir, "/") ?: sys_close_others(is_needed, keeper) ? 0 : -ENOENT;
	if (result) {
		report(keeper, (int)result);
		runtime_exit(EXIT_OWN_FAILURE);
	}
	sys(prctl, PR_SET_NAME, "crossprof-keep");
	report(keeper, pid_in_proc());
	/*
	 * This comes after the report, so a real-time launcher never waits for an ordinary process.
	 */
	drop_real_time();
	while (!has_ended(keeper->status))
		sys_poll_for(NULL, 0, WATCH_INTERVAL_US);
	for (size_t i = 0; i < keeper->count; i++)
		payload_remove(&keeper->payloads[i]);
	runtime_exit(0);
}

/* Leaves the keeper an orphan, which init or a subreaper adopts. */
static _Noreturn void keep_in_grandchild(const struct keeper *keeper)
{
	int child = sys_fork(SIGCHLD);

	if (child == 0)
		keep(keeper);
	if (child < 0)
		report(keeper, child);
	runtime_exit(0);
}

static bool adopts_orphans(void)
{
	int subreaper = 0;

	sys(prctl, PR_GET_CHILD_SUBREAPER, &subreaper);
	return subreaper || sys(getpid) == 1;
}

/* For qemu-user, which allows no exit signal but SIGCHLD. The resulting signal is consumed here. */
static int spawn_by_fork(const struct keeper *keeper)
{
	uint64_t pending = 0;

	sys(rt_sigpending, &pending, SYS_SIGSET_SIZE);

	int child = sys_fork(SIGCHLD);

	if (child < 0)
		return child;
	if (child == 0)
		keep_in_grandchild(keeper);
	sys(wait4, child);
	if (!(pending & SYS_SIGNAL_BIT(SIGCHLD)))
		sys_take_signal(SIGCHLD, NULL);
	return 0;
}

/* Returns 0 or a negative errno. */
static int spawn(const struct keeper *keeper)
{
	/*
	 * If this process adopts orphans, an orphaned keeper would come back as an ordinary child
	 * that wait can see. It then stays a direct child, with no exit signal.
	 */
	bool direct = adopts_orphans();
	int child = sys_fork(0);

	if (child < 0)
		return spawn_by_fork(keeper);
	if (child == 0 && direct)
		keep(keeper);
	if (child == 0)
		keep_in_grandchild(keeper);
	if (!direct)
		sys(wait4, child, NULL, __WCLONE);
	return 0;
}

/* Returns the keeper's pid, or a negative errno. */
static int spawn_and_listen(struct keeper *keeper)
{
	int ends[2] = { -1, -1 }, result = (int)sys(pipe2, ends, O_CLOEXEC);

	if (result)
		return result;
	keeper->report = ends[1];

	/* The keeper inherits this mask, and never changes it. */
	const uint64_t before = sys_block_signals();

	result = spawn(keeper);
	sys_restore_signals(before);
	sys(close, ends[1]);
	if (!result && sys(read, ends[0], &result, sizeof(result)) != sizeof(result))
		result = -ESRCH;
	sys(close, ends[0]);
	return result;
}

int keeper_start(const struct payload *payloads, size_t count)
{
	struct keeper keeper = { payloads, count, sys_open(SYS_CWD, "/proc/self/status", O_RDONLY),
				 -1 };

	if (keeper.status < 0)
		return keeper.status;

	int result = spawn_and_listen(&keeper);

	sys(close, keeper.status);
	return result;
}
