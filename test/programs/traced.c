/* Programs that check what a tracer could disturb. Each first argument is a time in seconds. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define IN_FLIGHT 20

static volatile struct {
	unsigned progress, sent, received, stop;
} * shared;

static double now(void)
{
	return seconds_on(CLOCK_MONOTONIC);
}

static unsigned below(unsigned limit)
{
	return (unsigned)random() % limit;
}

static void share(void)
{
	shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	CHECK(shared != MAP_FAILED);
}

/* A failed check leaves no process behind. */
static pid_t fork_bound(void)
{
	const pid_t pid = fork();

	CHECK(pid > 0 || (!pid && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0));
	return pid;
}

static int status_of(pid_t pid, int options)
{
	int status;

	CHECK(waitpid(pid, &status, options) == pid);
	return status;
}

NOINLINE static void burst(unsigned rounds)
{
	while (rounds--)
		sink = sink * 33 + 1;
}

static void *sleep_in_epoll(void *pipe_end)
{
	struct epoll_event event = { EPOLLIN };
	struct rusage before, after;
	const int set = epoll_create1(0);

	CHECK(epoll_ctl(set, EPOLL_CTL_ADD, *(int *)pipe_end, &event) == 0);
	burst(5000000);
	getrusage(RUSAGE_THREAD, &before);
	CHECK(epoll_wait(set, &event, 1, -1) == 1);
	getrusage(RUSAGE_THREAD, &after);
	CHECK(after.ru_nvcsw - before.ru_nvcsw <= 3);
	return NULL;
}

/* Enters, as often as it can, two calls that any stop makes fail. Another thread stays in one. */
static void waits(char **arguments)
{
	const double end = now() + strtod(*arguments, NULL);
	const int set = epoll_create1(0);
	unsigned failures = 0;
	struct epoll_event event;
	pthread_t sleeper;
	sigset_t none;
	int ends[2];

	sigemptyset(&none);
	CHECK(pipe(ends) == 0 && pthread_create(&sleeper, NULL, sleep_in_epoll, ends) == 0);
	for (unsigned i = 0; now() < end; i++) {
		burst(below(100000));
		if (i % 8)
			CHECK(sigtimedwait(&none, NULL, &(struct timespec){ 0, 1000 }) == -1);
		else if (epoll_wait(set, &event, 1, 1) == 0)
			continue;
		CHECK(errno == EAGAIN || errno == EINTR);
		failures += errno == EINTR;
	}
	CHECK(write(ends[1], "", 1) == 1 && pthread_join(sleeper, NULL) == 0);
	printf("%u\n", failures);
}

static void note_signal(int signal)
{
	sink = 0;
}

/* Here EINTR is what the program is waiting for. */
static void interrupted(char **arguments)
{
	const double end = now() + strtod(*arguments, NULL);
	const struct itimerval soon = { .it_value.tv_usec = 100 };
	const int set = epoll_create1(0);
	struct epoll_event event;
	sigset_t alarm, open;

	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = note_signal }, NULL);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarm, &open);
	while (now() < end) {
		setitimer(ITIMER_REAL, &soon, NULL);
		burst(below(100000));
		CHECK(epoll_pwait(set, &event, 1, 20000, &open) == -1 && errno == EINTR);
	}
}

static void take_numbered(int signal, siginfo_t *info, void *context)
{
	CHECK(info->si_code == SI_QUEUE && (unsigned)info->si_value.sival_int == shared->received);
	shared->received++;
}

static volatile sig_atomic_t raised;

static void take_raised(int signal)
{
	raised++;
}

/* A slow board takes longer than the pause to handle a batch, so with no wait for the receiver's
 * own work, it would never leave its handler. */
static void send_signals(pid_t receiver)
{
	while (!shared->stop) {
		for (int i = 0; i < IN_FLIGHT; i++)
			CHECK(sigqueue(receiver, SIGRTMIN, (union sigval){ (int)shared->sent++ }) ==
			      0);

		const unsigned before = shared->progress;

		do
			usleep(1000);
		while (shared->progress - before < 2 && !shared->stop);
	}
}

/* Runs until told to stop. It takes numbered signals from another process, and its own. */
static void receive_signals(void)
{
	const pid_t receiver = getpid();

	sigaction(SIGRTMIN,
		  &(struct sigaction){ .sa_sigaction = take_numbered,
				       .sa_flags = SA_SIGINFO | SA_RESTART },
		  NULL);
	signal(SIGUSR1, take_raised);

	const pid_t sender = fork_bound();

	if (!sender) {
		send_signals(receiver);
		_exit(0);
	}
	for (int count = 1; !shared->stop; count++, shared->progress++) {
		burst(200);
		CHECK(raise(SIGUSR1) == 0 && raised == count);
	}
	CHECK(status_of(sender, 0) == 0 && shared->received == shared->sent && shared->sent > 0);
}

static void await_progress(pid_t victim)
{
	const unsigned before = shared->progress;

	for (const double end = now() + 10; shared->progress - before < 2; usleep(500))
		CHECK(now() < end && waitpid(victim, NULL, WNOHANG) == 0);
}

