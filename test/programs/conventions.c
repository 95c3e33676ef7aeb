/* Calls the assembly of conventions_arm.S or conventions_aarch64.S, for single-stepping through
 * `traced`. Each routine takes a function to call, and is itself called through a pointer, so that
 * nothing but its own instructions tells where it is. */
#include <alloca.h>

#include "common.h"

typedef void routine(void (*callback)(void));

extern routine *const routines[];

NOINLINE static void callback(void)
{
	sink++;
}

NOINLINE static void run_lower(routine *each, size_t by)
{
	*(volatile char *)alloca(by) = 0;
	each(callback);
	KEEP_FRAME();
}

NOINLINE int traced(size_t by)
{
	for (routine *const *each = routines; *each; each++)
		run_lower(*each, by);
	return 0;
}

/* The argument lowers the stack, to vary its alignment. */
int main(int argc, char **argv)
{
	print_maps();
	sink = (unsigned)traced(argc > 1 ? (size_t)number(argv[1]) : 8);
	return 0;
}
