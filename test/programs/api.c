/* The ten functions of gperftools/profiler.h. It compiles as C and as C++. */
#include <errno.h>
#include <gperftools/profiler.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

SPINNER(before)
SPINNER(during)
SPINNER(after)

static void start_and_stop(char **arguments)
{
	before(0.1);
	CHECK(!ProfilingIsEnabledForAllThreads());
	ProfilerStop();
	ProfilerFlush();
	errno = 4711;
	CHECK(!ProfilerStart("/no/such/folder/cpu.prof") && !ProfilerStart(NULL));
	CHECK(ProfilerStart(*arguments) == 1 && !ProfilerStart("second.prof"));
	ProfilerDisable();
	ProfilerRegisterThread();
	CHECK(errno == 4711 && ProfilingIsEnabledForAllThreads());
	during(0.3);
	ProfilerEnable();
	ProfilerStop();
	CHECK(errno == 4711 && !ProfilingIsEnabledForAllThreads());
	after(0.1);
}

static void state(char **arguments)
{
	struct {
		struct ProfilerState state;
		char guard[32];
	} got;

	memset(&got, 'x', sizeof(got));
	CHECK(ProfilerStart(*arguments));
	during(0.3);
	ProfilerGetCurrentState(&got.state);
	CHECK(got.state.enabled == 1 && strcmp(got.state.profile_name, *arguments) == 0);
	CHECK(got.state.samples_gathered > 15 && got.state.samples_gathered < 45);
	CHECK(time(NULL) - got.state.start_time >= -1 && time(NULL) - got.state.start_time < 60);
	ProfilerStop();
	ProfilerGetCurrentState(&got.state);
	CHECK(!got.state.enabled && !got.state.start_time && !*got.state.profile_name &&
	      !got.state.samples_gathered);
	CHECK(*got.guard == 'x' && memcmp(got.guard, got.guard + 1, sizeof(got.guard) - 1) == 0);
	printf("%zu\n", sizeof(got.state));
}

static void flush(char **arguments)
{
	struct ProfilerState now;

	CHECK(ProfilerStart(*arguments));
	during(0.2);
	ProfilerGetCurrentState(&now);
	ProfilerFlush();
	printf("%d\n", now.samples_gathered);
	fflush(stdout);
	_exit(0);
}

/* Repeats `step` while a child stops this process five times. */
static void stopped_in(void (*step)(void), const char *path)
{
	const pid_t parent = getpid();
	int started[2];
	char byte = 0;

	CHECK(pipe(started) == 0);

	const pid_t child = fork();

	CHECK(child >= 0);
	if (!child) {
		close(started[1]);
		for (int left = read(started[0], &byte, 1) == 1 ? 5 : 0; left; left--) {
			usleep(50000);
			kill(parent, SIGSTOP);
			usleep(100000);
			kill(parent, SIGCONT);
		}
		_exit(0);
	}
	CHECK(ProfilerStart(path) && write(started[1], &byte, 1) == 1);
	while (!waitpid(child, NULL, WNOHANG))
		for (int i = 0; i < 20; i++)
			step();
	ProfilerStop();
}

static void stopped_in_flush(char **arguments)
{
	stopped_in(ProfilerFlush, *arguments);
}

/* It keeps the registers as a successful change of the signal mask leaves them. */
static void work_with_stale_registers(void)
{
#if defined(__aarch64__)
	register long call __asm__("x8") = SYS_rt_sigprocmask, result __asm__("x0") = 0;
#elif defined(__arm__)
	register long call __asm__("r7") = SYS_rt_sigprocmask, result __asm__("r0") = 0;
#else
	long call = 0, result = 0;
#endif

	for (int i = 0; i < 100000; i++)
		__asm__ volatile("" : "+r"(call), "+r"(result));
}

static void stopped_in_work(char **arguments)
{
	stopped_in(work_with_stale_registers, *arguments);
}

/* Between the agent's call and the unblocking, it makes no call that would overwrite the registers
 * which the agent has left behind. */
