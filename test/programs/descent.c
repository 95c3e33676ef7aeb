/* Usage: descent BYTES. Walks pseudo-random trees, as a recursive parser would, until the file that
 * CPUPROFILE names has that size. Hardly any two samples have the same stack. */
#include <sys/stat.h>

#include "common.h"

#define LEVELS 24
#define KINDS(each) each(0) each(1) each(2) each(3) each(4) each(5) each(6) each(7)

#define DECLARE(kind) static void visit_##kind(unsigned node, int level);
KINDS(DECLARE)

#define CALL(kind)                                                                                 \
	case kind:                                                                                 \
		visit_##kind(node, level);                                                         \
		break;

static inline __attribute__((always_inline)) void visit(unsigned node, int level)
{
	switch (node >> 29) {
		KINDS(CALL)
	}
}

#define DEFINE(kind)                                                                               \
	static NOINLINE void visit_##kind(unsigned node, int level)                                \
	{                                                                                          \
		volatile unsigned locals[2 + (kind)];                                              \
                                                                                                   \
		locals[kind] = node;                                                               \
		for (unsigned child = 0; level && child < 2; child++)                              \
			visit((locals[kind] + child) * 2654435761u + (kind), level - 1);           \
		KEEP_FRAME();                                                                      \
	}
KINDS(DEFINE)

int main(int argc, char **argv)
{
	const char *profile = getenv("CPUPROFILE");
	struct stat file;

	for (unsigned root = 1; argc > 1 && profile && stat(profile, &file) == 0 &&
				file.st_size < strtol(argv[1], NULL, 10);
	     root++)
		visit_0(root, LEVELS);
	return 0;
}
