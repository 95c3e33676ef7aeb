#include "runtime/start.h"

#include <sys/auxv.h>

#include "core/sys.h"

char **environ;
static const uintptr_t *auxiliary;

unsigned long getauxval(unsigned long type)
{
	for (const uintptr_t *entry = auxiliary; entry[0] != AT_NULL; entry += 2)
		if (entry[0] == type)
			return entry[1];
	return 0;
}

void runtime_exit(int status)
{
	for (;;)
		sys(exit_group, status);
}

void runtime_start(uintptr_t *stack)
{
	char **words = (char **)(stack + 1), **end = environ = words + stack[0] + 1;

	while (*end)
		end++;
	auxiliary = (const uintptr_t *)(end + 1);
	sys_init();
	runtime_exit(runtime_main(words));
}