static char state_of(pid_t pid)
{
	char text[512] = "";

	snprintf(text, sizeof(text), "/proc/%d/stat", pid);

	const int fd = open(text, O_RDONLY);

	CHECK(read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);
	return strrchr(text, ')')[2];
}

/* The command is followed by the victim's pid. Returns once it has begun to record. */
static pid_t start_recorder(char **command, pid_t victim, FILE **messages)
{
	char *words[16] = { 0 }, line[1024];
	size_t count = 0;
	int ends[2];

	while (*command && count < COUNT(words) - 2)
		words[count++] = *command++;
	snprintf(words[count] = line, sizeof(line), "%d", victim);
	CHECK(pipe2(ends, O_CLOEXEC) == 0);

	const pid_t recorder = fork_bound();

	if (!recorder) {
		dup2(ends[1], STDERR_FILENO);
		execv(*words, words);
		_exit(127);
	}
	close(ends[1]);
	*messages = fdopen(ends[0], "r");
	do
		CHECK(fgets(line, sizeof(line), *messages));
	while (!strstr(line, "writing"));
	return recorder;
}

/* Suspends the recorder at a random moment. Returns whether it was holding the victim then. */
static int suspend(pid_t recorder, pid_t victim)
{
	usleep(below(3000));
	CHECK(kill(recorder, SIGSTOP) == 0);
	usleep(2000);

	const int was_held = state_of(victim) == 't';

	await_progress(victim);
	/* Where it had to go on, to release the victim, it must stop again. */
	for (const double end = now() + 10; was_held && state_of(recorder) != 'T'; usleep(500))
		CHECK(now() < end);
	return was_held;
}

/*
 * Suspends and kills recorders of a process that counts its signals. It goes on past the time,
 * within reason, until some were caught holding it. The other arguments are the command.
 */
static void harass(char **arguments)
{
	const double start = now(), seconds = strtod(*arguments, NULL);
	unsigned kills = 0, holds = 0;

	share();

	const pid_t victim = fork_bound();

	if (!victim) {
		receive_signals();
		_exit(0);
	}
	await_progress(victim);
	for (; now() - start < (holds < 3 ? 10 * seconds : seconds); kills++) {
		FILE *messages;
		const pid_t recorder = start_recorder(arguments + 1, victim, &messages);

		for (int i = 0; i < 4; i++) {
			holds += (unsigned)suspend(recorder, victim);
			CHECK(kill(recorder, SIGCONT) == 0);
		}
		usleep(below(3000));
		/* Stopping it first leaves it longer in any state, with the victim's signals
		 * waiting. */
		if (kills % 2 && kill(recorder, SIGSTOP) == 0)
			usleep(2000);
		CHECK(kill(recorder, SIGKILL) == 0 && status_of(recorder, 0) == SIGKILL);
		fclose(messages);
		await_progress(victim);
	}
	shared->stop = 1;
	CHECK(status_of(victim, 0) == 0);
	printf("%u %u %u\n", kills, holds, shared->received);
}

/* A parent stops, continues and ends its child, and must see just that. */
static void jobs(char **arguments)
{
	share();
	for (const double end = now() + strtod(*arguments, NULL); now() < end;) {
		const pid_t child = fork_bound();

		if (!child)
			for (;;)
				shared->progress++;
		for (int i = 0; i < 5; i++) {
			usleep(below(8000));
			CHECK(waitpid(child, NULL, WNOHANG | WUNTRACED | WCONTINUED) == 0);
			kill(child, SIGSTOP);
			CHECK(status_of(child, WUNTRACED) == W_STOPCODE(SIGSTOP));

			const unsigned progress = shared->progress;

			usleep(3000);
			CHECK(shared->progress == progress);
			kill(child, SIGCONT);
			CHECK(WIFCONTINUED(status_of(child, WCONTINUED)));
			await_progress(child);
		}

		const int signal = below(2) ? SIGKILL : SIGTERM;

		kill(child, signal);
		CHECK(status_of(child, 0) == signal);
	}
}

static void *end_process(void *by_exec)
{
	spin(0.002 + below(4000) / 1e6);
	if (by_exec)
		execl("/proc/thread-self/exe", "traced", "leave", NULL);
	_exit(by_exec ? 1 : 7);
}

static void leave(char **arguments)
{
	_exit(7);
}

/* Children end in each way that changes what a tracer holds, and their parent waits for them. */
static void endings(char **arguments)
{
	const double end = now() + strtod(*arguments, NULL);

	for (unsigned i = 0; now() < end; i++) {
		const pid_t child = fork_bound();
		pthread_t thread;

		if (child) {
			CHECK(status_of(child, 0) == W_EXITCODE(7, 0));
			continue;
		}
		srandom(i);
		CHECK(pthread_create(&thread, NULL, end_process, i & 1 ? &thread : NULL) == 0);
		spin(0.002);
		if (i & 2)
			syscall(SYS_exit, 7);
		for (;;)
			burst(1000);
	}
}

