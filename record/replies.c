#include "replies.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"

#define MAX_EVENT 32 /* After the mark. */

static void apply(struct replies *replies, const char *event)
{
	struct news *news = &replies->news;
	const char *space = strrchr(event, ' ');
	const long given = space ? strtol(space, NULL, 10) : 0;
	const int number = given < 0 || given > INT_MAX ? INT_MAX : (int)given;

	if (starts_with(event, " answer ")) {
		news->has_answer = true;
		news->answer = number;
		replies->sink = NULL;
	} else if (starts_with(event, " started ")) {
		news->has_started = news->wants_input = true;
		news->pid = number;
	} else if (starts_with(event, " ended ")) {
		news->has_ended = true;
		news->status = number;
	} else if (starts_with(event, " fed ")) {
		news->wants_input = !number;
	}
	news->is_drained |= starts_with(event, " drained");
	news->is_abandoned |= starts_with(event, " abandoned");
}

static void pass_on(struct replies *replies, const uint8_t *from, const uint8_t *to)
{
	if (replies->sink)
		fwrite(from, 1, (size_t)(to - from), replies->sink);
}

void replies_take(struct replies *replies, struct bytes bytes)
{
	const size_t length = strlen(replies->mark);

	if (!bytes.size)
		return;
	buffer_append(&replies->held, bytes);

	const uint8_t *at = replies->held.at, *end = at + replies->held.count, *mark;

	while ((mark = memmem(at, (size_t)(end - at), replies->mark, length))) {
		const uint8_t *text = mark + length;
		const size_t most = MIN((size_t)(end - text), MAX_EVENT);
		const uint8_t *line_feed = memchr(text, '\n', most);
		char event[MAX_EVENT] = "";

		pass_on(replies, at, mark);
		at = mark;
		if (!line_feed && most < MAX_EVENT)
			break;
		if (line_feed)
			memcpy(event, text, (size_t)(line_feed - text));
		apply(replies, event);
		at = line_feed ? line_feed + 1 : text;
	}
	if (!mark && (size_t)(end - at) > length) {
		pass_on(replies, at, end - length);
		at = end - length;
	}
	replies->held.count = (size_t)(end - at);
	memmove(replies->held.at, at, replies->held.count);
}

/* The first letter of `phrase` must not occur in it again. */
static bool completes(const char *phrase, size_t *matched, struct bytes bytes)
{
	bool is_found = false;

	for (size_t i = 0; i < bytes.size; i++) {
		const char next = (char)bytes.data[i];

		*matched = next && next == phrase[*matched] ? *matched + 1 : next == *phrase;
		is_found |= !phrase[*matched];
	}
	return is_found;
}

void replies_take_output(struct replies *replies, struct bytes bytes)
{
	replies->news.has_clean_check |=
		completes("No leaks found for check \"_main_\"", &replies->clean_matched, bytes);
	replies->news.has_failed_check |=
		completes("leaks were not checked", &replies->failed_matched, bytes);
}

void replies_deinit(struct replies *replies)
{
	RELEASE(replies->held);
}

void replies_read_files(struct bytes listing, struct pool *pool, board_files *files)
{
	string_list entries = { 0 };

	if (listing.size)
		split_into(pool, pool_intern_bytes(pool, listing.data, listing.size), '/',
			   &entries);
	EACH (entry, entries) {
		char *end;
		const uint64_t size = strtoull(*entry, &end, 10);

		if (end == *entry || *end != ' ')
			break;
		*PUSH(*files) = (struct board_file){ pool_intern(pool, end + 1), size };
	}
	RELEASE(entries);
}
