#include "module/rust.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

#define HASH_DIGITS 16
#define CLOSURE "{{closure}}"

/* _ZN, parts that each start with their length, and E. The last part is a hash. */
static size_t legacy_length(const char *name)
{
	const char *at = name + strlen("_ZN"), *last = NULL;

	while (isdigit((unsigned char)*at)) {
		char *part;
		size_t length = strtoul(at, &part, 10);

		if (strnlen(part, length) < length)
			return 0;
		last = at;
		at = part + length;
	}
	return last && *at == 'E' && strchr(".@", at[1]) && starts_with(last, "17h") &&
			       strspn(last + strlen("17h"), "0123456789abcdef") == HASH_DIGITS
		       ? (size_t)(at + 1 - name)
		       : 0;
}

size_t rust_symbol_length(const char *name)
{
	if (starts_with(name, "_ZN"))
		return legacy_length(name);
	/* A v0 symbol starts with a path, and each kind of path has its letter. */
	return starts_with(name, "_R") && name[2] && strchr("CMXYNI", name[2]) ? strcspn(name, ".@")
									       : 0;
}

bool rust_is_readable_name(const char *text)
{
	return *text == '<' || strstr(text, "::<") || strstr(text, CLOSURE) ||
	       starts_with(text, "core::ptr::drop_in_place<");
}

const char *rust_with_arguments(const char *name, const char *plain, struct pool *pool)
{
	const size_t length = strlen(name), base = strcspn(plain, "<");
	const char *separator = plain[base] ? "::" : "";

	if (*plain == '{' && ends_with(name, CLOSURE))
		return pool_format(pool, "%.*s%.*s%s%s", (int)(length - strlen(CLOSURE)), name,
				   (int)base, plain, separator, plain + base);
	if (plain[base] && length >= base && strncmp(name + length - base, plain, base) == 0)
		return pool_format(pool, "%s::%s", name, plain + base);
	return NULL;
}
