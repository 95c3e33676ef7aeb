/* crossprof's heap profiler, under the names that gperftools uses. Link with -lheapprofiler.
 *
 * No call is needed: HEAPPROFILE=PREFIX in the environment profiles the whole run. Every function
 * here may be called from any thread. */
#ifndef CROSSPROF_GPERFTOOLS_HEAP_PROFILER_H
#define CROSSPROF_GPERFTOOLS_HEAP_PROFILER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Starts counting allocations, unless that is under way. Dumps are named PREFIX.0001.heap and so
 * on, and the numbers go on after a restart. Frees of earlier blocks are not counted. */
void HeapProfilerStart(const char *prefix);

/* 1 between a start and a stop, else 0. */
int IsHeapProfilerRunning(void);

/* Discards the counts. It writes no dump. */
void HeapProfilerStop(void);

/* Writes the next dump, and returns once it is whole. `reason` goes to standard error. */
void HeapProfilerDump(const char *reason);

/* The text of a dump, which the caller must free(). It is empty while the profiler is stopped, and
 * null if memory is short. */
char *GetHeapProfile(void);

#ifdef __cplusplus
}
#endif

#endif
