/* Programs for the recorder to watch from outside. Times are in seconds of CPU. */
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

#define NOBODY 65534

SPINNER(in_main_thread)
SPINNER(in_early_thread)
SPINNER(in_late_thread)
SPINNER(in_child)
SPINNER(in_orphan)
SPINNER(at_the_bottom)

static void create(const char *name)
{
	CHECK(close(creat(name, 0666)) == 0);
}

/* The waits also show that nothing interrupts the program. */
static void wait_for(const char *name)
{
	while (access(name, F_OK) != 0)
		CHECK(usleep(20000) == 0);
}

static void reap(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static void run_program(char **words)
{
	const pid_t child = fork();

	if (!child)
		CHECK(execv(*words, words) == 0);
	reap(child);
}

static void *early_thread(void *seconds)
{
	prctl(PR_SET_NAME, "early");
	create("ready");
	wait_for("go");
	in_early_thread(*(double *)seconds);
	return NULL;
}

static void *late_thread(void *seconds)
{
	prctl(PR_SET_NAME, "late");
	in_late_thread(*(double *)seconds);
	return NULL;
}

/* SECONDS PROGRAM...: once there is a file `go`, it works in three threads and a child, and runs
 * the program. It ends once there is a file `end`. */
static void family(char **arguments)
{
	double seconds = strtod(arguments[0], NULL);
	pthread_t early, late;

	CHECK(pthread_create(&early, NULL, early_thread, &seconds) == 0);
	wait_for("go");
	CHECK(pthread_create(&late, NULL, late_thread, &seconds) == 0);
	in_main_thread(seconds);
	CHECK(pthread_join(early, NULL) == 0 && pthread_join(late, NULL) == 0);

	const pid_t child = fork();

	if (!child) {
		in_child(seconds);
		_exit(0);
	}
	reap(child);
	run_program(arguments + 1);
	create("done");
	wait_for("end");
}

/* SECONDS: it works once there is a file `go`. */
static void on_go(char **arguments)
{
	wait_for("go");
	in_main_thread(strtod(arguments[0], NULL));
	KEEP_FRAME();
}

/* SECONDS PROGRAM...: it works, and then becomes the program. */
static void then_exec(char **arguments)
{
	in_main_thread(strtod(arguments[0], NULL));
	CHECK(execv(arguments[1], arguments + 1) == 0);
}

/* SECONDS: its child works after it has ended. */
static void daemonize(char **arguments)
{
	if (fork())
		exit(3);
	CHECK(setsid() > 0);
	in_orphan(strtod(arguments[0], NULL));
	KEEP_FRAME();
}

/* COUNT PROGRAM... */
static void repeat(char **arguments)
{
	for (long i = number(arguments[0]); i > 0; i--)
		run_program(arguments + 1);
}

/* ROUNDS SECONDS LIBRARY...: it loads, runs and unloads each in turn, and prints their places. */
static void plugins(char **arguments)
{
	for (long round = number(arguments[0]); round > 0; round--) {
		for (char **path = arguments + 2; *path; path++) {
			void *library = dlopen(*path, RTLD_NOW);

			CHECK(library);

			void (*run)(double) = (void (*)(double))dlsym(library, "plugin_run");

			printf("%p\n", (void *)run);
			run(strtod(arguments[1], NULL));
			CHECK(dlclose(library) == 0);
		}
	}
}

NOINLINE static void descend(long depth, double seconds)
{
	volatile char locals[200];

	locals[0] = 1;
	if (depth > 1)
		descend(depth - 1, seconds);
	else
		at_the_bottom(seconds);
	locals[1] = locals[0];
}

/* DEPTH SECONDS */
static void deep(char **arguments)
{
	descend(number(arguments[0]), strtod(arguments[1], NULL));
	KEEP_FRAME();
}

NOINLINE static void read_zeros(int zeros)
{
	static char buffer[1 << 20];

	CHECK(read(zeros, buffer, sizeof(buffer)) == sizeof(buffer));
}

/* SECONDS: nearly all of its time is the kernel's. A signal would cut a read short. */
static void in_kernel(char **arguments)
{
	const int zeros = open("/dev/zero", O_RDONLY);

	while (in_time(strtod(arguments[0], NULL)))
		read_zeros(zeros);
}

/* SECONDS */
static void half_in_kernel(char **arguments)
{
	in_kernel(arguments);
	in_main_thread(strtod(arguments[0], NULL));
	KEEP_FRAME();
}

/* SECONDS PATH */
static void look_up(char **arguments)
{
	struct stat status;

	while (in_time(strtod(arguments[0], NULL)))
		CHECK(stat(arguments[1], &status) == 0);
}

NOINLINE static void hold_secrets(const char *text, double seconds)
{
	volatile char copy[64];
	volatile uintptr_t words[16];
	const uintptr_t base = strtoul(text, NULL, 16);
	uintptr_t a = base, b = base + 1, c = base + 2, d = 471123, e = (uintptr_t)malloc(64);
	const int zeros = open("/dev/zero", O_RDONLY);

	printf("%lx\n", (unsigned long)e);
	for (size_t i = 0; i < sizeof(copy); i++)
		copy[i] = text[i % strlen(text)];
	for (size_t i = 0; i < 16; i++)
		words[i] = i == 0 ? d : i == 1 ? e : base + i;
	while (in_time(seconds)) {
		for (int i = 0; i < 100000; i++)
			__asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e));
		read_zeros(zeros);
	}
	(void)words;
}

