/* Frames that hold SVE vectors, whose size only the processor knows. */
#include <arm_sve.h>

#include "common.h"

NOINLINE static void use(svint32_t *vector)
{
	*vector = svadd_x(svptrue_b32(), *vector, 1);
}

NOINLINE static int leaf(int x)
{
	volatile svint32_t kept = svdup_s32(x);

	return (int)svaddv(svptrue_b32(), kept);
}

/* It takes a vector, so it must save the caller's vector registers. */
NOINLINE static svint32_t saves_vectors(svint32_t x)
{
	svint32_t copy = x;

	use(&copy);
	return svadd_x(svptrue_b32(), copy, leaf(1));
}

NOINLINE static int has_vector(int x)
{
	svint32_t local = svdup_s32(x);

	use(&local);
	return (int)svaddv(svptrue_b32(), saves_vectors(local));
}

NOINLINE int traced(void)
{
	return has_vector((int)sink) + 1;
}

/* With an argument, it repeats for that many seconds, to be sampled. */
int main(int argc, char **argv)
{
	print_maps();
	sink = (unsigned)traced();
	while (argc > 1 && in_time(strtod(argv[1], NULL)))
		for (int i = 0; i < 2000; i++)
			sink = (unsigned)traced();
	return 0;
}
