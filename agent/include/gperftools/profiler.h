/* crossprof's CPU profiler, under the names that gperftools uses. Link with -lprofiler.
 *
 * No call is needed: CPUPROFILE=FILE in the environment profiles the whole run. Every function
 * here may be called from any thread and from a signal handler, and leaves errno alone. */
#ifndef CROSSPROF_GPERFTOOLS_PROFILER_H
#define CROSSPROF_GPERFTOOLS_PROFILER_H

#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

struct ProfilerOptions {
	/* If set, runs in the signal handler of each sampled thread. Zero discards the sample. */
	int (*filter_in_thread)(void *arg);
	void *filter_in_thread_arg;
};

/* All zero while no profile is being recorded. */
struct ProfilerState {
	int enabled;
	time_t start_time;
	char profile_name[1024];
	int samples_gathered;
};

/* Starts recording into `fname`, which is created or emptied. Returns 1, or 0 if a profile is
 * already being recorded or the file cannot be opened. */
int ProfilerStart(const char *fname);

/* The same, with `options`, which may be null and is copied. */
int ProfilerStartWithOptions(const char *fname, const struct ProfilerOptions *options);

/* Finishes the file. Once this returns, the filter is not called again. */
void ProfilerStop(void);

/* Returns once every sample taken so far is in the file. */
void ProfilerFlush(void);

/* Both do nothing. They exist so that old programs link. */
void ProfilerEnable(void);
void ProfilerDisable(void);

/* Nonzero while a profile is being recorded. */
int ProfilingIsEnabledForAllThreads(void);

/* Threads are found within milliseconds without this. Call it in a thread too short for that. */
void ProfilerRegisterThread(void);

/* On 32-bit systems the size of time_t, and so this layout, is the caller's choice. */
#if defined(__USE_TIME_BITS64) && !defined(__LP64__) || defined(_REDIR_TIME64) && _REDIR_TIME64
void ProfilerGetCurrentState(struct ProfilerState *state) __asm__("ProfilerGetCurrentState64");
#else
void ProfilerGetCurrentState(struct ProfilerState *state);
#endif

/* Stores up to `max_depth` code addresses, innermost first, after dropping `skip_count` of them,
 * and returns how many it stored. The walk starts at `uc`, a signal handler's third argument, or
 * at the caller if that is null. It runs on the board, so it ends at the first function with no
 * unwind table (ARM) or frame record (aarch64). */
int ProfilerGetStackTrace(void **result, int max_depth, int skip_count, const void *uc);

#ifdef __cplusplus
}
#endif

#endif
