#include "profile/heap_name.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define SUFFIX ".heap"

static const char *digits_before(const char *name, const char *end)
{
	while (end > name && isdigit((unsigned char)end[-1]))
		end--;
	return end;
}

/* Steps back over `.DIGITS`. Returns null if that is not what comes before `end`. */
static const char *field_before(const char *name, const char *end)
{
	const char *digits = end ? digits_before(name, end) : NULL;

	return digits != end && digits > name && digits[-1] == '.' ? digits - 1 : NULL;
}

struct heap_name heap_name_parse(const char *path)
{
	const char *name = path_name(path), *suffix = NULL;

	for (const char *at = name; (at = strstr(at, SUFFIX)); at++)
		suffix = at;

	const char *digits = suffix ? digits_before(name, suffix) : name;
	/* The letter says what made jemalloc write it: exit, an interval, mallctl or a new peak. */
	const bool has_cause = digits - name > 2 && digits[-2] == '.' && strchr("fimu", digits[-1]);
	const char *number = field_before(name, has_cause ? digits - 2 : NULL);
	const char *pid = field_before(name, number);

	if (pid)
		return (struct heap_name){ (size_t)(number - path), strtoull(number + 1, NULL, 10),
					   strtoull(pid + 1, NULL, 10) };
	if (suffix && digits != suffix)
		return (struct heap_name){ (size_t)(digits - path), strtoull(digits, NULL, 10), 0 };
	return (struct heap_name){ .run_length = strlen(path) };
}

bool heap_name_is_leak_check(const char *path)
{
	return strstr(path_name(path), "-end" SUFFIX);
}
