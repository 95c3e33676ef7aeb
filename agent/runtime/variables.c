#include "runtime/variables.h"

#include "runtime/allocate.h"
#include "runtime/strings.h"

static const char *value_in(const char *entry, const char *name)
{
	const char *rest = text_after(entry, name);

	return rest && *rest == '=' ? rest + 1 : NULL;
}

const char *variable_get(const char *name)
{
	for (char **entry = environ; *entry; entry++)
		if (value_in(*entry, name))
			return value_in(*entry, name);
	return NULL;
}

void variable_set(const char *name, const char *value)
{
	size_t count = 0;

	while (environ[count])
		count++;

	char **copy = allocate((count + 2) * sizeof(*copy)), **out = copy;

	for (char **entry = environ; *entry; entry++)
		if (!value_in(*entry, name))
			*out++ = *entry;
	if (value)
		*out = text_join(name, "=", value, NULL);
	environ = copy;
}
