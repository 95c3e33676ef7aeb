/* Usage: many_sites COUNT. Allocates one block from each of COUNT distinct stacks. */
#include "common.h"

#define LEVELS 20

static void *volatile kept;

static void left(unsigned path, int level);
static void right(unsigned path, int level);

/* Each bit of the path chooses one caller. */
#define STEP(name, size)                                                                           \
	static NOINLINE void name(unsigned path, int level)                                        \
	{                                                                                          \
		if (!level)                                                                        \
			kept = malloc(size);                                                       \
		else if (path & 1)                                                                 \
			left(path >> 1, level - 1);                                                \
		else                                                                               \
			right(path >> 1, level - 1);                                               \
		KEEP_FRAME();                                                                      \
	}

STEP(left, 16)
STEP(right, 24)

int main(int argc, char **argv)
{
	const unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;

	for (unsigned path = 0; path < count; path++)
		left(path, LEVELS);
	return 0;
}
