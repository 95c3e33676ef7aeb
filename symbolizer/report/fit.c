#include "report/fit.h"

#include <string.h>

/* fit.js has the same constants. */
#define CUT_MARK ".."
#define FEWEST_SCOPE_COLUMNS 8
#define FIRST_WIDE_BYTE 0xe3 /* It begins U+3000. */

static size_t columns_at(const char *at)
{
	const unsigned char byte = (unsigned char)*at;

	return (byte & 0xc0) == 0x80 ? 0 : byte < FIRST_WIDE_BYTE ? 1 : 2;
}

size_t fit_columns(const char *text)
{
	size_t columns = 0;

	for (; *text; text++)
		columns += columns_at(text);
	return columns;
}

/* The length of the longest start of the text that fits. */
static size_t bytes_within(const char *text, size_t room)
{
	size_t length = 0;

	for (; text[length] && columns_at(text + length) <= room; length++)
		room -= columns_at(text + length);
	return length;
}

const char *fit_text(struct pool *pool, const char *text, size_t room)
{
	if (!text[bytes_within(text, room)])
		return text;

	const size_t kept = bytes_within(text, room - MIN(room, strlen(CUT_MARK)));

	return kept ? pool_format(pool, "%.*s" CUT_MARK, (int)kept, text) : "";
}

const char *fit_name(struct pool *pool, const char *name, string_list shorter, size_t room)
{
	if (!name[bytes_within(name, room)])
		return name;
	EACH (form, shorter) {
		const char *tab = strchr(*form, '\t');

		if (!tab && fit_columns(*form) <= room)
			return *form;
		if (!tab || fit_columns(tab + 1) > room)
			continue;

		const char *head = pool_intern_bytes(pool, *form, (size_t)(tab - *form));
		const size_t left = room - fit_columns(tab + 1);

		if (fit_columns(head) <= left || left >= FEWEST_SCOPE_COLUMNS)
			return pool_format(pool, "%s%s", fit_text(pool, head, left), tab + 1);
	}
	return fit_text(pool, shorter.count ? shorter.at[shorter.count - 1] : name, room);
}

void fit_lines(struct pool *pool, const char *text, size_t room, string_list *lines)
{
	while (*text) {
		size_t length = bytes_within(text, MAX(room, 2));
		const char *space = text[length] ? memrchr(text + 1, ' ', length) : NULL;

		length = space ? (size_t)(space - text) : length;
		*PUSH(*lines) = pool_intern_bytes(pool, text, length);
		text += length + (text[length] == ' ');
	}
}
