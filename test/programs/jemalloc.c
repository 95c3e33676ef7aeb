/* Has jemalloc write twelve dumps, between which the main thread keeps 500 more blocks of 1 KiB. */
#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdlib.h>

static void *volatile block;

static __attribute__((noinline)) void keep(void)
{
	for (int i = 0; i < 1000; i++) {
		block = malloc(1024);
		if (i % 2)
			free(block);
	}
}

static void *help(void *name)
{
	mallctl("thread.prof.name", NULL, NULL, &name, sizeof(name));
	block = malloc(4 << 20);
	return NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, help, "helper");
	pthread_join(thread, NULL);
	for (int i = 0; i < 12; i++) {
		keep();
		if (mallctl("prof.dump", NULL, NULL, NULL, 0) != 0)
			return 1;
	}
	return 0;
}
