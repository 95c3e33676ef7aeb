/* Threads that use known amounts of their stacks. Each prints its id, name, size and depth. */
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define KIB ((size_t)1024)

struct role {
	const char *name;
	size_t size, depth;
	bool ends; /* Otherwise it sleeps for good. */
};

static sem_t has_dived;
static long last_tid;
static const char *profile;

NOINLINE static void dive(size_t depth)
{
	volatile char frame[depth];

	for (size_t i = depth; i; i -= KIB)
		frame[i - KIB] = 1;
	sink += (unsigned)frame[0];
}

/* On a busy host, no fixed time is sure to be enough for the profiler. */
NOINLINE static void work_while_profile_grows(void)
{
	struct stat file = { 0 };

	for (int steps = 0; profile && steps < 4; steps++)
		for (off_t size = file.st_size; file.st_size == size; stat(profile, &file))
			spin(0.02);
}

static void *play(void *arg)
{
	const struct role *role = arg;

	prctl(PR_SET_NAME, role->name);
	printf("%ld %s %zu %zu\n", syscall(SYS_gettid), role->name, role->size, role->depth);
	fflush(stdout);
	dive(role->depth);
	last_tid = syscall(SYS_gettid);
	sem_post(&has_dived);
	while (!role->ends)
		pause();
	work_while_profile_grows();
	return NULL;
}

static void run(struct role *role, void *memory, size_t guard)
{
	pthread_attr_t attributes;
	pthread_t thread;
	char task[64];

	pthread_attr_init(&attributes);
	CHECK(!(memory ? pthread_attr_setstack(&attributes, memory, role->size)
		       : pthread_attr_setstacksize(&attributes, role->size)));
	pthread_attr_setguardsize(&attributes, guard);
	CHECK(!pthread_create(&thread, &attributes, play, role));
	while (sem_wait(&has_dived))
		continue;
	if (!role->ends)
		return;
	pthread_join(thread, NULL);
	/* The kernel lists a thread for a moment after it has been joined. */
	snprintf(task, sizeof(task), "/proc/self/task/%ld", last_tid);
	while (access(task, F_OK) == 0)
		usleep(1000);
}

/* The argument is the profile that is being written. Without it, all threads stay. */
int main(int argc, char **argv)
{
	const bool ends = argc > 1;
	struct role roles[] = {
		{ "asleep", 768 * KIB, 300 * KIB, false },
		{ "pooled_high", 256 * KIB, 40 * KIB, false },
		{ "pooled_low", 256 * KIB, 100 * KIB, ends },
		{ "unguarded", 384 * KIB, 200 * KIB, false },
		{ "unguarded_too", 384 * KIB, 50 * KIB, false },
		{ "ended", 512 * KIB, 400 * KIB, ends },
		{ "heir", 512 * KIB, KIB, ends },
	};
	char *pool =
		mmap(NULL, 1024 * KIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	/* Huge pages would hide the depths. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	sem_init(&has_dived, 0, 0);
	printf("%d main 0 %zu\n", getpid(), 600 * KIB);
	dive(600 * KIB);
	profile = argv[1];
	work_while_profile_grows();
	run(&roles[0], NULL, 4 * KIB);
	run(&roles[1], pool + 512 * KIB, 0);
	run(&roles[2], pool + 256 * KIB, 0);
	run(&roles[3], NULL, 0);
	run(&roles[4], NULL, 0);
	run(&roles[5], NULL, 4 * KIB);
	run(&roles[6], NULL, 4 * KIB);
	puts("ready");
	fflush(stdout);
	if (!ends)
		pause();
	return 0;
}
