/* Built several times, with NAME set. The builds differ in nothing but that name. */
#include "common.h"

NOINLINE void NAME(double seconds)
{
	spin(seconds);
}

void plugin_run(double seconds)
{
	NAME(seconds);
	KEEP_FRAME();
}
