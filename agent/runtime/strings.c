#include "runtime/strings.h"

#include "runtime/allocate.h"

/* FAT has none of these in a name. */
#define NOT_IN_NAMES "/\\:*?\"<>|\x7f"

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

static bool is_plain(char letter)
{
	return text_is_digit(letter) || ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') ||
	       text_find("/._-+,:@", letter);
}

const char *text_quote(const char *text)
{
	const char *at = text;

	while (is_plain(*at))
		at++;
	if (*text && !*at)
		return text;

	char *quoted = allocate(4 * text_length(text) + 3), *out = quoted;

	for (*out++ = '\''; *text; text++) {
		if (*text == '\'')
			out += text_format(out, 4, "'\\'");
		*out++ = *text;
	}
	*out = '\'';
	return quoted;
}

void text_make_file_name(char *out, size_t size, const char *name, size_t length)
{
	text_copy(out, size, name, length);
	if (!*out)
		text_copy(out, size, "process", SIZE_MAX);
	for (char *at = out; *at; at++)
		if ((unsigned char)*at <= ' ' ||
		    text_find(at == out ? ".-" NOT_IN_NAMES : NOT_IN_NAMES, *at))
			*at = '_';
}
