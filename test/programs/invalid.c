/* Memory errors for HEAP_GUARD. Each case has one, which its name describes. */
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

/* NOLINTBEGIN(clang-analyzer-*): the errors are the point. */

static void *volatile kept;

NOINLINE static char *make(size_t size)
{
	char *block = malloc(size);

	KEEP_FRAME();
	return block;
}

NOINLINE static void drop(void *block)
{
	free(block);
	KEEP_FRAME();
}

NOINLINE static void store(volatile char *block, long offset)
{
	block[offset] = 0;
}

NOINLINE static void load(const volatile char *block, long offset)
{
	sink = block[offset];
}

NOINLINE static char *resize(char *block, size_t size)
{
	block = realloc(block, size);
	KEEP_FRAME();
	return block;
}

#define ERROR(name, ...)                                                                           \
	NOINLINE static void name(char **arguments)                                                \
	{                                                                                          \
		const size_t size = (size_t)number(arguments[0]);                                  \
		const long offset = number(arguments[1]);                                          \
		char *block = NULL;                                                                \
                                                                                                   \
		__VA_ARGS__;                                                                       \
		(void)size, (void)offset, (void)block;                                             \
		KEEP_FRAME();                                                                      \
	}

static void *drop_on_thread(void *block)
{
	pthread_setname_np(pthread_self(), "dropper");
	drop(block);
	return NULL;
}

static void on_thread(void *(*run)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, run, argument) && !pthread_join(thread, NULL));
}

NOINLINE static void hoard(long count)
{
	while (count--)
		kept = malloc(16);
}

NOINLINE static void churn(long count)
{
	while (count--)
		free(kept = malloc(16));
}

/* The child goes on, and the parent ends as the child has. */
static void become_child(void)
{
	int status;

	if (fork() == 0)
		return;
	CHECK(wait(&status) > 0);
	_exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

static void leave(int signal)
{
	_exit(42);
}

static char *aligned(size_t size)
{
	void *block = NULL;

	CHECK(posix_memalign(&block, 256, size) == 0 && (size_t)block % 256 == 0);
	return block;
}

/* The second plugin takes the addresses of the first, which has freed the block. */
static void drop_in_plugin(void *block, char **plugins)
{
	void *plugin = dlopen(plugins[0], RTLD_NOW);
	void (*release)(void *) = dlsym(plugin, "plugin_release");

	release(block);
	CHECK(dlclose(plugin) == 0 && dlopen(plugins[1], RTLD_NOW));
}

/* It has no descriptor to spare, and a secret in its stack and in the block. */
NOINLINE static void exhaust(char *block)
{
	volatile char secret[] = "password, password, password";

	memcpy(block, (char *)secret, sizeof(secret));
	CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 32, 32 }) == 0 && chdir("/") == 0);
	while (dup(STDIN_FILENO) >= 0)
		continue;
	store(block, 64);
	sink = secret[0];
}

ERROR(write_exhausted, exhaust(make(size)))
ERROR(write_dropped_by_plugin, drop_in_plugin(block = make(size), arguments + 2),
      store(block, offset))
ERROR(write_freed, drop(block = make(size)), store(block, offset))
ERROR(read_freed, drop(block = make(size)), load(block, offset))
ERROR(write_live, store(block = make(size), offset), drop(block))
ERROR(read_live, load(block = make(size), offset), drop(block))
ERROR(write_kept, store(kept = make(size), offset), puts("done"))
ERROR(free_twice, drop(block = make(size)), drop(block))
ERROR(free_inside, drop(make(size) + offset))
ERROR(free_local, _Alignas(16) char local[16]; drop(local))
ERROR(free_global, static _Alignas(16) char global[16]; drop(global))
ERROR(resize_freed, drop(block = make(size)), resize(block, 2 * size))
ERROR(read_moved, kept = resize(block = make(size), 2 * size), load(block, offset))
ERROR(write_shrunk, store(block = resize(make(2 * size), size), offset), drop(block))
ERROR(write_zeroed, store(block = calloc(size, 1), offset), drop(block))
ERROR(write_aligned, store(block = aligned(size), offset), drop(block))
ERROR(measure_freed, drop(block = strdup(arguments[0])), sink = (unsigned)strlen(block))
ERROR(fill_live, kept = memset(make(size), 1, (size_t)offset))
ERROR(write_dropped_by_thread, on_thread(drop_on_thread, block = make(size)), store(block, offset))
ERROR(write_in_child, drop(block = make(size)), become_child(), store(block, offset))
ERROR(write_after_hoard, hoard(number(arguments[2])), drop(block = make(size)),
      store(block, offset))
ERROR(write_after_churn, churn(number(arguments[2])), drop(block = make(size)),
      churn(number(arguments[3])), store(block, offset))
ERROR(write_with_handler, signal(SIGSEGV, leave), drop(block = make(size)), store(block, offset))

/* The first blocks stay, since musl unmaps its heap once that is empty. */
ERROR(read_freed_often, for (int i = 0; i < 20; i++) block = make(size);
      for (;;) drop(block = make(size)), load(block, offset))

/* NOLINTEND(clang-analyzer-*) */

RUN_CASES(CASE(write_freed), CASE(read_freed), CASE(write_live), CASE(read_live), CASE(write_kept),
	  CASE(free_twice), CASE(free_inside), CASE(free_local), CASE(free_global),
	  CASE(resize_freed), CASE(read_moved), CASE(write_shrunk), CASE(write_zeroed),
	  CASE(write_aligned), CASE(measure_freed), CASE(fill_live), CASE(write_dropped_by_thread),
	  CASE(write_in_child), CASE(write_after_hoard), CASE(write_after_churn),
	  CASE(write_with_handler), CASE(write_exhausted), CASE(write_dropped_by_plugin),
	  CASE(read_freed_often))
