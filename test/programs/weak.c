/* Prints which profilers it was linked with. It can be linked with none. */
#include <gperftools/heap-profiler.h>
#include <gperftools/profiler.h>
#include <stdio.h>

#pragma weak ProfilerStart
#pragma weak HeapProfilerStart

int main(void)
{
	if (ProfilerStart)
		puts("-lprofiler");
	if (HeapProfilerStart)
		puts("-lheapprofiler");
	return 0;
}
