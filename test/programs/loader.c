/* Usage: loader ROUNDS [PLUGIN SECONDS]...  Loads, runs and unloads each in turn. */
#include <dlfcn.h>

#include "common.h"

#define CALLER(name)                                                                               \
	NOINLINE static void name(void (*run)(double), double seconds)                             \
	{                                                                                          \
		run(seconds);                                                                      \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

CALLER(run_first)
CALLER(run_second)

int main(int argc, char **argv)
{
	for (long round = strtol(argv[1], NULL, 10); round; round--) {
		for (int i = 2; i + 1 < argc; i += 2) {
			void *library = dlopen(argv[i], RTLD_NOW);

			CHECK(library);

			void (*run)(double) = (void (*)(double))dlsym(library, "plugin_run");

			printf("%p\n", (void *)run);
			(i == 2 ? run_first : run_second)(run, strtod(argv[i + 1], NULL));
			dlclose(library);
		}
	}
	return 0;
}
