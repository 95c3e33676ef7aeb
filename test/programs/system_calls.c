/* Spends its time in system calls, or just beside one. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common.h"

NOINLINE static void write_vectors(char **arguments)
{
	static struct iovec parts[1000];
	int fd = open("/dev/null", O_WRONLY);

	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++)
		parts[i] = (struct iovec){ &fd, 1 };
	while (in_time(0.3))
		for (int i = 0; i < 200; i++)
			CHECK(writev(fd, parts, 1000) > 0);
}

NOINLINE static void by_number(char **arguments)
{
	static char bytes[256];

	while (in_time(0.3))
		for (int i = 0; i < 2000; i++)
			syscall(SYS_getrandom, bytes, sizeof(bytes), 1);
}

static void *write_later(void *fd)
{
	double end = seconds_on(CLOCK_MONOTONIC) + 0.3;

	while (seconds_on(CLOCK_MONOTONIC) < end)
		usleep(10000);
	CHECK(write(*(int *)fd, "", 1) == 1);
	return NULL;
}

/* By the wall clock, each sample restarts the call. */
NOINLINE static void blocked(char **arguments)
{
	pthread_t thread;
	int ends[2];
	char byte;

	CHECK(pipe(ends) == 0 && pthread_create(&thread, NULL, write_later, &ends[1]) == 0);
	CHECK(syscall(SYS_read, ends[0], &byte, 1) == 1);
	KEEP_FRAME();
}

RUN_CASES(CASE(write_vectors), CASE(by_number), CASE(blocked))
