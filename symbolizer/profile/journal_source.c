#include "profile/journal_source.h"

#include <string.h>

#include "shared/format.h"

#define LARGEST_RECORD ((size_t)JOURNAL_MAX_PAYLOAD + 1 + WIRE_MAX_VARINT + WIRE_CHECK_SIZE)
#define TAG_SIZE (sizeof(EMBEDDED_TAG) - 1)

static bool has_tag(struct bytes line)
{
	return line.size >= TAG_SIZE && memcmp(line.data, EMBEDDED_TAG, TAG_SIZE) == 0;
}

struct bytes journal_lines_in(struct bytes contents)
{
	if (!contents.size || has_tag(contents))
		return contents;

	const uint8_t *end = contents.data + contents.size;
	const uint8_t *at = memmem(contents.data, contents.size, "\n" EMBEDDED_TAG, TAG_SIZE + 1);

	at = !at ? end : at - (at > contents.data && at[-1] == '\r');
	return (struct bytes){ at, (size_t)(end - at) };
}

bool journal_source_has_crlf(const struct journal_source *unread)
{
	const struct bytes rest =
		unread->is_wrapped ? journal_lines_in(unread->rest) : unread->rest;
	const size_t skipped = unread->is_wrapped ? 1 : JOURNAL_HEADER_SIZE;
	const uint8_t *end =
		rest.size > skipped ? memchr(rest.data + skipped, '\n', rest.size - skipped) : NULL;

	return end && end[-1] == '\r';
}

static void unwrap_line(struct bytes line, byte_buffer *journal)
{
	uint8_t *out = buffer_reserve(journal, line.size);

	/* The journal's own carriage returns are escaped, so these were added in a copy. */
	while (line.data[line.size - 1] == '\r')
		line.size--;
	for (const uint8_t *at = line.data + TAG_SIZE, *end = line.data + line.size; at < end;
	     at++) {
		if (*at != EMBEDDED_ESCAPE)
			*out++ = *at;
		else if (++at < end)
			*out++ = *at ^ EMBEDDED_ESCAPE_XOR;
	}
	journal->count = (size_t)(out - journal->at);
}

static void take_more(struct journal_source *source)
{
	struct bytes rest = source->rest;
	const uint8_t *end = source->is_wrapped ? memchr(rest.data, '\n', rest.size) : NULL;
	struct bytes part = { rest.data, end                  ? (size_t)(end - rest.data)
					 : source->is_wrapped ? rest.size
							      : MIN(rest.size, LARGEST_RECORD) };
	size_t taken = part.size + (end != NULL);

	if (!source->is_wrapped)
		buffer_append(&source->window, part);
	else if (has_tag(part))
		unwrap_line(part, &source->window);
	source->rest = (struct bytes){ rest.data + taken, rest.size - taken };
}

struct wire_in journal_source_peek(struct journal_source *source)
{
	byte_buffer *window = &source->window;
	const uint8_t *from = source->rest.data;

	if (!window->at || (source->rest.size && window->count - source->used < LARGEST_RECORD)) {
		buffer_reserve(window, 1);
		memmove(window->at, window->at + source->used, window->count -= source->used);
		source->used = 0;
		while (source->rest.size && window->count < 2 * LARGEST_RECORD)
			take_more(source);
		file_forget(source->file, from, source->rest.data);
	}
	return (struct wire_in){ window->at + source->used, window->at + window->count, false };
}

void journal_source_move(struct journal_source *source, const uint8_t *to)
{
	size_t used = (size_t)(to - source->window.at);

	source->position += used - source->used;
	source->used = used;
}

void journal_source_deinit(struct journal_source *source)
{
	RELEASE(source->window);
}
