/* A library that works and allocates. */
#include "common.h"

void *plugin_work(double seconds)
{
	spin(seconds);

	void *block = malloc(1000);

	KEEP_FRAME();
	return block;
}
