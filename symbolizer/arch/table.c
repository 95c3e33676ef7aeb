/* The processors that the host knows. */
#include <string.h>

#include "base/arch.h"

extern const struct arch arch_arm, arch_aarch64, arch_x86_64, arch_x86_32;

static const struct arch *const known[] = { &arch_arm, &arch_aarch64, &arch_x86_64, &arch_x86_32 };

const struct arch *arch_of(unsigned machine)
{
	static const struct arch unknown = { .name = "another machine" };

	for (size_t i = 0; i < COUNT_OF(known); i++)
		if (known[i]->machine == machine)
			return known[i];
	return &unknown;
}

uint16_t arch_machine_by_path(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(known); i++)
		for (const char *const *sign = known[i]->map_signs; sign && *sign; sign++)
			if (strstr(path, *sign))
				return known[i]->machine;
	return 0;
}