static void blocked_after_flush(char **arguments)
{
	sigset_t all;

	sigfillset(&all);
	/* First, since the start is a real wait for the agent. */
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	CHECK(ProfilerStart(*arguments));
	for (unsigned rounds = 1u << 20; rounds && in_time(0.5); rounds *= 2) {
		ProfilerFlush();
		for (unsigned i = 0; i < rounds; i++)
			sink++;
		pthread_sigmask(SIG_UNBLOCK, &all, NULL);
		pthread_sigmask(SIG_BLOCK, &all, NULL);
	}
	ProfilerStop();
}

static __thread int wanted;

static int in_wanted_thread(void *calls)
{
	__atomic_add_fetch((int *)calls, 1, __ATOMIC_RELAXED);
	errno = 1;
	return wanted;
}

static void *unwanted_thread(void *unused)
{
	errno = 0;
	after(0.3);
	CHECK(errno == 0);
	return unused;
}

static void filter(char **arguments)
{
	static int calls;
	struct ProfilerOptions options = { in_wanted_thread, &calls };
	pthread_t thread;

	wanted = 1;
	CHECK(ProfilerStartWithOptions(*arguments, &options));
	memset(&options, 0, sizeof(options));
	CHECK(pthread_create(&thread, NULL, unwanted_thread, NULL) == 0);
	during(0.3);
	pthread_join(thread, NULL);
	ProfilerStop();
	CHECK(calls > 10);
	CHECK(ProfilerStartWithOptions("plain.prof", NULL));
}

static void print_trace(int skip, const void *context)
{
	void *pcs[4] = { 0 };
	int depth = ProfilerGetStackTrace(pcs, 3, skip, context);

	CHECK(!pcs[3]);
	for (int i = 0; i < depth; i++)
		printf("%p ", pcs[i]);
	putchar('\n');
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	print_trace(0, context);
	fflush(stdout);
	_exit(0);
}

NOINLINE static void inner(volatile int *nowhere)
{
	void *pcs[3];

	CHECK(ProfilerGetStackTrace(pcs, 0, 0, NULL) == 0);
	CHECK(ProfilerGetStackTrace(pcs, 3, 0, NULL) == 3);
	printf("%p %p %p\n", pcs[0], pcs[1], pcs[2]);
	CHECK(ProfilerGetStackTrace(pcs, 2, 1, NULL) == 2);
	printf("%p %p\n", pcs[0], pcs[1]);
	(void)time(NULL);
	*nowhere = 1; /* NOLINT(clang-analyzer-core.NullDereference): the fault is the point. */
	puts("not reached");
}

NOINLINE static void outer(void)
{
	inner(NULL);
	KEEP_FRAME();
}

NOINLINE static void stack_trace(char **arguments)
{
	struct sigaction action;

	memset(&action, 0, sizeof(action));
	action.sa_sigaction = on_fault;
	action.sa_flags = SA_SIGINFO;
	sigaction(SIGSEGV, &action, NULL);
	outer();
	KEEP_FRAME();
}

static void stop_now(int signal)
{
	ProfilerStop(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): it is under test. */
	_exit(0);
}

static void stop_in_handler(char **arguments)
{
	signal(SIGTERM, stop_now);
	CHECK(ProfilerStart(*arguments));
	during(0.2);
	raise(SIGTERM);
}

static void *short_thread(void *unused)
{
	ProfilerRegisterThread();
	during(0.02);
	return unused;
}

static void register_threads(char **arguments)
{
	CHECK(ProfilerStart(*arguments));
	for (int i = 0; i < 30; i++) {
		pthread_t thread;

		CHECK(pthread_create(&thread, NULL, short_thread, NULL) == 0);
		pthread_join(thread, NULL);
	}
}

RUN_CASES(CASE(start_and_stop), CASE(state), CASE(flush), CASE(filter), CASE(stack_trace),
	  CASE(stop_in_handler), CASE(register_threads), CASE(stopped_in_flush),
	  CASE(stopped_in_work), CASE(blocked_after_flush))
