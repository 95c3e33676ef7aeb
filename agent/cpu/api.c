/* The functions of gperftools/profiler.h, and the hooks that run at load, fork and exit. */
#include <errno.h>
#include <pthread.h>
#include <stddef.h>

#include "core/service_fork.h"
#include "core/text.h"
#include "cpu/control.h"
#include "cpu/sampler.h"

#define PUBLIC __attribute__((visibility("default")))
/* The first priority that is open to programs, so that their own constructors are profiled. */
#define EARLY 101

/* struct ProfilerState, for each size of time_t. */
#define STATE(time_type)                                                                           \
	struct {                                                                                   \
		int enabled;                                                                       \
		time_type start_time;                                                              \
		char profile_name[1024];                                                           \
		int samples_gathered;                                                              \
	}

/* Programs built with gperftools' header call the plain name too. With glibc their time_t may have
 * either size, and writing the smaller layout is safe for both. */
#ifdef __GLIBC__
typedef STATE(long) state_plain;
#else
typedef STATE(time_t) state_plain;
#endif
typedef STATE(int64_t) state_64;

#define FILL_STATE(state)                                                                          \
	do {                                                                                       \
		__builtin_memset(state, 0, sizeof(*(state)));                                      \
		if (!control_running())                                                            \
			break;                                                                     \
		(state)->enabled = 1;                                                              \
		(state)->start_time = (__typeof__((state)->start_time))start_seconds();            \
		(state)->samples_gathered = (int)sampler_gathered();                               \
		text_format((state)->profile_name, sizeof((state)->profile_name), "%s",            \
			    control_name());                                                       \
	} while (0)

PUBLIC void get_state_plain(state_plain *state) __asm__("ProfilerGetCurrentState");
PUBLIC void get_state_64(state_64 *state) __asm__("ProfilerGetCurrentState64");

__attribute__((constructor(EARLY))) static void at_load(void)
{
	int saved = errno;

	pthread_atfork(service_before_fork, service_after_fork_in_parent, control_after_fork);
	control_load();
	errno = saved;
}

__attribute__((destructor(EARLY))) static void at_exit(void)
{
	control_exit();
}

PUBLIC int ProfilerStart(const char *fname)
{
	return control_start(fname, NULL);
}

PUBLIC int ProfilerStartWithOptions(const char *fname, const struct ProfilerOptions *options)
{
	return control_start(fname, options);
}

PUBLIC void ProfilerStop(void)
{
	control_stop();
}

PUBLIC void ProfilerFlush(void)
{
	control_flush();
}

PUBLIC void ProfilerEnable(void)
{
}

PUBLIC void ProfilerDisable(void)
{
}

PUBLIC int ProfilingIsEnabledForAllThreads(void)
{
	return control_running();
}

PUBLIC void ProfilerRegisterThread(void)
{
	control_find_threads();
}

/* Divides by a million in two steps, since 64-bit division would bring in much of libgcc. */
static uint32_t start_seconds(void)
{
	uint64_t scaled = control_start_time() >> 6;
	uint32_t high = (uint32_t)(scaled >> 16), low = (uint32_t)scaled & 0xffff;

	return high / 15625 << 16 | (high % 15625 << 16 | low) / 15625;
}

void get_state_plain(state_plain *state)
{
	FILL_STATE(state);
}

void get_state_64(state_64 *state)
{
	FILL_STATE(state);
}
