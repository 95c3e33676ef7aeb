/* What crossprof-record is asked to run. */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

SPINNER(job_work)
SPINNER(child_work)

void *volatile kept;
static volatile sig_atomic_t interrupts;

static void write_file(const char *name, long value)
{
	FILE *file = fopen("new", "w");

	CHECK(file && fprintf(file, "%ld\n", value) > 0 && !fclose(file) && !rename("new", name));
}

NOINLINE static void job_allocate(void)
{
	kept = malloc(100000);
}

static void on_interrupt(int signal)
{
	(void)signal;
	interrupts++;
}

/* Counts its rounds in a file, and prints as many bytes in each as its second argument says. It
 * ends after a minute, or as its first argument says: SIGINT is left alone, caught or ignored. */
static void serve(char **arguments)
{
	const double end = seconds_on(CLOCK_MONOTONIC) + 60;

	if (strcmp(arguments[0], "default") != 0)
		signal(SIGINT, strcmp(arguments[0], "ignore") == 0 ? SIG_IGN : on_interrupt);
	job_allocate();
	write_file("pid", getpid());
	for (long round = 1; !interrupts && seconds_on(CLOCK_MONOTONIC) < end; round++) {
		job_work(0.01);
		printf("%*s", (int)number(arguments[1]), "");
		CHECK(fflush(stdout) == 0);
		write_file("rounds", round);
		usleep(20000);
		free(strdup(arguments[0]));
	}
	usleep(200000);
	printf("got %d SIGINT\n", interrupts);
}

static void show(char **arguments)
{
	for (; *arguments; arguments++) {
		fputs("argument ", stdout);
		for (const char *at = *arguments; *at; at++)
			printf("%02x", (unsigned char)*at);
		puts(".");
	}
	CHECK(fflush(stdout) == 0);
	job_work(0.05);
}

/* Ends with the status that it is given. */
static void family(char **arguments)
{
	const pid_t child = fork();

	job_allocate();
	if (!child) {
		child_work(0.15);
		exit(0);
	}
	job_work(0.15);
	CHECK(waitpid(child, NULL, 0) == child);
	exit((int)number(arguments[0]));
}

/* Ends its lease, and goes on once both profilers have seen that. It may do so in a chroot. */
static void stop_itself(char **arguments)
{
	job_allocate();
	CHECK(!arguments[0] || !chroot(arguments[0]));
	usleep(arguments[0] ? 500000 : 0);
	job_work(0.2);
	CHECK(!unlink("recording"));
	for (int i = 0; i < 3000 && access("files/app.0001.heap", F_OK) != 0; i++)
		usleep(10000);
	usleep(1000000);
	job_allocate();
	child_work(0.2);
	puts("went on");
}

RUN_CASES(CASE(serve), CASE(show), CASE(family), CASE(stop_itself))
