/* Prints its stack, as a crash handler would. */
#include <execinfo.h>

#include "common.h"

NOINLINE void report(void)
{
	void *frames[16];
	int count = backtrace(frames, 16);

	backtrace_symbols_fd(frames, count, 1);
}

NOINLINE void work(void)
{
	report();
	puts("");
}

int main(void)
{
	work();
	return 0;
}
