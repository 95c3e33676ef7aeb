/* Stacks that allocate again and again, and look alike. Each asks for a size of its own, so a block
 * that is counted under another stack shows in the figures. */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common.h"

#define ROUNDS 20
#define THREADS 3
#define PAGE 4096
/* libc's own blocks are smaller. */
#define LEAST_SIZE 10000
#define ESCAPE(room) __asm__ volatile("" : : "r"(room) : "memory")

static void branch(size_t size, unsigned path);

#define TURN(name)                                                                                 \
	NOINLINE static void name(size_t size, unsigned path)                                      \
	{                                                                                          \
		branch(size, path);                                                                \
		KEEP_FRAME();                                                                      \
	}

TURN(left)
TURN(right)

/* The highest bit of `path` marks its end. */
NOINLINE static void branch(size_t size, unsigned path)
{
	if (path == 1)
		free(malloc(size));
	else
		(path & 1 ? left : right)(size, path >> 1);
	KEEP_FRAME();
}

static void *take_all_paths(void *count)
{
	const unsigned paths = *(unsigned *)count;

	for (unsigned i = 0; i < ROUNDS * paths; i++)
		branch(LEAST_SIZE + i % paths, paths + i % paths);
	return NULL;
}

/* All the stacks of a thread have the same sp. The argument is their number, a power of two. */
static void paths(char **arguments)
{
	unsigned count = (unsigned)number(*arguments);
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, take_all_paths, &count) == 0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

NOINLINE static void below_room(size_t size, size_t room)
{
	ESCAPE(alloca(room));
	free(malloc(size));
	KEEP_FRAME();
}

NOINLINE static void long_way(size_t room)
{
	char unused[256];

	ESCAPE(unused);
	below_room(LEAST_SIZE, 16);
	KEEP_FRAME();
}

NOINLINE static void short_way(size_t room)
{
	below_room(LEAST_SIZE + 1, room);
	KEEP_FRAME();
}

/* For one size of room, the short way ends at the long way's sp, with all of the long way's return
 * addresses still in their places. */
static void stale_chain(char **arguments)
{
	void (*volatile ways[])(size_t) = { long_way, short_way };

	for (volatile size_t i = 0; i < 128; i++)
		ways[i % 2](8 * (i / 2 + 1));
}

static void plugins(char **arguments)
{
	for (unsigned i = 0; i < 4; i++) {
		void *library = dlopen(arguments[i % 2], RTLD_NOW);

		CHECK(library);

		void *(*make)(void) = dlsym(library, "make");

		printf("%p\n", make);
		for (unsigned round = 0; round < ROUNDS + i % 2; round++)
			free(make());
		dlclose(library);
	}
}

/* After each few rounds, it protects one page of its callers' frames for a few more. */
NOINLINE static void protect_in_turn(void)
{
	char here, *page = (char *)((uintptr_t)&here & -PAGE) + 2 * PAGE;

	for (volatile int i = 0; i < 8 * ROUNDS; i++) {
		const bool protects = i / ROUNDS % 2;

		CHECK(!protects || mprotect(page + i / (2 * ROUNDS) * PAGE, PAGE, PROT_NONE) == 0);
		free(malloc(LEAST_SIZE));
		CHECK(mprotect(page, 4 * PAGE, PROT_READ | PROT_WRITE) == 0);
	}
}

NOINLINE static void fill_pages(int frames)
{
	char room[PAGE / 4];

	ESCAPE(room);
	if (frames)
		fill_pages(frames - 1);
	else
		protect_in_turn();
	KEEP_FRAME();
}

static void protected_callers(char **arguments)
{
	fill_pages(32);
}

RUN_CASES(CASE(paths), CASE(stale_chain), CASE(plugins), CASE(protected_callers))
