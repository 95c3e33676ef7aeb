/* The functions of gperftools/heap-profiler.h, and the hooks that run at load, fork and exit. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/sys.h"
#include "heap/allocator.h"
#include "heap/control.h"
#include "heap/guard.h"
#include "heap/settings.h"
#include "heap/startup.h"

#pragma GCC visibility push(default)
#include "gperftools/heap-profiler.h"
#pragma GCC visibility pop

/* The first priority that is open to programs. */
#define EARLY 101
#define EXIT_LEAKS 1

/* Our free, whoever else defines that name. In entry.S. */
__attribute__((visibility("hidden"))) void entry_free(void *block);

#ifdef __GLIBC__

int register_at_exit(void (*run)(void *), void *arg, void *library) __asm__("__cxa_atexit");

static void finish(void *arg)
{
	(void)arg;
	/* glibc lets a handler exit again, and still runs the rest and flushes the streams. */
	if (control_exit())
		exit(EXIT_LEAKS);
}

/* A handler that is registered this late runs after every library's destructors. */
__attribute__((destructor(EARLY))) static void at_exit(void)
{
	if (control_is_recording() && register_at_exit(finish, NULL, NULL))
		finish(NULL);
	if (guard_is_watching())
		register_at_exit(entry_free, guard_exit_token(), NULL);
}

static void prepare_exit(void)
{
}

#else

/* After the destructors, musl only flushes the streams: the oldest last, and then the standard
 * ones. So the agent opens a stream early, and leaves a byte in it if there are leaks. Flushing
 * that byte sets the exit status, after all of the program's output has been written. */
static FILE *last_stream;

static ssize_t exit_with_leaks(void *cookie, const char *bytes, size_t size)
{
	(void)cookie, (void)bytes, (void)size;
	fflush(stdout);
	fflush(stderr);
	_exit(EXIT_LEAKS);
}

__attribute__((destructor(EARLY))) static void at_exit(void)
{
	if (control_exit() && last_stream)
		fputc(0, last_stream);
}

/* It runs just before at_exit, and ends in a tail call. */
__attribute__((destructor(EARLY + 1))) static void check_guarded_blocks(void)
{
	if (guard_is_watching())
		entry_free(guard_exit_token());
}

static void prepare_exit(void)
{
	if (settings.check_leaks)
		last_stream =
			fopencookie(NULL, "w", (cookie_io_functions_t){ .write = exit_with_leaks });
}

#endif

__attribute__((constructor(EARLY))) static void at_load(void)
{
	int saved = errno;

	pthread_atfork(control_before_fork, control_after_fork_in_parent,
		       control_after_fork_in_child);
	startup_construct();
	prepare_exit();
	errno = saved;
}

void HeapProfilerStart(const char *prefix)
{
	if (startup_is_in_front())
		control_start(prefix);
}

int IsHeapProfilerRunning(void)
{
	return control_is_profiling();
}

void HeapProfilerStop(void)
{
	control_stop();
}

void HeapProfilerDump(const char *reason)
{
	control_dump(reason);
}

char *GetHeapProfile(void)
{
	size_t size;
	char *text = control_text(&size);

	if (!text)
		return control_is_profiling() ? NULL : calloc(1, 1);

	/* Past the hooks, so that one profile does not show in the next. */
	char *copy = (char *)allocator_functions[CALL_MALLOC](size, 0, 0);

	if (copy)
		__builtin_memcpy(copy, text, size);
	sys_release(text, size);
	return copy;
}
