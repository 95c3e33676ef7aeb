/*
 * Threads that wait or work in many ways. The one named X is in run_X > in_X. Each ends the process
 * with status 99 if a call of its own is disturbed. SIGUSR1 ends it with 0.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define HOUR 3600

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static char large[4 << 20];

#define THREAD(name)                                                                               \
	NOINLINE static void in_##name(int *fds);                                                  \
	NOINLINE static void *run_##name(void *fds)                                                \
	{                                                                                          \
		prctl(PR_SET_NAME, #name);                                                         \
		in_##name(fds);                                                                    \
		CHECK(!#name);                                                                     \
		return NULL;                                                                       \
	}                                                                                          \
	static void in_##name(int *fds __attribute__((unused)))

/* The call must never return. */
#define WAITER(name, call)                                                                         \
	THREAD(name)                                                                               \
	{                                                                                          \
		sink = (unsigned)(call);                                                           \
	}

static int wait_for_events(int milliseconds)
{
	static __thread int fd;

	fd = fd ?: epoll_create1(0);
	return epoll_wait(fd, &(struct epoll_event){ 0 }, 1, milliseconds);
}

WAITER(epoll, wait_for_events(-1))
WAITER(mutex, pthread_mutex_lock(&held))
WAITER(sleep, nanosleep(&(struct timespec){ HOUR, 0 }, NULL))
WAITER(poll, poll(NULL, 0, HOUR * 1000))
WAITER(select, select(0, NULL, NULL, NULL, &(struct timeval){ HOUR, 0 }))
WAITER(pipe_read, pipe(fds) + read(fds[0], large, 1))
WAITER(pipe_write, pipe(fds) + write(fds[1], large, sizeof(large)))

THREAD(recv_timeout)
{
	const struct timeval timeout = { HOUR, 0 };

	CHECK(!setsockopt(fds[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	sink = (unsigned)recv(fds[0], large, 1, 0);
}

THREAD(recv_all)
{
	CHECK(write(fds[1], "ab", 2) == 2);
	sink = (unsigned)recv(fds[0], large, 8, MSG_WAITALL);
}

/* Until its child ends, this wait is uninterruptible. */
THREAD(vfork)
{
	if (!vfork()) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
		/* NOLINTNEXTLINE(clang-analyzer-unix.Vfork) */
		syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
		syscall(SYS_ppoll, NULL, 0, NULL, NULL);
		_exit(0);
	}
	KEEP_FRAME();
}

THREAD(restless)
{
	while (!nanosleep(&(struct timespec){ 0, 2000000 }, NULL) && !wait_for_events(2))
		continue;
}

THREAD(long_reads)
{
	const int fd = open("/dev/urandom", O_RDONLY);

	while (read(fd, large, sizeof(large)) == sizeof(large))
		continue;
}

static volatile int is_spinning = 1;

THREAD(spin)
{
	while (is_spinning)
		sink++;
}

NOINLINE static void descend(int depth) /* NOLINT(misc-no-recursion) */
{
	volatile char frame[1000];

	frame[0] = 0;
	if (depth)
		descend(depth - 1);
	while (is_spinning)
		sink += (unsigned)frame[0];
}

/* Its stack is larger than a sample by perf events can hold. */
THREAD(deep_spin)
{
	descend(100);
	KEEP_FRAME();
}

#define ROW(name)                                                                                  \
	{                                                                                          \
#name, run_##name                                                                  \
	}

static const struct {
	const char *name;
	void *(*run)(void *fds);
} kinds[] = {
	ROW(epoll),     ROW(mutex),      ROW(sleep),        ROW(poll),      ROW(select),
	ROW(pipe_read), ROW(pipe_write), ROW(recv_timeout), ROW(recv_all),  ROW(vfork),
	ROW(restless),  ROW(long_reads), ROW(spin),         ROW(deep_spin),
};

static void start(const char *name)
{
	int *fds = calloc(2, sizeof(*fds));
	pthread_t thread;
	size_t i = 0;

	while (strcmp(kinds[i].name, name) != 0)
		CHECK(++i < sizeof(kinds) / sizeof(*kinds));
	CHECK(!socketpair(AF_UNIX, SOCK_STREAM, 0, fds));
	CHECK(!pthread_create(&thread, NULL, kinds[i].run, fds));
}

NOINLINE static void in_main(const sigset_t *signals)
{
	CHECK(sigtimedwait(signals, NULL, &(struct timespec){ HOUR, 0 }) == SIGUSR1);
}

/* Returns in a child, whose pid it prints, and traces that with all its threads to its end. */
static void be_traced(void)
{
	const pid_t child = fork();
	int status = 0;

	if (!child) {
		CHECK(!ptrace(PTRACE_TRACEME, 0, NULL, NULL));
		raise(SIGSTOP);
		return;
	}
	printf("%d\n", child);
	fflush(stdout);
	for (pid_t tid; (tid = waitpid(-1, &status, __WALL)) != child || WIFSTOPPED(status);) {
		CHECK(tid > 0);
		ptrace(PTRACE_SETOPTIONS, tid, NULL, PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL);
		ptrace(PTRACE_CONT, tid, NULL, NULL);
	}
	_exit(status != 0);
}

/* The arguments name the threads, after an optional "traced". */
int main(int argc, char **argv)
{
	sigset_t signals;

	if (argc > 1 && !strcmp(argv[1], "traced")) {
		be_traced();
		argc--;
		argv++;
	}
	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
	pthread_mutex_lock(&held);
	for (int i = 1; i < argc; i++)
		start(argv[i]);
	in_main(&signals);
	_exit(0);
}
