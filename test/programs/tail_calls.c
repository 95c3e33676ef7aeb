/* Chains of tail calls that end in `parse`. With -DLIBRARY=1 or 2, it is one of two libraries that
 * the program's chains pass through. */
#include "common.h"

void parse(void);
void library_entry(void);
void library_parse(void);
void other_library_entry(void);
void overridden(void);
void library_chain(void);

#ifndef ROUNDS
#define ROUNDS 1
#endif

#if LIBRARY == 1

NOINLINE static void library_inner(void)
{
	sink++;
}

NOINLINE void library_entry(void)
{
	sink = 1;
	library_inner();
}

NOINLINE void library_parse(void)
{
	for (int i = 0; i < ROUNDS; i++)
		sink += 2;
}

NOINLINE static void never_run(void)
{
	sink = 3;
	library_parse();
}

void overridden(void)
{
	sink = 4;
	never_run();
}

NOINLINE static void library_step(void)
{
	sink = 6;
	library_parse();
}

void library_chain(void)
{
	sink = 7;
	library_step();
}

#elif LIBRARY == 2

/* This library comes first in the search order, and no frame is ever in it. */
void overridden(void)
{
	sink = 5;
	library_parse();
}

NOINLINE void other_library_entry(void)
{
	sink = 2;
	library_parse();
}

#else

#define STEP(name, ...)                                                                            \
	NOINLINE static void name(void)                                                            \
	{                                                                                          \
		sink += __LINE__;                                                                  \
		__VA_ARGS__;                                                                       \
	}

static volatile int yes = 1;

NOINLINE void parse(void)
{
	sink++;
}

static inline __attribute__((always_inline)) void inlined(void)
{
	sink += 7;
	parse(); /* The inlined jump */
}

STEP(on_packet, parse())
STEP(first_of_two, on_packet())
STEP(through_inlined, inlined())
STEP(left, on_packet())
STEP(right, on_packet())
STEP(either_way, if (yes) left(); else right())
STEP(elsewhere, sink = 0)
STEP(only_one_way, if (yes) on_packet(); else elsewhere())

static void (*volatile pointer)(void) = on_packet;

STEP(by_pointer, pointer())
STEP(into_library, library_parse())

NOINLINE static void *grab(size_t size)
{
	return malloc(size + 1);
}

NOINLINE int traced(void)
{
	on_packet();
	first_of_two();
	through_inlined();
	either_way();
	only_one_way();
	by_pointer();
	into_library();
	library_entry();
	other_library_entry();
	overridden();
	return 0;
}

int main(int argc, char **argv)
{
	static void *volatile kept;

	while (argc > 2 && in_time(0.5)) {
		overridden();
		library_chain();
	}
	if (argc > 1) {
		kept = grab((size_t)number(argv[1]));
		return !kept;
	}
	print_maps();
	sink = (unsigned)traced();
	return 0;
}

#endif
