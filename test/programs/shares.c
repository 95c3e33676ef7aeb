/* Three leaves that cost 6:3:1, under two callers. The argument is the total in seconds. */
#include "common.h"

SPINNER(heavy)
SPINNER(medium)
SPINNER(light)

NOINLINE static void stage(double seconds)
{
	heavy(seconds * 0.6);
	medium(seconds * 0.3);
	light(seconds * 0.1);
	KEEP_FRAME();
}

NOINLINE static void pipeline(double seconds)
{
	for (int i = 0; i < 3; i++)
		stage(seconds / 3);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	pipeline(argc > 1 ? strtod(argv[1], NULL) : 0.6);
	puts("done");
	return 0;
}
