/* both_agents [stop]: keeps the heap agent's thread busy for a CPU profile that is too short for
 * any audit but the last. With "stop", that thread ends first. */
#include <gperftools/heap-profiler.h>
#include <gperftools/profiler.h>
#include <unistd.h>

#include "common.h"

static void *volatile kept;

/* Each path to the bottom is a stack of its own, so a dump takes long. */
NOINLINE static void allocate(int depth)
{
	if (!depth) {
		kept = malloc(1);
		return;
	}
	allocate(depth - 1);
	KEEP_FRAME();
	allocate(depth - 1);
	KEEP_FRAME();
}

int main(int count, char **arguments)
{
	HeapProfilerStart("h");
	allocate(11);
	CHECK(ProfilerStart("cpu.prof"));
	while (in_time(0.12))
		free(GetHeapProfile());
	if (count > 1 && strcmp(arguments[1], "stop") == 0) {
		HeapProfilerStop();
		/* Its thread ends a moment later. */
		usleep(50000);
	}
	ProfilerStop();
	return 0;
}
