/* crossprof-agent has no C library, since a static glibc is larger than all the rest of it. This
 * directory holds the little that it needs beyond core/sys.h and core/text.h. */
#pragma once

#include <stdint.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

enum exit_status {
	EXIT_USAGE = 2,
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN,
	EXIT_NOT_FOUND,
};

/* The entry point calls this with the kernel's first stack. */
_Noreturn void runtime_start(uintptr_t *stack);

_Noreturn void runtime_exit(int status);

/* The program defines this. `words` is its command line, and ends with null. */
int runtime_main(char **words);
