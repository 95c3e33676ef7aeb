#include "profile/journal_source.h"

#include <string.h>

#include "base/compression.h"
#include "shared/format.h"
#include "shared/instructions.h"

/* The window is small, so that it leaves the unwinder's tables in the processor's cache. */
#define READ_AHEAD (16 << 10)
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

	const uint8_t *at = line.data + TAG_SIZE, *end = line.data + line.size;

	for (const uint8_t *escape; (escape = memchr(at, EMBEDDED_ESCAPE, (size_t)(end - at)));) {
		out = mempcpy(out, at, (size_t)(escape - at));
		at = escape + 1;
		if (at < end)
			*out++ = *at++ ^ EMBEDDED_ESCAPE_XOR;
	}
	journal->count = (size_t)((uint8_t *)mempcpy(out, at, (size_t)(end - at)) - journal->at);
}

static void consume(struct journal_source *source, size_t size)
{
	file_pass(source->file, source->rest.data, source->rest.data + size);
	source->rest = (struct bytes){ source->rest.data + size, source->rest.size - size };
}

static void fill_window(struct journal_source *source, size_t size)
{
	byte_buffer *window = &source->window;

	buffer_reserve(window, 1);
	memmove(window->at, window->at + source->used, window->count -= source->used);
	source->used = 0;
	while (source->rest.size && window->count < size) {
		const struct bytes rest = source->rest;
		const uint8_t *end = memchr(rest.data, '\n', rest.size);
		const struct bytes line = { rest.data,
					    end ? (size_t)(end - rest.data) : rest.size };

		if (has_tag(line))
			unwrap_line(line, window);
		consume(source, line.size + (end != NULL));
	}
}

static inline struct wire_in peek(struct journal_source *source, size_t wanted)
{
	const byte_buffer *window = &source->window;

	if (!source->is_wrapped)
		return wire_over((struct wire_bytes){ source->rest.data, source->rest.size });
	if (!window->at || (window->count - source->used < wanted && source->rest.size))
		fill_window(source, wanted + READ_AHEAD);
	return (struct wire_in){ window->at + source->used, window->at + window->count, false };
}

struct wire_in journal_source_peek(struct journal_source *source, size_t wanted)
{
	return peek(source, wanted);
}

void journal_source_skip(struct journal_source *source, size_t size)
{
	source->position += size;
	if (source->is_wrapped)
		source->used += size;
	else
		consume(source, size);
}

/* Unlike the board's wire_get_record(), this has a quick CRC. */
bool journal_source_next(struct journal_source *source, uint8_t *type, struct wire_in *payload)
{
	struct wire_in in = peek(source, 1);
	const uint8_t *start = in.at;
	enum wire_record found;

	while ((found = wire_split_record(&in, type, payload)) == WIRE_RECORD_CUT &&
	       source->is_wrapped && source->rest.size) {
		in = peek(source, 2 * (size_t)(in.end - in.at) + 1);
		start = in.at;
	}
	if (found != WIRE_RECORD_OK ||
	    little32(payload->end) !=
		    crc32_of((struct bytes){ start, (size_t)(payload->end - start) }))
		return false;
	journal_source_skip(source, (size_t)(in.at - start));
	return true;
}

void journal_source_deinit(struct journal_source *source)
{
	RELEASE(source->window);
}
