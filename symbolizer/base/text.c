#include "base/text.h"

#include <string.h>

bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

const char *path_directory(struct pool *pool, const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? pool_intern_bytes(pool, path, (size_t)MAX(slash - path, 1)) : ".";
}

const char *hex_of(struct pool *pool, struct bytes bytes)
{
	char *text = pool_allocate(pool, 2 * bytes.size + 1);

	for (size_t i = 0; i < bytes.size; i++)
		snprintf(text + 2 * i, 3, "%02x", bytes.data[i]);
	return text;
}

void split_into(struct pool *pool, const char *text, char separator, string_list *list)
{
	while (*text) {
		size_t length = (size_t)(strchrnul(text, separator) - text);

		if (length)
			*PUSH(*list) = pool_intern_bytes(pool, text, length);
		text += length + (text[length] != '\0');
	}
}

/* The length of the printable UTF-8 character at `at`, or 0 if there is none. */
static size_t printable_length(const unsigned char *at)
{
	static const uint32_t least[] = { 0, 0, 0xa0, 0x800, 0x10000 };

	if (*at < 0x80)
		return *at >= ' ' && *at != 0x7f;

	size_t length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
	uint32_t code = *at & (0x7fu >> length);

	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (at[i] & 0x3f);
	}
	return code < least[length] || code > 0x10ffff || (code >= 0xd800 && code < 0xe000)
		       ? 0
		       : length;
}

static void print_escaped(FILE *out, const char *text, const char *also, bool json)
{
	for (const unsigned char *at = (const unsigned char *)text; *at;) {
		const unsigned char *start = at;

		for (size_t length; (length = printable_length(at)) && !strchr(also, *at);)
			at += length;
		fwrite(start, 1, (size_t)(at - start), out);
		if (*at)
			fprintf(out, json ? "\\u%04x" : "\\x%02x", *at++);
	}
}

void text_print(FILE *out, const char *text, const char *also)
{
	print_escaped(out, text, also, false);
}

void text_print_json(FILE *out, const char *text)
{
	fputc('"', out);
	print_escaped(out, text, "\"\\", true);
	fputc('"', out);
}
