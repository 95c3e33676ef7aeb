/* Functions with so much in common that clang outlines it, for single-stepping through `traced`. */
#include "common.h"

static volatile unsigned a, b, c, d;

#define SHUFFLE() (a = b + 1, b = c ^ 3, c = d + 7, d = a * 5, a = c - 2)

NOINLINE static unsigned take(unsigned first, unsigned second, volatile unsigned *third)
{
	return first + second + *third;
}

/* In a leaf, the link register is moved or pushed just for the outlined call. */
#define LEAF(name, number)                                                                         \
	NOINLINE static void name(void)                                                            \
	{                                                                                          \
		SHUFFLE();                                                                         \
		sink = (number);                                                                   \
	}

#define CALLER(name, number)                                                                       \
	NOINLINE static unsigned name(void)                                                        \
	{                                                                                          \
		volatile unsigned local[8];                                                        \
                                                                                                   \
		local[number] = sink;                                                              \
		sink = take(a, b + 77, &c) + take(c, d + 99, &a);                                  \
		local[0] = take(number, 1, local + (number));                                      \
		SHUFFLE();                                                                         \
		return local[0] + a;                                                               \
	}

/* The outlined part of these uses the stack, and ends in their return. */
#define WITH_LOCALS(name, number)                                                                  \
	NOINLINE static unsigned name(void)                                                        \
	{                                                                                          \
		volatile unsigned local[8];                                                        \
                                                                                                   \
		local[1] = (number);                                                               \
		local[2] = local[1] * 3, local[3] = local[2] + b, local[4] = local[3] ^ c;         \
		return local[4] + local[1];                                                        \
	}

LEAF(leaf_1, 1)
LEAF(leaf_2, 2)
LEAF(leaf_3, 3)
CALLER(caller_1, 1)
CALLER(caller_2, 2)
CALLER(caller_3, 3)
WITH_LOCALS(locals_1, 1)
WITH_LOCALS(locals_2, 2)
WITH_LOCALS(locals_3, 3)

NOINLINE int traced(void)
{
	leaf_1();
	leaf_2();
	leaf_3();
	return (int)(caller_1() + caller_2() + caller_3() + locals_1() + locals_2() + locals_3());
}

int main(void)
{
	print_maps();
	sink = (unsigned)traced();
	return 0;
}