SPINNER(hog)
SPINNER(in_child)
SPINNER(in_orphan)

NOINLINE static void between_sleeps(double seconds)
{
	while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < seconds) {
		spin(0.001);
		usleep(500);
	}
}

static void *run_hog(void *seconds)
{
	hog(*(double *)seconds);
	return NULL;
}

/* Threads and a child compete for one processor. One of them sleeps often, and then has to wait. */
static void compete(char **arguments)
{
	double each = strtod(*arguments, NULL) / 4;
	pthread_t hogs[2];
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);

	const pid_t child = fork_bound();

	if (!child) {
		prctl(PR_SET_NAME, "child");
		in_child(each);
		_exit(0);
	}
	for (size_t i = 0; i < COUNT(hogs); i++)
		CHECK(pthread_create(&hogs[i], NULL, run_hog, &each) == 0);
	between_sleeps(each);
	for (size_t i = 0; i < COUNT(hogs); i++)
		pthread_join(hogs[i], NULL);
	CHECK(status_of(child, 0) == 0);
}

/* Uses the time in children too short to be sampled, and prints how much that was. */
static void short_lives(char **arguments)
{
	double used = 0;

	while (used < strtod(*arguments, NULL)) {
		struct rusage usage;
		const pid_t child = fork();

		if (!child) {
			burst(100000);
			_exit(0);
		}
		CHECK(status_of(child, 0) == 0 && getrusage(RUSAGE_CHILDREN, &usage) == 0);
		used = (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
		       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
	}
	printf("%f\n", used + seconds_on(CLOCK_PROCESS_CPUTIME_ID));
}

static void daemonize(char **arguments)
{
	if (fork() || setsid() < 0 || fork())
		_exit(0);
	in_orphan(strtod(*arguments, NULL));
}

/* As a control loop does, it runs ahead of all ordinary threads and then sleeps. */
static void in_real_time(char **arguments)
{
	CHECK(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 50 }) == 0);
	for (int i = 0; i < 20; i++, usleep(10000))
		hog(strtod(*arguments, NULL) / 20);
}

/* Overwrites one file with a library, and runs that. Prints its address. */
static inline __attribute__((always_inline)) void run_copy(const char *path, double seconds)
{
	const int from = open(path, O_RDONLY), to = creat("same.so", 0755);

	CHECK(sendfile(to, from, NULL, 1 << 24) > 0 && close(from) == 0 && close(to) == 0);

	void *library = dlopen("./same.so", RTLD_NOW);

	CHECK(library);

	void (*run)(double) = (void (*)(double))dlsym(library, "plugin_run");

	printf("%p\n", (void *)run);
	run(seconds);
	dlclose(library);
}

NOINLINE static void run_second(const char *path, double seconds)
{
	run_copy(path, seconds);
}

/* The other arguments are two libraries, which take turns in one file. */
static void overwrite(char **arguments)
{
	for (int i = 0; i < 2; i++) {
		run_copy(arguments[1], strtod(*arguments, NULL) / 4);
		run_second(arguments[2], strtod(*arguments, NULL) / 4);
	}
}

/* Works, and then runs the command. */
static void then(char **arguments)
{
	hog(strtod(*arguments, NULL));
	execv(arguments[1], arguments + 1);
	CHECK(0);
}

static void print_user(char **arguments)
{
	hog(strtod(*arguments, NULL));
	printf("%d\n", (int)geteuid());
}

/* Prints the pid of a child that it traces, and waits. */
static void debugger(char **arguments)
{
	const pid_t child = fork_bound();

	if (!child)
		_exit(pause());
	CHECK(ptrace(PTRACE_SEIZE, child, 0, 0) == 0);
	printf("%d\n", child);
	fflush(stdout);
	pause();
}

/* Attaches to its own busy child between samples, as a debugger would, and stays for a while. */
static void late_debugger(char **arguments)
{
	const pid_t child = fork_bound();
	const useconds_t third = (useconds_t)(strtod(*arguments, NULL) / 3 * 1e6);

	if (!child)
		hog(1000);
	usleep(third);
	for (int tries = 0; ptrace(PTRACE_SEIZE, child, 0, 0) != 0; usleep(3000))
		CHECK(++tries < 100);
	usleep(third);
	CHECK(ptrace(PTRACE_INTERRUPT, child, 0, 0) == 0 && WIFSTOPPED(status_of(child, 0)));
	CHECK(ptrace(PTRACE_DETACH, child, 0, 0) == 0);
	usleep(third);
	CHECK(kill(child, SIGKILL) == 0 && status_of(child, 0) == SIGKILL);
}

RUN_CASES(CASE(waits), CASE(interrupted), CASE(harass), CASE(jobs), CASE(leave), CASE(endings),
	  CASE(compete), CASE(short_lives), CASE(daemonize), CASE(in_real_time), CASE(overwrite),
	  CASE(then), CASE(print_user), CASE(debugger), CASE(late_debugger))
