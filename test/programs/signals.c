/* Programs with their own ideas about signals, and ones that do long reads and writes. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

SPINNER(work)

static volatile sig_atomic_t received;

static void count(int number)
{
	received++;
}

static void set_all(void (*handler)(int))
{
	for (int number = 1; number <= SIGRTMAX; number++)
		signal(number, handler);
}

/* Prints the first signal that it gets, which should be its own alarm. */
static void await_any(char **arguments)
{
	struct signalfd_siginfo info;
	sigset_t all;
	int number;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	work(0.4);
	alarm(1);
	if (strcmp(*arguments, "signalfd") == 0) {
		CHECK(read(signalfd(-1, &all, 0), &info, sizeof(info)) == sizeof(info));
		number = (int)info.ssi_signo;
	} else {
		CHECK(sigwait(&all, &number) == 0);
	}
	printf("%d\n", number);
}

static void handle_all(char **arguments)
{
	set_all(count);
	work(0.5);
	raise(SIGURG);
	raise(SIGPROF);
	printf("%d\n", received);
}

static void handle_then_reset(char **arguments)
{
	for (int round = 0; round < 2; round++) {
		signal(SIGURG, count);
		work(0.15);
		set_all(round ? SIG_IGN : SIG_DFL);
		work(0.15);
	}
	printf("%d\n", received);
}

static void *change_ids(void *unused)
{
	for (int i = 0; i < 50; i++) {
		CHECK(setgid(getgid()) == 0);
		work(0.01);
	}
	return unused;
}

static void *await_cancellation(void *unused)
{
	while (pause())
		continue;
	return unused;
}

/* libc does both by signals of its own. */
static void use_libcs_signals(char **arguments)
{
	pthread_t sleeper, changer;
	void *result;

	work(0.1);
	CHECK(pthread_create(&sleeper, NULL, await_cancellation, NULL) == 0);
	CHECK(pthread_cancel(sleeper) == 0 && pthread_join(sleeper, &result) == 0);
	CHECK(pthread_create(&changer, NULL, change_ids, NULL) == 0);
	work(0.6);
	CHECK(result == PTHREAD_CANCELED && pthread_join(changer, NULL) == 0);
	puts("0");
}

static void block_past_libc(char **arguments)
{
	const unsigned long long all = ~0ull;

	work(0.05);
	CHECK(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof(all)) == 0);
	work(strtod(arguments[0], NULL));
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* Prints how many calls were short, and its user and kernel time. */
static void long_calls(char **arguments)
{
	static char bytes[1 << 20];
	int zero = open("/dev/zero", O_RDONLY), ends[2], cut = 0;
	struct rusage usage;

	CHECK(pipe(ends) == 0);
	if (!fork()) {
		close(ends[1]);
		while (read(ends[0], bytes, sizeof(bytes)) > 0)
			continue;
		_exit(0);
	}
	while (in_time(2)) {
		/* The calls get at least a third of the time, however fast the processor is. */
		double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + 0.015;

		do {
			for (int i = 0; i < 8; i++)
				cut += read(zero, bytes, sizeof(bytes)) != sizeof(bytes);
			cut += getrandom(bytes, sizeof(bytes), 0) != sizeof(bytes);
			cut += write(ends[1], bytes, sizeof(bytes)) != sizeof(bytes);
		} while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end);
		work(0.03);
	}
	close(ends[1]);
	wait(NULL);
	getrusage(RUSAGE_THREAD, &usage);
	printf("%d %f %f\n", cut, seconds_of(usage.ru_utime), seconds_of(usage.ru_stime));
}

RUN_CASES(CASE(await_any), CASE(handle_all), CASE(handle_then_reset), CASE(use_libcs_signals),
	  CASE(block_past_libc), CASE(long_calls))
