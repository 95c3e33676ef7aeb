/* Loads go_work.go as a library, long after the agent has started, and calls it from two threads.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static void (*back_in_go)(int depth);

static __attribute__((noinline)) void *call_go(void *unused)
{
	while (clock() < 3 * CLOCKS_PER_SEC / 2)
		back_in_go(1);
	return unused;
}

int main(int count, char **arguments)
{
	void *library = count > 1 ? dlopen(arguments[1], RTLD_NOW) : NULL;
	pthread_t thread;

	back_in_go = library ? dlsym(library, "backInGo") : NULL;
	if (!back_in_go || pthread_create(&thread, NULL, call_go, NULL))
		return 1;
	call_go(NULL);
	pthread_join(thread, NULL);
	puts("done");
	return 0;
}
