/* Fixed work, of which `parse` is a third unless PARSE_STEPS is defined. The argument is the number
 * of jobs. Their sizes are random, so that sampling cannot fall into step with them. */
#include "common.h"

#ifndef PARSE_STEPS
#define PARSE_STEPS 100
#endif

#define STAGE(name, steps)                                                                         \
	NOINLINE static void name(unsigned size)                                                   \
	{                                                                                          \
		unsigned value = 1;                                                                \
                                                                                                   \
		for (unsigned i = 0; i < size * (steps); i++) {                                    \
			value = value * value + i;                                                 \
			__asm__ volatile("" : "+r"(value));                                        \
		}                                                                                  \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

STAGE(parse, PARSE_STEPS)
STAGE(layout, 80)
STAGE(render, 60)
STAGE(compress, 40)
STAGE(send, 20)

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	for (long jobs = number(argv[1]); jobs > 0; jobs--) {
		const unsigned size = 10 + (unsigned)random() % 20;

		parse(size);
		layout(size);
		render(size);
		compress(size);
		send(size);
	}
	return 0;
}
