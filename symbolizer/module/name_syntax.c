#include "module/name_syntax.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

#define OPENING "(<[{"
#define CLOSING ")>]}"
#define ANONYMOUS "(anonymous namespace)"

static bool is_in_word(char character)
{
	return isalnum((unsigned char)character) || character == '_' || character == '$' ||
	       character & 0x80;
}

size_t name_operator_length(const char *text, const char *at)
{
	static const char *const signs[] = { "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=",
					     ">=",  "->",  "<",   ">",   "()", "[]" };
	const size_t word = strlen("operator");

	if (*at != 'o' || !starts_with(at, "operator") || (at > text && is_in_word(at[-1])))
		return 0;
	for (size_t i = 0; i < COUNT_OF(signs); i++)
		if (starts_with(at + word, signs[i]))
			return word + strlen(signs[i]);
	return 0;
}

/* As name_token_length(), but a bracket stands alone. */
static size_t atom_length(const char *text, const char *at)
{
	size_t length = starts_with(at, "->") ? 2 : name_operator_length(text, at);

	if (length)
		return length;
	while (is_in_word(at[length]))
		length++;
	return length ? length : *at != '\0';
}

size_t name_token_length(const char *text, const char *at)
{
	size_t length = 0, depth = 0;

	while (at[length] && (depth || !length)) {
		if (strchr(OPENING, at[length]))
			depth++;
		else if (depth && strchr(CLOSING, at[length]))
			depth--;
		length += atom_length(text, at + length);
	}
	return length;
}

size_t name_own_length(const char *name)
{
	const char *at = name;

	while (*at && (*at != '@' || at == name))
		at += name_token_length(name, at);
	return (size_t)(at - name);
}

void name_split(struct pool *pool, const char *name, const char *separator, string_list *parts)
{
	/* The type in `operator std::string` is no scope. */
	bool is_conversion = false;

	for (const char *at = name, *start = name; *start;) {
		if (*at && (is_conversion || !starts_with(at, separator))) {
			is_conversion |=
				at == start && *separator == ':' && starts_with(at, "operator ");
			at += name_token_length(name, at);
			continue;
		}
		if (at > start && !starts_with(start, ANONYMOUS))
			*PUSH(*parts) = pool_intern_bytes(pool, start, (size_t)(at - start));
		start = at += *at ? strlen(separator) : 0;
	}
}

const char *name_without_scopes(struct pool *pool, const char *text)
{
	char *kept = pool_allocate(pool, strlen(text) + 1), *out = kept;

	for (const char *at = text; *at;) {
		const size_t length =
			starts_with(at, ANONYMOUS) ? strlen(ANONYMOUS) : atom_length(text, at);
		const char *next = at + length;

		/* In Foo::*, Foo::{lambda} and foo::<u32>, the first part is the name. */
		if ((is_in_word(*at) || length == strlen(ANONYMOUS)) && starts_with(next, "::") &&
		    (is_in_word(next[2]) || next[2] == '(' || next[2] == '~')) {
			at = next + 2;
			continue;
		}
		out = mempcpy(out, at, length);
		at = next;
	}
	return pool_intern(pool, kept);
}

const char *name_without_arguments(struct pool *pool, const char *part)
{
	const char *at = part + name_token_length(part, part);

	while (*at && !strchr("(<[", *at))
		at += name_token_length(part, at);
	/* The brackets of `operator new[]` are a part of its name. */
	at += starts_with(at, "[]") ? 2 : 0;
	return pool_intern_bytes(pool, part, (size_t)(at - part - (at > part && at[-1] == ' ')));
}
