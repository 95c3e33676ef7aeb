#include "runtime/strings.h"

#include "runtime/allocate.h"

const char *text_find(const char *text, char letter)
{
	while (*text && *text != letter)
		text++;
	return *text ? text : NULL;
}

const char *text_find_last(const char *text, char letter)
{
	const char *last = NULL;

	for (; *text; text++)
		if (*text == letter)
			last = text;
	return last;
}

const char *text_search(const char *bytes, size_t size, const char *word)
{
	for (const size_t length = text_length(word); size >= length; bytes++, size--)
		if (*bytes == *word && __builtin_memcmp(bytes, word, length) == 0)
			return bytes;
	return NULL;
}

void text_copy(char *out, size_t size, const char *text, size_t length)
{
	for (; size > 1 && length && *text; size--, length--)
		*out++ = *text++;
	*out = '\0';
}

char *text_join(const char *first, ...)
{
	char *joined = NULL;
	size_t length = 0;
	va_list rest;

	va_start(rest, first);
	for (const char *part = first; part; part = va_arg(rest, const char *)) {
		const size_t more = text_length(part);

		joined = reallocate(joined, length + more + 1, 1);
		__builtin_memcpy(joined + length, part, more + 1);
		length += more;
	}
	va_end(rest);
	return joined;
}
