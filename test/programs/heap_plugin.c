/* A library whose allocating function is called NAME. */
#include "common.h"

NOINLINE static void *NAME(void)
{
	void *block = malloc(100);

	KEEP_FRAME();
	return block;
}

void *make(void)
{
	void *block = NAME();

	KEEP_FRAME();
	return block;
}