/* HEX SECONDS: it holds numbers from HEX up, that text, 471123 and a heap pointer that it prints.
 */
static void secrets(char **arguments)
{
	hold_secrets(arguments[0], strtod(arguments[1], NULL));
	KEEP_FRAME();
}

NOINLINE static void touch_many(volatile char *pages, size_t count, size_t page)
{
	for (size_t i = 0; i < count; i++)
		pages[i * page] = 1; /* The line of many faults. */
}

NOINLINE static void touch_few(volatile char *pages, size_t count, size_t page)
{
	for (size_t i = 0; i < count; i++)
		pages[i * page] = 2; /* The line of few faults. */
}

static char *map_untouched(size_t size)
{
	char *pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(pages != MAP_FAILED);
	madvise(pages, size, MADV_NOHUGEPAGE);
	return pages;
}

/* COUNT: it takes three times that many page faults in one function, and that many in another. */
static void faults(char **arguments)
{
	const size_t count = (size_t)number(arguments[0]), page = (size_t)getpagesize();
	char *pages = map_untouched(4 * count * page);

	touch_many(pages, 3 * count, page);
	touch_few(pages + 3 * count * page, count, page);
	in_main_thread(0.2);
	KEEP_FRAME();
}

/* BEFORE COUNT: of that many page faults, all but BEFORE are taken while the parent is stopped. */
static void burst(char **arguments)
{
	const size_t before = (size_t)number(arguments[0]), count = (size_t)number(arguments[1]);
	const size_t page = (size_t)getpagesize();
	char *pages = map_untouched(count * page);

	touch_few(pages, before, page);
	kill(getppid(), SIGSTOP);
	touch_many(pages + before * page, count - before, page);
	kill(getppid(), SIGCONT);
	_exit(0);
}

/* Each round is 8 no-ops, a subtraction and a branch. */
#define COUNTED(name)                                                                              \
	NOINLINE static void name(long rounds)                                                     \
	{                                                                                          \
		do                                                                                 \
			__asm__ volatile(".rept 8\nnop\n.endr" : "+r"(rounds));                    \
		while (--rounds);                                                                  \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

COUNTED(long_loop)
COUNTED(short_loop)

/* ROUNDS */
static void loops(char **arguments)
{
	long_loop(3 * number(arguments[0]));
	short_loop(number(arguments[0]));
	KEEP_FRAME();
}

/* STATUS: it prints what it has inherited, and copies its input. */
static void inherited(char **arguments)
{
	char line[4096];
	FILE *status = fopen("/proc/self/status", "re");

	while (fgets(line, sizeof(line), status))
		if (strstr(line, "SigBlk") || strstr(line, "SigIgn") || strstr(line, "Umask") ||
		    strstr(line, "Cpus_allowed:"))
			fputs(line, stdout);
	fclose(status);
	for (int fd = 0; fd < 64; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			printf("descriptor %d\n", fd);
	printf("group %d, nice %d\n", getpgrp(), nice(0));
	for (char **word = arguments; *word; word++)
		puts(*word);
	for (char **variable = environ; *variable; variable++)
		puts(*variable);
	while (fgets(line, sizeof(line), stdin))
		fputs(line, stdout);
	exit((int)number(arguments[0]));
}

/* It prints the number of each signal that it gets, and ends with status 9 after SIGTERM. */
static void take_signals(char **arguments)
{
	sigset_t all;
	int taken = 0;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	create("ready");
	while (taken != SIGTERM && sigwait(&all, &taken) == 0)
		dprintf(STDOUT_FILENO, "%d\n", taken);
	exit(9);
}

static void crash(char **arguments)
{
	in_main_thread(0.3);
	raise(SIGSEGV);
}

/* SECONDS */
static void print_user(char **arguments)
{
	printf("%d\n", geteuid());
	in_main_thread(strtod(arguments[0], NULL));
	KEEP_FRAME();
}

/* PROGRAM... */
static void as_nobody(char **arguments)
{
	CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
	CHECK(execvp(*arguments, arguments) == 0);
}

RUN_CASES(CASE(family), CASE(on_go), CASE(then_exec), CASE(daemonize), CASE(repeat), CASE(plugins),
	  CASE(deep), CASE(in_kernel), CASE(half_in_kernel), CASE(look_up), CASE(secrets),
	  CASE(faults), CASE(burst), CASE(loops), CASE(inherited), CASE(take_signals), CASE(crash),
	  CASE(print_user), CASE(as_nobody))
