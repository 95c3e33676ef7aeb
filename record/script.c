#include "script.h"

#include <ctype.h>
#include <string.h>

__asm__(".pushsection .rodata\n"
	".globl script_functions\n"
	"script_functions:\n"
	".incbin \"record/board.sh\"\n"
	".byte 0\n"
	".popsection");

static void print_quoted(FILE *out, const char *text, const char *line_feed)
{
	fputc('\'', out);
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", out);
		else if (*text == '\n')
			fputs(line_feed, out);
		else
			fputc(*text, out);
	}
	fputc('\'', out);
}

static bool is_plain(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("%+,-./:=@_", *at))
			return false;
	return *word;
}

static const char *join(struct pool *pool, string_list words, bool for_user)
{
	struct memory_stream stream;
	FILE *out = memory_stream_open(&stream);

	EACH (word, words) {
		fputs(word == words.at ? "" : " ", out);
		if (for_user && is_plain(*word))
			fputs(*word, out);
		else
			print_quoted(out, *word, for_user ? "\n" : "'\"$nl\"'");
	}
	memory_stream_end(&stream);

	const char *text = pool_intern(pool, stream.text);

	free(stream.text);
	return text;
}

const char *script_word(struct pool *pool, const char *text)
{
	return join(pool, (string_list){ &text, 1, 0 }, false);
}

const char *script_words(struct pool *pool, string_list words)
{
	return join(pool, words, false);
}

const char *script_for_user(struct pool *pool, string_list words)
{
	return join(pool, words, true);
}

char *script_printf_format(struct bytes bytes)
{
	struct memory_stream stream;
	FILE *out = memory_stream_open(&stream);

	fputc('\'', out);
	for (const uint8_t *at = bytes.data; at < bytes.data + bytes.size; at++) {
		/* A digit could pass for part of the escape before it, and a dash for an option. */
		if (*at < ' ' || *at > '~' || strchr("'\\%-01234567", *at))
			fprintf(out, "\\%03o", *at);
		else
			fputc(*at, out);
	}
	fputc('\'', out);
	memory_stream_end(&stream);
	return stream.text;
}
